"""A model for someone else's environment, which gives it exact scores and compiled training.

rlplug train q-learning Blackjack-v1 --env-set sab=false --plugin blackjack_model.py
"""

from collections import Counter
from functools import cache

import numpy as np
from gymnasium.envs.toy_text import BlackjackEnv

import rlplug

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
STATES = [
    (total, shown, ace) for ace in (0, 1) for total in range(4 + 8 * ace, 22) for shown in CARDS
]


def hit(total, ace, card):
    hard = total - 10 * ace + card
    usable = int((ace or card == 1) and hard + 10 <= 21)
    return hard + 10 * usable, usable


@cache
def dealer_totals(total, ace):
    if total >= 17:
        return {total if total <= 21 else 0: 1.0}
    totals = Counter()
    for card, chance in CARDS.items():
        totals.update({end: chance * p for end, p in dealer_totals(*hit(total, ace, card)).items()})
    return totals


def outcomes(total, shown, ace):
    stick = [
        (p, 0, np.sign(total - end), True) for end, p in dealer_totals(*hit(0, 0, shown)).items()
    ]
    drawn = [(p, *hit(total, ace, card)) for card, p in CARDS.items()]
    return stick, [
        (p, STATES.index((t, shown, a)), 0, False) if t <= 21 else (p, 0, -1, True)
        for p, t, a in drawn
    ]


@rlplug.hookimpl
def rlplug_capability(env, kind):
    game = rlplug.plain(env)
    # Under the other rules a first hand of 21 pays more, and the observation does not show it.
    if kind is not rlplug.FiniteModel or type(game) is not BlackjackEnv or game.sab or game.natural:
        return None
    start = np.zeros(len(STATES))
    for first, second, shown in ((a, b, c) for a in CARDS for b in CARDS for c in CARDS):
        total, ace = hit(*hit(0, 0, first), second)
        start[STATES.index((total, shown, ace))] += CARDS[first] * CARDS[second] * CARDS[shown]
    table = [outcomes(*state) for state in STATES]
    return rlplug.FiniteModel.from_table(table, start=start, observations=tuple(np.array(STATES).T))
