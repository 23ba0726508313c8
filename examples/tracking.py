"""A metric and a tracker: rlplug train q-learning gridworld --plugin tracking.py"""

import rlplug


@rlplug.hookimpl
def rlplug_metrics(agent):
    if hasattr(agent, "visits"):
        return {"tried": (agent.visits > 0).mean()}
    return None


@rlplug.hookimpl
def rlplug_record(run, record):
    if record["event"] == "evaluation":
        with (run.folder.path / "tracker.log").open("a") as log:
            print(record["steps"], record["gap"], record.get("tried"), file=log)
