"""Finite differences and quadrature of sampled values."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from minigrad.extend import as_array, as_inexact, as_operand, checked_cast, on_one_device
from minigrad.rules.common import Axis
from minigrad.rules.numerics import rules
from minigrad.rules.reductions.axes_and_masks import as_dtype
from minigrad.rules.shapes.reshaping import items_along
from minigrad.typing import Array


def neighbours(x: Array, axis: int) -> tuple[Array, Array]:
    """All but the last entry along an axis, and all but the first."""
    return items_along(x, axis, slice(-1)), items_along(x, axis, slice(1, None))


@rules.decompose(np.diff)
def diff(
    x: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None
) -> Array:
    if n == 0:
        return x.copy()
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    x = as_array(x)
    axis = normalize_axis_index(axis, x.ndim)
    if prepend is not None or append is not None:
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = on_one_device([as_array(part) for part in (prepend, x, append) if part is not None])
        x = np.concatenate([p if p.ndim else np.broadcast_to(p, edge) for p in parts], axis)
    for _ in range(n):
        earlier, later = neighbours(x, axis)
        x = later != earlier if x.dtype.kind == "b" else later - earlier
    return x


@rules.decompose(np.ediff1d)
def ediff1d(x: Array, to_end: Array = None, to_begin: Array = None) -> Array:
    x = np.ravel(as_array(x))
    parts = [as_array(part) for part in (to_begin, x[1:] - x[:-1], to_end) if part is not None]
    return np.concatenate(
        [checked_cast(np.ravel(p), x.dtype, "same_kind") for p in on_one_device(parts)]
    )


def slopes_along_rows(f: Array, spacing: Array, edge_order: int) -> Array:
    """The slope at each sample of the parabola through it and its neighbours."""
    if f.shape[-1] < edge_order + 1:
        raise ValueError("A numerical gradient needs at least (edge_order + 1) elements.")
    if np.ndim(spacing) == 0:
        chords = np.diff(f) / spacing
        inner = (f[..., 2:] - f[..., :-2]) / (2.0 * spacing)
        first = last = 0.5
    elif spacing.shape == f.shape[-1:]:
        step = np.diff(as_inexact(spacing))
        chords = np.diff(f) / step
        left = step[:-1] / (step[:-1] + step[1:])  # the left interval's part of the two
        inner = (1 - left) * chords[..., :-1] + left * chords[..., 1:]
        first, last = left[:1], 1 - left[-1:]
    else:
        raise ValueError("distances must be scalars, or 1d with the length of their dimension")
    start, end = chords[..., :1], chords[..., -1:]
    if edge_order != 1:
        start = start + first * (start - chords[..., 1:2])
        end = end + last * (end - chords[..., -2:-1])
    return as_dtype(np.concatenate([start, inner, end], axis=-1), f.dtype)


@rules.decompose(np.gradient)
def gradient(f: Array, *spacings: Array, axis: Axis = None, edge_order: int = 1) -> Array:
    f, steps = as_inexact(f), [as_operand(spacing) for spacing in spacings] or [1.0]
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    if len(steps) == 1 and np.ndim(steps[0]) == 0:
        steps *= len(axes)
    if len(steps) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    slopes = tuple(
        np.swapaxes(slopes_along_rows(np.swapaxes(f, a, -1), step, edge_order), a, -1)
        for a, step in zip(axes, steps, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


@rules.decompose(np.trapezoid)
def trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Array:
    y = as_array(y)
    if x is None:
        widths = as_operand(dx)
    elif np.ndim(x) == 1:
        later_axes = y.ndim - 1 - normalize_axis_index(axis, y.ndim)
        widths = np.diff(x).reshape((-1,) + (1,) * later_axes)
    else:
        widths = np.diff(x, axis=axis)
    earlier, later = neighbours(y, axis)
    return np.sum(widths * (later + earlier) / 2.0, axis=axis)
