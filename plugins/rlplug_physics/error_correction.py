"""Keep a coarse solver on the trajectory of a fine one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

import rlplug
from rlplug_physics import finite_volume as solver
from rlplug_physics.line_picture import draw_panels

CELLS, FINE_CELLS, STEPS = 32, 256, 32
PUSH, PRICE = 0.1, 10.0
COARSE, FINE = slice(0, CELLS), slice(CELLS, CELLS + FINE_CELLS)
CELL, FIELD = -2, -1
"""A copy's state is its whole field, that field's reference, its own cell, and the field's name."""


class ErrorCorrection(rlplug.DynamicsEnv):
    """Each of the 32 cells of a first-order Burgers solver corrects itself after every step.

    A cell sees its value and the four nearest differences. It adds 0.1 a, less the mean over the
    field, and earns −10 times its distance from a fine solution that it never sees. γ = 0.7. In a
    vector environment, each 32 copies are the cells of one field. A single environment is one
    cell among others that do nothing.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8, "max_episode_steps": STEPS}  # noqa: RUF012
    Config = rlplug.Config

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.Config.checked(options, "error-correction")
        super().__init__(
            Cells(),
            spaces.Box(-np.inf, np.inf, (5,)),
            spaces.Box(-1.0, 1.0, (1,)),
            0.7,
            render_mode,
        )

    def rlplug_capability(self, kind: type) -> Any:
        offers: dict[type, Any] = {rlplug.Measures: FieldError, rlplug.PolicyPicture: FieldPicture}
        return offers[kind]() if kind in offers else super().rlplug_capability(kind)

    def picture(self) -> rlplug.Array:
        coarse, fine = self.state[COARSE], self.state[FINE]
        error = np.sqrt(np.mean((coarse - solver.coarsened(fine[None], CELLS)) ** 2))
        stairs = np.repeat(np.linspace(0, 1, CELLS + 1), 2)[1:-1], 0.5 + np.repeat(coarse, 2) / 2.3
        reference = np.linspace(0, 1, FINE_CELLS), 0.5 + fine / 2.3
        return draw_panels(
            (
                f"RMS error {error:.4f}",
                [("reference", "#9aa3b2", *reference), ("coarse", "#2f6fde", *stairs)],
            )
        )


class Cells(rlplug.Dynamics):
    """Copies that were started together share fields. A cell that has no copy adds nothing."""

    group = CELLS

    def initial(self, count: int, rng: np.random.Generator) -> rlplug.Array:
        fine = solver.random_fields(-(-count // CELLS), FINE_CELLS, rng)
        field, cell = np.divmod(np.arange(count), CELLS)
        return np.column_stack(
            [solver.coarsened(fine, CELLS)[field], fine[field], cell, rng.random(len(fine))[field]]
        )

    def step(
        self, states: rlplug.Array, actions: Any, rng: np.random.Generator
    ) -> tuple[rlplug.Array, rlplug.Floats, rlplug.Bools]:
        _, first, field = np.unique(states[:, FIELD], return_index=True, return_inverse=True)
        cell, pushes = states[:, CELL].astype(int), np.zeros((len(first), CELLS))
        pushes[field, cell] = np.reshape(actions, len(states))
        coarse = corrected(solver.first_order(states[first, COARSE]), pushes)
        fine = solver.second_order(states[first, FINE])
        rewards = -PRICE * np.abs(coarse - solver.coarsened(fine, CELLS))[field, cell]
        following = np.concatenate([coarse, fine, states[first, CELL:]], axis=1)[field]
        following[:, CELL] = cell
        return following, rewards, np.zeros(len(states), bool)

    def observe(self, states: rlplug.Array) -> rlplug.Array:
        around = (states[:, CELL, None].astype(int) + np.arange(-2, 3)) % CELLS
        return _view(np.take_along_axis(states, around, axis=1))


def _view(stencils: rlplug.Array) -> rlplug.Array:
    return np.column_stack([stencils[:, 2], np.diff(stencils, axis=1)]).astype(np.float32)


def corrected(fields: rlplug.Array, actions: rlplug.Array) -> rlplug.Floats:
    """The mean is removed, so that momentum is conserved."""
    pushes = PUSH * np.clip(actions, -1, 1)
    return np.asarray(fields + pushes - pushes.mean(axis=1, keepdims=True))


Advance = Callable[[rlplug.Array], rlplug.Array]


def steered_by(act: Callable[[Any], Any]) -> Advance:
    def advance(fields: rlplug.Array) -> rlplug.Array:
        stencils = fields[:, (np.arange(CELLS)[:, None] + np.arange(-2, 3)) % CELLS]
        return corrected(
            solver.first_order(fields),
            np.reshape(act(_view(stencils.reshape(-1, 5))), fields.shape),
        )

    return advance


def trajectory(advance: Advance, fields: rlplug.Array) -> rlplug.Floats:
    """The start and each step, on the coarse grid."""
    path = [fields]
    for _ in range(STEPS):
        path.append(advance(path[-1]))
    return np.array([solver.coarsened(fields, CELLS) for fields in path])


def reference(count: int, seed: int) -> rlplug.Floats:
    return trajectory(
        solver.second_order, solver.random_fields(count, FINE_CELLS, np.random.default_rng(seed))
    )


def rms_error(advance: Advance, truth: rlplug.Array) -> float:
    return float(np.sqrt(np.mean((trajectory(advance, truth[0]) - truth)[1:] ** 2)))


class FieldError(rlplug.Measures):
    """The RMS error over all cells and steps of unseen starts, with the policy in every cell."""

    FIELDS = 128

    def of_policy(self, act: Callable[[Any], Any], seed: int, quick: bool) -> dict[str, float]:
        return {
            "error": rms_error(steered_by(act), reference(self.FIELDS // (8 if quick else 1), seed))
        }

    def baselines(self, seed: int) -> dict[str, dict[str, float]]:
        truth = reference(self.FIELDS, seed)

        def anti_diffusion(strength: float) -> float:
            return rms_error(
                steered_by(lambda seen: strength * (seen[:, 2] - seen[:, 3]) / PUSH), truth
            )

        return {
            "no correction": {"error": rms_error(solver.first_order, truth)},
            "best constant anti-diffusion": {
                "error": min(map(anti_diffusion, np.linspace(0, 0.15, 16)))
            },
            "second-order scheme": {"error": rms_error(solver.second_order, truth)},
        }


class FieldPicture(rlplug.PolicyPicture):
    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        truth, x = reference(32, 0), (np.arange(CELLS) + 0.5) / CELLS
        field, growth = figure.subplots(1, 2)
        field.plot(x, truth[-1, 0], color="#b4b9c2", lw=5, label="reference")
        schemes = {
            learned.label: steered_by(learned.act),
            "no correction": solver.first_order,
            "second order": solver.second_order,
        }
        for name, advance in schemes.items():
            path = trajectory(advance, truth[0])
            field.plot(x, path[-1, 0], ".-", lw=1, label=name)
            growth.plot(np.sqrt(np.mean((path - truth) ** 2, axis=(1, 2))))
        field.set(xlabel="x", ylabel="u", title="One field at the end")
        growth.set(xlabel="step", ylabel="RMS error", title="The error over 32 fields")
        field.legend()


make_vector = rlplug.DynamicsVectorEnv.of(ErrorCorrection)
