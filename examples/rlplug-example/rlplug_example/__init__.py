"""The gambler's problem. Sutton & Barto, example 4.3."""

import rlplug


class Gambler(rlplug.ModelEnv):
    """Stake any part of your capital on a biased coin, until you are ruined or reach the goal."""

    def __init__(self, goal=16, heads=0.4, render_mode=None):
        def bet(capital, stake):
            won, lost = capital + stake, capital - stake
            return [(heads, won, float(won == goal), False), (1 - heads, lost, 0.0, False)]

        # A stake that has no entry is masked. Ruin and the goal have none at all, and so end it.
        table = [
            {k - 1: bet(c, k) for k in range(1, min(c, goal - c) + 1)} for c in range(goal + 1)
        ]
        super().__init__(rlplug.FiniteModel.from_table(table, start=goal // 2), 1.0, render_mode)


@rlplug.hookimpl
def rlplug_register(registry):
    registry.env("gambler", Gambler, id="example/Gambler-v0", max_episode_steps=1000)
