import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import rlplug
from support import (
    CONTROLLERS,
    DEEP,
    EXAMPLES,
    FITTED,
    PREDICTORS,
    StopAt,
    cli,
    cli_json,
    launch,
    shell,
    slow,
    wait_for,
    write,
)

SMALL = {
    "on": {"n_envs": 4, "n_steps": 16},
    "off": {"learning_starts": 100, "batch_size": 16, "buffer_size": 400},
}
OFF = ["ddpg", "td3", "sac", "tqc", "dqn", "qr-dqn"]
HOME = dict.fromkeys(["ddpg", "td3", "sac", "tqc"], "Pendulum-v1") | {
    "actor-physicist": "swimmer",
    "maskable-ppo": "Taxi-v4",
}
OTHER_ENVS = [
    *(
        "recycling-robot",
        "gridworld",
        "ising",
        "swimmer",
        "ising-game",
        "fluid-gate",
        "error-correction",
    ),
    *(
        "turbulence-closure",
        "Pendulum-v1",
        "Acrobot-v1",
        "MountainCar-v0",
        "MountainCarContinuous-v0",
    ),
    *("FrozenLake-v1", "CliffWalking-v1", "Taxi-v4", "Blackjack-v1"),
]


def assert_resumes_exactly(agent, env, steps, **options):
    options |= {"steps": steps, "eval_every": steps // 3, "episodes": 2}
    options["env_settings"] = {"max_episode_steps": 37} | options.get("env_settings", {})
    options["gamma"] = 0.9
    whole = rlplug.train(agent, env, out="whole", **options)
    with pytest.raises(rlplug.Interrupted, match="rlplug resume parts"):
        rlplug.train(agent, env, out="parts", plugins=[StopAt(1)], **options)
    assert 0 < rlplug.load("parts").steps < steps
    resumed = rlplug.resume("parts")
    assert (resumed.fingerprint, resumed.steps, resumed.resumed_exactly) == (
        whole.fingerprint,
        whole.steps,
        True,
    )
    assert Path("parts/metrics.jsonl").read_text() == Path("whole/metrics.jsonl").read_text()


@pytest.mark.parametrize("agent", CONTROLLERS + PREDICTORS)
@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.sampled
def test_a_tabular_agent_resumes_exactly(agent, engine):
    assert_resumes_exactly(
        agent, "Taxi-v4", 1000, settings={"engine": engine}, env_settings={"is_rainy": True}
    )


@pytest.mark.parametrize("agent", ["ppo", "vpg", "actor-physicist", "ddpg", "td3", "sac", "dqn"])
def test_a_compiled_agent_resumes_exactly(agent):
    settings = SMALL["off" if agent in OFF else "on"]
    assert_resumes_exactly(agent, HOME.get(agent, "CartPole-v1"), 900, settings=settings)
    assert rlplug.load("parts").agent.engine == "compiled"


@pytest.mark.parametrize("agent", DEEP)
@pytest.mark.sampled
def test_a_deep_agent_resumes_exactly_on_torch(agent):
    settings = {} if agent == "ars" else SMALL["off" if agent in OFF else "on"]
    settings = settings | {"engine": "torch"}
    assert_resumes_exactly(
        agent, HOME.get(agent, "CartPole-v1"), 2000 if agent == "ars" else 900, settings=settings
    )


@pytest.mark.parametrize("agent", FITTED)
@pytest.mark.parametrize("function", ["linear", "network"])
def test_a_fitted_predictor_resumes_exactly(agent, function):
    assert_resumes_exactly(agent, "FrozenLake-v1", 1500, settings={"function": function})


@pytest.mark.parametrize(
    "env", [slow(env) if env == "turbulence-closure" else env for env in OTHER_ENVS]
)
@pytest.mark.sampled
def test_every_environment_resumes_exactly(env):
    assert_resumes_exactly("a2c", env, 300, settings={"n_envs": 3, "n_steps": 5})


@pytest.mark.parametrize(
    ("agent", "env", "steps", "options"),
    [
        ("ddpg", "Pendulum-v1", 900, {"settings": SMALL["off"] | {"noise": "ornstein-uhlenbeck"}}),
        ("ddpg", "swimmer", 6000, {"settings": SMALL["off"] | {"n_envs": 4, "shaping": True}}),
        ("constant", "swimmer", 30_000, {}),
        ("sarsa", "recycling-robot", 1000, {"settings": {"engine": "python"}}),
        ("sarsa", "Blackjack-v1", 1000, {}),
        ("sarsa", "MountainCar-v0", 1000, {"bins": 9}),
        ("sarsa", "Taxi-v4", 3000, {"env_settings": {"fickle_passenger": True}}),
        ("sarsa", "ising", 1000, {"env_settings": {"size": 4}}),
        (f"{EXAMPLES}/crossq.py:CrossQ", "Pendulum-v1", 600, {"settings": SMALL["off"]}),
    ],
)
@pytest.mark.sampled
def test_further_cases_resume_exactly(agent, env, steps, options):
    assert_resumes_exactly(agent, env, steps, **options)


def test_a_third_party_agent_resumes_exactly_for_free():
    kind = rlplug.load(
        rlplug.train("hysteretic", "gridworld", steps=1, plugins=EXAMPLES / "hysteretic.py").run
    ).agent
    assert_resumes_exactly(
        type("Mine", (type(kind),), {"observes": "discrete", "acts": "discrete"}),
        "FrozenLake-v1",
        1000,
    )


@pytest.mark.parametrize("agent", ["mc-control", "ppo"])
@pytest.mark.parametrize("offer", ["", "saved = ('stock', 'day')", "saved = ('stock', 'days')"])
def test_a_resume_says_whether_the_environment_offered_its_state(agent, offer):
    write(
        "shop.py",
        (EXAMPLES / "my_env.py")
        .read_text()
        .replace("    def __init__", f"    {offer}\n    def __init__"),
    )
    with pytest.raises(rlplug.Interrupted):
        rlplug.train(agent, "shop.py", steps=3000, eval_every=1000, out="run", plugins=[StopAt(1)])
    whole = offer.endswith("'day')")
    assert ("inexact" in cli("resume run").stdout) is not whole
    assert rlplug.eval("run").resumed_exactly is whole


def test_a_finished_run_goes_on_only_to_a_larger_total():
    first = cli_json("train sarsa gridworld --steps 4000 --eval-every 1500 --out run")
    assert cli_json("resume run") == first
    assert cli("resume run --steps 3000").exit_code == 2
    assert cli_json("resume run --steps 7000")["steps"] == 7000
    assert [row["steps"] for row in rlplug.load("run").curve] == [
        1500,
        3000,
        4000,
        4500,
        6000,
        7000,
    ]


LONG = "train q-learning Taxi-v4 --steps 40M --save-every 0.05"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return (
        json.loads(shell(f"{LONG} --out {folder} --json").stdout)["fingerprint"],
        (folder / "metrics.jsonl").read_text(),
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.sampled
def test_a_signal_saves_inside_a_kernel_and_a_second_process_is_refused(number, unbroken):
    process = launch(f"{LONG} --out run")
    wait_for(Path("run/state.npz").exists)
    process.send_signal(signal.SIGSTOP)
    assert "another process" in cli("resume run").stderr
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    assert "rlplug resume run" in process.communicate()[1]
    assert process.returncode == 128 + number
    assert (rlplug.resume("run").fingerprint, Path("run/metrics.jsonl").read_text()) == unbroken


def saved_at():
    return Path("run/state.npz").exists() and Path("run/state.npz").stat().st_mtime_ns


@pytest.mark.slow
def test_kills_at_random_moments_lose_only_the_steps_since_a_checkpoint(unbroken):
    steps = 0
    for attempt, delay in enumerate(np.random.default_rng(0).uniform(0, 0.2, 4)):
        before = saved_at()
        process = launch("resume run" if attempt else f"{LONG} --out run")
        wait_for(lambda before=before: saved_at() != before)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(delay)
        process.kill()
        process.communicate()
        assert steps < (steps := rlplug.load("run").steps)
    assert (rlplug.resume("run").fingerprint, Path("run/metrics.jsonl").read_text()) == unbroken


def test_a_kill_in_mid_save_keeps_the_checkpoint_before(unbroken):
    write(
        "killer.py",
        """
        import os
        from pathlib import Path
        import numpy as np

        whole = np.savez

        def half(file, **arrays):
            whole(file, **arrays)
            if Path("run/state.npz").exists() and not Path("killed").exists():
                Path("killed").touch()
                file.truncate(1000)
                os.kill(os.getpid(), 9)

        np.savez = half
    """,
    )
    assert shell(f"{LONG} --out run --plugin killer.py").returncode == -9
    assert Path("run/state.npz.partial").exists()
    assert json.loads(shell("resume run --json").stdout)["fingerprint"] == unbroken[0]


@pytest.mark.slow
def test_a_slow_environment_does_not_hold_up_a_signal():
    slow_shop = (
        (EXAMPLES / "my_env.py")
        .read_text()
        .replace(
            "        stock = min(",
            "        __import__('time').sleep(0.2)\n        stock = min(",
        )
    )
    write("slow.py", slow_shop)
    process = launch("train ppo slow.py --out run")
    wait_for(Path("run/probe.json").exists)
    process.terminate()
    # The first rollout alone would take over three minutes.
    assert "rlplug resume run" in process.communicate(timeout=60)[1]
    assert process.returncode == 143
