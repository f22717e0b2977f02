"""The pseudo-inverse, and least squares through it. Derivatives take the rank as constant."""

from typing import Any

import numpy as np

from minigrad import primitive, stop_gradient
from minigrad.extend import (
    ZERO,
    align_examples,
    as_inexact,
    as_operand,
    conj,
    on_device_of,
    sum_to_shape,
    with_batch_axis,
)
from minigrad.rules.common import Batched, for_each
from minigrad.rules.linalg import rules
from minigrad.rules.linalg.degeneracy import epsilon, gaps, kink, largest, negligible
from minigrad.rules.linalg.matrices import adjoint, from_lower, is_zero, require_matrices
from minigrad.rules.reductions.axes_and_masks import as_dtype
from minigrad.typing import Array, Function, Pullback, Tangents

_NOT_GIVEN: Any = object()
_EPSILON = 2.0**-52


@primitive(pure=True)
def pseudo_inverse(a: Array, cutoff: Array) -> Array:
    """Drop singular values up to `cutoff` times the largest. An array has shape (..., 1, 1)."""
    return np.linalg.pinv(a, cutoff[..., 0, 0] if np.ndim(cutoff) else cutoff)


def adjoint_change(a: Array, y: Array, da: Array, cutoff: Array) -> Array:
    """The tangent of Yᴴ, for Y the pseudo-inverse. As a map of `da`, this is its own adjoint."""
    change = exact_rank_change(a, y, da)
    if isinstance(cutoff, float) and cutoff <= 1e-12:  # it can drop nothing but rounding error
        return change
    # The general formula has no derivative where singular values repeat, so it comes last.
    s = np.linalg.svd(stop_gradient(a), compute_uv=False)
    dropped = ~is_kept(s, cutoff)
    truncated = np.any(dropped & ~negligible(s), axis=-1)[..., None, None]
    general = truncated_change(np.where(truncated, a, stand_in(a)), da, cutoff)
    # What was dropped is 0 here, but may grow. Its first-order term counts in a Hessian.
    deficient = np.any(dropped, axis=-1)[..., None, None]
    rest = growth(np.where(deficient & ~truncated, a - a @ y @ a, 0), deficient)
    cube = adjoint(y) @ y @ adjoint(y)
    change = change + rest @ adjoint(da) @ cube + cube @ adjoint(da) @ rest
    return np.where(truncated, general, change)


def stand_in(a: Array) -> Array:
    """A constant matrix like `a` whose singular values are 1, 2, 3, ..., so none is 0 or repeats.

    It feeds a branch that is not taken, where the SVD of `a` itself might warn of such values.
    """
    rows, columns = a.shape[-2:]
    return on_device_of(a, (np.eye(rows, columns) * np.arange(1, columns + 1)).astype(a.dtype))


@primitive(pure=True)
def growth(x: Array, mask: Array) -> Array:
    """Zeros that move with `x` to first order. Under `mask`, higher derivatives are NaN."""
    return np.zeros_like(np.where(mask, x, x))


# The slope is 1. Adding kink(y) - y, which is 0, makes the slope's own derivative NaN.
rules.scalar_rule(growth, lambda y, x, mask: 1 + (kink(y, mask) - y), None)


def is_kept(s: Array, cutoff: Array) -> Array:
    return s > (cutoff[..., 0] if np.ndim(cutoff) else cutoff) * largest(s)


def exact_rank_change(a: Array, y: Array, da: Array) -> Array:
    """Golub and Pereyra's formula, for when all that was dropped is rounding error."""
    yh = adjoint(y)
    change = -(yh @ (adjoint(da) @ yh) if a.shape[-2] > a.shape[-1] else yh @ adjoint(da) @ yh)
    columns, rows = da @ y @ yh, yh @ (y @ da)
    if a.shape[-2] <= a.shape[-1]:  # one formula, grouped to keep the square products small
        return change + columns - a @ y @ columns + rows - rows @ y @ a
    return change + columns - a @ (y @ columns) + rows - rows @ (y @ a)


def truncated_change(a: Array, da: Array, cutoff: Array) -> Array:
    """Yᴴ = U g(S) Vᴴ, where g is 1/s or 0. Its tangent holds the divided differences of g."""
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    kept = is_kept(s, cutoff)
    g = np.where(kept, 1 / np.where(kept, s, 1), 0)
    row, column = g[..., None, :], g[..., :, None]
    mixed, both = kept[..., None, :] != kept[..., :, None], row * column
    sums = s[..., None, :] + s[..., :, None]
    over_gaps = np.where(mixed, (row - column) / np.where(mixed, gaps(s), 1), -both)
    over_sums = np.where(mixed, (row + column) / np.where(mixed, sums, 1), both)
    left, right = adjoint(u) @ da, da @ adjoint(vh)
    coupling = left @ adjoint(vh)
    inside = over_gaps * (coupling + adjoint(coupling)) + over_sums * (coupling - adjoint(coupling))
    columns = u @ inside / 2 + (right - u @ coupling) * row**2
    return columns @ vh + u @ (column**2 * (left - coupling @ vh))


@rules.frule(pseudo_inverse)
def pseudo_inverse_frule(tangents: Tangents, a: Array, cutoff: Array) -> tuple[Array, Array]:
    y, da = pseudo_inverse(a, cutoff), tangents[0]
    return y, ZERO if is_zero(da) else adjoint(adjoint_change(a, y, da, cutoff))


@rules.rrule(pseudo_inverse)
def pseudo_inverse_rrule(a: Array, cutoff: Array) -> tuple[Array, Pullback]:
    y = pseudo_inverse(a, cutoff)
    return y, lambda dy: (sum_to_shape(adjoint_change(a, y, adjoint(dy), cutoff), a.shape), ZERO)


def as_cutoff(rcond: Any, a: Array) -> Array:
    if isinstance(rcond, (int, float)):
        return float(rcond)
    return on_device_of(a, stop_gradient(as_operand(rcond)))[..., None, None]


@rules.decompose(np.linalg.pinv)
def pinv(a: Array, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> Array:
    require_matrices(np.ndim(a))
    a = as_inexact(a)
    if rtol is _NOT_GIVEN:
        rcond = 1e-15 if rcond is None else rcond
    elif rcond is None:
        rcond = max(a.shape[-2:]) * epsilon(a) if rtol is None else rtol
    else:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    return pseudo_inverse(from_lower(a) if hermitian else a, as_cutoff(rcond, a))


@primitive(pure=True)
def if_full_rank(residuals: Array, full: Array) -> Array:
    """NumPy gives no residuals at a lower rank. In a batch of both kinds, those are NaN."""
    return np.where(full, residuals, np.nan) if np.any(full) else residuals[..., :0].copy()


rules.linear_rule(if_full_rank, lambda dy, full: dy if dy.size else ZERO)


@for_each(rules.batch, pseudo_inverse, if_full_rank)
def batch_with_option(func: Function, batched: Batched, x: Array, option: Array) -> Array:
    x = with_batch_axis(x, batched[0], len(x if batched[0] else option))
    return func(*align_examples((True, batched[1]), (x, option)))


@rules.decompose(np.linalg.lstsq)
def lstsq(a: Array, b: Array, rcond: Any = None) -> tuple[Array, Array, Array, Array]:
    if np.ndim(a) != 2 or np.ndim(b) not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError("Incompatible dimensions")
    dtype = np.result_type(as_inexact(a).dtype, as_inexact(b).dtype)
    a = as_dtype(a, dtype)
    rows, columns = a.shape
    rcond = _EPSILON * max(rows, columns) if rcond is None else rcond
    if not 0 < rcond < 1:  # LAPACK then uses its own precision
        rcond = _EPSILON / 2
    x = pseudo_inverse(a, as_cutoff(rcond, a)) @ b
    s = np.linalg.svd(a, compute_uv=False)
    rank = np.sum(s > rcond * largest(s), keepdims=True).astype(np.int32)[0]
    if rows <= columns:
        return x, np.zeros_like(s, shape=(0,)), rank, s
    errors = b - a @ x
    residuals = np.sum(np.real(errors * conj(errors)), axis=0, keepdims=b.ndim == 1)
    return x, if_full_rank(residuals, rank == columns), rank, s
