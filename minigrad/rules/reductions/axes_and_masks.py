"""Helpers for the `axis`, `where` and `dtype` options of reductions, scans and statistics."""

import math
from typing import Any

import numpy as np

from minigrad.extend import as_array, on_device_of
from minigrad.rules.common import Axis, axes_of
from minigrad.typing import Array


def as_dtype(x: Array, dtype: Any) -> Array:
    x = as_array(x)
    return x if dtype is None or x.dtype == dtype else x.astype(dtype)


def counting_dtype(x: Array) -> type[np.floating[Any]]:
    """A real dtype in which to count the entries of `x`. float16 is exact only up to 2048."""
    return np.float32 if x.dtype.char in "efF" else np.float64


def with_kept_axes(y: Array, shape: tuple[int, ...], axis: Axis) -> Array:
    """A reduction's result, with the reduced axes back at length 1 so that it broadcasts."""
    if not y.shape:
        return y
    axes = axes_of(axis, len(shape))
    return y.reshape([1 if a in axes else size for a, size in enumerate(shape)])


def reduced_shape(shape: tuple[int, ...], axis: Axis, keepdims: bool) -> tuple[int, ...]:
    axes = axes_of(axis, len(shape))
    return tuple(1 if a in axes else n for a, n in enumerate(shape) if keepdims or a not in axes)


def reduced_size(shape: tuple[int, ...], axis: Axis) -> int:
    return math.prod(shape[a] for a in axes_of(axis, len(shape)))


def shaped(y: Array, shape: tuple[int, ...]) -> Array:
    """Reshape a result. With no axes it is a scalar, as NumPy's reductions return."""
    if y.shape != shape:
        y = y.reshape(shape)
    return y if shape else y[()]


def as_rows(x: Array, axis: Axis) -> Array:
    """`x` with the reduced axes merged into one, which comes last."""
    axes = axes_of(axis, x.ndim)
    moved = x.transpose([*(a for a in range(x.ndim) if a not in axes), *axes])
    return moved.reshape((*reduced_shape(x.shape, axes, False), reduced_size(x.shape, axes)))


def from_rows(rows: Array, shape: tuple[int, ...], axis: Axis) -> Array:
    """The inverse of `as_rows`."""
    axes = axes_of(axis, len(shape))
    order = [*(a for a in range(len(shape)) if a not in axes), *axes]
    return rows.reshape([shape[a] for a in order]).transpose(np.argsort(order).tolist())


def prepended(value: Array, rows: Array) -> Array:
    """Each row with `value` before its first entry."""
    value = on_device_of(rows, as_array(value))
    column = np.broadcast_to(as_dtype(value, rows.dtype), (*rows.shape[:-1], 1))
    return np.concatenate([column, rows], axis=-1)


def shifted(rows: Array, first: float) -> Array:
    """Each row moved one place to the right, with `first` in the place that this frees."""
    return prepended(first, rows)[..., :-1]


def mask_for(x: Array, where: Array) -> Array:
    """The `where=` of a reduction, with the shape of `x`."""
    if np.result_type(where).kind != "b":
        where = as_array(where) != 0
    return np.broadcast_to(on_device_of(x, as_array(where)), x.shape)


def masked(x: Array, where: Array, fill: Array) -> Array:
    return x if where is True else np.where(mask_for(x, where), x, x.dtype.type(fill))
