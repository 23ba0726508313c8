"""Given the same chance, the compiled engine and SB3 train alike, to rounding.

A whole short run is compared, so that acting, the buffers and the scales count, and not only the
updates.
"""

from collections import defaultdict

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import BaseBuffer

import rlplug
from rlplug_deep import rescaling
from rlplug_deep.compiled.engine import Engine
from rlplug_deep.on_policy import PPO
from support import python, trained

ON_POLICY, OFF_POLICY = ["ppo", "vpg", "actor-physicist"], ["ddpg", "td3", "sac", "dqn"]
COPIES, ROLLOUT = 3, 6


class Bowl(rlplug.Critic):
    def values(self, observations, gamma):
        return -np.square(observations).reshape(len(observations), -1).sum(axis=1)


class Drift(gymnasium.Env):
    """Some episodes end, and others are cut."""

    metadata = {"gamma": 0.9, "max_episode_steps": 5}  # noqa: RUF012

    def __init__(self, actions, sees_numbers=True, masked=False):
        if masked:
            self.action_masks = self.legal
        self.action_space = {
            "box": spaces.Box(-2.0, 1.0, (2,)),
            "discrete": spaces.Discrete(3),
            "several": spaces.MultiDiscrete([5, 7]),
        }[actions]
        numbers = spaces.Box(-np.inf, np.inf, (3,))
        self.observation_space = numbers if sees_numbers else spaces.MultiDiscrete([2, 2, 2])

    def legal(self):
        """A third of the actions are not."""
        count = rlplug.Codec.of(self.action_space).size
        return np.arange(count) % 3 != int(100 * self.x[0]) % 3

    def shown(self):
        return (self.x if self.observation_space.dtype.kind == "f" else self.x > 2).astype(
            self.observation_space.dtype
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.normal(2, 1, 3)
        return self.shown(), {}

    def step(self, action):
        self.x = self.x[::-1] + np.resize(action, 3) / 4
        reward = -float(self.x @ self.x) / 4
        return self.shown(), reward, self.np_random.random() < 0.15, False, {}

    def rlplug_capability(self, kind):
        return Bowl() if kind is rlplug.Critic else None


class Streams:
    """A generator with a stream for each kind of draw, so that only the order within one counts."""

    def __init__(self):
        self._streams = defaultdict(lambda: np.random.default_rng(0))

    def random(self, size=None):
        return self._streams["uniform"].random(size)

    def standard_normal(self, shape, dtype=np.float32):
        return self._streams["normal"].standard_normal(shape).astype(dtype)

    def standard_exponential(self, size):
        return self._streams["exponential"].standard_exponential(size)

    def permutation(self, count):
        return self._streams["order"].permutation(count)


def lend_to_sb3(patch, streams, agent):
    def normal(like):
        return torch.tensor(streams.standard_normal(tuple(like.shape)))

    def gaussian(self, *_):
        return self.loc + self.scale * normal(self.loc)

    def categorical(self, *_):
        drawn = torch.tensor(streams.random(len(self.probs)))[:, None]
        return (self.probs.cumsum(1)[:, :-1] <= drawn).sum(1)

    def sample(self, batch_size, env=None):
        rows = (streams.random(batch_size) * self.size() * COPIES).astype(int)
        steps, copies = np.divmod(rows, COPIES)
        patch.setattr(np.random, "randint", lambda *_, **__: copies)
        return self._get_samples(steps, env)

    def order(count):
        steps, copies = np.divmod(streams.permutation(count), COPIES)
        return copies * ROLLOUT + steps

    patch.setattr(torch.distributions.Normal, "rsample", gaussian)
    patch.setattr(torch.distributions.Categorical, "sample", categorical)
    patch.setattr(BaseBuffer, "sample", sample)
    patch.setattr(np.random, "permutation", order)
    patch.setattr(np.random, "rand", streams.random)
    patch.setattr(np.random, "random", streams.random)
    patch.setattr(np.random, "standard_exponential", streams.standard_exponential)
    patch.setattr(torch, "randint", lambda n, size: torch.tensor(streams.random(size) * n).long())
    if agent == "dqn":
        patch.setattr(spaces.Discrete, "sample", lambda self: int(streams.random() * self.n))
    elif agent in OFF_POLICY:
        patch.setattr(spaces.Box, "sample", lambda self: 2 * streams.random(self.shape) - 1)
        patch.setattr(torch.Tensor, "normal_", lambda like, _, spread: spread * normal(like))


def learned(agent, engine, problem, settings, monkeypatch):
    """The weights before and after, and the scales."""
    kind, streams, first = rlplug_class(agent), Streams(), []
    learn = kind.learn

    def learn_by_streams(self, budget):
        first.append(weights_of(self))
        with monkeypatch.context() as patch:
            if self.compiled:
                patch.setattr(self.compiled, "rng", streams)
            else:
                lend_to_sb3(patch, streams, agent)
            learn(self, budget)

    sizes = {"n_steps": ROLLOUT} if agent in ON_POLICY else {"learning_starts": 9}
    sizes |= {"n_envs": COPIES, "net_arch": [9, 5], "learning_rate": "linear:0.01:0.002"}
    sizes |= {"batch_size": 7} if agent not in ON_POLICY[1:] else {}
    with monkeypatch.context() as patch:
        patch.setattr(kind, "learn", learn_by_streams)
        # So that the scales change under the networks within so short a run.
        patch.setattr(rescaling, "FIRST_STEPS", 9)
        patch.setattr(rescaling, "LEAST_MEMORY", 40)
        given = sizes | settings | {"engine": engine}
        steps = 54 * given.get("hold", 1)
        result, run = trained(agent, Drift, steps=steps, settings=given, env_settings=problem)
    assert result.engine == {"auto": "compiled", "torch": "torch"}[engine]
    return first[0], weights_of(run.agent), run


def rlplug_class(agent):
    from rlplug.registry.agents import find_agent
    from rlplug.registry.discovery import discover

    return find_agent(discover(), agent).load()


def weights_of(agent):
    alpha = getattr(agent.model, "log_ent_coef", None)
    parts = [*agent.model.policy.parameters(), *([] if alpha is None else [alpha])]
    return torch.cat([part.detach().ravel() for part in parts]).numpy()


SHARED = [
    {},
    {"activation": "relu", "normalize": False, "normalize_reward": False},
    {"activation": "tanh", "temper": True, "squares": True},
    {"activation": "elu", "scaling": "sb3", "restarts": 0.3, "persistence": 0.5},
    {"hold": 2, "train_gamma": 0.7, "shaping": True, "net_arch": []},
]
REPLAYING = [{"n_steps": 3, "buffer_size": 21}, {"train_freq": 2, "gradient_steps": 3, "tau": 0.3}]
OWN = {
    "ppo": [
        {"clip_range": 0.02, "n_epochs": 3, "ent_coef": 0.3, "gae_lambda": 0.4},
        {"batch_size": 17},
        {"spread": "geometric:1:0.5", "curiosity": 0.5},
        {"spread": 2, "learning_rate": 0.1, "bound_penalty": 2},
    ],
    "vpg": [
        {"ent_coef": 0.3, "gae_lambda": 0.4, "learning_rate": 0.3, "log_std_init": 0.5},
        {"value_steps": 3, "value_batch_size": 5, "value_learning_rate": 0.02},
    ],
    "actor-physicist": [{"critic": "frozen"}, {"critic": "frozen", "temper": True}],
    "ddpg": [*REPLAYING, {"noise": "ornstein-uhlenbeck", "noise_std": 0.7}, {"noise_std": 0}],
    "td3": [*REPLAYING, {"learning_rate": 0.3, "bound_penalty": 2}],
    "sac": [*REPLAYING, {"ent_coef": 0.4, "noise_std": 0.3}, {"ent_coef": "auto_2"}],
    "dqn": [
        *REPLAYING,
        {"target_update_interval": 7, "exploration_fraction": 0.9, "exploration_final_eps": 0.4},
        {"normalize": False, "normalize_reward": False, "learning_starts": 0},
    ],
}
CASES = [
    (agent, {"actions": "discrete" if agent == "dqn" else "box"}, settings)
    for agent, own in OWN.items()
    for settings in SHARED + own
] + [
    ("ppo", {"actions": "discrete"}, {"ent_coef": 0.3}),
    ("ppo", {"actions": "several", "sees_numbers": False}, {"ent_coef": 0.3}),
    ("vpg", {"actions": "several"}, {"ent_coef": 0.3}),
    ("dqn", {"actions": "discrete", "sees_numbers": False}, {}),
    ("sac", {"actions": "box", "sees_numbers": False}, {}),
    *(
        (agent, {"actions": actions, "masked": True}, settings)
        for agent, actions, settings in [
            ("ppo", "discrete", {"ent_coef": 0.3, "persistence": 0.5}),
            ("ppo", "several", {"temper": True}),
            ("vpg", "discrete", {"ent_coef": 0.3}),
            ("dqn", "discrete", {"n_steps": 3, "buffer_size": 21, "persistence": 0.5}),
            ("dqn", "several", {"temper": True}),
        ]
    ),
]


@pytest.mark.parametrize(("agent", "problem", "settings"), CASES, ids=str)
@pytest.mark.sampled
def test_both_engines_learn_the_same_weights(agent, problem, settings, monkeypatch):
    start, ours, run = learned(agent, "auto", problem, settings, monkeypatch)
    same_start, theirs, other = learned(agent, "torch", problem, settings, monkeypatch)
    np.testing.assert_array_equal(start, same_start)
    # Adam gives a slope near 0 a full step, so rounding counts for more than its own 1e-7.
    assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs - start)
    seen = run.task.sample_observations()
    acts = [one.policy(np.random.default_rng(0))(seen, None) for one in (run, other)]
    if problem["actions"] != "several":  # Its draws are torch's own.
        np.testing.assert_allclose(*acts, atol=2e-3)


class Mine(PPO):
    pass


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("ppo", {"sb3": {"vf_coef": 1}}),
        ("ppo", {"threads": 2}),
        ("ppo", {"net_arch": [1024]}),
        ("a2c", {}),
        ("maskable-ppo", {}),
        (Mine, {}),
    ],
)
def test_all_else_is_left_to_torch(agent, settings):
    result, _ = trained(agent, "CartPole-v1", steps=1, settings=settings | {"n_steps": 2})
    assert result.engine == "torch"


def test_a_compiled_run_patches_nothing_and_is_an_sb3_model():
    _, run = trained("sac", "Pendulum-v1", steps=300)
    agent, seen = run.agent, run.task.sample_observations()
    assert isinstance(agent.compiled, Engine)
    assert not {"collect_rollouts", "_update_info_buffer"} & vars(agent.model).keys()
    theirs = agent.model.predict(agent.network_input(seen), deterministic=True)[0]
    np.testing.assert_allclose(agent.best_actions(seen), theirs, atol=1e-6)


@pytest.mark.parametrize("agent", ["ppo", "vpg", "ddpg", "sac", "dqn"])
def test_divergence_is_caught(agent):
    env = "CartPole-v1" if agent == "dqn" else "Pendulum-v1"
    with pytest.raises(rlplug.RunError, match="the network diverged"):
        trained(agent, env, steps=8000, settings={"learning_rate": 1e37, "activation": "relu"})


@pytest.mark.slow
def test_only_the_first_compilation_is_announced(tmp_path):
    code = """
    import sys, rlplug
    sys.stderr = sys.stdout
    rlplug.train("dqn", "CartPole-v1", steps=10, episodes=1)
    """
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path / "numba")) for _ in range(2))
    assert (first.count("compiling"), second) == (1, "")
