"""From a plain class to a paper's figures: python physicist.py

It takes about five minutes on two cores, and writes into paper/.
"""

from crane import Crane

import rlplug

STEPS, SEEDS, ROPES = "300k", 5, [2.5, 5, 10]


def damper(observation, gain=1.0):
    """The textbook controller: push the trolley after the load."""
    _angle, rate = observation
    return gain * rate


agent, hand = rlplug.train("auto", Crane, steps=STEPS), rlplug.train(damper, Crane)
print(f"gap to the optimum: {agent.gap:.1%} for {agent.agent}, and {hand.gap:.1%} by hand")
rlplug.plot([agent, hand], "paper/learning.pdf")
rlplug.plot(agent, "paper/policy.pdf", policy=True)
rlplug.record(agent, "paper/trajectories.csv")

# A sweep trains anew for each rope.
swept = rlplug.compare(["auto", damper], Crane, steps=STEPS, seeds=SEEDS, sweep={"rope": ROPES})
rlplug.plot(swept, "paper/sweep.pdf", sweep=True)

# Robustness: the policies for 5 m meet the other ropes as they are.
tried = [rlplug.eval(one, sweep={"rope": ROPES}) for one in (agent, hand)]
rlplug.plot(tried, "paper/robustness.pdf")
