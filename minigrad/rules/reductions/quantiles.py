"""Medians and quantiles: sort each row, then read it at a position that may be fractional."""

from typing import Any

import numpy as np

from minigrad.extend import (
    as_array,
    as_inexact,
    drop_derivative,
    holds_everywhere,
    is_traced,
    on_device_of,
    raw_value,
)
from minigrad.rules.common import Axis, for_each
from minigrad.rules.reductions import rules
from minigrad.rules.reductions.axes_and_masks import as_dtype, as_rows, reduced_shape, shaped
from minigrad.rules.reductions.statistics import aligned_weights, present
from minigrad.typing import Array, Function


def plotting_position(alpha: float, beta: float) -> Function:
    """Hyndman and Fan's family of continuous definitions."""
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def closest_observation(n: Array, q: Array) -> Array:
    """A tie goes to the even rank, except in the first releases of NumPy 2."""
    ties_to_even = np.quantile([0, 1, 2], 0.5, method="closest_observation") == 1
    return np.rint(n * q) - 1 if ties_to_even else np.rint(n * q - 1)


# Where the quantile q lies among n sorted values, counted from 0.
BETWEEN_ENTRIES: dict[str, Function] = {
    "linear": lambda n, q: (n - 1) * q,
    "interpolated_inverted_cdf": plotting_position(0, 1),
    "hazen": plotting_position(1 / 2, 1 / 2),
    "weibull": plotting_position(0, 0),
    "median_unbiased": plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": plotting_position(3 / 8, 3 / 8),
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
    "averaged_inverted_cdf": lambda n, q: (np.ceil(n * q - 1) + np.floor(n * q - 1) + 1) / 2,
}
AT_AN_ENTRY: dict[str, Function] = {
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": closest_observation,
}


def sorted_rows(rows: Array, skips_nan: bool) -> tuple[Array, Array]:
    """The rows in order, NaNs last, and how many entries of each count."""
    count = np.sum(present(rows), axis=-1, keepdims=True) if skips_nan else rows.shape[-1]
    return np.sort(rows), count


def entries(rows: Array, positions: Array) -> Array:
    index = as_dtype(drop_derivative(positions), np.intp)
    return np.take_along_axis(rows, np.broadcast_to(index, rows.shape[:-1] + index.shape[-1:]), -1)


def propagate_nans(y: Array, ordered: Array, skips_nan: bool) -> Array:
    """Make `y` NaN where a row has a NaN, or, if NaNs are skipped, where it has nothing else.

    Multiplying by NaN makes the derivative NaN too, where selecting a NaN would make it 0.
    """
    if ordered.dtype.kind not in "fc":
        return y
    deciding = ordered[..., :1] if skips_nan else ordered[..., -1:]  # NaNs are sorted last
    return y * np.where(present(deciding), y.dtype.type(1), y.dtype.type(np.nan))


@for_each(rules.decompose, np.median, np.nanmedian)
def median(
    func: Function,
    x: Array,
    axis: Axis = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    skips_nan = func is np.nanmedian
    x = as_inexact(x)  # `overwrite_input` only permits a write, so it needs no action
    if not x.size:
        return np.mean(x, axis=axis, keepdims=keepdims)
    ordered, n = sorted_rows(as_rows(x, axis), skips_nan)
    # The mean of entries n // 2 and (n - 1) // 2, which are the same one if n is odd.
    middle = entries(ordered, np.maximum(n - on_device_of(n, np.arange(2)), 0) // 2)
    y = propagate_nans(np.sum(middle / 2, axis=-1, keepdims=True), ordered, skips_nan)
    return shaped(y, reduced_shape(x.shape, axis, keepdims))


def read_at(ordered: Array, n: Array, q: Array, method: str) -> Array:
    """The quantiles `q` of each row, along the last axis."""
    q = on_device_of(n, q)
    last = np.maximum(n - 1, 0)
    position = (AT_AN_ENTRY | BETWEEN_ENTRIES)[method](n, q)
    position = np.where(position < 0, 0, np.where(position > last, last, position))
    if method in AT_AN_ENTRY:
        return entries(ordered, position)
    below = np.floor(position)
    if is_traced(q):  # at q = 1 the only slope is that from the left
        below = np.minimum(below, np.maximum(last - 1, 0))
    low, high = entries(ordered, below), entries(ordered, np.minimum(below + 1, last))
    t = on_device_of(ordered, position - below)
    # Starting from the nearer entry makes both ends exact.
    upper = t >= 0.5
    return np.where(upper, high, low) + (high - low) * np.where(upper, t - 1, t)


def weighted_positions(rows: Array, weights: Array, q: Array, skips_nan: bool) -> Array:
    """The first place in each sorted row at which the share of the weight reaches `q`."""
    if not holds_everywhere(weights >= 0):
        raise ValueError("Weights must be non-negative.")
    weights = on_device_of(rows, as_dtype(drop_derivative(weights), np.float64))
    if skips_nan:
        weights = np.where(present(rows), weights, 0)
    running = np.cumsum(np.take_along_axis(weights, np.argsort(rows, kind="stable"), -1), axis=-1)
    total = running[..., -1:]
    all_nan = ~present(rows).any(-1, keepdims=True)
    if not holds_everywhere(np.isfinite(total) & ((total > 0) | all_nan)):
        raise ValueError("Weights included NaN, inf or were all zero.")
    share = as_dtype(running / np.where(total == 0, 1, total), q.dtype)[..., None, :]
    short = (share < on_device_of(rows, q)[:, None]) | (share == 0)
    return np.minimum(np.sum(short, axis=-1), rows.shape[-1] - 1)


def result_dtype(func: Function, x: Array, q: Array, method: str, weighted: bool) -> Any:
    """Ask NumPy, whose answer varies with its version. It refuses bad options, too."""
    kind = type(raw_value(q))  # a Python number, unlike an array, does not widen the result
    sample_q = kind(0) if kind in (int, float) else np.zeros(np.shape(q), np.result_type(q))
    weights = np.ones(1) if weighted else None
    return func(np.ones(1, x.dtype), sample_q, method=method, weights=weights).dtype


@for_each(rules.decompose, np.quantile, np.percentile, np.nanquantile, np.nanpercentile)
def quantile(
    func: Function,
    x: Array,
    q: Array,
    axis: Axis = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    weights: Array = None,
) -> Array:
    whole = 100 if func in (np.percentile, np.nanpercentile) else 1
    skips_nan = func in (np.nanquantile, np.nanpercentile)
    x = as_array(x)
    dtype = result_dtype(func, x, q, method, weights is not None)
    shape = (*np.shape(q), *reduced_shape(x.shape, axis, keepdims))
    q = np.ravel(as_inexact(q)) / whole
    if not holds_everywhere((q >= 0) & (q <= 1)):
        raise ValueError(f"q must be in the range [0, {whole}]")
    if skips_nan and not x.size:
        return np.mean(x, axis=axis, keepdims=keepdims)
    rows = as_rows(x, axis)
    ordered, n = sorted_rows(rows, skips_nan)
    if weights is None:
        y = read_at(ordered, n, q, method)
    else:
        weights = as_rows(np.broadcast_to(aligned_weights(weights, x, axis), x.shape), axis)
        y = entries(ordered, weighted_positions(rows, weights, q, skips_nan))
    y = propagate_nans(as_dtype(y, dtype), ordered, skips_nan)
    return shaped(np.moveaxis(y, -1, 0), shape)
