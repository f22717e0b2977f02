"""Reading and writing entries, as pure functions that can have rules.

With `inplace=True` the caller promises that nothing else can see the array, beneath any trace.
The write may then reuse its memory, which keeps a loop that fills n entries O(n).
"""

import operator
from typing import Any

import numpy as np

from minigrad.core.tracing import bind, innermost
from minigrad.core.values import is_array
from minigrad.operands import index_entries, is_basic
from minigrad.registry.primitive import Builtin
from minigrad.typing import Array, Function


def get_items(x: Array, index: Any) -> Array:
    """`x[index]`, where the index may be traced even if `x` is not."""
    return bind(operator.getitem, (x, index), {})


def _writable(x: Array, inplace: bool) -> Array:
    if not is_array(x):
        return np.array(x)
    return x if inplace else x.copy(order="C" if 0 in x.strides else "K")


@Builtin
def assign(x: Array, index: Any, value: Array, *, inplace: bool = False) -> Array:
    """`x` with `x[index] = value`."""
    x = _writable(x, inplace)
    x[index] = value
    return x


@Builtin
def accumulate(x: Array, index: Any, value: Array, *, inplace: bool = False) -> Array:
    """`x` with `value` added at `index`, once for each time that the index names an entry."""
    x = _writable(x, inplace)
    if may_repeat(index):
        np.add.at(x, index, value)
    else:
        x[index] += value
    return x


def may_repeat(index: Any) -> bool:
    """Whether the index could name one entry twice."""
    return not is_basic(index) and any(
        getattr(entry, "ndim", 0) > 0 and entry.dtype.kind != "b" for entry in index_entries(index)
    )


def update(how: Function, x: Array, index: Any, value: Array, inplace: bool) -> Array:
    """Call `assign` or `accumulate`, in place if the caller allows it and it is safe."""
    # An inner trace would treat `x` as a constant, and share its copy with other operations.
    if inplace and innermost((x, index, value)) is innermost((x,)):
        return how(x, index, value, inplace=True)
    return how(x, index, value)
