"""The Markov chain of a small Ising lattice. In a state's code, bit r · L + c is 1 for up."""

from functools import cache
from itertools import product

import numpy as np

import rlplug

DOWN_COLOUR, UP_COLOUR = (38, 56, 92), (244, 176, 66)


def chance_up(temperature: float) -> rlplug.Floats:
    """1 / (1 + exp(−2h/T)), by the number of up neighbours."""
    field = 2.0 * np.arange(5) - 4
    return np.asarray((1 + (np.tanh(field / temperature) if temperature else np.sign(field))) / 2)


def lattices_of(codes: rlplug.Ints, size: int) -> rlplug.Array:
    return (codes[:, None] >> np.arange(size**2) & 1).astype(np.int8).reshape(-1, size, size)


def codes_of(lattices: rlplug.Array) -> rlplug.Ints:
    rows = lattices.reshape(len(lattices), -1)
    return np.asarray(rows @ (1 << np.arange(rows.shape[1])))


def up_neighbours(lattices: rlplug.Array) -> rlplug.Array:
    return np.asarray(sum(np.roll(lattices, shift, axis) for shift in (1, -1) for axis in (1, 2)))


def one_update(
    codes: rlplug.Ints, size: int, temperature: float
) -> tuple[rlplug.Ints, rlplug.Floats]:
    """Where one update may lead from each state, and how likely: each flip, then none."""
    lattices = lattices_of(codes, size)
    chances = chance_up(temperature)
    neighbours = up_neighbours(lattices)
    # Going down with k up neighbours is as likely as going up with 4 − k.
    flips = (
        chances[np.where(lattices, 4 - neighbours, neighbours)].reshape(len(codes), -1) / size**2
    )
    following = np.column_stack([codes[:, None] ^ (1 << np.arange(size**2)), codes])
    return following, np.column_stack([flips, np.maximum(1 - flips.sum(axis=1), 0)])


def sweep_matrix(
    codes: rlplug.Ints, classes: rlplug.Ints, size: int, temperature: float
) -> rlplug.Floats:
    """L² updates, between classes of states. `codes` holds one state of each class."""
    following, chances = one_update(codes, size, temperature)
    matrix = np.zeros((len(codes), len(codes)))
    np.add.at(matrix, (np.arange(len(codes))[:, None], classes[following]), chances)
    return np.asarray(np.linalg.matrix_power(matrix, size**2), np.float64)


@cache
def symmetry_classes(size: int) -> tuple[rlplug.Ints, rlplug.Ints]:
    """One state of each class under shifts, turns and mirrors, and the class of every state."""
    sites, least = np.arange(size**2).reshape(size, size), np.arange(2 ** (size**2), dtype=np.int32)
    for mirrored, turns, down, right in product(
        (sites, sites.T), range(4), range(size), range(size)
    ):
        images = np.zeros(1, np.int32)
        for site in np.roll(np.rot90(mirrored, turns), (down, right), (0, 1)).ravel().tolist():
            images = np.concatenate([images, images | 1 << site])
        np.minimum(least, images, out=least)
    codes, classes = np.unique(least, return_inverse=True)
    return codes, classes


def lattice_text(lattice: rlplug.Array) -> str:
    return "".join(" ".join("+" if up else "-" for up in row) + "\n" for row in lattice)


def lattice_picture(
    lattice: rlplug.Array, marked: tuple[int, int, int] | None = None
) -> rlplug.Array:
    """Spins above a bar that shows the magnetisation.

    `marked` is a block's row, column and side.
    """
    from PIL import Image, ImageDraw

    size = len(lattice)
    cell = 2 * max(1, 384 // size)
    side = cell * size
    image = Image.new("RGB", (side, side + 96), "#f4f1ea")
    colours = np.array([DOWN_COLOUR, UP_COLOUR], np.uint8)[lattice]
    image.paste(Image.fromarray(colours).resize((side, side), Image.Resampling.NEAREST))
    draw = ImageDraw.Draw(image)
    if size <= 16:
        for (row, column), up in np.ndenumerate(lattice):
            x, y, tip = (column + 0.5) * cell, (row + 0.5) * cell, cell * (-0.3 if up else 0.3)
            ink = "#7a4d00" if up else "#9fb4dc"
            draw.rectangle(
                (column * cell, row * cell, (column + 1) * cell, (row + 1) * cell),
                None,
                "#f4f1ea",
                3,
            )
            draw.line([(x, y - tip), (x, y + tip / 3)], ink, cell // 14)
            draw.polygon(
                [(x, y + tip), (x - tip / 2, y + tip / 5), (x + tip / 2, y + tip / 5)], ink
            )
    if marked:
        row, column, block = marked
        box = (column * cell, row * cell, (column + block) * cell, (row + block) * cell)
        draw.rectangle(box, None, "#dd5143", 10)
    share = float(lattice.mean())
    draw.rectangle((200, side + 32, side - 24, side + 64), DOWN_COLOUR)
    draw.rectangle((200, side + 32, 200 + (side - 224) * share, side + 64), UP_COLOUR)
    draw.text((20, side + 48), f"m = {2 * share - 1:+.2f}", "#2b3445", anchor="lm", font_size=34)
    return np.array(image.reduce(2))
