"""Sorting, searching and `unique`. A tangent moves to wherever its entry moves."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.extend import DOES_NOT_EXIST, accumulate, as_array, get_items, with_batch_axis, zeros
from minigrad.rules.common import Batched, flatten_examples, for_each, list_of_batches
from minigrad.rules.indexing import rules
from minigrad.typing import Array, Function, Pullback, Tangents


@rules.decompose(np.sort)
def sort(x: Array, axis: int | None = -1, kind: Any = None, stable: Any = None) -> Array:
    np.sort(np.zeros(0), kind=kind, stable=stable)  # NumPy checks the options
    if axis is None:
        x, axis = np.ravel(x), -1
    # A stable sort is a valid answer for every `kind`, and fixes where tied entries go.
    return np.take_along_axis(x, np.argsort(x, axis=axis, kind="stable"), axis)


@rules.decompose(np.sort_complex)
def sort_complex(x: Array) -> Array:
    return np.sort(x).astype(np.sort_complex(np.zeros(0, x.dtype)).dtype)


def permuted(values: Array, before: Array, after: Array, axis: int | None) -> Array:
    """Rearrange `values` in the way that turns `before` into `after`: match entries by rank."""
    if axis is None:
        values, before, after, axis = np.ravel(values), np.ravel(before), np.ravel(after), 0
    ranks = np.argsort(np.argsort(after, axis=axis, kind="stable"), axis=axis)
    sources = np.take_along_axis(np.argsort(before, axis=axis, kind="stable"), ranks, axis)
    return np.take_along_axis(values, sources, axis)


# `argpartition` may arrange the entries otherwise than `partition` does, so it is of no use here.
@rules.frule(np.partition)
def partition_frule(
    tangents: Tangents, x: Array, kth: Any, axis: int | None = -1, **options: Any
) -> tuple[Array, Array]:
    y = np.partition(x, kth, axis, **options)
    return y, permuted(tangents[0], x, y, axis)


@rules.rrule(np.partition)
def partition_rrule(
    x: Array, kth: Any, axis: int | None = -1, **options: Any
) -> tuple[Array, Pullback]:
    y = np.partition(x, kth, axis, **options)
    return y, lambda dy: (permuted(dy, y, x, axis).reshape(x.shape), DOES_NOT_EXIST)


@for_each(rules.batch, np.argsort, np.partition, np.argpartition)
def sorting_batch(
    func: Function, batched: Batched, x: Array, *kth: Any, axis: int | None = -1, **options: Any
) -> Array:
    if np.any(batched[1:]):
        return None
    # The two that return indices take a scalar as a vector; `np.partition` refuses one.
    if axis is None or (x.ndim == 1 and func is not np.partition):
        x, axis = flatten_examples(x), axis or 0
    return func(x, *kth, normalize_axis_index(axis, x.ndim - 1) + 1, **options)


@rules.batch(np.lexsort)
def lexsort_batch(batched: Batched, keys: Array, axis: int = -1) -> Array:
    keys = list_of_batches(batched[0], keys)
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
        goes_after = precedes(entry, v) if side == "left" else ~precedes(v, entry)
        found = np.where(goes_after, trial, found)
    return found


def unique_and_sources(x: Array, options: dict[str, Any]) -> tuple[Array, Array]:
    """The result of `np.unique`, and the index of each value's first occurrence."""
    values, first, *rest = np.unique(x, **{**options, "return_index": True})
    extras = [first, *rest] if options.get("return_index") else rest
    axis = options.get("axis")
    before = 0 if axis is None else normalize_axis_index(axis, x.ndim)
    y = (values, *extras) if extras else values
    return y, (*[slice(None)] * before, first)


@rules.frule(np.unique)
def unique_frule(tangents: Tangents, x: Array, **options: Any) -> tuple[Array, Array]:
    y, sources = unique_and_sources(x, options)
    dx = np.ravel(tangents[0]) if options.get("axis") is None else tangents[0]
    dy = get_items(dx, sources)
    if isinstance(y, tuple):  # the other results are indices and counts
        return y, (dy, *[DOES_NOT_EXIST] * (len(y) - 1))
    return y, dy


@rules.rrule(np.unique)
def unique_rrule(x: Array, **options: Any) -> tuple[Array, Pullback]:
    y, sources = unique_and_sources(x, options)

    def unique_pullback(dy: Array) -> Tangents:
        dy = dy[0] if isinstance(y, tuple) else dy
        dx = zeros((x.size,) if options.get("axis") is None else x.shape, dy.dtype, dy)
        return (accumulate(dx, sources, dy).reshape(x.shape),)

    return y, unique_pullback


@for_each(rules.decompose, np.unique_all, np.unique_counts, np.unique_inverse)
def named_unique(func: Function, x: Array) -> Array:
    """These return a named tuple, whose fields say which results of `np.unique` to ask for."""
    named = type(func(np.zeros(0)))
    keywords = {"indices": "index", "inverse_indices": "inverse", "counts": "counts"}
    options: dict[str, Any] = {f"return_{keywords[field]}": True for field in named._fields[1:]}
    y = named(*np.unique(x, equal_nan=False, **options))
    if "inverse_indices" in named._fields:
        return y._replace(inverse_indices=y.inverse_indices.reshape(x.shape))
    return y


rules.decompose(np.unique_values)(lambda x: np.unique(x, equal_nan=False))


@rules.decompose(np.union1d)
def union1d(a: Array, b: Array) -> Array:
    return np.unique(np.concatenate([np.ravel(as_array(a)), np.ravel(as_array(b))]))
