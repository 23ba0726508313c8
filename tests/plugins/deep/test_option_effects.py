"""Every option of every built-in agent has its effect, or is refused."""

import tempfile

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import rlplug
from support import AGENTS, CONTINUOUS, DEEP, EXAMPLES, FITTED, slow, trained


class Bowl(rlplug.Critic):
    baseline = np.zeros(1)

    def values(self, observations, gamma, baseline=None):
        weight = 1 if baseline is None else 2 + np.sum(baseline)
        return -weight * np.square(observations).reshape(len(observations), -1).sum(axis=1)


class Drift(gymnasium.Env):
    """A square of numbers, which suits dense networks and lattices alike."""

    observation_space = spaces.Box(-np.inf, np.inf, (2, 2))
    action_space = spaces.Box(-1.0, 1.0, (1,))
    metadata = {"gamma": 0.5, "max_episode_steps": 5}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.normal(size=(2, 2)).astype(np.float32)
        return self.x, {}

    def step(self, action):
        self.x = (self.x[::-1] + np.sum(action) / 2 - 0.3).astype(np.float32)
        return self.x, -float(np.square(self.x).sum()), False, False, {}

    def rlplug_capability(self, kind):
        return Bowl() if kind is rlplug.Critic else None


class Switch(Drift):
    action_space = spaces.Discrete(4)


OPTIONS = {agent: [row["name"] for row in rlplug.info(agent)["options"]] for agent in AGENTS}
SMALL = {"net_arch": [4], "n_envs": 2, "batch_size": 8, "learning_starts": 8, "lstm_size": 4}
SMALL |= {"n_epochs": 3, "n_delta": 2, "buffer_size": 100, "value_steps": 2, "n_quantiles": 4}

OTHER_VALUE = {
    **{"engine": "python", "alpha": 0.03, "initial_value": 1, "epsilon": 0.9, "n": 2, "lam": 0.2},
    **{"traces": "accumulating", "visit": "every", "planning_steps": 1, "tolerance": 0.5},
    **{"function": "network", "one_hot": True, "sweeps": True, "reuse": 3, "action": "wait"},
    **{"net_arch": [3], "learning_rate": 0.05, "n_envs": 3, "train_gamma": 0.9, "hold": 2},
    **{"normalize": False, "squares": True, "temper": True, "shaping": True, "n_steps": 3},
    **{"gae_lambda": 0.1, "ent_coef": 0.5, "log_std_init": -2, "network": "lattice"},
    **{"batch_size": 4, "n_epochs": 1, "clip_range": 1e-4, "target_kl": 0.1, "lstm_size": 3},
    **{"value_steps": 3, "value_batch_size": 3, "value_learning_rate": 0.1, "critic": "frozen"},
    **{"baseline": 0.5, "n_delta": 3, "delta_std": 0.5, "buffer_size": 8, "learning_starts": 2},
    **{"tau": 0.5, "train_freq": 2, "gradient_steps": 3, "noise_std": 0.5, "n_quantiles": 3},
    **{"noise": "ornstein-uhlenbeck", "top_quantiles_to_drop_per_net": 2},
    **{"target_update_interval": 2, "exploration_fraction": 1, "exploration_final_eps": 0.9},
    **{"scaling": "sb3", "restarts": 0.5, "persistence": 0.5, "curiosity": 1, "spread": 0.9},
    **{"bound_penalty": 50, "exploring_starts": 1, "confidence": 0.1, "optimism": 1},
    "sb3": {"policy_kwargs": {"optimizer_kwargs": {"eps": 0.1}}},
}
OPPOSITE = {
    "activation": {"tanh": "relu", "relu": "tanh", "elu": "tanh"},
    "normalize_reward": {1: 0, 0: 1},
}
SPECIAL_VALUE = {("ars", "sb3"): {"n_top": 1}}
REFUSED = {
    ("ars", "n_envs"): 2,
    ("actor-physicist", "shaping"): False,
    ("maskable-ppo", "network"): "lattice",
    ("recurrent-ppo", "network"): "lattice",
    ("maskable-ppo", "temper"): True,
    ("recurrent-ppo", "temper"): True,
    ("maskable-ppo", "hold"): 2,
    ("recurrent-ppo", "hold"): 2,
    ("maskable-ppo", "log_std_init"): -2,
    ("maskable-ppo", "spread"): 0.9,
}
OWN_TEST = {"policy", "keep_best", "deterministic", "threads", "device", "masks", "reach"}
"""They act on more than the fingerprint. See too test_machines, _keeping, _masks and _spaces."""
CHANGES = [
    (agent, option)
    for agent in AGENTS
    for option in OPTIONS[agent]
    if option not in OWN_TEST and (agent, option) not in REFUSED
    if option != "engine" or agent not in DEEP  # See test_engines.py.
]
_fingerprints = {}


def having(option):
    return [agent for agent in AGENTS if option in OPTIONS[agent]]


def setting_for(agent, option=None):
    """A small problem, and settings under which `option` applies."""
    if agent not in DEEP + FITTED:
        return "recycling-robot", {}
    if agent in FITTED:
        env = "baird" if option == "one_hot" else "random-walk"
        return env, {"function": "network"} if option == "net_arch" else {}
    settings = {name: value for name, value in SMALL.items() if name in OPTIONS[agent]}
    settings |= {"n_steps": 8} if "gae_lambda" in OPTIONS[agent] else {}
    settings |= {"n_envs": 1} if agent == "ars" else {}
    if option == "critic":
        del settings["value_steps"]
    # Only a policy that has gone past the bounds pays.
    settings |= {"learning_rate": 1.0} if option == "bound_penalty" else {}
    settings |= {"noise_std": 0.2} if option == "noise" else {}
    return Drift if agent in CONTINUOUS and option != "network" else Switch, settings


def learned(agent, env, settings):
    steps = 48 if env in (Drift, Switch) else 600
    if (key := repr((agent, env, settings))) not in _fingerprints:
        out = tempfile.mkdtemp(dir=".")
        _fingerprints[key] = rlplug.train(
            agent, env, steps=steps, settings=settings, episodes=1, eval_every=0, out=out
        ).fingerprint
    return _fingerprints[key]


def test_every_option_has_a_case():
    assert {option for _, option in CHANGES} == OTHER_VALUE.keys() | OPPOSITE.keys()


@pytest.mark.parametrize(
    ("agent", "option"),
    [
        case if case[0] in ("q-learning", "trpo", "ars", "qr-dqn") else slow(*case)
        for case in CHANGES
    ],
)
@pytest.mark.sampled
def test_an_option_changes_what_is_learned(agent, option):
    env, settings = setting_for(agent, option)
    if option in OPPOSITE:
        default = next(r["default"] for r in rlplug.info(agent)["options"] if r["name"] == option)
        value = OPPOSITE[option][default]
    else:
        value = SPECIAL_VALUE.get((agent, option), OTHER_VALUE[option])
    assert learned(agent, env, settings | {option: value}) != learned(agent, env, settings)


@pytest.mark.parametrize(("agent", "option"), REFUSED)
def test_an_option_that_an_agent_holds_fixed_refuses_another_value(agent, option):
    env, settings = setting_for(agent, option)
    with pytest.raises(rlplug.InputError, match=option):
        learned(agent, env, settings | {option: REFUSED[agent, option]})


@pytest.mark.parametrize("agent", [slow(agent) for agent in having("policy")])
def test_a_predictor_evaluates_the_policy_it_is_given(agent):
    rlplug.train("value-iteration", "recycling-robot", out="best")
    uniform, best = ({"policy": policy} for policy in ("uniform", "best"))
    assert learned(agent, "recycling-robot", uniform) != learned(agent, "recycling-robot", best)


@pytest.mark.parametrize("agent", [slow(agent) for agent in having("deterministic")])
@pytest.mark.parametrize("deterministic", [True, False])
def test_deterministic_decides_whether_the_policy_samples(agent, deterministic):
    env, settings = setting_for(agent)
    _, run = trained(agent, env, steps=16, settings=settings | {"deterministic": deterministic})
    actions = [run.predict(np.ones((2, 2)), episode_start=True) for _ in range(20)]
    assert (np.ptp(actions) == 0) == deterministic


@pytest.mark.parametrize("agent", [slow(agent) for agent in having("threads")])
def test_torch_learns_with_the_threads_it_is_given(agent, monkeypatch):
    (env, settings), seen, step = setting_for(agent), [], Drift.step
    monkeypatch.setattr(Drift, "step", lambda *a: seen.append(torch.get_num_threads()) or step(*a))
    result, _ = trained(agent, env, steps=4, settings=settings | {"threads": 3})
    # Probes step the environment too, before training.
    assert seen.count(3) >= result.steps


SDE = {"use_sde": True}


@pytest.mark.parametrize(
    ("agent", "one", "other"),
    [
        ("a2c", {}, {"use_rms_prop": True}),
        ("a2c", {"use_rms_prop": True}, {"use_rms_prop": True, "rms_prop_eps": 0.1}),
        ("qr-dqn", {}, {"policy_kwargs": {"optimizer_kwargs": {"eps": 1e-8}}}),
        ("ppo", SDE, SDE | {"sde_sample_freq": 2}),
    ],
)
def test_an_argument_in_sb3_changes_what_is_learned(agent, one, other):
    env, settings = setting_for(agent)
    assert len({learned(agent, env, settings | {"sb3": sb3}) for sb3 in (one, other)}) == 2


def test_qr_dqn_has_the_papers_epsilon_beside_other_arguments_of_adam():
    env, settings = setting_for("qr-dqn")
    plain, stated = (
        learned("qr-dqn", env, settings | {"sb3": {"policy_kwargs": {"optimizer_kwargs": adam}}})
        for adam in ({"weight_decay": 0.1}, {"weight_decay": 0.1, "eps": 0.01 / 8})
    )
    assert plain == stated


def test_a_lattice_has_the_activation_it_is_given_and_else_relu():
    env, settings = setting_for("ppo", "network")
    default, relu, tanh = (
        learned("ppo", env, settings | {"network": "lattice"} | more)
        for more in ({}, {"activation": "relu"}, {"activation": "tanh"})
    )
    assert default == relu != tanh


@pytest.mark.parametrize(
    ("agent", "option"),
    [("trpo", "ent_coef"), ("ars", "temper"), (f"{EXAMPLES}/crossq.py:CrossQ", "tau")],
)
def test_an_agent_has_no_option_that_its_algorithm_lacks(agent, option):
    with pytest.raises(rlplug.InputError, match=f"has no option '{option}'"):
        rlplug.train(agent, Drift, settings={option: 1})


def test_an_algorithm_that_hands_on_its_arguments_gets_them():
    import stable_baselines3

    from rlplug_deep.on_policy import PPO

    class Forwarding(stable_baselines3.PPO):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)

    env, settings = setting_for("ppo")
    own = type("Own", (PPO,), {"algorithm": Forwarding})
    ours = learned("ppo", env, settings | {"engine": "torch", "bound_penalty": 0})
    assert learned(own, env, settings) == ours


@pytest.mark.parametrize(
    ("agent", "env", "settings"),
    [
        ("ppo", Switch, {"log_std_init": -2}),
        ("ppo", Switch, {"masks": False}),
        ("ppo", Drift, {"reach": 3}),
        ("dqn", "gridworld", {"squares": True}),
        ("ars", Drift, {"activation": "relu"}),
        ("ppo", Drift, {"activation": "relu", "net_arch": []}),
        ("ppo", Drift, {"net_arch": [3], "sb3": {"policy_kwargs": {"net_arch": [4]}}}),
        ("actor-physicist", Drift, {"critic": "frozen", "value_steps": 3}),
        ("fitted-mc", "random-walk", {"sweeps": True, "reuse": 3}),
        ("sac", Drift, {"noise": "ornstein-uhlenbeck"}),
        ("fitted-mc", "random-walk", {"net_arch": [3]}),
        ("fitted-mc", "random-walk", {"function": "network", "one_hot": True}),
        ("td-lambda", "random-walk", {"lam": 0, "traces": "accumulating"}),
        ("a2c", Drift, {"sb3": {"rms_prop_eps": 0.1}}),
        ("ppo", Drift, {"sb3": {"verbose": 1}}),
        ("ppo", Drift, {"sb3": {"sde_sample_freq": 4}}),
        ("ppo", Drift, {"sb3": {"policy_kwargs": {"normalize_images": False}}}),
        ("sac", Drift, {"sb3": {"policy_kwargs": {"use_sde": True}}}),
        ("sac", Drift, {"sb3": {"policy_kwargs": {"log_std_init": -1}}}),
        ("sac", Drift, {"ent_coef": 0.1, "sb3": {"target_entropy": -3}}),
        ("sac", Drift, {"gradient_steps": 1, "sb3": {"target_update_interval": 4}}),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(agent, env, settings):
    with pytest.raises(rlplug.InputError, match="would have no effect"):
        rlplug.train(agent, env, steps=1, settings=settings)


@pytest.mark.parametrize(
    ("agent", "sb3", "option"),
    [
        ("ddpg", {"action_noise": None}, "noise_std"),
        ("recurrent-ppo", {"policy_kwargs": {"lstm_hidden_size": 8}}, "lstm_size"),
    ],
)
def test_sb3_cannot_overrule_an_option(agent, sb3, option):
    with pytest.raises(rlplug.InputError, match=f"use the option {option}"):
        rlplug.train(agent, Drift, steps=1, settings={"sb3": sb3})


@pytest.mark.parametrize("agent", ["vpg", "actor-physicist"])
@pytest.mark.parametrize(("gamma", "learned_with"), [(None, 1.0), (0.9, 0.9)])
def test_a_presets_discount_yields_to_the_tasks(agent, gamma, learned_with):
    _, run = trained(agent, "swimmer", gamma=gamma, steps=1, settings={"n_envs": 2, "hold": 1})
    assert run.agent.model.gamma == learned_with


def test_a_preset_may_set_an_option_that_the_user_makes_idle():
    _, run = trained("actor-physicist", "swimmer", steps=1, settings={"critic": "frozen"})
    assert run.spec.settings["value_steps"] == 4
