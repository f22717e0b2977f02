"""Functions that put several arrays together, or take one apart."""

import itertools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad import tree
from minigrad.extend import as_array, checked_cast, concrete, get_items, on_one_device
from minigrad.rules.common import Batched, flatten_examples, for_each, list_of_batches, or_zeros
from minigrad.rules.shapes import rules
from minigrad.rules.shapes.reshaping import items_along, placeholder
from minigrad.typing import Array, Function, Pullback, Tangents


@for_each(rules.frule, np.concatenate, np.stack)
def join_frule(
    join: Function, tangents: Tangents, arrays: Array, axis: int | None = 0
) -> tuple[Array, Array] | None:
    """The tangent is the tangents, joined in the same way."""
    if not isinstance(arrays, (list, tuple)) or axis is None:
        return None
    y = join(on_one_device(arrays), axis)
    parts = [or_zeros(t, x, y) for t, x in zip(tangents[0], arrays, strict=True)]
    return y, join(on_one_device(parts), axis)


@for_each(rules.rrule, np.concatenate, np.stack)
def join_rrule(
    join: Function, arrays: Array, axis: int | None = 0
) -> tuple[Array, Pullback] | None:
    """The cotangent of each array is the part of dy that lies where the array lies in y."""
    if not isinstance(arrays, (list, tuple)) or axis is None:
        return None
    y = join(on_one_device(arrays), axis)
    axis = normalize_axis_index(axis, y.ndim)
    parts: Any = range(len(arrays))
    if join is np.concatenate:
        ends = itertools.accumulate((x.shape[axis] for x in arrays), initial=0)
        parts = [slice(start, stop) for start, stop in itertools.pairwise(ends)]
    before = (slice(None),) * axis
    return y, lambda dy: ([dy[(*before, part) if before else part] for part in parts],)


@for_each(rules.batch, np.concatenate, np.stack)
def join_batch(join: Function, batched: Batched, arrays: Array, axis: int | None = 0) -> Array:
    parts = list_of_batches(batched[0], arrays)
    if axis is None:
        parts, axis = [flatten_examples(x) for x in parts], 0
    result_ndim = parts[0].ndim if join is np.stack else parts[0].ndim - 1  # of one example
    return join(on_one_device(parts), normalize_axis_index(axis, result_ndim) + 1)


@for_each(rules.decompose, np.concatenate, np.stack)
def join_with_options(
    join: Function, arrays: Array, axis: Any = 0, dtype: Any = None, casting: Any = "same_kind"
) -> Array:
    """Rewrite a call that the rules above decline as one that they take."""
    parts = list(arrays)
    dtype = np.result_type(*parts) if dtype is None else dtype
    parts = [checked_cast(as_array(x), dtype, casting) for x in on_one_device(parts)]
    return join(parts, axis) if axis is not None else join([np.ravel(x) for x in parts])


@rules.decompose(np.vstack)
def vstack(arrays: Array, **options: Any) -> Array:
    return np.concatenate([np.atleast_2d(x) for x in arrays], **options)


@rules.decompose(np.hstack)
def hstack(arrays: Array, **options: Any) -> Array:
    parts = [np.atleast_1d(x) for x in arrays]
    return np.concatenate(parts, axis=1 if parts[0].ndim > 1 else 0, **options)


@rules.decompose(np.dstack)
def dstack(arrays: Array) -> Array:
    return np.concatenate([np.atleast_3d(x) for x in arrays], axis=2)


@rules.decompose(np.column_stack)
def column_stack(arrays: Array) -> Array:
    columns = [np.reshape(x, (np.size(x), 1)) if np.ndim(x) < 2 else x for x in arrays]
    return np.concatenate(columns, axis=1)


@rules.decompose(np.block)
def block(arrays: Array) -> Array:
    blocks, layout = tree.flatten(arrays)
    ndim = np.block(tree.unflatten(layout, map(placeholder, blocks))).ndim

    def assembled(item: Array) -> tuple[Array, int]:
        """A nested list as one array, and the axis along which it was joined."""
        if not isinstance(item, list):
            return np.reshape(item, (1,) * (ndim - np.ndim(item)) + np.shape(item)), 0
        parts, inner_axes = zip(*map(assembled, item), strict=True)
        axis = inner_axes[0] - 1  # the innermost lists join along -1, the next along -2
        return np.concatenate(on_one_device(parts), axis), axis

    return assembled(arrays)[0] if isinstance(arrays, list) else np.copy(arrays)


@rules.decompose(np.append)
def append(x: Array, values: Array, axis: int | None = None) -> Array:
    if axis is None:
        return np.concatenate([np.ravel(x), np.ravel(values)])
    return np.concatenate([x, values], axis)


@rules.decompose(np.insert)
def insert(x: Array, obj: Any, values: Array, axis: int | None = None) -> Array:
    """Let NumPy insert indices in place of the entries, and then gather the entries by them."""
    x, values = on_one_device([as_array(x), as_array(values)])
    old, new = np.split(np.arange(x.size + values.size), [x.size])
    sources = np.insert(old.reshape(x.shape), concrete(obj), new.reshape(values.shape), axis)
    return get_items(np.concatenate([np.ravel(x), np.ravel(values).astype(x.dtype)]), sources)


@rules.decompose(np.delete)
def delete(x: Array, obj: Any, axis: int | None = None) -> Array:
    x, axis = (np.ravel(x), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    return items_along(x, axis, np.delete(np.arange(x.shape[axis]), concrete(obj)))


@for_each(rules.decompose, np.split, np.array_split)
def split_into_slices(split: Function, x: Array, sections: Any, axis: int = 0) -> list[Array]:
    """Let NumPy split the indices along the axis. Each run of them is a slice."""
    runs = split(np.arange(x.shape[axis]), concrete(sections))
    slices = [slice(int(run[0]), int(run[-1]) + 1) if run.size else slice(0, 0) for run in runs]
    return [items_along(x, axis, part) for part in slices]


rules.decompose(np.hsplit)(lambda x, sections: np.split(x, sections, 1 if x.ndim > 1 else 0))
rules.decompose(np.dsplit)(lambda x, sections: np.split(x, sections, 2))


@rules.decompose(np.vsplit)
def vsplit(x: Array, sections: Any) -> list[Array]:
    if x.ndim < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return np.split(x, sections)


if hasattr(np, "unstack"):  # from NumPy 2.1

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
