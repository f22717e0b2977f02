"""Functions with no derivative: their results are truth values, indices, counts or steps.

They still need rules for `vmap`, except where the shape of the result depends on the numbers.
Those for sorting and searching are in `indexing/sorting.py`.
"""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.extend import align_examples
from minigrad.rules.common import (
    Axis,
    Batched,
    batched_axes,
    example_shape,
    flatten_examples,
    for_each,
)
from minigrad.rules.elementwise import rules
from minigrad.typing import Array, Function

UFUNCS: tuple[Function, ...] = (
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.isnan, np.isinf, np.isfinite, np.signbit),
    *(np.floor, np.ceil, np.rint, np.trunc, np.floor_divide),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.bitwise_count),
    *(np.left_shift, np.right_shift, np.gcd, np.lcm),
)
ELEMENTWISE: tuple[Function, ...] = (
    *(np.round, np.around, np.fix, np.isclose),
    *(np.isposinf, np.isneginf, np.isreal, np.iscomplex),
)
COUNTS: tuple[Function, ...] = (np.any, np.all, np.count_nonzero)
EXTREMES: tuple[Function, ...] = (np.argmax, np.argmin, np.nanargmax, np.nanargmin)
OTHERS: tuple[Function, ...] = (
    *(np.argsort, np.argpartition, np.lexsort, np.searchsorted, np.digitize, np.isin),
    *(np.allclose, np.array_equal, np.array_equiv, np.nonzero, np.flatnonzero, np.argwhere),
    *(np.unravel_index, np.ravel_multi_index, np.packbits, np.unpackbits),
    *(np.array2string, np.array_repr, np.array_str, np.min_scalar_type),
)

for func in (*UFUNCS, *ELEMENTWISE, *COUNTS, *EXTREMES, *OTHERS):
    rules.non_differentiable(func)


@for_each(rules.batch, *ELEMENTWISE)
def elementwise_batch(func: Function, batched: Batched, *args: Array, **options: Any) -> Array:
    if any(np.ndim(value) for value in options.values()):
        return None  # an array of tolerances could broadcast against the batch axis
    return func(*align_examples(batched, args), **options)


@for_each(rules.batch, *COUNTS)
def count_batch(
    func: Function,
    batched: Batched,
    x: Array,
    axis: Axis = None,
    keepdims: bool = False,
    where: Array = True,
) -> Array:
    axes = batched_axes(axis, x)
    if where is not True:
        x = np.where(where, x, func is np.all)  # True leaves `all` unchanged, and False the others
    if func is np.count_nonzero:  # CuPy's has no keepdims
        return np.sum(x != 0, axis=axes, keepdims=keepdims)
    return func(x, axis=axes, keepdims=keepdims)


@for_each(rules.batch, *EXTREMES)
def extreme_batch(
    func: Function, batched: Batched, x: Array, axis: int | None = None, keepdims: bool = False
) -> Array:
    if axis is None or x.ndim == 1:  # NumPy flattens, and takes a scalar as a vector
        index = func(flatten_examples(x), normalize_axis_index(axis or 0, 1) + 1)
    else:
        index = func(x, normalize_axis_index(axis, x.ndim - 1) + 1)
    if not keepdims:
        return index
    axes = batched_axes(axis, x)
    return index.reshape([1 if a in axes else size for a, size in enumerate(x.shape)])


@rules.batch(np.allclose)
def allclose_batch(batched: Batched, a: Array, b: Array, **options: Any) -> Array:
    close = elementwise_batch(np.isclose, batched, a, b, **options)
    return None if close is None else np.all(flatten_examples(close), axis=1)


@rules.batch(np.array_equal)
def array_equal_batch(batched: Batched, a: Array, b: Array, equal_nan: bool = False) -> Array:
    if example_shape(a, batched[0]) != example_shape(b, batched[1]):
        return None
    same = (a == b) | (np.isnan(a) & np.isnan(b)) if equal_nan else a == b
    return np.all(flatten_examples(same), axis=1)


@for_each(rules.batch, np.digitize, np.unravel_index)
def first_argument_batch(func: Function, batched: Batched, *args: Array, **options: Any) -> Array:
    """For a function that maps each entry of its first argument by itself."""
    return None if any(flag is True for flag in batched[1:]) else func(*args, **options)


@rules.batch(np.isin)
def isin_batch(
    batched: Batched, x: Array, pool: Array, assume_unique: bool = False, **options: Any
) -> Array:
    # Drop `assume_unique`: what is unique in each example need not be unique in the batch.
    return first_argument_batch(np.isin, batched, x, pool, **options)


@rules.batch(np.ravel_multi_index)
def ravel_multi_index_batch(batched: Batched, index: Array, *args: Any, **options: Any) -> Array:
    if any(flag is True for flag in batched[1:]):
        return None
    is_list = isinstance(index, (list, tuple))
    index = tuple(align_examples(batched[0], index)) if is_list else np.swapaxes(index, 0, 1)
    return np.ravel_multi_index(index, *args, **options)
