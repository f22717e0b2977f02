"""Indexing under `vmap`, where the array, the index or both may differ between examples."""

import operator
from typing import Any, NamedTuple

import numpy as np

from minigrad import BatchingError, tree
from minigrad.extend import accumulate, align_examples, assign, get_items, with_batch_axis
from minigrad.rules.common import Batched, shape_of
from minigrad.rules.indexing import rules
from minigrad.typing import Array, Function


class BatchIndex(NamedTuple):
    """An index into a whole batch, whose selection has the batch axis first.

    The axes of index arrays come right after it, at `found`. One example has them at `wanted`.
    """

    entries: tuple[Any, ...]
    found: list[int]
    wanted: list[int]


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, bool) or (hasattr(entry, "dtype") and entry.dtype.kind == "b")


def _is_advanced(entry: Any) -> bool:
    return not (entry is None or entry is Ellipsis or isinstance(entry, slice))


def _axes_used(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return len(shape_of(entry)) if _is_mask(entry) else 1


def batch_index(index: Any, flags: Any, ndim: int, examples: Array) -> BatchIndex:
    """`examples` picks each example's array from the batch; `ndim` is the rank of one."""
    entries, batched = (x if type(x) is tuple else (x,) for x in (index, flags))
    if not any(batched) and not any(_is_mask(entry) or shape_of(entry) for entry in entries):
        return BatchIndex((slice(None), *entries), [], [])
    if any(flag and _is_mask(entry) for flag, entry in zip(batched, entries, strict=True)):
        raise BatchingError(
            "indexing with a batched mask gives a shape that can differ between examples.",
            "Keep the shape fixed, as np.where(mask, x, 0.0) does, or loop in Python.",
        )
    places = [i for i, entry in enumerate(entries) if _is_advanced(entry)]
    rank = max(
        1 if _is_mask(entries[i]) else len(shape_of(entries[i])) - batched[i] for i in places
    )
    start = 0
    if places[-1] - places[0] == len(places) - 1:  # adjacent arrays stay where they are
        if not any(batched):
            return BatchIndex((slice(None), *entries), [], [])
        spare = ndim - sum(map(_axes_used, entries))
        start = sum(spare if entry is Ellipsis else 1 for entry in entries[: places[0]])

    def spread(batch: Array) -> Array:
        return batch.reshape((len(batch), *[1] * (rank + 1 - batch.ndim), *batch.shape[1:]))

    full = [spread(e) if flag else e for flag, e in zip(batched, entries, strict=True)]
    found = list(range(1, rank + 1))
    return BatchIndex((spread(examples), *full), found, [axis + start for axis in found])


def batch_size(batched: Batched, args: tuple[Any, ...]) -> int:
    pairs = zip(tree.leaves(batched), tree.leaves(args), strict=True)
    return next(len(x) for flag, x in pairs if flag)


@rules.batch(operator.getitem)
def getitem_batch(batched: Batched, x: Array, index: Any) -> Array:
    examples = np.arange(batch_size(batched, (x, index)))
    if not batched[0]:
        x, examples = x[None], 0 * examples
    plan = batch_index(index, batched[1], x.ndim - 1, examples)
    y = get_items(x, plan.entries)
    if y.ndim == 1:
        return y.copy()  # a scalar is no view, so a later write in place must not show
    return y if plan.found == plan.wanted else np.moveaxis(y, plan.found, plan.wanted)


def write_batch(how: Function) -> None:
    @rules.batch(how)
    def rule(batched: Batched, x: Array, index: Any, value: Array, inplace: bool = False) -> Array:
        size = batch_size(batched, (x, index, value))
        x, inplace = with_batch_axis(x, batched[0], size), inplace and batched[0]
        value_shape = shape_of(value)[batched[2] :]
        if batched[1] is True and _is_mask(index) and not any(n != 1 for n in value_shape):
            # One value for all the chosen entries needs no count of them.
            mask = index.reshape(index.shape + (1,) * (x.ndim - index.ndim))
            _, value = align_examples((True, batched[2]), (x, value))
            chosen: Array = np.where(mask, value if how is assign else x + value, x)
            return chosen.astype(x.dtype)
        plan = batch_index(index, batched[1], x.ndim - 1, np.arange(size))
        if value_shape or batched[2]:
            rank = selection_rank(plan.entries, x.ndim) - 1
            padded = ((1,) * rank + value_shape)[min(len(value_shape), rank) :]
            while len(padded) > rank and padded[0] == 1:
                padded = padded[1:]
            value = value.reshape((size if batched[2] else 1, *padded))
            if plan.found != plan.wanted:
                value = np.moveaxis(value, plan.wanted, plan.found)
        return how(x, plan.entries, value, inplace=inplace)


def selection_rank(index: tuple[Any, ...], ndim: int) -> int:
    advanced = [entry for entry in index if _is_advanced(entry)]
    ranks = [1 if _is_mask(entry) else len(shape_of(entry)) for entry in advanced]
    added = sum(entry is None for entry in index)
    return ndim + added - sum(map(_axes_used, advanced)) + max(ranks, default=0)


write_batch(assign)
write_batch(accumulate)
