"""Derivatives of a distribution function by its shape parameters, which have no closed form.

Differentiate under the integral sign. The density's derivative integrates to 0 over the whole
line, so either tail gives the answer, and the one that leads away from the mode does not cancel.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import minigrad as mg
from minigrad.typing import Array, Function
from minigrad_scipy._piecewise import partial_derivative
from minigrad_scipy._rules import rules

# The exp-sinh rule for an integral over (0, ∞), with nodes from about 1e-19 to 1e14.
STEP = 1 / 64
GRID = np.arange(-256, 240) * STEP
NODES = np.exp(math.pi / 2 * np.sinh(GRID))
WEIGHTS = STEP * math.pi / 2 * np.cosh(GRID) * NODES
CHUNK = 1024  # entries at a time, since each takes a row of nodes


class Series(NamedTuple):
    """A formula for the distribution function, up to a constant, and where to use it instead.

    Near an end where a tiny shape piles up the mass, the integral would cancel.
    """

    applies: Function
    formula: Function


def by_shapes(
    count: int,
    density: Function,
    on_line: Function,
    locate: Function,
    series: Sequence[Series] = (),
) -> list[Function]:
    """The derivative of the integral of `density(*shapes, x)` by each of `count` shapes.

    `on_line(*shapes, s)` is the density of a change of variable that covers the real line.
    `locate(*shapes, x)` gives s, and there about how fast that falls and how sharply it bends,
    in logarithms. The sign of the fall says on which side of the mode s is.
    """

    @np.errstate(all="ignore")
    def integrate(points: Array, by: tuple[int, ...]) -> Array:
        integrand = functools.reduce(partial_derivative, by, on_line)
        *shapes, x = points[:, :, None]
        s, fall, bend = locate(*shapes, x)
        # A small shape makes a plateau, which ends in a cliff after about -log(bend).
        rate = np.abs(fall) + np.sqrt(bend) + 1 / np.maximum(1, -np.log(bend))
        reach = np.where(fall > 0, 1, -1) / rate
        tail = -reach[:, 0] * (integrand(*shapes, s + reach * NODES) @ WEIGHTS)
        for applies, formula in series:
            if (near := applies(*points)).any():
                tail[near] = functools.reduce(partial_derivative, by, formula)(*points[:, near])
        valid = np.all(points[:-1] > 0, axis=0)
        return np.where(valid, np.where(np.isinf(s[:, 0]), 0.0, tail), np.nan)

    @mg.primitive(pure=True, elementwise=True, inline=False)
    def shape_derivative(*args: Array, by: tuple[int, ...]) -> Array:
        spread = np.array(np.broadcast_arrays(*args), np.float64)
        points = spread.reshape(count + 1, -1)
        chunks = np.array_split(points, 1 + points.shape[1] // CHUNK, axis=1)
        values = np.concatenate([integrate(chunk, by) for chunk in chunks])
        return values.reshape(spread.shape[1:])[()]

    rules.scalar_rule(
        shape_derivative,
        *[lambda y, *args, by, i=i: shape_derivative(*args, by=(*by, i)) for i in range(count)],
        lambda y, *args, by: functools.reduce(partial_derivative, by, density)(*args),
    )
    return [functools.partial(shape_derivative, by=(i,)) for i in range(count)]
