from typing import Annotated

import pytest
from pydantic import Field

import rlplug
from rlplug import Search
from rlplug.experiments.ranges import search_ranges
from rlplug_tabular.traces import SarsaLambda
from support import EXAMPLES, cli_json, write


def ranges_of(config, fixed=(), **given):
    return search_ranges(
        config, "it", config().model_dump(mode="json"), dict.fromkeys(fixed), given
    )


def test_ranges_derive_from_plain_options():
    class Plain(rlplug.Config):
        rate: float = 0.5
        share: float = Field(0.3, ge=0, le=1)
        width: int = 8
        greedy: bool = True
        name: str = "x"

    assert ranges_of(Plain) == {
        "rate": Search(0.05, 1, True),
        "share": Search(0, 1),
        "width": Search(1, 80, True),
        "greedy": Search(choices=(False, True)),
    }


def test_declared_ranges_win_and_the_command_line_wins_over_them():
    class Declared(rlplug.Config):
        rate: Annotated[float, Search(0.1, 0.2)] = 0.5
        other: float = 1.0

    assert ranges_of(Declared) == {"rate": Search(0.1, 0.2)}
    assert ranges_of(Declared, rate="1e-3:1:log", other="1|2") == {
        "rate": Search(0.001, 1, True),
        "other": Search(choices=(1, 2)),
    }
    assert ranges_of(SarsaLambda.Config, fixed=["epsilon"]).keys() == {"alpha", "lam"}


@pytest.mark.slow
def test_a_third_party_agent_is_tuned_checked_and_trained_with_the_winner():
    write(
        "slow.py",
        (EXAMPLES / "hysteretic.py")
        .read_text()
        .replace("= 0.5", "= 0.002")
        .replace("= 0.05", "= 0.002"),
    )
    line = (
        "tune hysteretic gridworld --env-set slip=0.2 --plugin slow.py --steps 30000 --seeds 2"
        " --range up=0.001:1:log --range down=0.01:1"
    )
    first = cli_json(f"{line} --trials 4")
    result = cli_json(f"{line} --trials 12 --jobs 1")
    assert result["trials"][:4] == first["trials"]
    assert result["verdicts"][0]["winner"] == "tuned"
    assert {run["seed"] for run in result["results"][0]["runs"]}.isdisjoint({0, 1})
    assert "pruned" in {trial["state"] for trial in result["trials"]}
    trained = cli_json(result["command"].removeprefix("rlplug "))
    assert (trained["steps"], trained["gap"]) == (30_000, result["best"]["losses"][0])
