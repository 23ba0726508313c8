"""Our solver on the map in argv, in a process of its own, so that its memory can be read."""

import json
import resource
import sys
from time import perf_counter

import numpy as np

import rlplug
from rlplug_classic.gridworld import GridWorld


def megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


rlplug.solve("gridworld")
idle = megabytes()
rlplug.solve(sys.argv[1], gamma=0.99, env_settings={"slip": 0.2})
peak, model = megabytes(), GridWorld(layout=sys.argv[1], slip=0.2).model
started = perf_counter()
values = rlplug.solve_model(model, 0.99).values
seconds = perf_counter() - started
np.save("values.npy", values)
print(json.dumps({"seconds": seconds, "megabytes": peak, "idle": idle}))
