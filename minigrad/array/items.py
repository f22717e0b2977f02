"""Reading and writing entries, as pure functions that can have rules.

A write returns a new array, unless `inplace=True`, which keeps a loop that fills n entries O(n).
"""

import math
import operator
from typing import Any

import numpy as np

from minigrad.core.tracing import bind
from minigrad.core.values import is_array
from minigrad.devices.placement import backend_of, on_one_device
from minigrad.operands.indices import may_repeat
from minigrad.registry.discovery import own_rules
from minigrad.registry.primitive import primitive
from minigrad.typing import Array


def get_items(x: Array, index: Any) -> Array:
    """`x[index]`, where the index may be traced even if `x` is not."""
    if type(x) is np.ndarray and type(index) in (int, slice):
        return x[index]
    return bind(operator.getitem, (x, index), {})


def _writable(x: Array, inplace: bool) -> Array:
    if not is_array(x):
        return np.array(x)
    return x if inplace else x.copy(order="C" if 0 in x.strides else "K")


@primitive(pure=True, inline=False)
def assign(x: Array, index: Any, value: Array, *, inplace: bool = False) -> Array:
    """A copy of `x` after `x[index] = value`. Of two writes to one entry, the last stands.

    `inplace=True` promises that nothing else can see `x`, so its memory may be used for the result.
    """
    x = _writable(x, inplace)
    if type(x) is not np.ndarray and may_repeat(index):
        backend_of(x).scatter(x, index, value)
    else:
        x[index] = value
    return x


@primitive(pure=True, inline=False)
def accumulate(x: Array, index: Any, value: Array, *, inplace: bool = False) -> Array:
    """A copy of `x` with `value` added at `index`, once for each time that it names an entry.

    This is `np.add.at`, the adjoint of `get_items`. `inplace` is as for `assign`.
    """
    x = _writable(x, inplace)
    if not may_repeat(index):
        x[index] += value
    elif type(x) is np.ndarray:
        np.add.at(x, index, value)
    else:
        backend_of(x).scatter_add(x, index, value)
    return x


@primitive(pure=True)
def from_parts(real: Array, imag: Array) -> Array:
    """`real + 1j * imag`, without the NaN that `1j * inf` has for its real part."""
    dtype = np.result_type(real, imag, np.complex64)
    pairs = np.stack(np.broadcast_arrays(*on_one_device((real, imag))), axis=-1)
    return pairs.astype(np.finfo(dtype).dtype, order="C").view(dtype)[..., 0][()]


own_rules.scalar_rule(from_parts, lambda z, real, imag: 1.0, lambda z, real, imag: 1j)


def unravel(flat: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    """`np.unravel_index`, in operations that work on a traced or negative index too."""
    flat = int(flat) if isinstance(flat, np.integer) else flat
    index = []
    for size in reversed(shape[1:]):
        index.append(flat % max(size, 1))
        flat = flat // max(size, 1)
    return flat, *reversed(index)


def cycled(values: Array, shape: tuple[int, ...], turns: Array = None) -> Array:
    """Fill a shape with the values, over and over. Entry i gets value `turns[i]`, or value i."""
    turns = np.arange(math.prod(shape)) if turns is None else turns
    return get_items(np.ravel(values), turns.reshape(shape) % np.size(values))
