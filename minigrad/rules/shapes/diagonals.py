"""Diagonals and triangles of matrices."""

from typing import Any

import numpy as np

from minigrad.extend import assign, get_items, sum_to_shape, zeros
from minigrad.rules.common import Batched, for_each
from minigrad.rules.shapes import rules
from minigrad.rules.shapes.reshaping import placeholder
from minigrad.typing import Array, Function, Pullback, Tangents


def diagonal_index(length: int, offset: int) -> tuple[Array, Array]:
    steps = np.arange(length)
    return steps + max(-offset, 0), steps + max(offset, 0)


@rules.decompose(np.diagonal)
def diagonal(x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    length = np.diagonal(placeholder(x), offset, axis1, axis2).shape[-1]
    matrices = np.moveaxis(x, (axis1, axis2), (-2, -1))
    return get_items(matrices, (..., *diagonal_index(length, offset)))


@rules.decompose(np.trace)
def trace(x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    return np.sum(diagonal(x, offset, axis1, axis2), axis=-1, dtype=dtype)


rules.decompose(np.linalg.diagonal)(lambda x, offset=0: diagonal(x, offset, -2, -1))
rules.decompose(np.linalg.trace)(lambda x, offset=0, dtype=None: trace(x, offset, -2, -1, dtype))


@rules.decompose(np.diag)
def diag(v: Array, k: int = 0) -> Array:
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    return diagflat(v, k) if v.ndim == 1 else diagonal(v, k)


@rules.decompose(np.diagflat)
def diagflat(v: Array, k: int = 0) -> Array:
    blank = zeros((v.size + abs(k),) * 2, v.dtype, v)
    return assign(blank, diagonal_index(v.size, k), np.ravel(v), inplace=True)


@for_each(rules.frule, np.tril, np.triu)
def triangle_frule(func: Function, tangents: Tangents, x: Array, k: int = 0) -> tuple[Array, Array]:
    return func(x, k), func(tangents[0], k)


@for_each(rules.rrule, np.tril, np.triu)
def triangle_rrule(func: Function, x: Array, k: int = 0) -> tuple[Array, Pullback]:
    """A projection is its own adjoint. NumPy broadcasts a vector to a square, hence the sum."""
    shape = x.shape
    return func(x, k), lambda dy: (sum_to_shape(func(dy, k), shape),)


@for_each(rules.batch, np.tril, np.triu)
def triangle_batch(func: Function, batched: Batched, x: Array, k: int = 0) -> Array:
    if x.ndim == 2:  # each example is a vector
        x = np.broadcast_to(np.expand_dims(x, 1), (*x.shape, x.shape[1]))
    return func(x, k) if x.ndim > 2 else None
