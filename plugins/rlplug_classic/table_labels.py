"""Finds typos among a table's labels.

A likeness alone proves nothing: s1 and s11 are alike. A typo also leaves a trace in the table: a
state with no rows, a state that nothing leads to, or one state's rows split between two names.
"""

import difflib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import rlplug
from rlplug_classic.spelling import NUMBER, folded, next_in_count, slips, words
from rlplug_classic.table_rows import Rows

# That one of these has no rows is no surprise, even beside `old`, `fair` or `wind`.
_ENDINGS = {
    *("won", "win", "lost", "lose", "loss", "draw", "tie", "end", "done", "dead", "goal"),
    *("exit", "fail", "stop", "sold", "out", "over", "bust", "home", "quit"),
}
_STAND_INS = ('"', "''", "”", "〃", "ditto", "#REF!", "#N/A", "#NAME?", "#VALUE!")
_TWIN = "and another differ only in letter case, accents, brackets, spacing or a zero"
_FEW = 30


@dataclass(frozen=True)
class Outcomes:
    states: list[str]
    actions: list[str]
    state: rlplug.Ints
    action: rlplug.Ints
    following: rlplug.Ints
    terminated: rlplug.Bools
    whole: rlplug.Bools
    """Whether the probabilities of the row's state and action sum to 1."""


def check_labels(rows: Rows, table: Outcomes) -> None:
    _check_no_stand_ins(rows)
    for odd, usual, trace in _state_typos(table):
        where = (table.state == odd) | (table.following == odd)
        raise _fault(rows, where, "state", table.states[odd], table.states[usual], trace)
    for odd, usual, trace in _action_typos(table):
        where = table.action == odd
        raise _fault(rows, where, "action", table.actions[odd], table.actions[usual], trace)


def _check_no_stand_ins(rows: Rows) -> None:
    for role in ("state", "action", "next_state"):
        for text in _STAND_INS:
            if text in rows.texts[role]:
                raise rows.fault(
                    rows.codes[role] == rows.texts[role][text],
                    f"the {role} {text!r} is a ditto mark or a spreadsheet's error. Write the"
                    " label out.\nIf it is a label, use --env-set as_written=labels.",
                )


def _fault(
    rows: Rows, where: rlplug.Bools, kind: str, odd: str, usual: str, trace: str
) -> rlplug.InputError:
    return rows.fault(
        where,
        f"the {kind} {odd!r} {trace}. If {odd!r} is {usual!r}, spell them alike.\n"
        "If both are meant, use --env-set as_written=labels.",
    )


class _Names:
    """The labels of the states or of the actions. `partner` is the other of those two columns."""

    def __init__(
        self, labels: list[str], own: rlplug.Ints, partner: rlplug.Ints, whole: rlplug.Bools
    ) -> None:
        self.labels = labels
        self.folded = dict(enumerate(map(folded, labels)))
        self._known = set(self.folded.values())
        self._order = np.flatnonzero(whole)[np.argsort(own[whole], kind="stable")]
        self._bounds = np.searchsorted(own[self._order], np.arange(len(labels) + 1))
        self._partner = partner
        self._letters = Counter(c for text in self._known for c in set(text) if c.isalpha())

    def partners(self, label: int) -> rlplug.Ints:
        return self._partner[self._order[self._bounds[label] : self._bounds[label + 1]]]

    def are_distinct(self, one: int, other: int) -> bool:
        """Two states that each have one action in full are two; so are two actions of a state."""
        return bool(np.isin(self.partners(one), self.partners(other)).any())

    def twins(self, uses: rlplug.Ints) -> Iterator[tuple[int, int, str]]:
        first: dict[str, int] = {}
        for label, text in self.folded.items():
            other = first.setdefault(text, label)
            if other != label and not self.are_distinct(label, other):
                odd, usual = (label, other) if uses[label] <= uses[other] else (other, label)
                yield odd, usual, _TWIN

    def is_counted(self, label: int) -> bool:
        """Whether it goes on with a series: s11 after s10, or ABC after A and AB."""
        text = self.folded[label]
        grown = text.isalpha() and {text[:-1], text[:-2]} <= self._known
        return grown or not self._known.isdisjoint(next_in_count(text))

    def misspells(self, one: int, other: int) -> bool:
        """Whether they differ in a word or by a stray sign, and not as members of a series."""
        short, long = sorted((self.labels[one], self.labels[other]), key=len)
        if words(short) == words(long):
            return short.isalpha() and len(short) > 2 and long.strip(".,;:!?-_/\\`´") == short
        return len(long) > 2

    def is_coded(self, label: int, relatives: int) -> bool:
        """Codes such as HHT or XO.X use few letters, or lie close to many of their kind."""
        if any(self._letters[c] == 1 for c in self.folded[label]):
            return False
        return relatives > 1 or (len(self._letters) <= 4 and len(self.labels) > 3)

    def near(self, suspects: rlplug.Bools) -> Iterator[tuple[int, int, bool]]:
        """Each suspect, a label one slip away, and whether a word is misspelled between them."""
        found = slips(
            [n for n in np.flatnonzero(suspects).tolist() if not self.is_counted(n)], self.folded
        )
        worded = {o for n, others in found.items() for o in others if self.misspells(n, o)}
        relatives = {
            label: sum(self.misspells(label, other) for other in others)
            for label, others in slips(worded, self.folded).items()
        }
        for label, others in found.items():
            for other in others:
                if not self.misspells(label, other):
                    yield label, other, False
                elif not self.is_coded(label, relatives[other]):
                    yield label, other, True

    @cached_property
    def patterns(self) -> Counter[str]:
        return Counter(NUMBER.sub("0", text) for text in self.folded.values())

    def breaks_pattern(self, label: int, other: int) -> bool:
        """As d2 or s1O does among s1, s2 and s10."""
        own, usual = (NUMBER.sub("0", self.folded[n]) for n in (label, other))
        marked = own.rstrip("+'*") == usual
        return "0" in own and not marked and self.patterns[own] == 1 and self.patterns[usual] > 2

    def is_far_out(self, label: int) -> bool:
        """As s22 is after s1 to s10. Mere gaps in a numbering are common."""
        return _highest(self.folded[label]) > 1.5 * self._highest_counted + 3

    @cached_property
    def _highest_counted(self) -> int:
        numbers = sorted(((_highest(text), n) for n, text in self.folded.items()), reverse=True)
        return next((number for number, label in numbers if self.is_counted(label)), 10**18)


def _highest(label: str) -> int:
    return max(map(int, NUMBER.findall(label)), default=0)


def _state_typos(table: Outcomes) -> Iterator[tuple[int, int, str]]:
    names = _Names(table.states, table.state, table.action, table.whole)

    def count(states: rlplug.Ints) -> rlplug.Ints:
        return np.bincount(states, minlength=len(table.states))

    yield from names.twins(count(table.state) + count(table.following))
    has_rows = count(table.state) > 0
    # Where every way in is marked as terminated, the end is meant.
    dead_end = ~has_rows & (count(table.following[~table.terminated]) > 0)
    unentered = count(table.following[table.following != table.state]) == 0
    cut_off = unentered.copy()
    cut_off[0] = False
    for odd, usual, in_word in names.near(dead_end | unentered):
        if not has_rows[usual]:
            continue
        numbered = names.is_far_out(odd) and names.is_counted(usual)
        if dead_end[odd]:
            misfit = in_word and names.folded[odd] not in _ENDINGS
            strands = cut_off[usual] and (in_word or numbered)
            if misfit or strands or names.breaks_pattern(odd, usual):
                yield odd, usual, "has no rows, so it would end the episode"
        elif (in_word or (numbered and cut_off[odd])) and not names.are_distinct(odd, usual):
            yield odd, usual, "has rows, but no other state leads to it"
    # An end, and a state that is cut off, are traces enough to allow a worse spelling.
    lost = {table.states[n]: n for n in np.flatnonzero(cut_off)[:_FEW].tolist()}
    for odd in np.flatnonzero(dead_end)[:_FEW].tolist():
        own = set(words(table.states[odd]))
        lengthened = [text for text in lost if words(text) and set(words(text)) < own]
        for text in difflib.get_close_matches(table.states[odd], lost, 1, 0.75) + lengthened:
            plain = not NUMBER.search(text) and not names.is_coded(odd, 0)
            if plain and names.misspells(odd, lost[text]):
                yield odd, lost[text], f"has no rows, and nothing leads to {text!r}"


def _action_typos(table: Outcomes) -> Iterator[tuple[int, int, str]]:
    names = _Names(table.actions, table.action, table.state, table.whole)
    uses = np.bincount(table.action)
    yield from names.twins(uses)
    first = np.unique(table.action, return_index=True)[1]
    in_one_state = np.bincount(table.action, table.state != table.state[first][table.action]) == 0
    # An action that is named after where it leads is as well spelled as that state.
    for action in np.flatnonzero(in_one_state).tolist():
        place = table.states[table.following[first[action]]].casefold()
        if table.whole[first[action]] and words(table.actions[action])[-1:] == [place]:
            in_one_state[action] = False
    for odd, usual, in_word in names.near(in_one_state):
        rarer = not in_one_state[usual] or (uses[odd], usual) < (uses[usual], odd)
        if in_word and rarer and not names.are_distinct(odd, usual):
            yield odd, usual, "is offered in one state only"
