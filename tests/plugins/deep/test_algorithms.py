import copy

import gymnasium
import numpy as np
import pytest
import stable_baselines3
import torch
from gymnasium import spaces

import rlplug
from rlplug_deep.off_policy import Noise
from rlplug_deep.optimizer import Adam
from support import DEEP, slow, tabled, trained

CORRIDOR = [
    [[(1, 0, -1, False)], [(1, 1, -1, False)]],
    [[(1, 2, -1, False)], [(1, 0, -1, False)]],
    [[(1, 1, -1, False)], [(1, 2, -1, True)]],
]


def test_adam_goes_on_from_its_stored_moments_as_torchs_does():
    net = torch.nn.Linear(3, 2)
    nets = [net, copy.deepcopy(net)]
    optimizers = [
        Adam(nets[0].parameters(), 0.1, eps=1e-5),
        torch.optim.Adam(nets[1].parameters(), 0.1, eps=1e-5),
    ]
    for inputs in torch.randn(20, 5, 3):
        for one, optimizer in zip(nets, optimizers, strict=True):
            optimizer.zero_grad()
            one(inputs).square().sum().backward()
            optimizer.step()
        stored, optimizers[0] = optimizers[0].state_dict(), Adam(net.parameters(), 0.1, eps=1e-5)
        optimizers[0].load_state_dict(stored)
    torch.testing.assert_close(nets[0].weight, nets[1].weight)


def test_ornstein_uhlenbeck_noise_has_its_spread_and_its_memory():
    np.random.seed(0)
    noise = Noise((4000, 1), 0.3, 0.85)
    draws = np.array([noise().copy().ravel() for _ in range(40)])
    assert draws[-1].std() == pytest.approx(0.3, rel=0.05)
    assert np.corrcoef(draws[-2:])[0, 1] == pytest.approx(0.85, abs=0.02)


@pytest.mark.parametrize("agent", DEEP)
def test_evaluating_changes_nothing(agent):
    env = "recycling-robot" if agent in ("dqn", "qr-dqn", "maskable-ppo") else "swimmer"
    settings = {"hold": 1, "n_envs": 1} | (
        {"n_delta": 1}
        if agent == "ars"
        else {"n_steps": 1 if agent in ("ddpg", "td3", "sac", "tqc", "dqn", "qr-dqn") else 7}
    )

    def fingerprint(**options):
        limit = {"horizon": 5} if env == "swimmer" else {"max_episode_steps": 5}
        return trained(agent, env, steps=28, settings=settings, env_settings=limit, **options)[
            0
        ].fingerprint

    assert fingerprint() == fingerprint(eval_every=7) != fingerprint(seed=1)


def test_training_leaves_the_programs_globals_as_they_were():
    torch.set_num_threads(2)
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    trained("ppo", "CartPole-v1", steps=10)
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()
    assert torch.get_num_threads() == 2
    torch.set_num_threads(1)


def test_a_budget_of_one_rollout_still_learns_at_a_positive_rate():
    first = rlplug.load(
        rlplug.train("ppo", "recycling-robot", steps=1, settings={"learning_rate": 1e-30}).run
    )
    _, run = trained("ppo", "recycling-robot", steps=1)
    assert not np.allclose(
        run.probabilities(np.zeros(1, int)), first.probabilities(np.zeros(1, int)), atol=1e-3
    )


def test_options_reach_sb3():
    settings = {"net_arch": 5, "n_envs": 3, "clip_range": 0.1, "sb3": {"max_grad_norm": 7}}
    model = trained("ppo", "CartPole-v1", steps=1, settings=settings)[1].agent.model
    assert isinstance(model, stable_baselines3.PPO)
    assert (
        model.policy.action_net.in_features,
        model.n_envs,
        model.clip_range(1),
        model.max_grad_norm,
    ) == (5, 3, 0.1, 7)


def test_vpg_takes_one_policy_step_and_regresses_on_rewards_to_go(monkeypatch):
    from rlplug_deep.vpg import VanillaPolicyGradient

    seen, fit = [], VanillaPolicyGradient._fit_value
    monkeypatch.setattr(
        VanillaPolicyGradient,
        "_fit_value",
        lambda self, returns: (seen.append(returns), fit(self, returns)),
    )
    chain = [[[(1, min(s + 1, 2), s + 1, s == 2)]] * 2 for s in range(3)]
    settings = {
        "n_envs": 1,
        "n_steps": 6,
        "gae_lambda": 0.1,
        "normalize_reward": False,
        "restarts": 0,
        "value_steps": 5,
        "engine": "torch",
    }
    policy = trained("vpg", tabled(chain), gamma=0.5, steps=12, settings=settings)[
        1
    ].agent.model.policy
    assert seen[0].tolist() == [2.75, 3.5, 3] * 2
    steps = {
        name: int(policy.optimizer.state_dict()["moments"][n][2])
        for n, (name, _) in enumerate(policy.named_parameters())
    }
    assert (steps["action_net.weight"], steps["value_net.weight"]) == (2, 10)


def test_vpg_finds_the_best_stochastic_policy_of_the_short_corridor():
    model = rlplug.FiniteModel.from_table(CORRIDOR, observations=np.zeros(3, int))
    result, run = trained(
        "vpg",
        model,
        gamma=1,
        steps="100k",
        settings={"gae_lambda": 1, "train_gamma": 1, "ent_coef": 0, "n_envs": 64},
    )
    assert result.exact
    assert result.value > -11.9
    assert run.probabilities(np.zeros(1, int))[0, 1] == pytest.approx(2 - 2**0.5, abs=0.06)


class Regulator(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Box(-1.0, 1.0, (1,))
    metadata = {"gamma": 0.9, "max_episode_steps": 3}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1)
        return self.x, {}

    def step(self, action):
        reward, self.x = -float(self.x[0] ** 2 + action[0] ** 2), self.x + action
        return self.x, reward, False, False, {}


@pytest.mark.parametrize("agent", ["ddpg", slow("td3"), slow("sac"), slow("tqc")])
def test_an_off_policy_actor_finds_the_linear_regulator(agent):
    # TD3 updates its actor half as often.
    _, run = trained(agent, Regulator, steps=20_000 if agent == "td3" else 10_000)
    assert [run.predict([x])[0] for x in (-0.8, 0.5)] == pytest.approx(
        [0.588403 * 0.8, -0.588403 * 0.5], abs=0.07
    )


class Cue(gymnasium.Env):
    """The first observation tells which action pays two steps later."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.time += 1
        return 2, float(self.time == 3 and action == self.cue), self.time == 3, False, {}


@pytest.mark.slow
def test_a_recurrent_policy_remembers_and_predict_carries_its_memory():
    result, run = trained(
        "recurrent-ppo",
        Cue,
        steps=8000,
        episodes=100,
        settings={"deterministic": True, "learning_rate": 0.01},
    )
    assert result["return"] == 1
    for cue in (0, 1):
        assert [run.predict(cue, episode_start=True), run.predict(2), run.predict(2)][-1] == cue


def test_maskable_ppo_never_takes_a_masked_action():
    _, run = trained("maskable-ppo", "Taxi-v4", steps=1000)
    model = run.task.get(rlplug.FiniteModel)
    assert not run.probabilities(np.arange(500), model.mask)[~model.mask].any()
    assert all(model.mask[state, run.predict(state)] for state in range(0, 500, 7))


def test_the_actor_physicist_needs_nothing_but_a_third_partys_critic():
    class Known(rlplug.Critic):
        def values(self, observations, gamma):
            return -1.588403 * observations[:, 0] ** 2

    env = type(
        "Offering",
        (Regulator,),
        {"rlplug_capability": lambda _, kind: Known() if kind is rlplug.Critic else None},
    )
    _, run = trained(
        "actor-physicist", env, steps=80_000, settings={"critic": "frozen", "n_steps": 16}
    )
    assert run.predict([0.8])[0] == pytest.approx(-0.588403 * 0.8, abs=0.05)
    with pytest.raises(rlplug.InputError, match="has no baseline action"):
        rlplug.train("actor-physicist", env, settings={"baseline": 0.1})
    with pytest.raises(rlplug.InputError, match="needs an analytic critic"):
        rlplug.train("actor-physicist", "gridworld")
    with pytest.raises(rlplug.InputError, match="none could be made"):
        rlplug.train("actor-physicist", Cue)


def test_the_lattice_policy_moves_with_the_lattice():
    _, run = trained(
        "ppo",
        "ising",
        steps=1,
        env_settings={"size": 32, "max_episode_steps": 2},
        settings={"n_envs": 2},
    )
    lattice = np.random.default_rng(0).integers(2, size=(1, 32, 32))
    moved, still = (
        run.probabilities(seen).reshape(8, 8) for seen in (np.roll(lattice, 4, axis=2), lattice)
    )
    np.testing.assert_allclose(moved, np.roll(still, 1, axis=1), rtol=1e-5)
    assert np.ptp(still) > 1e-6
