"""Averages, variances and covariances, and the reductions that skip NaNs."""

from typing import Any

import numpy as np

from minigrad.extend import (
    as_array,
    as_inexact,
    conj,
    drop_derivative,
    holds_everywhere,
    on_device_of,
)
from minigrad.rules.common import Axis, axes_of, for_each, is_complex
from minigrad.rules.elementwise.kinks import root
from minigrad.rules.reductions import rules
from minigrad.rules.reductions.axes_and_masks import (
    as_dtype,
    mask_for,
    masked,
    reduced_size,
    shaped,
)
from minigrad.rules.reductions.sums_and_extremes import count_of
from minigrad.typing import Array, Function


def aligned_weights(weights: Array, x: Array, axis: Axis) -> Array:
    """Weights have the shape of `x` or of its reduced axes. Make them broadcast against `x`."""
    weights = on_device_of(x, as_array(weights))
    if weights.shape == x.shape:
        return weights
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = axes_of(axis, x.ndim)
    if weights.shape != tuple(x.shape[a] for a in axes):
        raise ValueError("Shape of weights must be that of a along the specified axis.")
    in_order = weights.transpose(np.argsort(axes).tolist())
    return in_order.reshape([size if a in axes else 1 for a, size in enumerate(x.shape)])


@rules.decompose(np.average)
def average(
    x: Array,
    axis: Axis = None,
    weights: Array = None,
    returned: bool = False,
    keepdims: bool = False,
) -> Array:
    x = as_inexact(x)
    if weights is None:
        y = np.mean(x, axis=axis, keepdims=keepdims)
        if not returned:
            return y
        total = on_device_of(y, y.dtype.type(reduced_size(x.shape, axis)))
    else:
        weights = aligned_weights(weights, x, axis)
        weights = as_dtype(weights, np.result_type(x.dtype, weights.dtype))
        total = np.sum(weights, axis=axis, keepdims=keepdims)
        if not holds_everywhere(total != 0):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        y = np.sum(x * weights, axis=axis, keepdims=keepdims) / total
    return (y, shaped(np.broadcast_to(total, y.shape).copy(), y.shape)) if returned else y


@for_each(rules.decompose, np.var, np.std, np.nanvar, np.nanstd)
def variance(
    func: Function,
    x: Array,
    axis: Axis = None,
    dtype: Any = None,
    ddof: Array = 0,
    keepdims: bool = False,
    where: Array = True,
    mean: Array = None,
    correction: Array = None,
) -> Array:
    """var = Σ |x - mean|² / (n - ddof), and std is its root."""
    skips_nan = func in (np.nanvar, np.nanstd)
    if correction is not None:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    x = as_inexact(x)
    if dtype is not None and np.dtype(dtype).kind not in ("c" if is_complex(x) else "fc"):
        return None  # NumPy would truncate the mean on the way
    result_dtype = np.finfo(x.dtype).dtype if dtype is None else np.dtype(dtype)
    x = as_dtype(x, np.result_type(x.dtype, result_dtype, np.float32))
    if skips_nan:
        where = present(x, where)
    if mean is None:
        options: dict[str, Any] = {} if where is True else {"where": where}
        mean = np.mean(x, axis, keepdims=True, **options)
    elif dtype is None and not skips_nan:
        result_dtype = np.finfo(np.result_type(result_dtype, mean)).dtype
    deviations = masked(x - mean, where, 0)
    squares = np.real(deviations * conj(deviations)) if is_complex(x) else deviations**2
    freedom = count_of(x, where, axis, keepdims) - ddof
    if skips_nan:
        freedom = as_dtype(np.where(freedom > 0, freedom, np.nan), squares.dtype)
    else:
        freedom = freedom * (freedom > 0)  # np.maximum would make an int widen float32
    y = np.sum(squares, axis, keepdims=keepdims) / freedom
    return as_dtype(root(y) if func in (np.std, np.nanstd) else y, result_dtype)


def present(x: Array, where: Array = True) -> Array:
    """Where `x` has a number that `where` selects."""
    return x == x if where is True else (x == x) & mask_for(x, where)


def skip_nans(func: Function, plain: Function, identity: int) -> None:
    @rules.decompose(func)
    def without_nans(x: Array, **options: Any) -> Array:
        x = as_array(x)
        return plain(masked(x, present(x), identity), **options)


skip_nans(np.nansum, np.sum, 0)
skip_nans(np.nancumsum, np.cumsum, 0)
skip_nans(np.nanprod, np.prod, 1)
skip_nans(np.nancumprod, np.cumprod, 1)


@rules.decompose(np.nanmean)
def nanmean(x: Array, where: Array = True, **options: Any) -> Array:
    return np.mean(x, where=present(as_array(x), where), **options)


def variables_of(m: Array, rowvar: bool, dtype: Any) -> Array:
    """A matrix with a row for each variable."""
    if m.ndim > 2:
        raise ValueError("the observations have more than 2 dimensions")
    m = as_dtype(m, dtype)
    if m.ndim < 2:
        return m.reshape((1, m.size))
    return m if rowvar else m.T


def observation_weights(weights: Array, name: str, x: Array) -> Array:
    weights = as_dtype(weights, np.float64)
    if weights.shape != x.shape[1:]:
        raise RuntimeError(f"{name} must have one entry for each observation")
    if not holds_everywhere(~(weights < 0)):
        raise ValueError(f"{name} cannot be negative")
    if name == "fweights" and not holds_everywhere(weights == np.rint(weights)):
        raise TypeError("fweights must be integer")
    return on_device_of(x, weights)


@rules.decompose(np.cov)
def cov(
    m: Array,
    y: Array = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array = None,
    aweights: Array = None,
    dtype: Any = None,
) -> Array:
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    if ddof is None:
        ddof = 0 if bias else 1
    m, y, ddof = as_array(m), None if y is None else as_array(y), int(ddof)
    if dtype is None:
        dtype = np.result_type(m.dtype, (m if y is None else y).dtype, np.float64)
    x = variables_of(m, rowvar, dtype)
    if y is not None:  # NumPy takes a single row of `y` for one variable, whatever `rowvar` says
        x = np.concatenate([x, variables_of(y, rowvar or y.shape[:1] == (1,), dtype)])
    if fweights is None and aweights is None:
        weighted = deviations = x - np.mean(x, axis=1, keepdims=True)
        freedom: Array = x.shape[1] - ddof
    else:
        repeats = 1 if fweights is None else observation_weights(fweights, "fweights", x)
        importance = 1 if aweights is None else observation_weights(aweights, "aweights", x)
        w: Array = repeats * importance
        deviations = x - np.average(x, axis=1, weights=w, keepdims=True)
        weighted = deviations * w
        freedom = np.sum(w) - ddof * np.sum(w * importance) / np.sum(w)
    return np.squeeze(deviations @ conj(weighted).T / (freedom * (freedom > 0)))


@rules.decompose(np.corrcoef)
def corrcoef(x: Array, y: Array = None, rowvar: bool = True, dtype: Any = None) -> Array:
    c = np.cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    std = np.sqrt(np.real(np.diagonal(c)))
    r = c / std[:, None] / std
    # NumPy clips the rounding error to [-1, 1]. Subtract a constant, as a clip has slope 0.
    excess = overshoot(np.real(r)) + 1j * overshoot(np.imag(r)) if is_complex(r) else overshoot(r)
    return r - excess


def overshoot(r: Array) -> Array:
    r = drop_derivative(r)
    return r - np.minimum(np.maximum(r, -1), 1)
