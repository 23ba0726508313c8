"""When a search is made, what it may touch, and how long its answer is kept."""

from pathlib import Path

import numpy as np
import pytest

import rlplug
from rlplug.scoring.optimum.search import Finder
from support import SHOP, cli, cli_json, trained, write

pytestmark = pytest.mark.usefixtures("searching")

CORRIDOR = """
import gymnasium, numpy as np, threading, time

class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(5)
    action_space = gymnasium.spaces.Discrete(2, start=3)

    def __init__(self, prize=1.0):
        self.prize = prize
        # init

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {}

    def step(self, action):
        assert action in self.action_space
        # step
        self.cell = self.cell + 1 if action == 4 else 0
        return self.cell, self.prize * (self.cell == 4), self.cell == 4, False, {}
"""
BEST = 0.99**3


def corridor(init="", step=""):
    return str(write("corridor.py", CORRIDOR.replace("# init", init).replace("# step", step)))


def baseline(env, **options):
    return trained("constant", env, settings={"action": 4}, **options)[0]


@pytest.fixture
def searches(monkeypatch):
    made, search = [], Finder._in_a_worker
    monkeypatch.setattr(Finder, "_in_a_worker", lambda *given: made.append(1) or search(*given))
    return made


def test_the_answer_is_kept_until_the_code_or_the_options_change(searches):
    assert rlplug.solve(corridor()).optimum == pytest.approx(BEST)
    result = baseline("corridor.py")
    assert (result.optimum_kind, result.gap, len(searches)) == ("exact", 0, 1)
    assert baseline("corridor.py", env_settings={"prize": 2}).optimum == pytest.approx(2 * BEST)
    assert baseline("corridor.py", gamma=0.5).optimum == pytest.approx(0.5**3)
    assert baseline(corridor(init="self.prize = 3.0")).optimum == pytest.approx(3 * BEST)
    assert len(searches) == 4


def test_the_answer_changes_with_data_that_the_class_reads():
    env = corridor(init=f"self.prize = float(open({str(Path('prize').absolute())!r}).read())")
    for prize in (1, 5):
        write("prize", str(prize))
        assert rlplug.solve(env).optimum == pytest.approx(prize * BEST)


def test_a_failed_search_is_kept_too_and_training_goes_on(searches):
    env = corridor(step="self.cell = min(self.cell + int(self.np_random.random() < 0), 3)")
    write(env, Path(env).read_text().replace("return self.cell, self", "return 0, self"))
    for _ in range(2):
        result = baseline(env)
        assert (result.optimum, result["return"]) == (None, 1.0)
        assert "does not tell the value of cell" in result.optimum_note
    assert len(searches) == 1


def test_a_damaged_cache_only_costs_a_search(tmp_path):
    rlplug.solve(corridor())
    (entry,) = (tmp_path / "cache").rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:100])
    assert rlplug.solve("corridor.py").optimum == pytest.approx(BEST)


@pytest.mark.parametrize("agent", ["q-learning", "ppo"])
@pytest.mark.sampled
def test_the_search_changes_no_fingerprint(agent):
    """Not even where the class draws from the global generator."""
    env = write(
        "shop.py",
        "import numpy\n" + SHOP.replace("self.np_random.integers", "numpy.random.randint"),
    )
    one, other = (rlplug.train(agent, env, steps=2000, no_optimum=off) for off in (False, True))
    assert one.fingerprint == other.fingerprint
    assert (one.optimum_kind, other.optimum_kind) == ("estimated", None)


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ({"step": "time.sleep(0.002)"}, "a step takes"),
        ({"init": "self.device = threading.Lock()"}, "may drive a real device"),
    ],
)
@pytest.mark.sampled
def test_some_are_searched_only_on_request_and_runs_then_use_the_answer(code, why, searches):
    note = baseline(env := corridor(**code)).optimum_note
    assert why in note
    assert "rlplug solve corridor.py" in note
    assert not searches
    assert rlplug.solve(env, seconds=20).optimum == pytest.approx(BEST)
    assert baseline(env).gap == 0


def test_a_crash_in_the_search_does_not_stop_training():
    crash = "import multiprocessing, os; multiprocessing.parent_process() and os._exit(3)"
    result = baseline(corridor(step=crash))
    assert result["return"] == 1.0
    assert "the search failed" in result.optimum_note


def test_a_budget_that_is_no_number_is_refused(monkeypatch):
    assert "seconds must be a positive number" in cli(f"solve {corridor()} --seconds 0").stderr
    monkeypatch.setenv("RLPLUG_OPTIMUM_SECONDS", "soon")
    done = cli("train random corridor.py")
    assert (done.exit_code, "RLPLUG_OPTIMUM_SECONDS" in done.stderr) == (2, True)


def test_a_state_outside_the_attributes_is_reached_through_coordinates():
    source = """
    import gymnasium, numpy as np, rlplug

    class Tank(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)
        action_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)

        def __init__(self):
            level = 0.0

            def engine(new=None):
                nonlocal level
                level = level if new is None else float(new)
                return level

            self.engine = engine

        def reset(self, *, seed=None, options=None):
            return np.array([self.engine(1.0)]), {}

        def step(self, u):
            x = self.engine()
            return np.array([self.engine(x + u[0])]), -(x**2) - u[0] ** 2, False, False, {}

        def rlplug_capability(self, kind):
            if kind is rlplug.Coordinates:
                return rlplug.Coordinates(lambda e: [e.engine()], lambda e, x: e.engine(x[0]))
    """
    gamma = 0.99
    cost = max(np.roots([gamma, 1 - 2 * gamma, -1]))  # p = 1 + γp / (1 + γp)
    assert cli_json(f"solve {write('tank.py', source)}")["optimum"] == pytest.approx(
        -cost, rel=1e-5
    )
