"""When will an unpushed pole fall? A learned simulator must be rolled out; a value is one call."""

from functools import partial
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

import rlplug
from rlplug_studies.fitting import fit, network

EPISODES, UPDATES, BATCH, WIDTH, HISTORY, LONGEST, TRACKED = 2000, 3000, 256, 90, 10, 200, 25
LIMITS = torch.tensor([2.4, np.inf, 12 * 2 * np.pi / 360, np.inf])
SIMULATOR = "the simulator"


class Falling(gymnasium.ActionWrapper[Any, Any, Any]):
    """CartPole with no force, and so one action. At γ = 1 a value is the steps until failure."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1").unwrapped)
        self.set_wrapper_attr("force_mag", 0.0)
        self.action_space = spaces.Discrete(1)
        self.metadata = {"gamma": 1.0, "max_episode_steps": 1000}

    def action(self, action: int) -> int:
        return action


def reproduce(study: rlplug.Study) -> None:
    task = study.task(Falling)
    training, test = _episodes(task, 0), _episodes(task, 1)
    lengths = np.array([len(episode) - 1 for episode in test])
    starts = torch.stack([episode[0] for episode in test])
    study.expect("mean steps until failure", lengths.mean(), 40.7, SIMULATOR, within=1.2)
    study.expect("their spread", lengths.std(), 12.5, SIMULATOR, within=1.5)
    bars, growth = study.figure.subplots(1, 2)
    truth = torch.stack([episode[:TRACKED] for episode in test if len(episode) >= TRACKED])
    rows = {}
    for name, (history, unrolled) in {
        "AR1": (1, 1),
        "unrolled AR1": (1, 10),
        "AR10": (HISTORY, 1),
    }.items():
        model = Simulator(training, history, unrolled)
        seconds = fit(model.net, partial(model.loss, unrolled), UPDATES, 0.003)
        started = perf_counter()
        predicted = model.steps_until_failure(starts)
        rows[name] = (
            _rms(predicted - lengths),
            predicted.mean(),
            seconds,
            perf_counter() - started,
        )
        study.data[f"{name}, error by horizon"] = errors = model.errors_by_horizon(truth)
        study.expect(
            f"{name}: error after {TRACKED - 1} steps, over that after 1",
            errors[-1] / errors[0],
            2,
            "errors compound",
            bound="above",
        )
        growth.plot(range(1, TRACKED), errors, label=name)
        if name == "AR1":
            study.expect(
                "AR1's parameters",
                sum(p.numel() for p in model.net.parameters()),
                9004,
                "4-90-90-4",
            )
    settings = {"net_arch": (WIDTH, WIDTH), "batch_size": BATCH, "reuse": 20, "n_envs": 32}
    run = study.train("fitted-mc", Falling, steps=sum(map(len, training)), settings=settings)
    started = perf_counter()
    values = run.values(starts.numpy())
    rows["value function"] = (_rms(values - lengths), 1.0, run.seconds, perf_counter() - started)
    for name, row in rows.items():
        titles = (
            "RMS error in steps",
            "model calls for a prediction",
            "seconds to train",
            f"seconds for {EPISODES:,} predictions",
        )
        study.notes |= {
            f"{name}: {title}": float(number) for title, number in zip(titles, row, strict=True)
        }
        bars.bar_label(
            bars.bar(name, row[0]),
            [f"{row[1]:.0f} call{'s' * bool(row[1] > 1)}\n{1000 * row[3]:.1f} ms"],
        )
    study.expect(
        "the value function's error",
        rows["value function"][0],
        lengths.std() / 2,
        "half that of a constant guess",
        bound="below",
    )
    calls = "AR1's calls for a prediction: one for each step until failure"
    study.expect(calls, rows["AR1"][1], lengths.mean(), SIMULATOR, within=0.1 * lengths.mean())
    # A ratio of times depends on the machine, so it is only shown.
    ratio = rows["AR1"][3] / rows["value function"][3]
    study.notes["AR1's time over the value function's (the lecture's is 45)"] = ratio
    bars.set(ylabel="RMS error of the steps until failure", ymargin=0.2)
    growth.set(xlabel="steps ahead", ylabel="RMS error of the state, in its own spread")
    rlplug.log_scale(growth, "y")
    growth.legend()


def _rms(errors: rlplug.Array) -> float:
    return float(np.sqrt(np.mean(errors**2.0)))


def _episodes(task: rlplug.Task, seed: int) -> list[torch.Tensor]:
    env, episodes = task.make_env(seed), []
    for _ in range(EPISODES):
        states = [env.reset()[0]]
        while env.running:
            states.append(env.step(0)[0])
        episodes.append(torch.tensor(np.array(states)))
    return episodes


class Simulator:
    """Predicts the next state from the last few.

    Before the start, the first state stands for them.
    """

    def __init__(self, episodes: list[torch.Tensor], history: int, unrolled: int) -> None:
        self.history, self.net = history, network(4 * history, WIDTH, WIDTH, 4)
        padded = [torch.cat([episode[:1].expand(history - 1, 4), episode]) for episode in episodes]
        self._windows = torch.cat(
            [one.unfold(0, history + unrolled, 1).transpose(1, 2) for one in padded]
        )
        self._spread = torch.cat(episodes).std(dim=0)
        self._stride = torch.cat([episode.diff(dim=0) for episode in episodes]).std(dim=0)

    def advance(self, recent: torch.Tensor) -> torch.Tensor:
        following = recent[:, -1] + self._stride * self.net((recent / self._spread).flatten(1))
        return torch.cat([recent[:, 1:], following[:, None]], dim=1)

    def loss(self, unrolled: int) -> torch.Tensor:
        windows = self._windows[torch.randint(len(self._windows), (BATCH,))]
        recent, errors = windows[:, : self.history], []
        for step in range(unrolled):
            recent = self.advance(recent)
            errors.append((recent[:, -1] - windows[:, self.history + step]) / self._stride)
        return torch.stack(errors).square().mean()

    @torch.no_grad()
    def steps_until_failure(self, starts: torch.Tensor) -> rlplug.Array:
        recent = starts[:, None].expand(-1, self.history, 4)
        live = np.arange(len(starts))
        steps = np.zeros(len(starts))
        while len(live) and steps.max() < LONGEST:
            steps[live] += 1
            upright = ((recent := self.advance(recent))[:, -1].abs() <= LIMITS).all(dim=1)
            recent, live = recent[upright], live[upright.numpy()]
        return steps

    @torch.no_grad()
    def errors_by_horizon(self, truth: torch.Tensor) -> list[float]:
        recent, errors = truth[:, :1].expand(-1, self.history, 4), []
        for step in range(1, truth.shape[1]):
            recent = self.advance(recent)
            errors.append(_rms(((recent[:, -1] - truth[:, step]) / self._spread).numpy()))
        return errors
