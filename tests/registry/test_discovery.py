import json
import os
import shutil

import pytest

import rlplug
from support import ENVS, EXAMPLES, SHOP, cli, cli_json, install_by_hand, python, shell, write

BROKEN = {
    "raises": ("raise RuntimeError('oops')", "oops"),
    "exits": ("import sys; sys.exit(3)", "SystemExit"),
    "syntax": ("def f(:", "SyntaxError"),
    "misspelt": (
        "import rlplug\n@rlplug.hookimpl\ndef rlplug_regster(registry): ...",
        "Did you mean rlplug_register",
    ),
    "undecorated": ("def rlplug_register(registry): ...", "@rlplug.hookimpl"),
    "argument": ("import rlplug\n@rlplug.hookimpl\ndef rlplug_register(reg): ...", "reg"),
    "halfway": (
        (
            "import rlplug\n@rlplug.hookimpl\ndef rlplug_register(registry):\n"
            " registry.agent('half', 'a:B')\n 1 / 0"
        ),
        "ZeroDivisionError",
    ),
}
THIRD_PARTY = (EXAMPLES / "rlplug-example/rlplug_example/__init__.py").read_text()


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_plugin_is_shown_and_stops_nothing_else(name):
    code, reason = BROKEN[name]
    plugin = write(f"{name}.py", code)
    assert reason in cli_json(f"list plugins --plugin {plugin}")["plugins"][-1]["error"]
    assert "half" not in str(cli_json(f"list agents --plugin {plugin}"))
    assert cli_json(f"solve gridworld --plugin {plugin}")["optimum"] == pytest.approx(-18)


def test_installed_plugins_are_found_past_broken_ones():
    for name, (code, _) in BROKEN.items():
        install_by_hand("site", name, code)
    install_by_hand("site", "works", "print('hello')\n" + THIRD_PARTY)
    install_by_hand("site", "zclash", THIRD_PARTY)
    done = shell("list plugins --json", env=os.environ | {"PYTHONPATH": "site"})
    errors = {plugin["name"]: plugin["error"] for plugin in json.loads(done.stdout)["plugins"]}
    assert all(reason in errors[name] for name, (_, reason) in BROKEN.items())
    assert errors["works"] is None
    assert "both works 1.0 and zclash 1.0" in errors["zclash"]


def test_a_duplicate_name_names_both_sources():
    write("mine.toml", '[agents.sarsa]\ntarget = "a:B"')
    done = cli("list --registry mine.toml")
    assert done.exit_code == 2
    assert "both rlplug and" in done.stderr
    assert "mine.toml" in done.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[agents.x\n", "not valid TOML"),
        ('[agents.x]\ntraget = "a:B"', "agents.x.traget is not a known key. Did you mean target?"),
        ("[envs.x]\nsummary = 'no'", "envs.x.target is missing"),
        ('[agents.x]\ntarget = "a:B"\nobserves = "pixels"', "agents.x.observes"),
        ("agents = 3", "agents must be a table"),
        ("schema = 99", "schema = 99"),
    ],
)
def test_a_malformed_registry_names_the_file_and_the_key(text, words):
    write("bad.toml", text)
    done = cli("list --registry bad.toml")
    assert done.exit_code == 2
    assert "bad.toml" in done.stderr
    assert words in done.stderr


def test_nothing_loads_for_lying_in_the_working_directory():
    write("registry.toml", '[agents.stray]\ntarget = "a:B"')
    shutil.copy(EXAMPLES / "hysteretic.py", "plugin.py")
    assert not {"stray", "hysteretic"} & {row["name"] for row in rlplug.list("agents")["agents"]}


def test_settings_resolve_as_defaults_preset_config_and_set():
    write(
        "r.toml",
        "[presets.sarsa-lambda.gridworld]\nsteps = 7\nalpha = 0.1\nepsilon = 0.1\nlam = 0.1",
    )
    write("c.toml", "epsilon = 0.2\nlam = 0.2")
    result = cli_json(
        "train sarsa-lambda gridworld --registry r.toml --config c.toml --set lam=0.3"
    )
    settings = rlplug.load(result["run"]).spec.settings
    assert [settings[name] for name in ("traces", "alpha", "epsilon", "lam")] == [
        "replacing",
        0.1,
        0.2,
        0.3,
    ]
    assert result["steps"] == 7


def test_no_preset_can_change_the_objective():
    write("r.toml", "[presets.sarsa.gridworld]\ngamma = 0.5")
    assert "--gamma" in cli("train sarsa gridworld --registry r.toml").stderr


def test_every_built_in_preset_is_valid():
    from rlplug.registry.agents import find_agent
    from rlplug.registry.discovery import discover
    from rlplug.registry.environments import find_env

    registry = discover()
    for preset in registry.presets:
        env, *conditions = preset.env.split()
        assert {c.partition("=")[0] for c in conditions} <= {
            o["name"] for o in find_env(registry, env).options()
        }
        settings = {name: value for name, value in preset.settings.items() if name != "steps"}
        find_agent(registry, preset.agent).load().Config.checked(settings, preset.agent)


def test_an_isolated_registry_lasts_for_its_block():
    from rlplug.testing import isolated_registry

    with isolated_registry() as registry:
        registry.env("lake", "FrozenLake-v1", id="mine/Lake-v0")
        assert rlplug.solve("lake").optimum == pytest.approx(0.542026)
    for name in ("lake", "mine/Lake-v0"):
        with pytest.raises(rlplug.InputError, match="no environment"):
            rlplug.solve(name)


@pytest.mark.parametrize(("first", "prefix"), [("import rlplug", ""), ("", "rlplug:")])
def test_gymnasium_finds_every_id_in_a_fresh_process(first, prefix):
    install_by_hand("site", "works", THIRD_PARTY)
    ids = [rlplug.info(name)["id"] for name in ENVS] + ["example/Gambler-v0"]
    code = (
        f"import gymnasium\n{first}\nprint(len([gymnasium.make({prefix!r} + id).reset() for id in"
        f" {ids}]))"
    )
    assert python(code, PYTHONPATH="site") == str(len(ids))


@pytest.mark.parametrize("first", ["import works", "import helper"])
def test_a_plugin_may_be_imported_before_rlplug(first):
    install_by_hand("site", "works", "from helper import *\nfrom helper import Gambler")
    write("site/helper.py", THIRD_PARTY)
    code = f"{first}\nimport gymnasium\nprint(gymnasium.make('example/Gambler-v0').reset()[0])"
    assert python(code, PYTHONPATH="site") == "8"


def test_such_a_plugin_may_define_its_class_below_its_hook():
    hook = "def rlplug_register(registry):\n registry.env('shop', MyEnv, id='my/Shop-v0')"
    install_by_hand("site", "shop", f"import rlplug\n@rlplug.hookimpl\n{hook}\n{SHOP}")
    code = "import shop, gymnasium; print(gymnasium.make('my/Shop-v0').unwrapped.shelf)"
    assert python(code, PYTHONPATH="site") == "6"


def test_a_registry_file_builds_on_other_entries_and_on_files_beside_it():
    write("sub/map.txt", "S...G")
    shutil.copy(EXAMPLES / "machine.csv", "sub")
    write(
        "sub/r.toml",
        """
        envs.hall = { target = "gridworld", options = { layout = "map.txt" } }
        envs.works = { target = "machine.csv" }
        presets.sarsa."hall slip=0.00" = { steps = 33 }
        presets.sarsa."hall slip=0.5" = { steps = 44 }
    """,
    )
    assert cli_json("solve hall --registry sub/r.toml")["optimum"] == -4
    assert cli_json("solve works --registry sub/r.toml")["policy"]["worn"] == "service"
    assert cli_json("train sarsa hall --registry sub/r.toml")["steps"] == 33


def test_a_plugins_loader_replaces_the_built_in_one():
    write(
        "r.toml",
        '[loaders.".xlsx"]\ntarget = "rlplug_classic.gridworld:GridWorld"\noption = "layout"',
    )
    assert rlplug.solve(write("m.xlsx", "S.G"), registries="r.toml").optimum == -2


def test_a_hook_marked_as_a_wrapper_runs_around_the_others():
    class Counting:
        @rlplug.hookimpl
        def rlplug_metrics(self):
            return {"count": 2}

    class Doubling:
        @rlplug.hookimpl(wrapper=True)
        def rlplug_metrics(self):
            answers = yield
            return [{name: 2 * number for name, number in one.items()} for one in answers]

    assert rlplug.train("random", "gridworld", plugins=[Counting(), Doubling()])["count"] == 4
