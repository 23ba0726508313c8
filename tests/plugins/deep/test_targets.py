"""What the defaults reach, in the median of five seeds. With -s, each test prints its figures."""

import statistics

import pytest

import rlplug

pytestmark = pytest.mark.slow
FROZEN = {"critic": "frozen"}


def median(agent, env, key, seeds=5, **options):
    results = [
        rlplug.train(agent, env, seed=seed, eval_every=0, **options)
        for seed in range(100, 100 + seeds)
    ]
    scores = [result[key] for result in results]
    seconds = statistics.median(r.train_seconds for r in results)
    print(
        f"\n{agent} {env} {options or ''}: {key} {statistics.median(scores):.4g}, of",
        *(f"{s:.4g}" for s in scores),
        f"in {seconds:.0f} s",
    )
    return statistics.median(scores), results


@pytest.mark.parametrize(
    ("agent", "env", "key", "most"),
    [
        ("actor-physicist", "swimmer", "gap", 0.015),
        ("ppo", "swimmer", "gap", 0.03),
        ("vpg", "swimmer", "gap", 0.03),
        ("ddpg", "swimmer", "gap", 0.10),
        ("ppo", "ising", "gap", 0.05),
        ("ppo", "gridworld", "gap", 0.05),
        ("ppo", "recycling-robot", "gap", 0.05),
        ("ppo", "error-correction", "error", 0.02),
        ("ppo", "turbulence-closure", "spectrum_error", 0.15),
    ],
)
def test_the_defaults_reach_their_target(agent, env, key, most):
    middle, results = median(agent, env, key)
    assert middle <= most
    assert max(result[key] for result in results) < 3 * most


@pytest.mark.parametrize(
    ("agent", "env", "least"),
    [
        ("ddpg", "Pendulum-v1", -175),
        ("vpg", "CartPole-v1", 450),
        ("ppo", "CartPole-v1", 490),
        ("ppo", "fluid-gate", -0.286),
    ],
)
def test_the_defaults_reach_their_return(agent, env, least):
    middle, results = median(agent, env, "return")
    print([result.get("left_gate") for result in results] if env == "fluid-gate" else "")
    assert middle > least


@pytest.mark.parametrize(("baseline", "limit"), [(0.574, 0.0124), (1.2, 0.1159)])
def test_a_frozen_critic_leads_to_one_round_of_improvement(baseline, limit):
    gap, _ = median(
        "actor-physicist", "swimmer", "gap", seeds=3, settings=FROZEN | {"baseline": baseline}
    )
    assert gap == pytest.approx(limit, abs=0.005)


def test_feedback_beats_the_best_fixed_gain_in_the_abc_flow():
    options = {"env_settings": {"flow": "abc"}, "episodes": 20_000}
    fixed = rlplug.train("constant", "swimmer", settings={"action": 0.85}, **options)
    _, (learned,) = median("actor-physicist", "swimmer", "return", seeds=1, **options)
    print(f"fixed {fixed['return']:.4f} ± {fixed.return_se:.4f}, learned ± {learned.return_se:.4f}")
    assert (
        learned["return"] - fixed["return"] > 3 * (fixed.return_se**2 + learned.return_se**2) ** 0.5
    )


@pytest.mark.parametrize("agent", ["ppo", "vpg", "actor-physicist"])
def test_without_a_preset_the_best_fixed_gain_is_beaten(agent):
    assert median(agent, "swimmer", "gap", seeds=3, no_preset=True)[0] < 0.0463


def test_ppo_beats_the_greedy_rule_on_the_large_lattice():
    assert median("ppo", "ising", "return", seeds=1, env_settings={"size": 32})[0] > -100


@pytest.mark.parametrize(
    ("agent", "env", "least"),
    [
        ("ppo", "Acrobot-v1", -110),
        ("dqn", "Acrobot-v1", -130),
        ("ppo", "InvertedPendulum-v5", 900),
        ("ddpg", "Hopper-v5", 200),
    ],
)
def test_the_defaults_suit_tasks_with_no_preset(agent, env, least):
    if env.endswith("v5"):
        pytest.importorskip("mujoco")
    assert median(agent, env, "return", seeds=1, episodes=20)[0] > least
