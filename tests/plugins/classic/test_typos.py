"""A typo in a label is refused, and labels that are merely alike are not."""

import random
import tracemalloc
from contextlib import suppress
from itertools import pairwise, product
from pathlib import Path

import pytest

import rlplug
from rlplug_classic.table import Table
from support import EXAMPLES, write

HEADER, _, MACHINE = (
    (Path(__file__).parents[3] / "examples/machine.csv").read_text().partition("\n")
)


def read(rows, **options):
    Path("t.csv").write_text(f"{HEADER}\n{rows}", encoding="utf-8")
    return Table(path="t.csv", **options).model


def chain(*states):
    return "".join(f'"{a}",go,"{b}",1,1\n"{a}",wait,"{a}",1,0\n' for a, b in pairwise(states))


COUNT = chain(*(f"s{n}" for n in range(1, 12)))
GRID = "".join(
    f'"({r},{c})",{move},"({min(r + down, 2)},{min(c + 1 - down, 2)})",1,-1\n'
    for r, c, (down, move) in product(range(3), range(3), enumerate(["right", "down"]))
    if (r, c) != (2, 2)
)
COINS = "".join(
    f"{past or 'start'},toss,{past}{side},0.5,1\n"
    for past in ["", "H", "T", "HH", "HT", "TH", "TT"]
    for side in "HT"
)


@pytest.mark.parametrize(
    ("rows", "odd", "usual", "line"),
    [
        (MACHINE.replace("run,worn,0.1", "run,worm,0.1"), "worm", "worn", 3),
        (MACHINE.replace("run,worn,0.1", "run,won,0.1"), "won", "worn", 3),
        (MACHINE.replace("run,broken", "run,brkn"), "brkn", "broken", 5),
        (MACHINE.replace("service,good", "service,god"), "god", "good", 6),
        (MACHINE.replace("service,good", "service,good."), "good.", "good", 6),
        (MACHINE.replace("worn,service", "wron,service"), "wron", "worn", 6),
        (MACHINE.replace("good,run,good", "godo,run,good"), "godo", "good", 2),
        (MACHINE.replace("worn,run,broken", "worn,rum,broken"), "rum", "run", 5),
        (MACHINE.replace("worn,run", "worn,rnu"), "rnu", "run", 4),
        (chain(1, 2, 3) + "1,jump,02,1,0", "02", "2", 6),
        (GRID.replace('right,"(0,1)"', 'right,"(0, 1)"'), "(0, 1)", "(0,1)", 2),
        (COUNT.replace('go,"s2"', 'go,"s22"'), "s22", "s2", 2),
        (COUNT.replace('wait,"s2"', 'wait,"d2"'), "d2", "s2", 5),
        (COUNT.replace('"s2",wait', '"s22",wait'), "s22", "s2", 5),
        (COUNT.replace('"s2",wait', '"s2",wiat'), "wiat", "wait", 5),
        (chain("élevée", "âgée", "fin") + "âgée,retour,elevee,1,0", "elevee", "élevée", 6),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_typo_is_refused_with_both_spellings(rows, odd, usual, line):
    with pytest.raises(rlplug.InputError) as refusal:
        read(rows)
    assert f"line {line}: " in str(refusal.value)
    assert f"If {odd!r} is {usual!r}" in str(refusal.value)


def test_every_slip_of_one_key_in_a_state_of_the_machine_is_refused():
    rows = [row.split(",") for row in MACHINE.split()]
    passed = set()
    for row, column in product(rows, (0, 2)):
        word = row[column]
        for n in range(len(word)) if word != "sold" else ():
            head, tail = word[:n], word[n + 1 :]
            swapped = head + tail[:1] + word[n] + tail[1:]
            for typo in {head + tail, f"{head}x{tail}", head + word[n] * 2 + tail, swapped} - {
                word
            }:
                row[column] = typo
                with suppress(rlplug.InputError):
                    read("\n".join(map(",".join, rows)))
                    passed.add(",".join(row))
        row[column] = word
    assert passed == {"worn,run,won,2/3,6"}  # `won` is a usual name for an end.


LEGITIMATE = {
    "s11 ends s1 to s10": (COUNT, 11),
    "a sentinel": (chain(*range(12), 99), 13),
    "three or more": (chain(0, 1, 2, 3, "3+"), 5),
    "Chinese numerals": (chain("状态一", "状态二", "状态三"), 3),
    "tens": (chain(0, 10, 20, 30, 40), 5),
    "a terminal corner": (GRID, 9),
    "win and lose": ("play,bet,win,0.5,1\nplay,bet,lose,0.5,0", 3),
    "won and lost": (chain("new", "worn", "won") + "worn,quit,lost,1,0", 4),
    "old and sold": (chain("new", "old", "sold"), 3),
    "unreachable on purpose": (MACHINE + "wreck,stay,wreck,1,-1e12", 5),
    "letters": (chain("A", "B", "C", "D"), 4),
    "lettered rooms": (chain("roomA", "roomB", "roomC"), 3),
    "coin tosses": (COINS, 15),
    "visited cities": (chain("A", "AB", "ABC", "ABCD", "ABCDE"), 5),
    "alike, and both in use": (chain("cold", "gold", "bold", "end"), 4),
    "actions alike in one state": ("a,walk,b,1,1\na,talk,b,1,2", 2),
    "actions named after places": ("home,to_bar,bar,1,1\nbar,to_car,car,1,1\ncar,go,end,1,1", 4),
    "case tells two full states apart": (chain("Aa", "aa", "end"), 3),
}


@pytest.mark.parametrize("case", LEGITIMATE)
def test_labels_that_are_merely_alike_are_read(case):
    rows, n_states = LEGITIMATE[case]
    assert read(rows).n_states == n_states


def test_numbered_tables_with_gaps_and_unreachable_states_are_read():
    rng = random.Random(0)
    for n in [5, 15, 40, 150] * 25:
        pairs = [(s, a) for s in range(n) for a in rng.sample(range(4), rng.randint(1, 2))]
        rows = "".join(f"s{s},a{a},s{rng.randrange(n + 3)},1,1\n" for s, a in pairs)
        assert read(rows).n_states >= n


def test_labels_can_be_taken_as_written():
    rows = MACHINE.replace("run,worn,0.1", "run,worm,0.1")
    with pytest.raises(rlplug.InputError, match="as_written=labels"):
        read(rows)
    assert rlplug.solve("t.csv", env_settings={"as_written": "labels"}).optimum == pytest.approx(
        10 / (1 - 0.99 * 0.9)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            (EXAMPLES / "machine.csv").read_text().replace("good,run,worn", "good,run,worn out"),
            "'worn out' is 'worn'",
        ),
        ("s,a,s',p,r,note\na,go,b,1,1,000", "line 2"),
    ],
)
def test_a_second_name_and_thousands_in_a_column_of_notes_are_refused(text, message):
    with pytest.raises(rlplug.InputError, match=message):
        rlplug.solve(write("t.csv", text))


def test_solving_a_table_of_routes_takes_memory_in_proportion_to_its_rows():
    rows = "".join(f"s{n},to_s{n + 1},s{n + 1},1,1\n" for n in range(9000))
    path = write("t.csv", f"s,a,s',p,r\n{rows}")
    rlplug.solve(EXAMPLES / "machine.csv")
    tracemalloc.start()
    optimum = rlplug.solve(path, gamma=1).optimum
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert optimum == 9000
    assert peak < 9000**2 / 2
