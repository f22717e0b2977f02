"""Sums, means and extremes over axes, and the rules of any reduction whose slopes are known."""

import math
from functools import partial
from typing import Any

import numpy as np

from minigrad import RuleSet
from minigrad.extend import as_array, broadcast, conj
from minigrad.rules.common import Axis, Batched, batched_axes
from minigrad.rules.reductions import rules
from minigrad.rules.reductions.axes_and_masks import (
    as_dtype,
    as_rows,
    counting_dtype,
    mask_for,
    masked,
    prepended,
    reduced_shape,
    reduced_size,
    shaped,
    with_kept_axes,
)
from minigrad.typing import Array, Function, Pullback, Tangents


def batch_reduction(rules: RuleSet, reduce: Function, default_axis: Axis = None) -> None:
    @rules.batch(reduce)
    def reduction_batch(
        batched: Batched, x: Array, axis: Axis = default_axis, keepdims: bool = False
    ) -> Array:
        return reduce(x, axis=batched_axes(axis, x), keepdims=keepdims)


def option_rules(
    rules: RuleSet, reduce: Function, neutral: float, default_axis: Axis = None
) -> None:
    """`dtype=` is a cast, `where=` puts `neutral` for what it leaves out, and `initial=` is one
    more entry. So a tie with `initial` shares like any other.
    """

    @rules.decompose(reduce)
    def reduce_with_options(
        x: Array,
        axis: Axis = default_axis,
        dtype: Any = None,
        keepdims: bool = False,
        initial: Array = None,
        where: Array = True,
    ) -> Array:
        x = as_array(x)
        # NumPy itself says which dtype results, and refuses options that do not go together.
        options: dict[str, Any] = {} if dtype is None else {"dtype": dtype}
        options |= {} if initial is None else {"initial": 0}
        options |= {} if where is True else {"where": np.ones(1, bool)}
        dtype = reduce(np.ones(1, x.dtype), **options).dtype
        x = masked(as_dtype(x, dtype), where, nearest_value(neutral, dtype))
        if initial is None:
            return as_dtype(reduce(x, axis=axis, keepdims=keepdims), dtype)
        y = reduce(prepended(initial, as_rows(x, axis)), axis=-1)
        return shaped(as_dtype(y, dtype), reduced_shape(x.shape, axis, keepdims))


def nearest_value(number: float, dtype: np.dtype[Any]) -> float:
    """Under `vmap` an array may hold integers, which have no infinity."""
    if dtype.kind in "fc" or math.isfinite(number):
        return number
    if dtype.kind == "b":
        return number > 0
    return np.iinfo(dtype).max if number > 0 else np.iinfo(dtype).min


def sum_rules(reduce: Function, method: str, average: bool) -> None:
    @rules.frule(reduce)
    def sum_frule(
        tangents: Tangents, x: Array, axis: Axis = None, keepdims: bool = False
    ) -> tuple[Array, Array]:
        return reduce(x, axis, keepdims=keepdims), reduce(tangents[0], axis, keepdims=keepdims)

    @rules.rrule(reduce)
    def sum_rrule(x: Array, axis: Axis = None, keepdims: bool = False) -> tuple[Array, Pullback]:
        shape = x.shape

        def sum_pullback(dy: Array) -> Tangents:
            if average and (size := math.prod(shape)):
                count = size // dy.size  # which may be too large for float16
                dy = dy / (np.float32(count) if dy.dtype.char == "e" else count)
            return (broadcast(with_kept_axes(dy, shape, axis), shape),)

        return getattr(x, method)(axis=axis, keepdims=keepdims), sum_pullback

    batch_reduction(rules, reduce)


sum_rules(np.sum, "sum", average=False)
sum_rules(np.mean, "mean", average=True)
option_rules(rules, np.sum, 0)


def count_of(x: Array, where: Array, axis: Axis, keepdims: bool) -> Array:
    """How many entries of `x` go into each result."""
    if where is True:
        return reduced_size(x.shape, axis)
    return np.sum(mask_for(x, where), axis=axis, keepdims=keepdims).astype(counting_dtype(x))


@rules.decompose(np.mean)
def mean_with_options(
    x: Array, axis: Axis = None, dtype: Any = None, keepdims: bool = False, where: Array = True
) -> Array:
    x = as_array(x)
    dtype = np.mean(np.ones(1, x.dtype), dtype=dtype).dtype
    x = as_dtype(x, np.float32 if dtype == np.float16 else dtype)
    total = np.sum(masked(x, where, 0), axis=axis, keepdims=keepdims)
    return as_dtype(total / count_of(x, where, axis, keepdims), dtype)


def slope_rules(
    rules: RuleSet, reduce: Function, slopes: Function, neutral: float, default_axis: Axis = None
) -> None:
    """Every rule of a reduction, from `slopes(x, y, axis)`: ∂y/∂x for each entry of `x`.

    It gets a `y` that broadcasts against `x`.
    """

    method = reduce.__name__ if reduce in (np.max, np.min) else ""  # a method is quicker to call

    def slopes_at(x: Array, y: Array, axis: Axis) -> Array:
        return slopes(x, with_kept_axes(y, x.shape, axis), axis) if x.size else x

    @rules.frule(reduce)
    def reduction_frule(
        tangents: Tangents, x: Array, axis: Axis = default_axis, keepdims: bool = False
    ) -> tuple[Array, Array]:
        y = reduce(x, axis=axis, keepdims=keepdims)
        dx, weights = tangents[0], slopes_at(x, y, axis)
        if slopes is shares:  # an entry that lost stays out, even if its tangent is infinite
            dx = np.where(weights == 0, 0, dx)
        return y, np.sum(dx * weights, axis, keepdims=keepdims)

    @rules.rrule(reduce)
    def reduction_rrule(
        x: Array, axis: Axis = default_axis, keepdims: bool = False
    ) -> tuple[Array, Pullback]:
        y = (getattr(x, method) if method else partial(reduce, x))(axis=axis, keepdims=keepdims)
        return y, lambda dy: (with_kept_axes(dy, x.shape, axis) * conj(slopes_at(x, y, axis)),)

    batch_reduction(rules, reduce, default_axis)
    option_rules(rules, reduce, neutral, default_axis)


def shares(x: Array, y: Array, axis: Axis) -> Array:
    """Ties share equally. Nothing equals a NaN, so its shares are 0/0 and not a plausible 0."""
    hits = (x == y).astype(counting_dtype(x))
    return hits / hits.sum(axis=axis, keepdims=True)


for extreme in (np.max, np.amax, np.nanmax):
    slope_rules(rules, extreme, shares, -math.inf)
for extreme in (np.min, np.amin, np.nanmin):
    slope_rules(rules, extreme, shares, math.inf)


@rules.decompose(np.ptp)
def ptp(x: Array, axis: Axis = None, keepdims: bool = False) -> Array:
    return np.max(x, axis=axis, keepdims=keepdims) - np.min(x, axis=axis, keepdims=keepdims)
