import re
from pathlib import Path

import pytest

import rlplug
from support import write

TABLE = """state,action,next_state,probability,reward
élevée,chercher,élevée,0.8,2
élevée,chercher,âgée,0.2,2
élevée,attendre,élevée,1,0.5
élevée,attendre,âgée,0,-
âgée,chercher,élevée,0.1,-3
âgée,chercher,âgée,0.9,2
âgée,attendre,âgée,1,0.5
âgée,recharger,élevée,1,0
"""
HEADER, _, ROWS = TABLE.partition("\n")
MAP = "S.#.\n.C..\n...G\n"
SAVED = {
    "plain": lambda text: text.encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "title": lambda text: f"My problem, 2nd try\n\n{text}".encode(),
    "blank rows": lambda text: text.replace("\n", "\n\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no last line end": lambda text: text.strip().encode(),
}
TYPED_TABLES = {
    "decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d)\.(\d)", r'"\1,\2"', TABLE),
    "tabs": TABLE.replace(",", "\t"),
    "spaces": TABLE.replace(",", "   "),
    "padded": TABLE.replace(",", " , "),
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n" for line in [HEADER, "-,-,-,-,-", *ROWS.split()]
    ),
    "header case": f"State,ACTION,Next State,Probability,Reward\n{ROWS}",
    "textbook": f"s,a,s',p(s'|s,a),r(s,a,s')\n{ROWS}",
    "fractions and percents": TABLE.replace("0.8", "80%")
    .replace("0.2", "1/5")
    .replace("0.9", "90 %"),
    "typographic minus": TABLE.replace("-3", "−3"),
    "empty cells": TABLE.replace("\n", ",,\n").replace("0,-", "0,") + ",,,,,,\n",
    "a column of notes": "".join(f"{line},note\n" for line in TABLE.split()),
    "comment": f"{HEADER}\n# high first, then low\n{ROWS}",
}


def solve(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return rlplug.solve(name, **options)


@pytest.mark.parametrize("how", [*SAVED, *TYPED_TABLES])
def test_a_table_reads_the_same_however_it_was_saved(how):
    solved = solve("t.csv", TYPED_TABLES.get(how) or SAVED[how](TABLE), gamma=0.9)
    assert solved["values"] == pytest.approx({"élevée": 17.567568, "âgée": 16.216216})
    assert solved.policy == {"élevée": "chercher", "âgée": "chercher"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.9,2", "0.8,2", "line 6: the probabilities of state âgée, action chercher sum to 0.9"),
        ("0.8,2", "80,2", "line 2: the probability 80 .* write %"),
        ("0.8,2", "often,2", "line 2: the probability 'often'"),
        ("0.8,2", "0.8,", "line 2: the reward is missing"),
        ("0.8,2", "0.8,nan", "line 2: the reward 'nan'"),
        ("0.8,2", "0,8,2", "line 2: this row has more cells"),
        ("0.8,2", '0.8,"1,000"', "line 2: .* decimals or thousands"),
        ("âgée,recharger,élevée", "âgée,recharger,Élevée", "line 9: .* differ only in letter case"),
        ("âgée,recharger", ",recharger", "line 9: the state is missing"),
        ("0.8,2", "0.8,1 1/2", "line 2: the reward '1 1/2'"),
        (ROWS, "1,go,2.0,1,1\n2,go,3.0,1,10", "line 2: .* a decimal zero"),
        (ROWS, "A,go,a,0.5,1\na,go,b,0.5,1", "line 2: .* If 'a' is 'A', spell them alike"),
        (ROWS, "a,Go,a,0.5,1\na,go,b,0.5,1", "line 2: .* If 'go' is 'Go', spell them alike"),
        (ROWS, "#1,go,end,,5", "line 2: the probability is missing"),
        (TABLE, "s;a;s';p;r\na;go;b;1;1.500", "decimals or thousands"),
        (",reward", ",reward,ended", "Did you mean terminated"),
        (",reward", ",payoff", "line 1: the header lacks reward"),
        (",reward", ",reward,terminate", "Did you mean terminated"),
        (ROWS, "", "no rows"),
        (TABLE, "", "no header"),
    ],
)
def test_a_wrong_table_is_refused_by_line(old, new, message):
    with pytest.raises(rlplug.InputError, match=message):
        solve("t.csv", TABLE.replace(old, new))


def test_missing_rows_mask_actions_and_end_episodes():
    text = "s,a,s',p,r,Done?\n01,go,1.50,1,1,\n1.50,go,end,1,2,no\n1.50,quit,01,1,5,TRUE\n"
    solved = solve("t.csv", text, gamma=1)
    assert (solved.optimum, solved.policy) == (6, {"01": "go", "1.50": "quit", "end": None})
    assert solve("t.csv", text, gamma=1, env_settings={"start": "1.50"}).optimum == 5


TYPED_MAPS = {
    "lower case": MAP.lower(),
    "indented": "".join(f"    {row}\n" for row in MAP.split()),
    **{
        f"separated by {mark!r}": "".join(mark.join(row) + "\n" for row in MAP.split())
        for mark in " ,;\t"
    },
}


@pytest.mark.parametrize("how", [*SAVED, *TYPED_MAPS])
def test_a_map_reads_the_same_however_it_was_saved(how):
    solved = solve("m.txt", TYPED_MAPS.get(how) or SAVED[how](MAP))
    assert (solved.optimum, solved["values"]["(0, 1)"], len(solved.policy)) == (
        -5,
        pytest.approx(-6),
        10,
    )


def test_between_walls_a_space_is_floor():
    assert solve("m.txt", "#####\n#S  #\n# #G#\n#####").optimum == -3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S...\n..\n...G", "line 2: this row has 2 cells"),
        ("S..\n....\n...G", "line 1: this row has 3 cells"),
        ("S.X.\n...G", "line 1, column 3: 'X' is an unknown symbol"),
        ("....\nS. .\n...G", "line 2, column 3: ' ' is an unknown symbol"),
        ("....\nS###\n###G", r"line 2: the goal is unreachable from the start at \(1, 0\)"),
        ("S.P..T\n.....\nS...G", "line 1, column 3"),
        ("SCG", "unreachable"),
        ("...G", "no start"),
        ("S...", "no goal"),
        ("\n\n", "holds no map"),
    ],
)
def test_a_wrong_map_is_refused_by_line(text, message):
    with pytest.raises(rlplug.InputError, match=message):
        solve("m.txt", text)


def test_a_walled_in_cell_has_no_value_and_spoils_nothing():
    solved = solve("m.txt", "S.G#.")
    assert (solved.optimum, solved["values"]["(0, 4)"]) == (-2, None)


def test_a_map_past_the_limit_is_refused():
    with pytest.raises(rlplug.InputError, match="limit is 5,000,000"):
        solve("m.txt", ("." * 2300 + "\n") * 2300)


@pytest.mark.slow
def test_a_map_of_2048_by_2048_solves():
    write("m.txt", "S" + ("." * 2048 + "\n") * 2048)
    text = Path("m.txt").read_text()
    assert solve("m.txt", "S" + text[2:-2] + "G").optimum == pytest.approx(-4094)
