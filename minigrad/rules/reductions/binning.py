"""Weighted counts. Which bin a value falls in has no derivative; weights and edges have one."""

import operator
from typing import Any

import numpy as np

from minigrad import BatchingError, InputError, stop_gradient
from minigrad.extend import (
    accumulate,
    as_array,
    checked_cast,
    drop_derivative,
    holds_everywhere,
    is_batched,
    is_on_device,
    on_device_of,
    raw_value,
    zeros,
)
from minigrad.rules.reductions import rules
from minigrad.rules.reductions.axes_and_masks import as_dtype
from minigrad.typing import Array


@rules.decompose(np.bincount)
def bincount(x: Array, weights: Array = None, minlength: int = 0) -> Array:
    x = as_array(x)
    if x.ndim != 1 or (weights is not None and np.shape(weights) != x.shape):
        raise ValueError("bincount takes a 1-d array, and weights of the same length")
    x = checked_cast(x, np.intp, "same_kind" if x.size else "unsafe")
    if minlength < 0 or not holds_everywhere(x >= 0):
        raise ValueError("bincount takes no negative values")
    if holds_everywhere(x < minlength):
        length = minlength
    elif np.ndim(raw_value(x)) == 1:  # no batch axis, so there is one length
        length = int(np.max(x)) + 1
    elif is_batched(x, weights):
        return None
    else:
        raise BatchingError(
            "the length of np.bincount's result can differ between examples.",
            "Pass a minlength that is larger than every value.",
        )
    if weights is None:
        return accumulate(zeros((length,), np.dtype(np.intp), x), x, 1)
    weights = checked_cast(weights, np.float64, "same_kind")
    return accumulate(zeros((length,), weights.dtype, weights), x, weights)


@rules.decompose(np.histogram_bin_edges)
def bin_edges(x: Array, bins: Any = 10, range: Any = None, weights: Array = None) -> Array:
    if (x := as_array(x)).dtype.kind == "c":
        return None
    if weights is not None and np.shape(weights) != x.shape:
        raise ValueError("weights should have the same shape as a.")
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError("The number of bins cannot be estimated for weighted data")
        if is_on_device(x):
            cause = f"bins={bins!r} is an estimator that only NumPy's arrays have."
            raise InputError(cause, "Give the number of bins, or their edges.")
        if is_batched(x, range):
            return None
        bins = len(np.histogram_bin_edges(drop_derivative(x), bins, stop_gradient(range))) - 1
    elif (bins := as_array(bins)).ndim:
        if bins.ndim > 1 or not holds_everywhere(bins[:-1] <= bins[1:]):
            raise ValueError("`bins` must be 1d and increase monotonically, when an array")
        return bins.copy()
    if (count := operator.index(bins)) < 1:
        raise ValueError("`bins` must be positive, when an integer")
    if range is None:
        range = (np.min(x), np.max(x)) if x.size else (0, 1)
    low, high = range
    if not holds_everywhere(np.isfinite(low) & np.isfinite(high) & (low <= high)):
        raise ValueError("the range of a histogram must be finite, and its max not below its min")
    dtype = np.result_type(low, high, x)
    if not holds_everywhere(low != high):  # NumPy widens a range of one point
        empty = low == high
        low, high = np.where(empty, low - 0.5, low), np.where(empty, high + 0.5, high)
    edges = np.linspace(low, high, count + 1, dtype=dtype if dtype.kind == "f" else np.float64)
    return on_device_of(x, edges)


@rules.decompose(np.histogram)
def histogram(
    x: Array, bins: Any = 10, range: Any = None, density: Any = None, weights: Array = None
) -> Array:
    if (edges := bin_edges(x, bins, range, weights)) is None:
        return None
    x, count = np.ravel(drop_derivative(x)), len(edges) - 1
    # Places 0 and count + 1 take what lies outside. The last bin includes its right edge.
    places = np.where(
        x == edges[-1], count, np.searchsorted(drop_derivative(edges), x, side="right")
    )
    weights = np.intp(1) if weights is None else np.ravel(weights)
    totals = accumulate(zeros((count + 2,), weights.dtype, x), places, weights)[1:-1]
    if density:
        totals = totals / as_dtype(np.diff(edges), np.float64) / np.sum(totals)
    return totals, edges
