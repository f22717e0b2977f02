"""Norms of vectors and matrices, and condition numbers. Every norm has slope 0 at 0."""

from typing import Any

import numpy as np

from minigrad import primitive, stop_gradient
from minigrad.extend import DOES_NOT_EXIST, as_inexact, conj, is_traced
from minigrad.rules.common import Axis, Batched, axes_of, batched_axes, is_complex
from minigrad.rules.elementwise.kinks import declare_square
from minigrad.rules.linalg import rules
from minigrad.rules.linalg.degeneracy import is_singular, kink, largest, negligible
from minigrad.rules.linalg.matrices import inverse_except, require_matrices
from minigrad.rules.reductions.axes_and_masks import reduced_shape, with_kept_axes
from minigrad.typing import Array, Pullback, Tangents

Axes = tuple[int, ...]


def root_of_powers(x: Array, p: float, axes: Axes, keepdims: bool = False) -> Array:
    """(Σ |x|^p)^(1/p)."""
    if p != 2:
        return (np.abs(x) ** p).sum(axis=axes, keepdims=keepdims) ** (1 / p)
    squares = np.real(x * conj(x)) if is_complex(x) else x * x
    return np.sqrt(squares.sum(axis=axes, keepdims=keepdims))


@primitive(pure=True)
def p_norm(x: Array, p: float, axes: Axes) -> Array:
    return root_of_powers(x, p, axes)


def two_norm_square(is_zero: Array, x: Array, p: float, axes: Axes) -> Array:
    if p != 2:
        return None
    x = np.where(with_kept_axes(is_zero, x.shape, axes), x, 0)
    return np.real(x * conj(x)).sum(axis=axes)


declare_square(p_norm, two_norm_square)


def norm_slope(x: Array, p: float, axes: Axes) -> Array:
    """sign(x) (|x| / norm)^(p - 1). Scaling `x` leaves it alone, so scale to avoid overflow."""
    if x.size == 0:
        return x
    sizes = np.abs(stop_gradient(x))
    scale = sizes.max(axis=axes, keepdims=True) if p > 0 else sizes.min(axis=axes, keepdims=True)
    vanishes = scale == 0  # the norm is 0; compute with ones there, and discard the result
    unit = np.where(vanishes, 1, x / np.where(vanishes, 1, scale))
    ratio = unit / root_of_powers(unit, p, axes, keepdims=True)
    if p != 2:
        size = np.abs(ratio)
        nonzero = size + (size == 0)  # 1 for 0, so that an entry of 0 gets slope 0 and not 0/0
        ratio = ratio / nonzero * (size if p > 1 else nonzero) ** (p - 1)
    return np.where(vanishes, 0, ratio)


@rules.frule(p_norm)
def p_norm_frule(tangents: Tangents, x: Array, p: float, axes: Axes) -> tuple[Array, Array]:
    return p_norm(x, p, axes), np.sum(conj(norm_slope(x, p, axes)) * tangents[0], axis=axes)


@rules.rrule(p_norm)
def p_norm_rrule(x: Array, p: float, axes: Axes) -> tuple[Array, Pullback]:
    def p_norm_pullback(dy: Array) -> Tangents:
        dx = with_kept_axes(dy, x.shape, axes) * norm_slope(x, p, axes)
        return dx, DOES_NOT_EXIST, DOES_NOT_EXIST

    return p_norm(x, p, axes), p_norm_pullback


@rules.batch(p_norm)
def p_norm_batch(batched: Batched, x: Array, p: float, axes: Axes) -> Array:
    return p_norm(x, p, tuple(axis + 1 for axis in axes))


def of_vectors(x: Array, order: Any, axes: Axes) -> Array:
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    if order == np.inf:
        return largest(np.abs(x), axes, keepdims=False)
    if order == -np.inf:
        return np.abs(x).min(axis=axes)
    if order == 0:
        return (x != 0).astype(np.real(x).dtype).sum(axis=axes)
    if is_traced(order):  # it may have a derivative of its own
        power: Array = order
        return np.sum(np.abs(x) ** power, axis=axes) ** (1 / power)
    if order == 1:
        return np.abs(x).sum(axis=axes)
    return p_norm(x, 2 if order is None else float(order), axes)


def of_matrices(x: Array, order: Any, axes: Axes) -> Array:
    if order in (None, "fro", "f"):
        return p_norm(x, 2, axes)
    if order not in ("nuc", 1, -1, 2, -2, np.inf, -np.inf):
        raise ValueError("Invalid norm order for matrices.")
    x = np.moveaxis(x, axes, (-2, -1))
    if order in ("nuc", 2, -2):
        sizes = np.linalg.svd(x, compute_uv=False)
    else:
        sizes = np.abs(x).sum(axis=-2 if order in (1, -1) else -1)
    if order == "nuc":
        # A value that is 0 but for rounding has arbitrary vectors, so it gets slope 0 too.
        return np.where(negligible(sizes), stop_gradient(sizes), sizes).sum(axis=-1)
    return largest(sizes, keepdims=False) if order > 0 else sizes.min(axis=-1)


@rules.decompose(np.linalg.norm)
def norm(x: Array, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Array:
    axes = axes_of(axis, x.ndim)
    if len(axes) not in (1, 2) and not (axis is None and ord is None):
        raise ValueError("Improper number of dimensions to norm.")
    norm_of = of_matrices if len(axes) == 2 else of_vectors
    y = norm_of(as_inexact(x), ord, axes)
    return y.reshape(reduced_shape(x.shape, axes, keepdims)) if keepdims else y


@rules.decompose(np.linalg.vector_norm)
def vector_norm(x: Array, *, axis: Axis = None, keepdims: bool = False, ord: Any = 2) -> Array:
    axes = axes_of(axis, x.ndim)
    y = of_vectors(as_inexact(x), ord, axes)
    return y.reshape(reduced_shape(x.shape, axes, keepdims)) if keepdims else y


@rules.decompose(np.linalg.matrix_norm)
def matrix_norm(x: Array, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return norm(x, ord, (-2, -1), keepdims)


@rules.decompose(np.linalg.cond)
def cond(x: Array, p: Any = None) -> Array:
    require_matrices(x.ndim)
    if 0 in x.shape[-2:]:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    if p not in (None, 2, -2):
        singular = is_singular(x)
        product = matrix_norm(x, ord=p) * matrix_norm(inverse_except(x, singular), ord=p)
        return kink(np.where(singular, np.inf, product), singular)[()]
    s = np.linalg.svd(x, compute_uv=False)
    with np.errstate(all="ignore"):
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    return np.where(s[..., 0] == 0, np.inf, ratio)[()]


rules.non_differentiable(np.linalg.matrix_rank)


@rules.batch(np.linalg.matrix_rank)
def matrix_rank_batch(batched: Batched, a: Array, **options: Any) -> Array:
    if a.ndim > 2:
        return np.linalg.matrix_rank(a, **options)
    return np.any(a != 0, axis=batched_axes(None, a)).astype(np.intp)
