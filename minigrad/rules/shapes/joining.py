"""Functions that put several arrays together, or take one apart."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad import tree
from minigrad.extend import (
    as_array,
    checked_cast,
    concrete,
    get_items,
    on_one_device,
    with_batch_axis,
)
from minigrad.rules.common import Batched, or_zeros
from minigrad.rules.shapes import rules
from minigrad.rules.shapes.reshaping import items_along, placeholder
from minigrad.typing import Array, Function, Pullback, Tangents


def join_rules(join: Function, places: Function) -> None:
    """`places(arrays, axis)` gives the index of each array along the joined axis."""

    def is_simple(arrays: Array, axis: int | None) -> bool:
        return isinstance(arrays, (list, tuple)) and axis is not None

    @rules.frule(join)
    def join_frule(tangents: Tangents, arrays: Array, axis: int = 0) -> tuple[Array, Array] | None:
        if not is_simple(arrays, axis):
            return None
        y = join(on_one_device(arrays), axis)
        parts = [or_zeros(t, x, y) for t, x in zip(tangents[0], arrays, strict=True)]
        return y, join(on_one_device(parts), axis)

    @rules.rrule(join)
    def join_rrule(arrays: Array, axis: int = 0) -> tuple[Array, Pullback] | None:
        if not is_simple(arrays, axis):
            return None
        y = join(on_one_device(arrays), axis)
        axis = normalize_axis_index(axis, y.ndim)
        before, where = (slice(None),) * axis, places(arrays, axis)
        return y, lambda dy: ([dy[(*before, place) if before else place] for place in where],)

    @rules.batch(join)
    def join_batch(batched: Batched, arrays: Array, axis: int | None = 0) -> Array:
        if not isinstance(arrays, (list, tuple)):
            parts = [arrays[:, i] for i in range(arrays.shape[1])]
        else:
            size = len(arrays[batched[0].index(True)])
            parts = [with_batch_axis(x, b, size) for x, b in zip(arrays, batched[0], strict=True)]
        if axis is None:
            parts, axis = [x.reshape(len(x), math.prod(x.shape[1:])) for x in parts], 0
        rank = parts[0].ndim - (join is np.concatenate)
        return join(on_one_device(parts), normalize_axis_index(axis, rank) + 1)

    @rules.decompose(join)
    def join_with_options(
        arrays: Array, axis: int | None = 0, dtype: Any = None, casting: Any = "same_kind"
    ) -> Array:
        parts = list(arrays)
        dtype = np.result_type(*parts) if dtype is None else dtype
        parts = [checked_cast(as_array(x), dtype, casting) for x in on_one_device(parts)]
        return join(parts, axis) if axis is not None else join([np.ravel(x) for x in parts])


def spans(arrays: Sequence[Array], axis: int) -> list[slice]:
    ends = itertools.accumulate((x.shape[axis] for x in arrays), initial=0)
    return [slice(start, stop) for start, stop in itertools.pairwise(ends)]


join_rules(np.concatenate, spans)
join_rules(np.stack, lambda arrays, axis: range(len(arrays)))


@rules.decompose(np.vstack)
def vstack(arrays: Array, **options: Any) -> Array:
    return np.concatenate([np.atleast_2d(x) for x in arrays], **options)


@rules.decompose(np.hstack)
def hstack(arrays: Array, **options: Any) -> Array:
    parts = [np.atleast_1d(x) for x in arrays]
    return np.concatenate(parts, axis=int(parts[0].ndim > 1), **options)


@rules.decompose(np.dstack)
def dstack(arrays: Array) -> Array:
    return np.concatenate([np.atleast_3d(x) for x in arrays], axis=2)


@rules.decompose(np.column_stack)
def column_stack(arrays: Array) -> Array:
    return np.concatenate(
        [np.reshape(x, (np.size(x), 1)) if np.ndim(x) < 2 else x for x in arrays], 1
    )


@rules.decompose(np.block)
def block(arrays: Array) -> Array:
    ndim = np.block(tree.map_leaves(placeholder, arrays)).ndim

    def assembled(item: Array) -> tuple[Array, int]:
        """A nested list as one array, and the axis along which it was joined."""
        if not isinstance(item, list):
            return np.reshape(item, (1,) * (ndim - np.ndim(item)) + np.shape(item)), 0
        parts, inner = zip(*map(assembled, item), strict=True)
        return np.concatenate(on_one_device(parts), inner[0] - 1), inner[0] - 1

    return assembled(arrays)[0] if isinstance(arrays, list) else np.copy(arrays)


@rules.decompose(np.append)
def append(x: Array, values: Array, axis: int | None = None) -> Array:
    if axis is None:
        return np.concatenate([np.ravel(x), np.ravel(values)])
    return np.concatenate([x, values], axis)


@rules.decompose(np.insert)
def insert(x: Array, obj: Any, values: Array, axis: int | None = None) -> Array:
    """NumPy inserts the entries' numbers, which then say where each entry of the result is from."""
    x, values = on_one_device([as_array(x), as_array(values)])
    old, new = np.split(np.arange(x.size + values.size), [x.size])
    sources = np.insert(old.reshape(x.shape), concrete(obj), new.reshape(values.shape), axis)
    return get_items(np.concatenate([np.ravel(x), np.ravel(values).astype(x.dtype)]), sources)


@rules.decompose(np.delete)
def delete(x: Array, obj: Any, axis: int | None = None) -> Array:
    x, axis = (np.ravel(x), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    return items_along(x, axis, np.delete(np.arange(x.shape[axis]), concrete(obj)))


def split_rule(split: Function) -> None:
    @rules.decompose(split)
    def split_into_slices(x: Array, sections: Any, axis: int = 0) -> list[Array]:
        runs = split(np.arange(x.shape[axis]), concrete(sections))
        bounds = [(int(run[0]), int(run[-1]) + 1) if run.size else (0, 0) for run in runs]
        return [items_along(x, axis, slice(*pair)) for pair in bounds]


split_rule(np.split)
split_rule(np.array_split)
rules.decompose(np.hsplit)(lambda x, sections: np.split(x, sections, int(x.ndim > 1)))
rules.decompose(np.dsplit)(lambda x, sections: np.split(x, sections, 2))


@rules.decompose(np.vsplit)
def vsplit(x: Array, sections: Any) -> list[Array]:
    if x.ndim < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return np.split(x, sections)


if hasattr(np, "unstack"):

    @rules.decompose(np.unstack)
    def unstack(x: Array, axis: int = 0) -> tuple[Array, ...]:
        length = x.shape[normalize_axis_index(axis, x.ndim)]
        return tuple(items_along(x, axis, i) for i in range(length))


@rules.decompose(np.trim_zeros)
def trim_zeros(x: Array, trim: Any = "fb", **axis: Any) -> Array:
    is_nonzero = np.asarray(concrete(x != 0))
    shape = np.shape(np.trim_zeros(is_nonzero, trim, **axis))
    index = []
    for a, length in enumerate(shape):
        is_cut = "f" in trim.lower() and 0 < length < x.shape[a]
        start = int(np.nonzero(is_nonzero)[a].min()) if is_cut else 0
        index.append(slice(start, start + length))
    return x[tuple(index)]
