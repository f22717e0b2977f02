"""Functions that gather entries, such as `np.take`, each written as `x[index]`."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.extend import as_array, checked_cast, get_items, is_traced
from minigrad.rules.indexing import rules
from minigrad.rules.shapes.reshaping import items_along
from minigrad.typing import Array


def as_integers(indices: Any) -> Array:
    """Here booleans count as 0 and 1, not as a mask, and a tuple is one array."""
    is_empty_list = isinstance(indices, (list, tuple)) and not indices  # NumPy makes it floats
    return checked_cast(as_array(indices), np.intp, "unsafe" if is_empty_list else "same_kind")


def in_bounds(indices: Array, size: int, mode: str) -> Array:
    """Apply the `mode` of `np.take` and `np.choose`. For "raise", indexing does the raising."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be one of 'clip', 'raise' or 'wrap', not {mode!r}")
    if mode == "raise" or size == 0:
        return indices
    return indices % size if mode == "wrap" else np.minimum(np.maximum(indices, 0), size - 1)


@rules.decompose(np.take)
def take(a: Array, indices: Any, axis: int | None = None, mode: str = "raise") -> Array:
    if axis is None or np.ndim(a) == 0:
        a = a if np.ndim(a) == 1 else np.ravel(a)
    axis = normalize_axis_index(0 if axis is None else axis, a.ndim)
    indices = in_bounds(as_integers(indices), a.shape[axis], mode)
    taken = items_along(a, axis, indices)
    # Indexing would give a view for one integer, and put the axes of the indices first in memory.
    return taken if indices.ndim and axis == 0 else taken.copy()


@rules.decompose(np.take_along_axis)
def take_along_axis(arr: Array, indices: Array, axis: int | None = -1) -> Array:
    if axis is None:
        arr, axis = np.ravel(arr), 0
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    index: list[Array] = list(np.indices(arr.shape, sparse=True))
    index[normalize_axis_index(axis, arr.ndim)] = indices
    return get_items(arr, tuple(index))


@rules.decompose(np.compress)
def compress(condition: Array, a: Array, axis: int | None = None) -> Array:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, np.nonzero(condition != 0)[0], axis)


@rules.decompose(np.extract)
def extract(condition: Array, arr: Array) -> Array:
    return compress(np.ravel(condition), arr)


@rules.decompose(np.choose)
def choose(a: Array, choices: Array, mode: str = "raise") -> Array:
    options, count = list(choices), len(choices)
    picks = in_bounds(as_integers(a), count, mode)
    if is_traced(picks):
        picks = np.where(picks < 0, count, picks)  # out of bounds, so that indexing raises
    elif np.any((picks < 0) | (picks >= count)):
        raise ValueError("invalid entry in choice array")
    dtype = np.result_type(*options)
    shape = np.broadcast_shapes(picks.shape, *map(np.shape, options))
    stacked = np.stack([np.broadcast_to(as_array(x).astype(dtype), shape) for x in options])
    return get_items(stacked, (picks, *np.indices(shape, sparse=True)))
