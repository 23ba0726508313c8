"""Carries a network over to other bounds of the actions, so that its actions keep their units.

A network's −1 and 1 are the bounds. What was u there is slope × u + offset here.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces

import rlplug
from rlplug_deep.folding import action_head, middle_and_half, stretch_actions, substitute_inputs

COPIES, STEPS = 48, 8192
"""The earlier policy plays this much, to show which observations count."""
FEW_STEPS, SLOW_STEP_SECONDS = 256, 0.005
"""For images, and for a simulator that is slower than this."""
ITERATIONS = 300
CLOSE, TOO_FAR = 0.002, 0.05
"""Root mean square misses, as shares of the narrower of the two ranges."""
NEAR_BOUND = 0.999


def keep_action_units(agent: Any, earlier: Any) -> None:
    """`agent` has the weights of `earlier`."""
    then, now = earlier.outputs.original, agent.outputs.original
    if not (isinstance(now, spaces.Box) and now.low.dtype.kind == "f") or _same_bounds(then, now):
        return
    (middle, half), (new_middle, new_half) = middle_and_half(then), middle_and_half(now)
    slopes = np.divide(half, new_half, np.ones(len(half)), where=new_half > 0)
    offsets = np.divide(middle - new_middle, new_half, np.zeros(len(half)), where=new_half > 0)
    share = 1.0 if agent.spread_shares is None else agent.spread_shares
    agent.spread_shares = np.where(slopes > 0, np.minimum(share * slopes, 1), 1)
    policy = agent.model.policy
    policy.set_training_mode(False)
    with torch.no_grad():
        _move_critics(policy, slopes, offsets)
        if policy.squash_output:  # No weights give slope × tanh + offset. The tangent is a start.
            centres = offsets.clip(-NEAR_BOUND, NEAR_BOUND)
            tangents = np.minimum(slopes / (1 - centres**2), np.maximum(slopes, 1))
            stretch_actions(policy, tangents, np.arctanh(centres))
        else:
            stretch_actions(policy, slopes, offsets)
    if not agent.remembers:
        _imitate(agent, earlier, slopes, offsets)
    elif policy.squash_output:
        raise rlplug.InputError("its squashed policy with a memory is for other bounds of actions")
    if hasattr(policy, "actor_target"):
        policy.actor_target.load_state_dict(policy.actor.state_dict())
    if hasattr(agent.model, "weights"):  # ARS keeps them apart from its network.
        agent.model.weights = torch.nn.utils.parameters_to_vector(policy.parameters()).detach()


def _move_critics(policy: Any, slopes: rlplug.Floats, offsets: rlplug.Floats) -> None:
    """Exactly: an action is the last input of Q(s, a)."""
    critics = [getattr(policy, name, None) for name in ("critic", "critic_target")]
    firsts = [q[0] for critic in critics for q in getattr(critic, "q_networks", [])]
    back = np.divide(1, slopes, np.zeros(len(slopes)), where=slopes > 0)
    widths = {layer: next(layer.parameters()).shape[-1] for layer in firsts}
    substitute_inputs(widths, back, -offsets * back)


def _imitate(agent: Any, earlier: Any, slopes: rlplug.Floats, offsets: rlplug.Floats) -> None:
    """Fit the actor to the earlier actions, where a tanh or the old bounds bent them."""
    policy, met = agent.model.policy, _observations(agent, earlier)
    before = np.concatenate([earlier.best_actions(seen) for seen in met])
    wanted, units = (
        torch.tensor(x, dtype=torch.float32, device=policy.device)
        for x in (
            (before.clip(-1, 1) * slopes + offsets).clip(-1, 1),
            2 * np.where(slopes > 0, np.minimum(slopes, 1), 1),
        )
    )
    inputs = _joined([agent.tensor(seen) for seen in met])

    def squared_misses(rows: Any) -> torch.Tensor:
        actions = policy._predict(inputs, deterministic=True)
        # Beyond a bound at which it is wanted, an action is clipped to the right value.
        clipped = (wanted.abs() == 1) & (actions * wanted > 1)
        return torch.where(clipped, 0, (actions - wanted) / units)[rows].square().mean(dim=0)

    def miss(rows: Any) -> float:
        with torch.no_grad():
            return float(squared_misses(rows).max().sqrt())

    if miss(slice(None)) <= CLOSE:
        return
    held_out = torch.arange(len(wanted)) % 4 == 0
    hidden = policy.mlp_extractor.policy_net if hasattr(policy, "mlp_extractor") else None
    parts = [
        hidden,
        action_head(policy),
        getattr(getattr(policy, "actor", None), "latent_pi", None),
    ]
    weights = [weight for part in parts if part is not None for weight in part.parameters()]
    optimizer = torch.optim.LBFGS(
        weights, max_iter=ITERATIONS, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        (total := squared_misses(~held_out).sum() / CLOSE).backward(inputs=weights)
        return total.detach()

    optimizer.step(loss)
    optimizer.zero_grad()
    if not (found := miss(held_out)) <= TOO_FAR:
        raise rlplug.InputError(
            f"its actions are in {earlier.outputs.original}, and under the new bounds its network"
            f" would miss them by {found:.0%} of the range. Keep the bounds, or leave --from out"
        )


def _observations(agent: Any, earlier: Any) -> list[Any]:
    """The batches that the earlier policy meets on the new task."""
    task, seed, space = agent.task, agent.model.seed + 2, agent.outputs.original
    act, met = earlier.policy(np.random.default_rng(seed)), []
    batch = task.make_batch(min(COPIES, task.most_copies), seed)
    dear = agent.inputs.images or task.habits.step_seconds > SLOW_STEP_SECONDS
    try:
        for _ in range((FEW_STEPS if dear else STEPS) // batch.size):
            met.append(seen := batch.observations)
            _, terminated, truncated = batch.step(act(seen).clip(space.low, space.high))
            if len(over := np.flatnonzero(terminated | truncated)):
                batch.restart(over)
    finally:
        batch.close()
    return met


def _joined(batches: list[Any]) -> Any:
    if isinstance(batches[0], dict):
        return {key: torch.cat([batch[key] for batch in batches]) for key in batches[0]}
    return torch.cat(batches)


def _same_bounds(then: Any, now: Any) -> bool:
    """Gymnasium's == has a tolerance, which actions in small units would pass."""
    return np.array_equal(then.low, now.low) and np.array_equal(then.high, now.high)
