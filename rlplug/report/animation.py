"""`rlplug.render`: an episode as a GIF."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rlplug.core.result import Result
from rlplug.core.state import child_seed, seeded_globals
from rlplug.core.values import parse_count
from rlplug.errors import InputError, RunError, describe
from rlplug.report.film import save_gif
from rlplug.runs.export.episodes import one_copy
from rlplug.runs.export.exporting import output_file
from rlplug.runs.run import Run
from rlplug.runs.setup.reopening import load
from rlplug.simulation.envs.display import draw_offscreen
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.episodes import play

DEFAULT_STEPS, MAX_STEPS, MAX_SIDE = 500, 5000, 900


def render(
    run: str | Path,
    output: str | Path,
    *,
    steps: int | str | None = None,
    seed: int | str | None = None,
    **sources: Any,
) -> Result:
    """Play one episode of at most `steps` steps. `sources` are those of `load`."""
    limit, seed = parse_count(steps or DEFAULT_STEPS, "steps", 1), parse_count(seed or 0, "seed")
    if limit > MAX_STEPS:
        raise InputError(f"an animation has at most {MAX_STEPS:,} steps, not {limit:,}.")
    draw_offscreen()
    with output_file(output, [".gif"], "render") as path:
        loaded, rewards = load(run, **sources), list[float]()
        with seeded_globals(child_seed(seed, "render")):
            frames = _images(list(_episode(loaded, child_seed(seed, "episode"), limit, rewards)))
        # Viewers slow down a GIF whose frames last less than 20 ms.
        pause = max(20, round(100 / (loaded.task.env.metadata.get("render_fps") or 10)) * 10)
        save_gif(frames, path, pause, 1200)
    return Result({"file": str(output), "steps": len(rewards), "return": sum(rewards)})


def _episode(run: Run, seed: int, limit: int, rewards: list[float]) -> Iterator[Any]:
    modes = run.task.env.metadata.get("render_modes") or ()
    if not (mode := next((mode for mode in ("rgb_array", "ansi") if mode in modes), None)):
        raise InputError(
            f"{run.spec.env} does not render: its metadata['render_modes'] has neither rgb_array"
            " nor ansi."
        )
    with one_copy(run, seed, "the episode", mode) as batch:
        yield _frame(batch.envs[0], run.spec.env)
        for turn in play(batch, run.policy(np.random.default_rng(seed + 1)), limit):
            rewards.append(float(turn.rewards[0]))
            yield _frame(batch.envs[0], run.spec.env)


def _frame(env: SingleEnv, name: str) -> Any:
    from PIL import Image

    try:
        drawn = env.render()
        if isinstance(drawn, str):
            return drawn
        image = Image.fromarray(np.asarray(drawn).astype(np.uint8)).convert("RGB")
    except Exception as error:
        raise RunError(f"cannot render {name}: {describe(error)}.") from error
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    return image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)


def _images(frames: list[Any]) -> list[Any]:
    """Text is drawn as a terminal would show it."""
    if not isinstance(frames[0], str):
        return frames
    import matplotlib
    from PIL import Image, ImageDraw, ImageFont
    from rich.text import Text

    font = ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSansMono.ttf", 20)
    texts = [Text.from_ansi(frame).plain for frame in frames]
    boxes = [
        ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((16, 16), text, font) for text in texts
    ]
    size = tuple(min(int(max(box[side] for box in boxes)) + 16, 2 * MAX_SIDE) for side in (2, 3))
    images = [Image.new("L", (size[0], size[1]), 245) for _ in texts]
    for image, text in zip(images, texts, strict=True):
        ImageDraw.Draw(image).text((16, 16), text, 30, font)
    return images
