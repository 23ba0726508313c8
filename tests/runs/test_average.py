import json

import pytest

import rlplug
from support import EXAMPLES, ROOT, cli, cli_json, shell, write

PATIENT = """
    state,action,next_state,probability,reward
    home,stay,home,1,1
    home,leave,road,1,-1000
    road,go,city,1,0
    city,stay,city,1,2
"""
SERVER = f"{ROOT}/tests/suite/later.py:Server"


def test_the_access_control_queue_earns_the_known_reward_per_step():
    solved = cli_json("solve access-control --average")
    assert solved["optimum"] == pytest.approx(2.748, abs=5e-4)
    assert (solved["policy"]["10 free, pays 1"], solved["policy"]["1 free, pays 8"]) == (
        "reject",
        "accept",
    )
    assert "per step" in cli("solve access-control --average").stdout


@pytest.mark.parametrize("agent", ["q-learning", "sarsa", "auto", "policy-iteration"])
def test_agents_come_near_it(agent):
    result = rlplug.train(agent, "access-control", average=True, episodes=5, eval_every=0)
    assert (result.exact, result.average) == (True, True)
    assert 0 <= result.gap < 0.01


def test_it_is_another_objective_than_the_discounted_one():
    write("t.csv", PATIENT)
    assert rlplug.solve("t.csv").policy["home"] == "stay"
    assert rlplug.solve("t.csv", average=True).optimum == pytest.approx(2)
    assert rlplug.train("value-iteration", "t.csv", average=True).gap == 0
    stay = cli_json("train constant t.csv --average --set action=stay")
    assert (stay["value"], stay["gap"]) == (pytest.approx(1), pytest.approx(0.5))
    assert json.loads(shell(f"eval {stay['run']} --json").stdout) == stay


def test_a_sampled_score_agrees_with_the_exact_one():
    exact = rlplug.train("random", "access-control", average=True, episodes=5)
    sampled = rlplug.train(
        lambda state, mask, rng: rng.integers(mask.sum()),
        "access-control",
        average=True,
        episodes=20,
    )
    assert not sampled.exact
    assert abs(sampled.value - exact.value) < 4 * sampled.value_se < 0.1


@pytest.mark.usefixtures("searching")
def test_a_plain_class_gets_its_best_reward_per_step():
    def outcomes(jobs, speed):
        serves, pay = 0.1 + 0.2 * speed, -0.02 * jobs - 0.03 * speed**2
        return [
            (p * q, min(max(jobs - served, 0) + came, 30), pay, False)
            for served, p in enumerate([1 - serves, serves])
            for came, q in enumerate([0.55, 0.45])
        ]

    table = [[outcomes(jobs, speed) for speed in range(5)] for jobs in range(31)]
    true = rlplug.solve_average(rlplug.FiniteModel.from_table(table, start=10)).optimum
    found = rlplug.solve(SERVER, average=True)
    assert found.optimum == pytest.approx(true, rel=0.01)
    assert abs(found.optimum - true) <= found.optimum_error
    assert rlplug.train(lambda jobs: 4, SERVER, average=True, episodes=2).value < found.optimum


def test_a_class_that_truncates_itself_is_scored_in_the_long_run():
    """With an order of 3 each day the shelf stays nearly full, and 1.5 items are sold a day."""
    result = rlplug.train(lambda stock: 3, f"{EXAMPLES}/my_env.py", average=True, episodes=400)
    assert result.value == pytest.approx(4.5 - 3 - 0.2 * 4.5, abs=4 * result.value_se)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solve gridworld", "never end"),
        ("train ppo CartPole-v1", "never end"),
        ("solve access-control --horizon 5", "no horizon"),
        ("train sarsa access-control --gamma 1", "below 1"),
        ("train td-prediction access-control", "discounted values"),
    ],
)
def test_what_has_no_reward_per_step_is_refused(line, words):
    done = cli(f"{line} --average")
    assert (done.exit_code, words in done.stderr) == (2, True)
