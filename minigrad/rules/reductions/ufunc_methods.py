"""`reduce`, `accumulate`, `reduceat` and `outer` of the binary ufuncs.

Those whose order of evaluation is free get whole-array rules. The others, such as `np.power`, are
applied one step at a time, as NumPy defines them.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.extend import accumulate, as_array, concrete, raw_value, zeros
from minigrad.rules.common import Axis
from minigrad.rules.reductions import rules
from minigrad.rules.reductions.axes_and_masks import (
    as_dtype,
    as_rows,
    counting_dtype,
    mask_for,
    prepended,
    reduced_shape,
    shaped,
    shifted,
)
from minigrad.rules.reductions.scans import batch_scan, recurrence, scan_rules
from minigrad.rules.reductions.sums_and_extremes import (
    batch_reduction,
    reduced_dtype,
    shares,
    slope_rules,
)
from minigrad.typing import Array, Function


def same_as(method: Function, func: Function) -> None:
    @rules.decompose(method)
    def along_first_axis(x: Array, axis: Axis = 0, **options: Any) -> Array:
        if method.__name__ == "accumulate":
            method(np.ones((1,) * x.ndim), axis=axis)  # to raise where `func` would flatten
        return func(x, axis=axis, **options)


same_as(np.add.reduce, np.sum)
same_as(np.add.accumulate, np.cumsum)
same_as(np.multiply.reduce, np.prod)
same_as(np.multiply.accumulate, np.cumprod)


def extreme_steps(x: Array, y: Array, skips_nan: bool) -> tuple[Array, Array]:
    """The tangent of a running extreme is the mean tangent of the entries so far that equal it."""
    hits = x == y
    if skips_nan:  # count a leading NaN as a hit, or its 0/0 would reach every later tangent
        hits = hits | (y != y)
    hits = hits.astype(counting_dtype(x))
    ties = recurrence((y == shifted(y, 0)).astype(hits.dtype), hits)
    share = hits / ties
    return 1 - share, share


def extreme_rules(ufunc: Any, neutral: float, skips_nan: bool) -> None:
    slope_rules(ufunc.reduce, shares, neutral, default_axis=0)
    scan_rules(ufunc.accumulate, lambda x, y: extreme_steps(x, y, skips_nan), default_axis=0)


extreme_rules(np.maximum, -math.inf, skips_nan=False)
extreme_rules(np.minimum, math.inf, skips_nan=False)
extreme_rules(np.fmax, -math.inf, skips_nan=True)
extreme_rules(np.fmin, math.inf, skips_nan=True)


def softmax(x: Array, axis: Axis, exp: Function) -> Array:
    """exp(x) / Σ exp(x), which cannot overflow. Infinite maxima share equally."""
    top = np.max(x, axis=axis, keepdims=True)
    is_top, infinite = x == top, np.isinf(top)
    # A unique maximum gets the constant weight 1. The derivative of its share p is then a sum of
    # the small shares, where 1 - p would lose them to rounding.
    fixed = infinite | (is_top & (np.sum(is_top, axis=axis, keepdims=True) == 1))
    weights = np.where(fixed, is_top, exp(np.where(fixed, 0, x) - np.where(fixed, 0, top)))
    return weights / np.sum(weights, axis=axis, keepdims=True)


def smooth_rules(ufunc: Any, slopes: Function) -> None:
    """One step of the scan is the reduction of a pair, so the same slopes serve both."""

    def steps(x: Array, y: Array) -> tuple[Array, Array]:
        if not x.size:
            return x, x
        a, b = slopes(np.stack([y[..., :-1], x[..., 1:]]), y[..., 1:], 0)
        return prepended(0, a), prepended(1, b)

    slope_rules(ufunc.reduce, slopes, ufunc.identity, default_axis=0)
    scan_rules(ufunc.accumulate, steps, default_axis=0)


smooth_rules(np.logaddexp, lambda x, y, axis: softmax(x, axis, np.exp))
smooth_rules(np.logaddexp2, lambda x, y, axis: softmax(x, axis, np.exp2))
smooth_rules(np.hypot, lambda x, y, axis: x / (y + (y == 0)) * (y != 0))


def stepwise_rules(ufunc: Any) -> None:
    @rules.decompose(ufunc.reduce)
    def reduce_stepwise(
        x: Array,
        axis: Axis = 0,
        dtype: Any = None,
        keepdims: bool = False,
        initial: Array = None,
        where: Array = True,
    ) -> Array:
        sample = np.ones([min(size, 1) for size in x.shape], x.dtype)  # an empty axis stays empty
        dtype = reduced_dtype(ufunc.reduce, sample, initial, where, axis=axis, dtype=dtype)
        rows = as_rows(as_dtype(x, dtype), axis)
        rows = rows if initial is None else prepended(initial, rows)
        chosen = None if where is True else as_rows(mask_for(x, where), axis)
        y = rows[..., 0].copy()
        for k in range(1, rows.shape[-1]):
            if chosen is None:
                y = ufunc(y, rows[..., k])
            else:  # what is left out may lie outside the ufunc's domain, so put 1 for it
                included = chosen[..., k - 1]  # `where` needs `initial`, which is entry 0
                step = ufunc(np.where(included, y, 1), np.where(included, rows[..., k], 1))
                y = np.where(included, step, y)
        return shaped(y, reduced_shape(x.shape, axis, keepdims))

    @rules.decompose(ufunc.accumulate)
    def accumulate_stepwise(x: Array, axis: int | None = 0, dtype: Any = None) -> Array:
        x = as_dtype(x, ufunc.accumulate(np.ones((1,) * x.ndim, x.dtype), axis, dtype).dtype)
        if not x.size:
            return x.copy()
        axis = axis or 0
        if ufunc is np.subtract:  # x₀ - x₁ - x₂ ... is a running sum, which needs no loop
            rows = np.moveaxis(x, axis, 0)
            terms = np.concatenate([rows[:1], -rows[1:]])
            return np.moveaxis(np.cumsum(terms, axis=0, dtype=x.dtype), 0, axis)
        return np.stack(list(itertools.accumulate(np.moveaxis(x, axis, 0), ufunc)), axis)


def reduceat_rules(ufunc: Any) -> None:
    @rules.decompose(ufunc.reduceat)
    def reduceat(x: Array, indices: Array, axis: int | None = 0, dtype: Any = None) -> Array:
        if np.ndim(raw_value(indices)) != 1:  # they differ between examples, so `vmap` must loop
            return None
        starts = np.array(concrete(indices), np.intp)
        x = as_array(x)
        axis = normalize_axis_index(axis or 0, x.ndim)
        sample = np.ones(x.shape[axis], x.dtype)
        x = np.moveaxis(as_dtype(x, ufunc.reduceat(sample, starts, dtype=dtype).dtype), axis, 0)
        lengths = np.maximum(np.diff(starts, append=len(x)), 1)
        if ufunc is np.add or not len(starts):  # add entry sources[j] into result segments[j]
            segments = np.repeat(np.arange(len(starts)), lengths)
            sources = np.arange(len(segments)) + (starts + lengths - np.cumsum(lengths))[segments]
            y = accumulate(zeros((len(starts), *x.shape[1:]), x.dtype, x), segments, x[sources])
        else:
            spans = zip(starts.tolist(), lengths.tolist(), strict=True)
            y = np.stack([ufunc.reduce(x[i : i + n]) if n > 1 else x[i] for i, n in spans])
        return np.moveaxis(as_dtype(y, x.dtype), 0, axis)


def outer_rules(ufunc: Any) -> None:
    @rules.decompose(ufunc.outer)
    def outer(a: Array, b: Array, **options: Any) -> Array:
        a, b = as_array(a), as_array(b)
        return ufunc(a.reshape(a.shape + (1,) * b.ndim), b, **options)


STEPWISE = (
    *(np.subtract, np.divide, np.floor_divide, np.remainder, np.fmod, np.power, np.float_power),
    *(np.arctan2, np.copysign, np.heaviside, np.nextafter),
)
REORDERABLE = (
    *(np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin),
    *(np.logaddexp, np.logaddexp2, np.hypot),
)
LOGICAL = (np.logical_and, np.logical_or, np.logical_xor)
COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)

binary: Any
for binary in STEPWISE:
    stepwise_rules(binary)
for binary in (*STEPWISE, *REORDERABLE):
    reduceat_rules(binary)
for binary in (*STEPWISE, *REORDERABLE, *LOGICAL, *COMPARISONS, np.divmod, np.ldexp):
    outer_rules(binary)
for binary in LOGICAL:
    batch_reduction(binary.reduce, default_axis=0)
    batch_scan(binary.accumulate, default_axis=0)
    for method in (binary.reduce, binary.accumulate, binary.reduceat):
        rules.non_differentiable(method)
