import re
import tracemalloc
from pathlib import Path

import pytest

import rlplug
from rlplug_classic.table import Table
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
    "a header on each page": TABLE.replace("âgée,attendre", f"{HEADER}\nâgée,attendre"),
    "Excel's line for the separator": "sep=;\n" + TABLE.replace(",", ";"),
    "quoted and padded": re.sub(r"[^,\n]+", r' "\g<0>" ', TABLE),
    "a note of two lines": f"{HEADER},note\n" + ROWS.replace("-3", '-3,"flat,\nso carried"'),
    "columns named spend and trend": f"{HEADER},spend,trend\n" + ROWS.replace("\n", ",1,0\n"),
    "index headers": f"idstatefrom,idaction,idstateto,probability,reward\n{ROWS}",
    "currency": TABLE.replace(",2\n", ",$2.00\n").replace("-3", "($3.00)").replace("0.5", "½"),
    "costs": HEADER.replace("reward", "Cost (€)\n")
    + re.sub(r",(2|0.5)\n", r",-\1 €\n", ROWS).replace("-3", "3"),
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
        (ROWS, "1,go,2.0,1,1\n2,go,3.0,1,10", "line 2: .* If '2.0' is '2'"),
        (ROWS, "A,go,a,0.5,1\na,go,b,0.5,1", "line 2: .* If 'A' is 'a', spell them alike"),
        (ROWS, "a,Go,a,0.5,1\na,go,b,0.5,1", "line 3: .* If 'go' is 'Go', spell them alike"),
        (ROWS, "#1,go,end,,5", "line 2: the probability is missing"),
        (TABLE, "s;a;s';p;r\na;go;b;1;1.500", "decimals or thousands"),
        (",reward", ",reward,ended", "Did you mean terminated"),
        (",reward", ",payoff", "line 1: the header lacks reward"),
        (",reward", ",reward,terminate", "Did you mean terminated"),
        (ROWS, "# a,cheat,b,1,50\na,go,b,1,1", "line 2: .* starts with #.* as_written=comments"),
        (ROWS, "0,go,1,1,1\n#1,go,2,1,50", "line 3: .* starts with #"),
        (TABLE, 's,a,to,p,r,note\na,x,b,1,1,"big\nb,x,c,1,5,', "line 2: a quote is not closed"),
        (TABLE, 's,a,to,p,r,note\na,x,b,1,1,"big\nb,x,c,1,5,5"', "line 2: a quote is not closed"),
        (ROWS, "a,x,b,1,1.000\nb,x,c,1,-1.000.000", "line 2: .* decimal=comma"),
        (ROWS, "a,x,b,1,$1\nb,x,c,1,€1", "line 3: .* one currency"),
        ("0.8,2", "03-Jan,2", "line 2: .* is a date"),
        ("0.8,2", "0.8,1/3/2024", "line 2: .* is a date"),
        (TABLE, f"a,go,b,1,1\n{TABLE}", "line 1: this row lies above the header"),
        (ROWS, f"{ROWS}Total,,,4,6", "line 10: the action is missing.* a total"),
        (ROWS, f"{ROWS}Source: the book", "line 10: .* a note"),
        (ROWS, f"{ROWS}âgée,attendre,âgée,1,0.5", "Line 10 repeats line 8"),
        (",reward", ",reward,cost", "line 1: .* both a reward and a cost.*columns=cost=cost"),
        (TABLE, "S,.,.\n.,.,G", "If it is a map, use gridworld"),
        (TABLE, f"{HEADER},note\na,go,b,1,1,000,", "line 2: this row has more cells"),
        ("recharger,élevée", "recharger,#REF!", "line 9: .* a spreadsheet's error"),
        ("âgée,recharger", '"""",recharger', "line 9: .* a ditto mark"),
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


def optimum(text, **settings):
    return solve("t.csv", text, gamma=1, env_settings=settings).optimum


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_one_greek_letter_or_minus_sign_is_read_as_itself(encoding):
    assert solve("t.csv", f"{HEADER}\nβ,go,end,1,5".encode(encoding))["values"]["β"] == 5
    assert solve("t.csv", f"{HEADER}\na,go,end,1,−5".encode(encoding)).optimum == -5


def test_an_empty_file_is_empty_text_and_a_binary_one_is_refused(caplog):
    Path("empty").touch()
    assert (rlplug.read_text("empty"), caplog.text) == ("", "")
    for content in (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"a\x81\x8d,b"):
        with pytest.raises(rlplug.InputError, match="is not a text file"):
            solve("t.csv", content)


def test_a_cost_is_minimised():
    solved = solve("t.csv", "s,a,to,p,cost\na,dear,b,1,5\na,cheap,b,1,2")
    assert (solved.optimum, solved.policy["a"]) == (-2, "cheap")


@pytest.mark.parametrize(
    ("columns", "value"),
    [
        ("state=Stock,action=order,next_state=state,reward=gain (EUR)", 3),
        ("state=stock,action=order,next_state=state,reward=gain (USD)", 4),
        ({"state": "stock", "action": "order", "next_state": "state", "cost": "cost"}, -7),
    ],
)
def test_an_option_names_any_column(columns, value):
    text = "stock,order,state,p,gain (EUR),gain (USD),cost\n0,1,1,1,3,4,7"
    assert optimum(text, columns=columns) == value


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": "terminated=over"}, "no column 'over'"),
        ({"columns": "reward=pay"}, "lacks reward"),
        ({"columns": "state=action,action=action"}, "two roles"),
        ({"columns": "pay"}, "ROLE=NAME"),
        ({"sheet": "one"}, "has no sheets"),
        ({"as_written": "typos"}, "'labels'"),
    ],
)
def test_an_option_that_does_not_fit_the_table_is_refused(settings, message):
    with pytest.raises(rlplug.InputError, match=message):
        optimum(TABLE, **settings)


def test_the_decimal_option_gives_a_column_one_convention():
    text = f"{HEADER}\na,x,b,1,1.000\nb,x,c,1,-1.000.000"
    assert optimum(text, decimal="comma") == -999_000
    assert optimum(f'{HEADER}\na,x,b,1,"1,000"\nb,x,c,1,1.500', decimal="point") == 1001.5


def test_states_may_be_numbered_with_a_hash():
    assert optimum(f"{HEADER}\n#1,go,#2,1,1\n#2,go,#3,1,2") == 3


def test_reading_a_route_table_takes_memory_in_proportion_to_its_rows(monkeypatch):
    class Read(Exception):
        pass

    def stop(*columns, shape, **details):
        raise Read(shape)

    monkeypatch.setattr(rlplug.FiniteModel, "from_outcomes", stop)
    write("t.csv", HEADER + "".join(f"\ns{n},to_s{n + 1},s{n + 1},1,1" for n in range(20_000)))
    tracemalloc.start()
    try:
        with pytest.raises(Read, match="20001, 20000"):
            Table(path="t.csv")
        assert tracemalloc.get_traced_memory()[1] < 40e6  # A byte for each pair would be 400e6.
    finally:
        tracemalloc.stop()


TYPED_MAPS = {
    "a title as wide as the map": f"Maze\n{MAP}",
    "its size on top": f"3 x 4 cells\n{MAP}",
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
        ("XOXOX\nS....\n....G", "line 1, column 1: 'X' is an unknown symbol"),
        ("XOX\nS....\n....G", "line 1, column 1: 'X' is an unknown symbol"),
        ("WTXWT\nS....\n....G", "line 1, column 1: 'W' is an unknown symbol"),
        ("S,,.,.\n.,.,,G", "line 1, column 2: this cell is empty"),
        ("A.C.B", "'A' is an unknown symbol"),
        ("S.B.G", "'B' is an unknown symbol"),
        ("SCG", "unreachable"),
        ("...G", "no start"),
        ("S...", "no goal"),
        ("\n\n", "holds no map"),
    ],
)
def test_a_wrong_map_is_refused_by_line(text, message):
    with pytest.raises(rlplug.InputError, match=message):
        solve("m.txt", text)


def test_a_maze_may_lead_from_a_to_b_with_spaces_at_its_edge():
    assert solve("m.txt", "###B\n#   \n  ##\nA###\n").optimum == -6
    assert solve("m.txt", "A#B\n   \n").optimum == -4


def test_an_option_names_a_maps_symbols():
    settings = {"symbols": "wall=X1,floor=O,start=P,goal=C"}
    assert solve("m.txt", "PXC\nO1O\nooo", env_settings=settings).optimum == -6
    with pytest.raises(rlplug.InputError, match="each symbol one role"):
        solve("m.txt", MAP, env_settings={"symbols": "wall=X,floor=X"})
    with pytest.raises(rlplug.InputError, match="for your own map"):
        rlplug.solve("gridworld", env_settings=settings)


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
