"""Another SB3-style algorithm: rlplug train crossq Pendulum-v1 --plugin crossq.py"""

import sb3_contrib

import rlplug
from rlplug_deep import SAC


class CrossQ(SAC):
    algorithm = sb3_contrib.CrossQ


@rlplug.hookimpl
def rlplug_register(registry):
    registry.agent("crossq", CrossQ, summary="SAC with batch normalisation and no target network")
