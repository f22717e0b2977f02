"""The matrix product, to which every other product is reduced."""

import math

import numpy as np
from numpy import ndarray

from minigrad.extend import ZERO, align_examples, as_array, conj, sum_to_shape
from minigrad.rules.common import Batched, Wanted, example_shape
from minigrad.rules.products import rules
from minigrad.typing import Array, Pullback, Tangents


def product(a: Array, b: Array) -> Array:
    """`a @ b`. For plain vectors and matrices `dot` is the same product, at half the overhead."""
    if type(a) is type(b) is ndarray and 0 < a.ndim < 3 and 0 < b.ndim < 3:
        return a.dot(b)
    return a @ b


@rules.frule(np.matmul)
def matmul_frule(tangents: Tangents, a: Array, b: Array) -> tuple[Array, Array]:
    """d(AB) = dA B + A dB"""
    da, db = tangents
    return product(a, b), product(da, b) + product(a, db)


def left_cotangent(dy: Array, b: Array, shape: tuple[int, ...]) -> Array:
    """dA = dY Bᴴ, where either factor may be a vector or a stack."""
    if b.ndim == 1:
        return dy * b if len(shape) == 1 else dy[..., None] * b
    if b.ndim == 2:
        return product(dy, b.T)
    if len(shape) == 1:
        return sum_to_shape((b @ dy[..., None])[..., 0], shape)
    return sum_to_shape(dy @ b.swapaxes(-1, -2), shape)


def right_cotangent(dy: Array, a: Array, shape: tuple[int, ...]) -> Array:
    """dB = Aᴴ dY."""
    if a.ndim == 1:
        return dy * a if len(shape) == 1 else a[:, None] * dy[..., None, :]
    if len(shape) <= 2 < a.ndim:  # one product over all the rows, not a stack of them to sum
        rows = math.prod(a.shape[:-1])
        a, dy = a.reshape(rows, shape[0]), dy.reshape(rows, *shape[1:])
    if len(shape) == 1:
        return product(dy, a)
    if a.ndim == len(shape) == 2:
        return product(a.T, dy)
    return sum_to_shape(a.swapaxes(-1, -2) @ dy, shape)


@rules.rrule(np.matmul, selective=True)
def matmul_rrule(wanted: Wanted, a: Array, b: Array) -> tuple[Array, Pullback]:
    """The cotangents are dY Bᴴ and Aᴴ dY."""
    y, a_shape, b_shape = product(a, b), a.shape, b.shape
    if y.dtype.kind == "c":
        a, b = conj(a), conj(b)
    # Each cotangent needs the other factor, so keep a factor only if the other one is wanted.
    left = a if wanted[1] else None
    right = b if wanted[0] else None

    def matmul_pullback(dy: Array) -> Tangents:
        return (
            ZERO if right is None else left_cotangent(dy, right, a_shape),
            ZERO if left is None else right_cotangent(dy, left, b_shape),
        )

    return y, matmul_pullback


@rules.batch(np.matmul)
def matmul_batch(batched: Batched, a: Array, b: Array) -> Array:
    a_rank, b_rank = len(example_shape(a, batched[0])), len(example_shape(b, batched[1]))
    if not (a_rank and b_rank):
        raise ValueError("matmul: an operand is a scalar; use * instead")
    if not batched[1] and b_rank <= 2:  # the examples are more rows of one product
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        return a @ b if a.ndim == 2 else (rows @ b).reshape(a.shape[:-1] + b.shape[1:])
    if not batched[0] and a_rank <= 2 and b_rank == 1:
        return b @ a.T
    # Make a vector a row on the left or a column on the right, and drop that axis afterwards.
    a = a[..., None, :] if a_rank == 1 else a
    b = b[..., None] if b_rank == 1 else b
    y = np.matmul(*align_examples(batched, (a, b)))
    y = y[..., 0, :] if a_rank == 1 else y
    return y[..., 0] if b_rank == 1 else y


@rules.decompose(np.dot)
def dot(a: Array, b: Array) -> Array:
    if not (np.ndim(a) and np.ndim(b)):
        return as_array(a) * as_array(b)
    return a @ b if b.ndim <= 2 or a.ndim == 1 else np.tensordot(a, b, (-1, -2))
