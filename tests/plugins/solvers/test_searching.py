"""When a search is made, what it may touch, and how long its answer is kept."""

import os
import random
from pathlib import Path

import numpy as np
import pytest

import rlplug
from rlplug.archive import load_tree
from rlplug.scoring.optimum.search import Finder
from support import SHOP, cli, cli_json, python, trained, write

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
        ({"init": "self.metadata = {'step_seconds': 0.001}"}, "a step takes"),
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


@pytest.mark.parametrize(
    ("init", "change"),
    [
        ("self.name = 'map.txt'", lambda: write("map.txt", "2")),
        ("self.name = 'missing.txt'", lambda: write("missing.txt", "2")),
        ("self.name = 'none'", lambda: os.environ.update(CORRIDOR_PRIZE="2")),
    ],
    ids=["a file", "a new file", "a variable"],
)
@pytest.mark.sampled
def test_the_answer_changes_with_what_no_short_probe_would_show(init, change, monkeypatch):
    monkeypatch.setenv("CORRIDOR_PRIZE", "1")
    write("map.txt", "1")
    late = (
        "import os; self.prize = self.cell == 3 and float("
        "open(self.name).read() if os.path.exists(self.name) else os.environ['CORRIDOR_PRIZE'])"
    )
    assert rlplug.solve(corridor(init, late)).optimum == pytest.approx(BEST)
    change()
    assert rlplug.solve("corridor.py").optimum == pytest.approx(2 * BEST)


def test_the_answer_changes_with_a_module_that_a_script_imports():
    script = CORRIDOR.replace("# step", "self.prize = consts.prize()")
    write("main.py", f"import consts, rlplug{script}print(rlplug.solve(Corridor).optimum)")
    for prize in (1, 20):
        write("consts.py", f"def prize(): return {prize}")
        said = python("import runpy; runpy.run_path('main.py', run_name='__main__')")
        assert float(said) == pytest.approx(prize * BEST)


def test_the_answer_changes_with_an_option_that_is_named_as_a_secret():
    write(
        "corridor.py", CORRIDOR.replace("prize=1.0", "token='a'").replace("= prize", "= len(token)")
    )
    for token in ("abc", "abcdef"):
        solved = rlplug.solve("corridor.py", env_settings={"token": token})
        assert solved.optimum == pytest.approx(len(token) * BEST)


def test_a_draw_that_is_imported_by_name_does_not_hide_the_answer(searches):
    write("corridor.py", "from numpy.random import rand\nfrom random import random\n" + CORRIDOR)
    for _ in range(2):
        rlplug.solve("corridor.py")
        np.random.rand(), random.random()
    assert len(searches) == 1


def test_a_key_that_an_error_quotes_is_stored_nowhere(tmp_path):
    key, source = "sk-51Hq8Zr0aLmN", CORRIDOR.replace("prize=1.0", "prize=1.0, api_key=''")
    fails = "if self.cell == 3 and action == 3: raise OSError(f'{self.key} is refused')"
    write("corridor.py", source.replace("# init", "self.key = api_key").replace("# step", fails))
    note = rlplug.solve("corridor.py", env_settings={"api_key": key}, seconds=2).optimum_note
    assert "is refused" in note
    assert key not in note
    entries = [load_tree(path) for path in tmp_path.glob("cache/rlplug/optima/*/*.npz")]
    assert entries
    assert key not in repr(entries)


def test_a_class_that_writes_is_searched_only_on_request(searches):
    env = corridor(step="with open('port.log', 'a') as port: port.write('.')")
    assert "writes to a file" in baseline(env).optimum_note
    assert not searches


def test_a_search_that_was_not_asked_for_stops_before_a_rare_write():
    rare = "if self.np_random.random() < 1e-4: open('log', 'w').close()"
    assert "about to write" in baseline(corridor(step=rare)).optimum_note
    assert not Path("log").exists()


def test_an_opt_out_holds_for_eval_and_for_pictures(searches):
    result = baseline(corridor(), no_optimum=True)
    assert cli_json(f"eval {result.run}")["optimum"] is None
    cli(f"plot {result.run} --policy")
    assert not searches
    assert cli_json(f"eval {baseline('corridor.py').run} --no-optimum")["optimum"] is None


def test_a_class_under_a_wrapper_that_keeps_records_is_solved():
    wrap = "\ndef make(): return gymnasium.wrappers.RecordEpisodeStatistics(Corridor())"
    write("corridor.py", CORRIDOR + wrap)
    assert rlplug.solve("corridor.py:make").optimum == pytest.approx(BEST)


def test_a_class_that_draws_through_scipy_is_solved():
    init = (
        "from scipy.stats import rv_discrete; self.law = rv_discrete(values=([0, 4], [0.75, 0.25]))"
    )
    env = corridor(
        init, "self.prize = self.cell == 3 and self.law.rvs(random_state=self.np_random)"
    )
    solved = rlplug.solve(env)
    assert solved.optimum == pytest.approx(BEST, abs=solved.optimum_error + 1e-9)
