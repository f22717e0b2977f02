"""The NumPy functions that write into an argument, each as an item assignment."""

from typing import Any

import numpy as np

from minigrad.array.items import get_items
from minigrad.array.ufuncs import write, write_out
from minigrad.core.tracing import bind
from minigrad.typing import Array, Function


def _cycled(values: Array, order: Array) -> Array:
    """The values at `order`, starting again when they run out."""
    return get_items(np.ravel(values), order % np.size(values))


def copyto(dst: Array, src: Array, casting: Any = "same_kind", where: Array = True) -> None:
    if type(src) in (int, float):
        src = np.result_type(dst, src).type(src)
    write_out(dst, src if where is True else np.where(where, src, dst), casting)


def put(a: Array, ind: Array, v: Array, mode: str = "raise") -> None:
    flat = np.take(np.arange(a.size), np.ravel(ind), mode=mode)  # type: ignore[call-overload]
    if np.size(v):
        write(a, np.unravel_index(flat, a.shape), _cycled(v, np.arange(flat.size)))


def putmask(a: Array, mask: Array, values: Array) -> None:
    spread = _cycled(values, np.arange(a.size).reshape(a.shape))
    write(a, ..., np.where(np.reshape(mask, a.shape), spread, a))


def place(arr: Array, mask: Array, vals: Array) -> None:
    put(arr, np.flatnonzero(mask), vals)


def fill_diagonal(a: Array, val: Array, wrap: bool = False) -> None:
    marks = np.zeros(a.shape, bool)
    np.fill_diagonal(marks, True, wrap)
    place(a, marks, val)


def put_along_axis(arr: Array, indices: Array, values: Array, axis: int | None) -> None:
    if axis is None:
        write(arr, np.unravel_index(indices, arr.shape), values)
        return
    if np.ndim(indices) != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    index: list[Array] = list(np.indices(arr.shape, sparse=True))
    index[axis] = indices
    write(arr, tuple(index), values)


def nan_to_num(x: Array, copy: bool | None = True, **replacements: Array) -> Array:
    result = bind(np.nan_to_num, (x,), replacements)
    return result if copy or np.ndim(x) == 0 else write_out(x, result)


WRITERS: dict[Function, Function] = {
    getattr(np, writer.__name__): writer
    for writer in (copyto, put, putmask, place, fill_diagonal, put_along_axis, nan_to_num)
}
