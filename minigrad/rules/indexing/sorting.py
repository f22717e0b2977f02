"""Sorting and its kin. Each finds where its entries came from, and tangents travel with them."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.extend import DOES_NOT_EXIST, accumulate, as_array, get_items, zeros
from minigrad.rules.common import Batched
from minigrad.rules.indexing import rules
from minigrad.rules.reductions.axes_and_masks import as_rows
from minigrad.typing import Array, Function, Pullback, Tangents


@rules.decompose(np.sort)
def sort(x: Array, axis: int | None = -1, kind: Any = None, stable: Any = None) -> Array:
    np.sort(np.zeros(0), kind=kind, stable=stable)  # refuses bad options; stable suits the rest
    if axis is None:
        x, axis = np.ravel(x), -1
    return np.take_along_axis(x, np.argsort(x, axis=axis, kind="stable"), axis)


@rules.decompose(np.sort_complex)
def sort_complex(x: Array) -> Array:
    return np.sort(x).astype(np.sort_complex(np.zeros(0, x.dtype)).dtype)


def carried(values: Array, before: Array, after: Array, axis: int | None) -> Array:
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
    return y, carried(tangents[0], x, y, axis)


@rules.rrule(np.partition)
def partition_rrule(
    x: Array, kth: Any, axis: int | None = -1, **options: Any
) -> tuple[Array, Pullback]:
    y = np.partition(x, kth, axis, **options)
    return y, lambda dy: (carried(dy, y, x, axis).reshape(x.shape), DOES_NOT_EXIST)


@rules.batch(np.partition)
def partition_batch(
    batched: Batched, x: Array, kth: Any, axis: int | None = -1, **options: Any
) -> Array:
    if np.any(batched[1]):
        return None
    if axis is None:
        x, axis = as_rows(x, tuple(range(1, x.ndim))), 0
    return np.partition(x, kth, normalize_axis_index(axis, x.ndim - 1) + 1, **options)


def unique_and_sources(x: Array, options: dict[str, Any]) -> tuple[Array, Array]:
    """The result of `np.unique`, and the index of each value's first occurrence."""
    values, first, *rest = np.unique(x, **{**options, "return_index": True})
    extras = [first, *rest] if options.get("return_index") else rest
    axis = options.get("axis")
    before = 0 if axis is None else normalize_axis_index(axis, x.ndim)
    return (values, *extras) if extras else values, (*[slice(None)] * before, first)


@rules.frule(np.unique)
def unique_frule(tangents: Tangents, x: Array, **options: Any) -> tuple[Array, Array]:
    y, sources = unique_and_sources(x, options)
    dx = np.ravel(tangents[0]) if options.get("axis") is None else tangents[0]
    dy = get_items(dx, sources)
    return y, (dy, *[DOES_NOT_EXIST] * (len(y) - 1)) if isinstance(y, tuple) else dy


@rules.rrule(np.unique)
def unique_rrule(x: Array, **options: Any) -> tuple[Array, Pullback]:
    y, sources = unique_and_sources(x, options)

    def unique_pullback(dy: Array) -> Tangents:
        dy = dy[0] if isinstance(y, tuple) else dy
        dx = zeros((x.size,) if options.get("axis") is None else x.shape, dy.dtype, dy)
        return (accumulate(dx, sources, dy).reshape(x.shape),)

    return y, unique_pullback


def unique_rules(func: Function, *extras: str) -> None:
    options: dict[str, Any] = {f"return_{extra}": True for extra in extras}

    @rules.decompose(func)
    def named_unique(x: Array) -> Array:
        values, *rest = np.unique(x, equal_nan=False, **options)
        rest = [
            r.reshape(x.shape) if e == "inverse" else r for e, r in zip(extras, rest, strict=True)
        ]
        return type(func(np.zeros(0)))(values, *rest)


unique_rules(np.unique_all, "index", "inverse", "counts")
unique_rules(np.unique_counts, "counts")
unique_rules(np.unique_inverse, "inverse")
rules.decompose(np.unique_values)(lambda x: np.unique(x, equal_nan=False))


@rules.decompose(np.union1d)
def union1d(a: Array, b: Array) -> Array:
    return np.unique(np.concatenate([np.ravel(as_array(a)), np.ravel(as_array(b))]))
