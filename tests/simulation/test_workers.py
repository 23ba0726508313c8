"""Workers change how long a run takes, and nothing else."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

import rlplug
from support import EXAMPLES, StopAt, cli, launch, python, simulator, wait_for, write

PPO = {"steps": 320, "settings": {"n_envs": 5, "n_steps": 16}, "episodes": 7, "eval_every": 160}


def outcome(result):
    return result.fingerprint, result["return"], result.value, rlplug.load(result.run).curve


@pytest.mark.parametrize(
    "env", [f"{EXAMPLES}/my_env.py", simulator("SeedsNumpy"), "Pendulum-v1", "Blackjack-v1"]
)
@pytest.mark.sampled
def test_fingerprints_and_scores_do_not_depend_on_their_number(env):
    one, three = (rlplug.train("ppo", env, workers=n, **PPO) for n in (1, 3))
    assert outcome(one) == outcome(three)


def test_a_run_resumes_exactly_with_another_number():
    whole = rlplug.train("ppo", simulator("Match"), **PPO)
    with pytest.raises(rlplug.Interrupted):
        rlplug.train("ppo", simulator("Match"), workers=2, out="run", plugins=[StopAt(1)], **PPO)
    resumed = rlplug.resume("run", workers=3)
    assert (outcome(resumed), resumed["resumed_exactly"]) == (outcome(whole), True)


def test_a_script_needs_no_guard_and_may_define_the_class():
    printed = python(
        """
        import gymnasium, rlplug

        class Local(gymnasium.Env):
            observation_space = action_space = gymnasium.spaces.Discrete(2)
            def reset(self, *, seed=None, options=None):
                return 0, {}
            def step(self, action):
                return 0, 3.0, True, False, {}

        print(rlplug.train("random", Local, workers=2, episodes=4)["return"])
        """
    )
    assert printed == "3.0"


def living():
    """The processes that built a `Troubled`, other than this one, and still run."""
    found = []
    for pid in {int(path.stem) for path in Path().glob("*.pid")} - {os.getpid()}:
        with suppress(OSError):
            os.kill(pid, 0)
            stat = Path(f"/proc/{pid}/stat")
            found += [pid] * (not stat.exists() or ") Z " not in stat.read_text())
    return found


TROUBLED = f"train ppo {simulator('Troubled')} --steps 1280 --set n_envs=2 --set n_steps=64"
TROUBLED += " --save-every 0 --episodes 2 --eval-every 0 --out run"


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("os._exit(7)", "exited with status 7"),
        ("os.kill(os.getpid(), 9)", "killed by SIGKILL"),
        ("time.sleep(1000)", "hung"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
@pytest.mark.sampled
def test_one_that_fails_ends_the_run_at_its_checkpoint_and_leaves_no_process(trouble, words):
    write("trouble", trouble)
    done = cli(f"{TROUBLED} --workers 2")
    assert done.exit_code == 1
    assert words in done.stderr
    assert "The checkpoint of step 512 is kept" in done.stderr
    assert len(list(Path().glob("*.pid"))) > 2
    assert living() == []
    Path("trouble").unlink()
    resumed = rlplug.resume("run", workers=1)
    assert (resumed["steps"], resumed["resumed_exactly"]) == (1280, True)


@pytest.mark.slow
def test_none_outlives_a_killed_run_even_if_it_hangs():
    write("trouble", "time.sleep(1000)")
    process = launch(f"{TROUBLED} --workers 2")
    wait_for(Path("reached").exists)
    process.kill()
    process.communicate()
    wait_for(lambda: living() == [])


@pytest.mark.parametrize(
    "hang",
    [
        "time.sleep(1000)",
        # As a C library, which lets no signal's handler run.
        "import ctypes; c = ctypes.CDLL(None); lock = ctypes.create_string_buffer(128);"
        " c.pthread_mutex_lock(lock); c.pthread_mutex_lock(lock)",
    ],
    ids=["python", "c"],
)
@pytest.mark.sampled
def test_one_ctrl_c_stops_a_hang_at_the_last_checkpoint(hang):
    write("trouble", hang)
    process = launch(TROUBLED)
    wait_for(Path("reached").exists)
    process.send_signal(signal.SIGINT)
    _, said = process.communicate(timeout=120)
    assert process.returncode == 130
    assert "rlplug resume" in said
    assert rlplug.load("run").steps == 512


@pytest.mark.parametrize("workers", ["0", "many", "100000"])
def test_a_bad_number_is_refused(workers):
    done = cli(f"train random gridworld --workers {workers}")
    assert (done.exit_code, "workers" in done.stderr) == (2, True)
