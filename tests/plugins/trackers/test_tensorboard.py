import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

import rlplug
from support import StopAt


class Watching:
    """Both of TensorBoard's readers, kept open and refreshed at every event of the run."""

    def __init__(self):
        self.plain = event_accumulator.EventAccumulator("run/tensorboard")
        self.served = plugin_event_accumulator.EventAccumulator("run/tensorboard")

    @rlplug.hookimpl
    def rlplug_record(self):
        if Path("run/tensorboard").exists():
            self.plain.Reload()
            self.served.Reload()

    def shows_the_curve(self):
        self.rlplug_record()
        curve = rlplug.load("run").curve
        assert [point.step for point in self.served.Tensors("gap")] == [r["steps"] for r in curve]
        assert [(point.step, point.value) for point in self.plain.Scalars("gap")] == [
            (row["steps"], pytest.approx(row["gap"])) for row in curve
        ]


@pytest.fixture
def watching():
    options = {"steps": 4000, "eval_every": 1000, "out": "run"}
    with pytest.raises(rlplug.Interrupted):
        rlplug.train("sarsa", "recycling-robot", plugins=[StopAt(2000)], **options)
    (watcher := Watching()).shows_the_curve()
    return watcher


def test_a_running_tensorboard_follows_each_resume(watching):
    for total in (4000, 6000):
        rlplug.resume("run", steps=total, plugins=[watching])
        watching.shows_the_curve()
        Watching().shows_the_curve()


def test_points_after_the_checkpoint_are_not_doubled(watching):
    # As if the resumed run had been killed before it saved.
    shutil.copy("run/state.npz", "earlier.npz")
    with pytest.raises(rlplug.Interrupted):
        rlplug.resume("run", plugins=[watching, StopAt(3000)])
    watching.shows_the_curve()
    shutil.copy("earlier.npz", "run/state.npz")
    rlplug.resume("run", plugins=[watching])
    watching.shows_the_curve()
    Watching().shows_the_curve()


def test_a_file_of_an_earlier_release_is_continued(watching):
    (only,) = Path("run/tensorboard").iterdir()
    only.rename(only.with_name("events.out.tfevents.rlplug"))
    (watcher := Watching()).shows_the_curve()
    rlplug.resume("run")
    watcher.shows_the_curve()


@pytest.mark.parametrize("kept", [0, -10])
def test_points_that_were_lost_are_written_again(watching, kept):
    (only,) = Path("run/tensorboard").iterdir()
    only.write_bytes(only.read_bytes()[:kept])
    rlplug.resume("run")
    Watching().shows_the_curve()
