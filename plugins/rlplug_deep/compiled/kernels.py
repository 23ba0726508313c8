"""The network core: forward, backward and Adam.

`weights` holds each layer's matrix W[output, input] and then its biases. `units` holds blocks of
LANES samples, one after the other, with a row for each unit of each layer. So a block passes
through all layers within the processor's first cache.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rlplug_deep.compiled.compiling import kernel, part
from rlplug_deep.compiled.lanes import LANES, at_most, load, repeated, store, total, where_above

F = np.float32
TANH, RELU, ELU = range(3)
KINDS = {"tanh": TANH, "relu": RELU, "elu": ELU}
GROUP = 16
"""The blocks that go backward together. More would not fit the second cache."""
TINY = F(1e-30)
"""Adam's moments decay to numbers on which some processors are a hundred times slower."""


def _lambert(depth: int) -> tuple[tuple[Any, ...], ...]:
    """tanh x = x / (1 + x² / (3 + x² / (5 + …))) as x P(x²) / Q(x²), highest power first."""
    above, below = Polynomial([0.0]), Polynomial([1.0])
    for odd in range(2 * depth - 1, 0, -2):
        above, below = below, odd * below + Polynomial([0, 1]) * above
    return tuple(tuple(map(F, one.coef[::-1] / below.coef[0])) for one in (above, below))


_ABOVE, _BELOW = _lambert(15)


@part
def _tanh(x: Any) -> Any:
    """As a numerator and a denominator."""
    x = at_most(where_above(x, repeated(F(-8.5)), x), repeated(F(8.5)))
    square, above, below = x * x, repeated(_ABOVE[0]), repeated(_BELOW[0])
    for power in range(1, len(_BELOW)):
        above = above * square + repeated(_ABOVE[power])
        below = below * square + repeated(_BELOW[power])
    return x * above, below


@part
def _activated(x: Any, kind: int) -> Any:
    positive = where_above(x, repeated(F(0)), x)
    if kind == RELU:
        return positive
    if kind == TANH:
        above, below = _tanh(x)
        return above / below
    # eˣ − 1 = 2t / (1 − t), where t = tanh(x / 2).
    above, below = _tanh((x - positive) * repeated(F(0.5)))
    return positive + (above + above) / (below - above)


@part
def _through_activation(slope: Any, unit: Any, kind: int) -> Any:
    if kind == RELU:  # LLVM would turn a choice into masked moves, which are slow.
        return slope * at_most(unit * repeated(F(3e38)), repeated(F(1)))
    if kind == TANH:
        return slope - slope * unit * unit
    return slope + slope * at_most(unit, repeated(F(0)))


@part
def _four_sums(matrix: Any, starts: Any, step: int, rows: Any, first: int, count: int) -> Any:
    """Σ_j matrix[start + j step] rows[first + j], for four starts. The sums stay in registers."""
    y0 = y1 = y2 = y3 = repeated(F(0))
    for j in range(count):
        x = load(rows, first + j)
        y0 += repeated(matrix[np.uint64(starts[0] + j * step)]) * x
        y1 += repeated(matrix[np.uint64(starts[1] + j * step)]) * x
        y2 += repeated(matrix[np.uint64(starts[2] + j * step)]) * x
        y3 += repeated(matrix[np.uint64(starts[3] + j * step)]) * x
    return y0, y1, y2, y3


@part
def _four(first: int, count: int, step: int) -> tuple[int, int, int, int]:
    """Four successive indices times `step`. Past the end, the last one repeats."""
    last = count - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return first * step, second * step, third * step, fourth * step


@part
def _add_wide_slopes(slopes: Any, shape: Any, errors: Any, units: Any, rows: range) -> int:
    """slopes[i, j] += Σ error_i unit_j for LANES j at once. It gives the number of j that it did.

    The end of `errors` is room for those units, transposed.
    """
    (n_out, n_in), flat, room = shape, errors.reshape(errors.size), len(errors) - GROUP * LANES
    done = n_in - n_in % LANES if n_out >= 8 else 0
    for panel in range(0, done, LANES):
        for block, row in enumerate(rows):
            for j in range(LANES):
                for lane in range(LANES):
                    at = np.uint64(room + block * LANES + lane)
                    errors[at, j] = units[np.uint64(row + panel + j), lane]
        for i in range(0, n_out, 4):
            a = b = c = d = repeated(F(0))
            for block, row in enumerate(rows):
                own, first = flat[(row + n_in) * LANES :], room + block * LANES
                y = _four_sums(own, _four(i, n_out, LANES), 1, errors, first, LANES)
                a, b, c, d = a + y[0], b + y[1], c + y[2], d + y[3]
            for k, found in enumerate((a, b, c, d)):
                if i + k < n_out:
                    place = slopes[(i + k) * n_in + panel :]
                    store(place, 0, load(place, 0) + found)
    return done


@part
def _add_slopes(slopes: Any, shape: Any, errors: Any, units: Any, rows: range) -> None:
    """Those of one layer, summed over the blocks whose inputs start at `rows`."""
    (n_out, n_in), done = shape, _add_wide_slopes(slopes, shape, errors, units, rows)
    for i in range(n_out):
        for j in range(done, n_in):
            products = repeated(F(0))
            for row in rows:
                products += load(errors, row + n_in + i) * load(units, row + j)
            slopes[np.uint64(i * n_in + j)] += total(products)
        biases = repeated(F(0))
        for row in rows:
            biases += load(errors, row + n_in + i)
        slopes[np.uint64(n_out * n_in + i)] += total(biases)


@part
def _height(sizes: Any) -> int:
    height = 0
    for size in sizes:
        height += size
    return height


@part
def _put(columns: Any, block: int, rows: Any, first: int) -> None:
    count = min(LANES, columns.shape[1] - block * LANES)
    for i in range(len(columns)):
        if count == LANES:
            store(rows, first + i, load(columns[i], block))
        else:
            store(rows, first + i, repeated(F(0)))
            for lane in range(count):
                rows[first + i, lane] = columns[i, block * LANES + lane]


@part
def _get(rows: Any, first: int, columns: Any, block: int) -> None:
    count = min(LANES, columns.shape[1] - block * LANES)
    for i in range(len(columns)):
        if count == LANES:
            store(columns[i], block, load(rows, first + i))
        else:
            for lane in range(count):
                columns[i, block * LANES + lane] = rows[first + i, lane]


@kernel("void(i8[::1], i8, f4[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def forward(sizes: Any, kind: int, weights: Any, units: Any, inputs: Any, outputs: Any) -> None:
    """`units` keeps as many blocks as it has room for. All later ones share the last place."""
    height = _height(sizes)
    assert len(inputs) == sizes[0], "nothing below checks a bound"
    for block in range(-(-inputs.shape[1] // LANES)):
        row = min(block * height, len(units) - height)
        _put(inputs, block, units, row)
        at = 0
        for layer in range(1, len(sizes)):
            n_out, n_in = sizes[layer], sizes[layer - 1]
            matrix = weights[at:]
            biases = weights[at + n_out * n_in :]
            hidden = layer + 1 < len(sizes)
            for first in range(0, n_out, 4):
                sums = _four_sums(matrix, _four(first, n_out, n_in), 1, units, row, n_in)
                for k in range(4):
                    i = min(first + k, n_out - 1)
                    x = sums[k] + repeated(biases[np.uint64(i)])
                    store(units, row + n_in + i, _activated(x, kind) if hidden else x)
            row, at = row + n_in, at + n_out * (n_in + 1)
        _get(units, row, outputs, block)


@kernel("void(i8[::1], i8, f4[::1], f4[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def backward(
    sizes: Any,
    kind: int,
    weights: Any,
    slopes: Any,
    units: Any,
    errors: Any,
    by_outputs: Any,
    by_inputs: Any,
) -> None:
    """From a loss's slopes `by_outputs`, add to the weights' `slopes` and set those `by_inputs`.

    Either of the two may be empty, and is then not computed.
    """
    height, blocks = _height(sizes), -(-by_outputs.shape[1] // LANES)
    assert len(by_outputs) == sizes[-1], "nothing below checks a bound"
    assert blocks * height < len(units)
    for first in range(0, blocks, GROUP):
        count, group = min(GROUP, blocks - first), units[first * height :]
        row, at = height - sizes[-1], len(weights)
        for block in range(count):
            _put(by_outputs, first + block, errors, block * height + row)
        for layer in range(len(sizes) - 1, 0, -1):
            n_out, n_in = sizes[layer], sizes[layer - 1]
            row, at = row - n_in, at - n_out * (n_in + 1)
            rows = range(row, count * height, height)
            if len(slopes):
                _add_slopes(slopes[at:], (n_out, n_in), errors, group, rows)
            if layer == 1 and not len(by_inputs):
                break
            for start in rows:
                for j in range(0, n_in, 4):
                    sums = _four_sums(
                        weights[at:], _four(j, n_in, 1), n_in, errors, start + n_in, n_out
                    )
                    for k in range(4):
                        place = start + min(j + k, n_in - 1)
                        through = _through_activation(sums[k], load(group, place), kind)
                        store(errors, place, through if layer > 1 else sums[k])
        for block in range(count):
            _get(errors, block * height, by_inputs, first + block)


@kernel("f8(f4[::1])")
def squared_norm(slopes: Any) -> float:
    whole, sums = len(slopes) // LANES, repeated(F(0))
    for row in range(whole):
        sums += load(slopes, row) * load(slopes, row)
    found = total(sums)
    for slope in slopes[whole * LANES :]:
        found += slope * slope
    return float(found)


@kernel("b1(f4[:, ::1], f4[::1], f8, f8, f8)")
def adam(numbers: Any, steps: Any, rate: float, epsilon: float, shrink: float) -> bool:
    """Kingma and Ba, 2015, with their β. The slopes count `shrink` times, and are then cleared.

    It tells whether all weights are still finite.
    """
    weights, slopes, means, squares, finite = numbers[0], numbers[1], numbers[2], numbers[3], True
    steps[0] += 1
    size, unbias = F(rate / (1 - 0.9 ** steps[0])), F(1 / math.sqrt(1 - 0.999 ** steps[0]))
    for i in range(len(weights)):
        slope, slopes[i] = slopes[i] * F(shrink), 0
        mean = F(0.9) * means[i] + F(0.1) * slope
        square = F(0.999) * squares[i] + F(0.001) * slope * slope
        weights[i] -= size * mean / (np.sqrt(square) * unbias + F(epsilon))
        means[i], squares[i] = F(0) if abs(mean) < TINY else mean, F(0) if square < TINY else square
        finite &= abs(weights[i]) < F(np.inf)
    return finite


@kernel("void(f4[::1], f4[::1], f4)")
def approach(weights: Any, goal: Any, share: Any) -> None:
    for i in range(len(weights)):
        weights[i] += share * (goal[i] - weights[i])
