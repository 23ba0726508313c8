import shutil
from pathlib import Path

import numpy as np
import pytest

import rlplug
from support import CONTROLLERS, DEEP, EXAMPLES, StopAt, cli, cli_json, mostly_slow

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
