"""The NumPy functions that write into an argument, each as an item assignment."""

from typing import Any

import numpy as np

from minigrad.array.items import cycled, unravel
from minigrad.array.ufuncs import write, write_out
from minigrad.core.tracing import bind
from minigrad.operands.conversion import is_scalar
from minigrad.operands.indices import as_index
from minigrad.typing import Array, Function


def copyto(dst: Array, src: Array, casting: Any = "same_kind", where: Array = True) -> None:
    if type(src) in (int, float):
        src = np.result_type(dst, src).type(src)
    while np.ndim(src) > dst.ndim and src.shape[0] == 1:
        src = src[0]
    write_out(dst, src if where is True else np.where(where, src, dst), casting)


def put(a: Array, ind: Array, v: Array, mode: Any = "raise") -> None:
    flat = np.ravel(as_index(list(ind) if type(ind) is tuple else ind))
    if mode != "raise" and a.size:  # indexing raises by itself
        flat = np.ravel_multi_index((flat,), (a.size,), mode=mode)
    if np.size(v):
        _write_flat(a, flat, cycled(v, flat.shape))


def _write_flat(a: Array, flat: Array, values: Array) -> None:
    write(a if a.shape else a[None], unravel(flat, a.shape), values)


def putmask(a: Array, mask: Array, values: Array) -> None:
    if np.size(values):
        write(a, ..., np.where(np.reshape(mask, a.shape), cycled(values, a.shape), a))


def place(arr: Array, mask: Array, vals: Array) -> None:
    """The k-th chosen entry gets the k-th value. Counting keeps all shapes fixed, for `vmap`."""
    chosen = np.reshape(mask != 0, arr.size)
    if np.size(vals):
        spread = cycled(vals, arr.shape, np.cumsum(chosen) - 1)
        write(arr, ..., np.where(chosen.reshape(arr.shape), spread, arr))
    elif np.any(chosen):
        raise ValueError("Cannot insert from an empty array!")


def fill_diagonal(a: Array, val: Array, wrap: bool = False) -> None:
    marks = np.zeros(a.shape, bool)
    np.fill_diagonal(marks, True, wrap)
    put(a, np.flatnonzero(marks), val)


def put_along_axis(arr: Array, indices: Array, values: Array, axis: int | None) -> None:
    shape, along = ((arr.size,), 0) if axis is None else (arr.shape, axis)
    # An empty write lets NumPy check the dtype and the rank of the indices, and the axis.
    nothing = np.empty((0,) * indices.ndim, indices.dtype)
    np.put_along_axis(np.empty((0,) * len(shape)), nothing, 0, along)
    if axis is None:
        _write_flat(arr, indices, values)
    else:
        index = list(np.indices(shape, sparse=True))
        index[axis] = indices
        write(arr, tuple(index), values)


def nan_to_num(x: Array, copy: bool | None = True, **replacements: Array) -> Array:
    result = bind(np.nan_to_num, (x,), replacements)
    return result if copy or is_scalar(x) else write_out(x, result)


WRITERS: dict[Function, Function] = {
    getattr(np, writer.__name__): writer
    for writer in (copyto, put, putmask, place, fill_diagonal, put_along_axis, nan_to_num)
}
