"""Indexing under `vmap`, where the array, the index or both may differ between examples."""

import operator
from typing import Any, NamedTuple

import numpy as np

from minigrad import BatchingError, tree
from minigrad.extend import accumulate, align_examples, assign, get_items, with_batch_axis
from minigrad.rules.common import Batched, example_shape, for_each, shape_of
from minigrad.rules.indexing import rules
from minigrad.typing import Array, Function


class BatchIndex(NamedTuple):
    """An index into a whole batch, whose selection has the batch axis first.

    The axes that index arrays make come right after it, at `source`. To match what NumPy gives
    for one example, they must be moved to `destination`.
    """

    entries: tuple[Any, ...]
    source: list[int]
    destination: list[int]


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, bool) or (hasattr(entry, "dtype") and entry.dtype.kind == "b")


def _is_advanced(entry: Any) -> bool:
    return not (entry is None or entry is Ellipsis or isinstance(entry, slice))


def _axes_used(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return len(shape_of(entry)) if _is_mask(entry) else 1


def _axes_made(entry: Any, is_batched: bool = False) -> int:
    """How many axes an index array gives to the selection. A mask gives one, whatever its rank."""
    return 1 if _is_mask(entry) else len(example_shape(entry, is_batched))


def selection_rank(index: tuple[Any, ...], ndim: int) -> int:
    """`x[index].ndim`, for an `x` with `ndim` axes."""
    advanced = [entry for entry in index if _is_advanced(entry)]
    added = sum(entry is None for entry in index) + max(map(_axes_made, advanced), default=0)
    return ndim + added - sum(map(_axes_used, advanced))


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
    advanced = [i for i, entry in enumerate(entries) if _is_advanced(entry)]
    rank = max(_axes_made(entries[i], batched[i]) for i in advanced)
    # NumPy puts the arrays' axes first, unless the arrays are adjacent: then they stay in place.
    start = 0
    if advanced[-1] - advanced[0] == len(advanced) - 1:
        if not any(batched):
            return BatchIndex((slice(None), *entries), [], [])
        spare = ndim - sum(map(_axes_used, entries))
        start = sum(spare if entry is Ellipsis else 1 for entry in entries[: advanced[0]])

    def aligned(batch: Array) -> Array:
        return batch.reshape((len(batch), *[1] * (rank + 1 - batch.ndim), *batch.shape[1:]))

    full = [aligned(e) if flag else e for flag, e in zip(batched, entries, strict=True)]
    source = list(range(1, rank + 1))
    return BatchIndex((aligned(examples), *full), source, [axis + start for axis in source])


def batch_size(batched: Batched, args: tuple[Any, ...]) -> int:
    pairs = zip(tree.leaves(batched), tree.leaves(args), strict=True)
    return next(len(x) for flag, x in pairs if flag)


@rules.batch(operator.getitem)
def getitem_batch(batched: Batched, x: Array, index: Any) -> Array:
    examples = np.arange(batch_size(batched, (x, index)))
    if not batched[0]:
        x, examples = x[None], np.zeros_like(examples)  # every example reads the one array
    plan = batch_index(index, batched[1], x.ndim - 1, examples)
    y = get_items(x, plan.entries)
    if y.ndim == 1:
        return y.copy()  # each example is a scalar, which a later write into `x` must not change
    return y if plan.source == plan.destination else np.moveaxis(y, plan.source, plan.destination)


@for_each(rules.batch, assign, accumulate)
def write_batch(
    write: Function, batched: Batched, x: Array, index: Any, value: Array, inplace: bool = False
) -> Array:
    size = batch_size(batched, (x, index, value))
    x, inplace = with_batch_axis(x, batched[0], size), inplace and batched[0]
    value_shape = example_shape(value, batched[2])
    if batched[1] is True and _is_mask(index) and all(n == 1 for n in value_shape):
        # With one value for all the masked entries, their number may differ between examples.
        mask = index.reshape(index.shape + (1,) * (x.ndim - index.ndim))
        _, value = align_examples((True, batched[2]), (x, value))
        chosen: Array = np.where(mask, value if write is assign else x + value, x)
        return chosen.astype(x.dtype)
    plan = batch_index(index, batched[1], x.ndim - 1, np.arange(size))
    if value_shape or batched[2]:
        # Give the value the selection's rank, by adding or dropping leading axes of length 1.
        rank = selection_rank(plan.entries, x.ndim) - 1
        padded = (1,) * (rank - len(value_shape)) + value_shape
        while len(padded) > rank and padded[0] == 1:
            padded = padded[1:]
        value = value.reshape((size if batched[2] else 1, *padded))
        if plan.source != plan.destination:
            value = np.moveaxis(value, plan.destination, plan.source)
    return write(x, plan.entries, value, inplace=inplace)
