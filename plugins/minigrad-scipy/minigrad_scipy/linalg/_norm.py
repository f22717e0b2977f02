"""Norms. Unlike NumPy's, SciPy's 2-norm is right where the squares overflow or underflow."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from scipy import linalg

import minigrad as mg
from minigrad.extend import conj, holds_everywhere, is_traced
from minigrad.typing import Array, Pullback, Tangents
from minigrad_scipy._common import magnitude, mirrors
from minigrad_scipy._rules import rules
from minigrad_scipy.linalg._matrices import operand

__all__ = ["norm"]

Axes = tuple[int, ...]


@mg.primitive(pure=True)
def length(x: Array, *, axes: Axes) -> Array:
    """The 2-norm, with `axes` kept. It has rules, since a scaled cotangent could overflow."""
    scale = magnitude(x, axes)
    return scale * np.linalg.vector_norm(x / scale, axis=axes, keepdims=True)


def direction(x: Array, y: Array) -> Array:
    return x / np.where(y == 0, np.inf, y)


@rules.frule(length)
def length_frule(tangents: Tangents, x: Array, *, axes: Axes) -> tuple[Array, Array]:
    y = length(x, axes=axes)
    return y, np.sum(np.real(conj(direction(x, y)) * tangents[0]), axis=axes, keepdims=True)


@rules.rrule(length)
def length_rrule(x: Array, *, axes: Axes) -> tuple[Array, Pullback]:
    y = length(x, axes=axes)
    return y, lambda dy: (dy * direction(x, y),)


@rules.batch(length)
def length_batch(batched: tuple[bool, ...], x: Array, *, axes: Axes) -> Array:
    return length(x, axes=tuple(axis + 1 for axis in axes))


def is_root_of_squares(order: Any, count: int) -> bool:
    """Whether the norm of this order over `count` axes is the root of the sum of squares."""
    if is_traced(order):
        return False
    return order is None or (order, count) in ((2, 1), ("fro", 2), ("f", 2))


@mirrors(linalg.norm)
def norm(
    a: Array, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Array:
    a = operand(a, check_finite)
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    if not (a.size and is_root_of_squares(ord, len(axes))):
        return np.linalg.norm(a, ord, axis, keepdims)

    largest = np.max(np.abs(mg.stop_gradient(a)), axis=axes, keepdims=True)
    limits = np.finfo(a.dtype)
    low, high = np.sqrt(limits.tiny / limits.eps), np.sqrt(limits.max / (2 * a.size))
    if holds_everywhere((largest == 0) | ((largest > low) & (largest < high))):
        return np.linalg.norm(a, ord, axis, keepdims)
    # A vector of zeros still goes to NumPy's norm, whose square has its curvature there.
    of_zeros = np.linalg.norm(np.where(largest == 0, a, 0), ord, axis, keepdims)
    return of_zeros + np.reshape(length(a, axes=axes), of_zeros.shape)
