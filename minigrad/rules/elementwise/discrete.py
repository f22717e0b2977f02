"""Functions with no derivative: their results are truth values, indices, counts or steps.

They still need rules for `vmap`, except where the shape of the result depends on the numbers.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.extend import align_examples, get_items, with_batch_axis
from minigrad.rules.common import Axis, Batched, batched_axes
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
ENTRYWISE: tuple[Function, ...] = (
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

for func in (*UFUNCS, *ENTRYWISE, *COUNTS, *EXTREMES, *OTHERS):
    rules.non_differentiable(func)


def rows(x: Array) -> Array:
    """Each example of a batch, flattened."""
    return x.reshape(len(x), math.prod(x.shape[1:]))


def along(x: Array, axis: int | None) -> tuple[Array, int]:
    """A batch, and its axis that `axis` names in one example. `None` flattens, as in NumPy."""
    if axis is None or x.ndim == 1:
        x = rows(x)
    return x, normalize_axis_index(axis or 0, x.ndim - 1) + 1


def entrywise_batch(func: Function, batched: Batched, *args: Array, **options: Any) -> Array:
    if any(np.ndim(value) for value in options.values()):
        return None  # an array of tolerances could broadcast against the batch axis
    return func(*align_examples(batched, args), **options)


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
        x = np.where(where, x, func is np.all)
    if func is np.count_nonzero:  # CuPy's has no keepdims
        return np.sum(x != 0, axis=axes, keepdims=keepdims)
    return func(x, axis=axes, keepdims=keepdims)


def extreme_batch(
    func: Function, batched: Batched, x: Array, axis: int | None = None, keepdims: bool = False
) -> Array:
    place = func(*along(x, axis))
    if not keepdims:
        return place
    axes = batched_axes(axis, x)
    return place.reshape([1 if a in axes else size for a, size in enumerate(x.shape)])


for family, rule in (
    (ENTRYWISE, entrywise_batch),
    (COUNTS, count_batch),
    (EXTREMES, extreme_batch),
):
    for func in family:
        rules.batch(func)(functools.partial(rule, func))


@rules.batch(np.allclose)
def allclose_batch(batched: Batched, a: Array, b: Array, **options: Any) -> Array:
    close = entrywise_batch(np.isclose, batched, a, b, **options)
    return None if close is None else np.all(rows(close), axis=1)


@rules.batch(np.array_equal)
def array_equal_batch(batched: Batched, a: Array, b: Array, equal_nan: bool = False) -> Array:
    if np.shape(a)[batched[0] :] != np.shape(b)[batched[1] :]:
        return None
    same = (a == b) | (np.isnan(a) & np.isnan(b)) if equal_nan else a == b
    return np.all(rows(same), axis=1)


@rules.batch(np.argsort)
def argsort_batch(batched: Batched, x: Array, axis: int | None = -1, **options: Any) -> Array:
    return np.argsort(*along(x, axis), **options)


@rules.batch(np.argpartition)
def argpartition_batch(
    batched: Batched, x: Array, kth: Any, axis: int | None = -1, **options: Any
) -> Array:
    if batched[1] is True:
        return None
    x, axis = along(x, axis)
    return np.argpartition(x, kth, axis, **options)


@rules.batch(np.lexsort)
def lexsort_batch(batched: Batched, keys: Array, axis: int = -1) -> Array:
    if isinstance(keys, (list, tuple)):
        size = len(keys[batched[0].index(True)])
        keys = [with_batch_axis(key, b, size) for key, b in zip(keys, batched[0], strict=True)]
    else:
        keys = [keys[:, i] for i in range(keys.shape[1])]
    if keys[0].ndim == 1:
        return None
    return np.lexsort(tuple(keys), normalize_axis_index(axis, keys[0].ndim - 1) + 1)


def precedes(a: Array, b: Array) -> Array:
    """a < b in the order of `np.sort`, where NaN comes last."""
    return (a < b) | (np.isnan(b) & ~np.isnan(a))


@rules.batch(np.searchsorted)
def searchsorted_batch(
    batched: Batched, a: Array, v: Array, side: Any = "left", sorter: Array = None
) -> Array:
    if not batched[0]:
        return np.searchsorted(a, v, side=side, sorter=sorter)
    if a.ndim != 2 or side not in ("left", "right") or sorter is not None or not a.shape[1]:
        return None
    # One binary search for all the examples: settle each bit of the answer, highest first.
    size, length = a.shape
    v = with_batch_axis(v, batched[1], size)
    example = np.arange(size).reshape(size, *[1] * (v.ndim - 1))
    found: Array = np.zeros_like(v, np.intp)
    for bit in reversed(range(length.bit_length())):
        trial = np.minimum(found + 2**bit, length)
        entry = get_items(a, (example, trial - 1))
        found = np.where(
            precedes(entry, v) if side == "left" else ~precedes(v, entry), trial, found
        )
    return found


def first_argument_batch(func: Function, batched: Batched, *args: Array, **options: Any) -> Array:
    """For a function that maps each entry of its first argument by itself."""
    return None if any(flag is True for flag in batched[1:]) else func(*args, **options)


for func in (np.digitize, np.unravel_index):
    rules.batch(func)(functools.partial(first_argument_batch, func))


@rules.batch(np.isin)
def isin_batch(
    batched: Batched, x: Array, pool: Array, assume_unique: bool = False, **options: Any
) -> Array:
    # What is unique in each example need not be unique in the batch.
    return first_argument_batch(np.isin, batched, x, pool, **options)


@rules.batch(np.ravel_multi_index)
def ravel_multi_index_batch(batched: Batched, index: Array, *args: Any, **options: Any) -> Array:
    if any(flag is True for flag in batched[1:]):
        return None
    is_list = isinstance(index, (list, tuple))
    index = tuple(align_examples(batched[0], index)) if is_list else np.swapaxes(index, 0, 1)
    return np.ravel_multi_index(index, *args, **options)
