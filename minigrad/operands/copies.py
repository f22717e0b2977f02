"""Keeping a value safe from later writes. Rules and tapes take every value to be immutable.

What the user holds of a traced array is a handle, which a write points at a new value. So a traced
value is made safe by a new handle, and a plain array by a copy.
"""

from typing import Any

import numpy as np

from minigrad import tree
from minigrad.core.pausing import is_paused
from minigrad.core.tracing import Tracer
from minigrad.core.unwrapping import CONSTANT_LEVEL, drop_derivative, trace_of
from minigrad.core.values import is_array
from minigrad.operands.conversion import is_lazy
from minigrad.typing import Array

_WORTH_A_UFUNC = 4096  # entries; fewer are quicker to compare as bytes


def current_value(x: Array) -> Array:
    """What the handle `x` points at now. A later write through `x` does not change it."""
    if not isinstance(x, Tracer):
        return x
    trace = trace_of(x)
    if trace.level == CONSTANT_LEVEL or is_paused(trace):
        return drop_derivative(x)
    return trace.wrap(trace, x._value, x._payload)


def private_copy(x: Array) -> Array:
    """The same value and derivative, such that no later write into either reaches the other."""
    x = current_value(x)
    if type(x) is np.ndarray:
        return x.copy("K")
    if not is_array(x):
        return x
    return x.copy() if is_lazy(x) else x.copy("K")


def without_derivatives(values: tree.Tree) -> tree.Tree:
    """Private copies that are constants to every differentiation."""
    return tree.map_whole(lambda x: private_copy(drop_derivative(x)), values)


def read_only(x: Array) -> Array:
    """A view that refuses writes, if `x` is a NumPy array."""
    if isinstance(x, np.ndarray):
        x = x.view()
        x.flags.writeable = False
    return x


def same_bits(a: np.ndarray[Any, Any], b: np.ndarray[Any, Any]) -> bool:
    """Compare arrays of one shape and dtype. Unlike `==`, NaN is NaN and -0.0 is not 0.0."""
    if a.size > _WORTH_A_UFUNC and a.itemsize in (1, 2, 4, 8):
        return bool((a.view(f"u{a.itemsize}") == b.view(f"u{a.itemsize}")).all())
    return a.tobytes() == b.tobytes()
