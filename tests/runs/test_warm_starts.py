import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import rlplug
from support import CONTINUOUS, CONTROLLERS, DEEP, EXAMPLES, StopAt, cli, cli_json, mostly_slow

QUIET = {"episodes": 2, "eval_every": 0}


def files_of(run):
    return {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "agent",
    mostly_slow([*CONTROLLERS, "mbie"], ["q-learning", "sarsa", "double-q-learning", "mbie"]),
)
def test_a_table_keeps_what_it_knew(agent):
    first = rlplug.train(agent, "gridworld", steps="500k", **QUIET)
    assert first.gap == 0
    assert rlplug.train(agent, "gridworld", steps=100, seed=1, from_run=first.run, **QUIET).gap == 0
    assert rlplug.train(agent, "gridworld", steps=100, seed=1, **QUIET).gap != 0


@pytest.mark.parametrize("agent", ["q-learning", "sarsa", "mbie"])
def test_it_unlearns_what_the_new_physics_make_false(agent):
    first = rlplug.train(agent, "bandit", steps="50k", env_settings={"means": [0, 5, 3]}, **QUIET)
    options = {"env_settings": {"means": [9, 5, 3]}, "from_run": first.run, **QUIET}
    assert rlplug.train(agent, "bandit", steps=1, **options).value == pytest.approx(5)
    assert rlplug.train(agent, "bandit", steps="20k", **options).gap == 0


def test_a_planners_values_start_a_learner():
    planned = rlplug.train("value-iteration", "FrozenLake-v1", **QUIET)
    assert rlplug.train("sarsa", "FrozenLake-v1", steps=1, from_run=planned.run, **QUIET).gap < 1e-6


@pytest.mark.parametrize("agent", mostly_slow(DEEP, ["ppo", "sac", "dqn", "ars"]))
def test_a_network_acts_at_first_as_it_did_at_last(agent):
    if agent == "actor-physicist":
        env, seen = "swimmer", np.array([[0.3, -0.2], [-1.0, 0.5]])
    elif "dqn" in agent or agent == "maskable-ppo":
        env, seen = "CartPole-v1", np.random.default_rng(0).normal(0, 0.1, (50, 4))
    else:
        env, seen = "Pendulum-v1", np.random.default_rng(0).uniform(-1, 1, (50, 3))
    options = {"steps": 600, "no_preset": True, **QUIET}
    first = rlplug.train(agent, env, settings={"net_arch": [7]}, **options)

    def actions(run):
        return run.policy(np.random.default_rng(0))(seen.astype(np.float32), None)

    found = []
    rlplug.train(
        agent,
        env,
        seed=1,
        from_run=first.run,
        watch=lambda run: found.append(actions(run)),
        **options,
    )
    assert found[0] == pytest.approx(actions(rlplug.load(first.run)), abs=1e-6)


class Valve(gymnasium.Env):
    """The best opening is 4 + 2x, and the best trim −150."""

    observation_space = spaces.Box(-1.0, 1.0, (1,))
    saved = ("x",)

    def __init__(self, most=8.0, unit=1.0):
        self.unit = unit
        self.action_space = spaces.Box(*np.float32([[1, -200], [most, -100]]) * np.float32(unit))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        opening, trim = action / self.unit
        miss = (opening - 4 - 2 * self.x[0]) ** 2 + (trim / 20 + 7.5) ** 2
        return self.x, -float(miss), True, False, {}


LEVELS = np.linspace(-1, 1, 41, dtype=np.float32)[:, None]


def warm_start(agent, first, look, **env_settings):
    """What `look` finds in a run that starts from `first`, before it has learned."""
    found = []
    options = {"steps": 1, "from_run": first, "env_settings": env_settings, **QUIET}
    rlplug.train(agent, Valve, watch=lambda run: found.append(look(run)), **options)
    return found[0]


def openings(run):
    return run.policy(np.random.default_rng(0))(LEVELS, None)


@pytest.mark.parametrize(
    "agent", mostly_slow([a for a in CONTINUOUS if a != "actor-physicist"], ["ppo", "sac"])
)
@pytest.mark.parametrize("most", [5.0, 80.0])
def test_actions_keep_their_units_under_other_bounds(agent, most):
    first = rlplug.train(agent, Valve, steps=2000, **QUIET).run
    wanted = openings(rlplug.load(first, env_settings={"most": most}))
    misses = (warm_start(agent, first, openings, most=most) - wanted) / [min(most, 8) - 1, 100]
    # The share of the range beyond which a start is refused.
    assert np.sqrt(np.square(misses).mean(axis=0)).max() < 0.05


def test_a_gaussians_mean_is_kept_exactly_also_in_small_units():
    first = rlplug.train("ppo", Valve, steps=500, env_settings={"unit": 1e-12}, **QUIET).run
    found = warm_start("ppo", first, openings, most=80.0, unit=1e-12)
    np.testing.assert_allclose(found, openings(rlplug.load(first)), rtol=1e-4)


def test_the_spread_keeps_its_units_under_other_bounds():
    options = {"steps": 500, "settings": {"spread": 0.2, "keep_best": False}, **QUIET}
    first = rlplug.train("ppo", Valve, **options).run
    warm = rlplug.train("ppo", Valve, from_run=first, env_settings={"most": 80.0}, **options).run
    spreads = rlplug.load(warm).agent.model.policy.log_std.exp().numpy()
    assert spreads * [79, 100] == pytest.approx([0.2 * 7, 0.2 * 100], rel=1e-5)


def test_a_critic_values_the_same_action_alike_under_other_bounds():
    def values(run):
        space, agent = run.task.action_space, run.agent
        action = 2 * (np.float32([3, -120]) - space.low) / (space.high - space.low) - 1
        pairs = agent.tensor(LEVELS), torch.tensor(action).expand(len(LEVELS), 2)
        critics = agent.model.critic, agent.model.critic_target
        return torch.cat([q for critic in critics for q in critic(*pairs)]).detach().numpy()

    first = rlplug.train("td3", Valve, steps=500, **QUIET).run
    found = warm_start("td3", first, values, most=80.0)
    np.testing.assert_allclose(found, values(rlplug.load(first)), atol=1e-4)


def test_a_policy_that_cannot_follow_to_other_bounds_is_refused():
    earlier = rlplug.load(rlplug.train("ars", Valve, steps=1, **QUIET).run)
    # A step in the middle of the new range, which no tanh of a straight line makes.
    earlier.agent.model.policy.load_from_vector(np.float32([50, 0, 0, 0]))
    other = rlplug.load(rlplug.train("ars", Valve, steps=1, env_settings={"most": 80}, **QUIET).run)
    with pytest.raises(rlplug.InputError, match="would miss them"):
        other.agent.start_from(earlier.agent, changed=True)


@pytest.mark.parametrize("agent", mostly_slow(["ppo", "ddpg", "ars"], ["ddpg"]))
def test_a_run_under_other_bounds_resumes_exactly_and_exports(agent):
    first = rlplug.train(agent, Valve, steps=500, **QUIET).run
    options = {"steps": 900, "eval_every": 300, "episodes": 2, "from_run": first}
    options["env_settings"] = {"most": 20.0}
    whole = rlplug.train(agent, Valve, **options)
    with pytest.raises(rlplug.Interrupted):
        rlplug.train(agent, Valve, plugins=[StopAt(1)], out="cut", **options)
    assert rlplug.resume("cut").fingerprint == whole.fingerprint
    rlplug.export("cut", "policy.zip")  # It refuses a zip that acts otherwise than the run.


def test_a_short_run_on_other_physics_is_far_ahead_of_a_cold_one():
    crane = f"{EXAMPLES}/crane.py"
    first = rlplug.train("ppo", crane, steps="60k", **QUIET)
    options = {"steps": 1000, "env_settings": {"rope": 4.0}, "episodes": 10, "eval_every": 0}
    warm, cold = (rlplug.train("ppo", crane, from_run=run, **options) for run in (first.run, None))
    assert warm.value > cold.value


def test_the_origin_is_recorded_and_left_as_it_was():
    first = cli_json("train auto gridworld --steps 5k --out first")
    before = files_of("first")
    second = cli_json("train auto gridworld --env-set slip=0.1 --steps 1k --from first")
    origin = {
        "run": str(Path("first").absolute()),
        "steps": 5000,
        "fingerprint": first["fingerprint"],
    }
    assert (second["from_run"], second["steps"]) == (origin, 1000)
    assert files_of("first") == before


@pytest.mark.parametrize(
    ("agent", "env"),
    [("q-learning", "FrozenLake-v1"), ("mbie", "FrozenLake-v1"), ("ppo", "CartPole-v1")],
)
@pytest.mark.parametrize("at_once", [False, True])
def test_it_resumes_exactly_once_its_origin_is_gone(agent, env, at_once):
    rlplug.train(agent, env, steps=1000, out="first", **QUIET)
    options = {"steps": 3000, "eval_every": 1000, "episodes": 2, "from_run": "first", "gamma": 0.9}
    whole = rlplug.train(agent, env, **options)

    def crash(run):
        raise OSError

    with pytest.raises((rlplug.Interrupted, rlplug.RunError)):
        rlplug.train(
            agent,
            env,
            **options,
            **({"watch": crash} if at_once else {"plugins": [StopAt(1000)]}),
            out="cut",
        )
    shutil.rmtree("first")
    assert rlplug.resume("cut").fingerprint == whole.fingerprint


@pytest.mark.parametrize(
    ("first", "then", "words"),
    [
        ("sarsa gridworld", "sarsa FrozenLake-v1", "trained on the observations Discrete"),
        ("sarsa bandit", "sarsa bandit --env-set arms=3", "trained on the actions Discrete(10)"),
        ("sarsa MountainCar-v0 --bins 5", "sarsa MountainCar-v0 --bins 6", "other bins"),
        ("sarsa gridworld", "ppo gridworld", "has no network"),
        ("ppo bandit", "sarsa bandit", "no table"),
        ("ppo bandit", "dqn bandit", "cannot start from first, a run of ppo"),
        ("ppo bandit", "ppo bandit --set activation=relu", "activation=tanh"),
        ("sarsa gridworld", "value-iteration gridworld", "does not learn from steps"),
    ],
)
def test_what_does_not_fit_is_refused(first, then, words):
    cli_json(f"train {first} --steps 10 --episodes 1 --eval-every 0 --out first")
    done = cli(f"train {then} --from first --out second")
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr
    assert not Path("second").exists()
