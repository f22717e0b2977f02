"""Inverses and square linear systems."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from minigrad.extend import ZERO, align_examples, conj, is_on_device, sum_to_shape
from minigrad.rules.common import Batched, Wanted
from minigrad.rules.linalg import rules
from minigrad.rules.linalg.matrices import (
    adjoint,
    batch_as_stack,
    identity,
    is_zero,
    require_matrices,
    transposed,
)
from minigrad.typing import Array, Pullback, Tangents


@rules.frule(np.linalg.inv)
def inv_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    # From A A⁻¹ = I: d(A⁻¹) = -A⁻¹ dA A⁻¹.
    (da,) = tangents
    y = np.linalg.inv(a)
    return y, -(y @ da @ y)


@rules.rrule(np.linalg.inv)
def inv_rrule(a: Array) -> tuple[Array, Pullback]:
    y = np.linalg.inv(a)

    def inv_pullback(dy: Array) -> Tangents:
        # dA = -Yᴴ dY Yᴴ, for Y = A⁻¹.
        return (-(adjoint(y) @ dy @ adjoint(y)),)

    return y, inv_pullback


batch_as_stack(np.linalg.inv)


def as_columns(x: Array, is_vector: bool) -> Array:
    """`solve` takes a stack of vectors only as a stack of one-column matrices."""
    return x[..., None] if is_vector else x


def from_columns(x: Array, is_vector: bool) -> Array:
    return x[..., 0] if is_vector else x


def solve(a: Array, b: Array) -> Array:
    """`np.linalg.solve`. CuPy's does not broadcast one stack against the other."""
    if is_on_device(a) and min(a.ndim, np.ndim(b)) > 1 and a.shape[:-2] != b.shape[:-2]:
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (np.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))
    return np.linalg.solve(a, b)


@rules.frule(np.linalg.solve)
def solve_frule(tangents: Tangents, a: Array, b: Array) -> tuple[Array, Array]:
    # From A X = B: A dX = dB - dA X.
    (da, db), is_vector = tangents, b.ndim == 1
    x = solve(a, b)
    change = as_columns(db, is_vector)
    if not is_zero(da):
        change = change - da @ as_columns(x, is_vector)
    return x, from_columns(solve(a, change), is_vector)


@rules.rrule(np.linalg.solve, selective=True)
def solve_rrule(wanted: Wanted, a: Array, b: Array) -> tuple[Array, Pullback]:
    x, b_shape, is_vector = solve(a, b), b.shape, b.ndim == 1

    def solve_pullback(dx: Array) -> Tangents:
        # dB = A⁻ᴴ dX and dA = -dB Xᴴ.
        db = solve(adjoint(a), as_columns(dx, is_vector))
        da = ZERO
        if wanted[0]:
            da = -db * conj(x)[..., None, :] if is_vector else -db @ adjoint(x)
            da = sum_to_shape(da, a.shape)
        return da, sum_to_shape(from_columns(db, is_vector), b_shape) if wanted[1] else ZERO

    return x, solve_pullback


@rules.batch(np.linalg.solve)
def solve_batch(batched: Batched, a: Array, b: Array) -> Array:
    require_matrices(a.ndim - 1 if batched[0] else a.ndim)
    b_ndim = b.ndim - 1 if batched[1] else np.ndim(b)  # in one example
    if b_ndim == 0:
        raise ValueError("solve: the right-hand side is a scalar")
    is_vector = b_ndim == 1
    b = as_columns(b, is_vector)
    if batched[0] or a.ndim > 2:
        return from_columns(solve(*align_examples(batched, (a, b))), is_vector)
    # One factorisation serves the whole batch, as more columns.
    rows = transposed(b)
    flat = rows.reshape(math.prod(rows.shape[:-1]), rows.shape[-1])
    return from_columns(transposed(solve(a, flat.T).T.reshape(rows.shape)), is_vector)


@rules.decompose(np.linalg.tensorinv)
def tensorinv(a: Array, ind: int = 2) -> Array:
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    inverse = np.linalg.inv(a.reshape(math.prod(a.shape[ind:]), -1))
    return inverse.reshape(a.shape[ind:] + a.shape[:ind])


@rules.decompose(np.linalg.tensorsolve)
def tensorsolve(a: Array, b: Array, axes: Sequence[int] | None = None) -> Array:
    if axes is not None:
        a = np.moveaxis(a, axes, range(a.ndim - len(axes), a.ndim))
    shape = a.shape[np.ndim(b) - a.ndim :]
    size = math.prod(shape)
    if a.size != size**2:
        raise np.linalg.LinAlgError("tensorsolve needs prod(a.shape[b.ndim:]) == b.size")
    return np.linalg.solve(a.reshape(size, size), np.ravel(b)).reshape(shape)


@rules.decompose(np.linalg.matrix_power)
def matrix_power(a: Array, n: int) -> Array:
    require_matrices(a.ndim)
    if a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    n = operator.index(n)
    if n == 0:
        return np.zeros_like(a) + identity(a)
    if n < 0:
        return matrix_power(np.linalg.inv(a), -n)
    if n == 1:
        return a
    square = matrix_power(a @ a, n // 2)
    return square @ a if n % 2 else square
