"""Keeping a value safe from later writes. Rules and tapes take every value to be immutable.

What the user holds of a traced array is a handle, which a write points at a new value. So a traced
value is made safe by a new handle, and a plain array by a copy.
"""

import weakref
from typing import Any

import numpy as np
from numpy import ndarray

from minigrad import tree
from minigrad.core.pausing import is_paused
from minigrad.core.tracing import Tracer, trace_of
from minigrad.core.unwrapping import drop_derivative
from minigrad.core.values import is_array
from minigrad.typing import Array

CONSTANT_LEVEL = 0  # of the trace whose tracers are mere handles on plain arrays
_SMALL = 256  # entries; below this, copying is cheaper than avoiding it


def current_value(x: Array) -> Array:
    """What the handle `x` points at now. A later write through `x` does not change it."""
    if not isinstance(x, Tracer):
        return x
    trace = trace_of(x)
    if trace.level == CONSTANT_LEVEL or is_paused(trace):
        return trace.drop_derivative(x)
    return trace.wrap(trace, x.value, x.payload)


def private_copy(x: Array) -> Array:
    """The same value and derivative, such that no later write into either reaches the other."""
    x = current_value(x)
    return x.copy("K") if is_array(x) else x


def without_derivatives(values: tree.Tree) -> tree.Tree:
    """Private copies that are constants to every differentiation."""
    return tree.map_leaves(lambda x: private_copy(drop_derivative(x)), values)


class Constants:
    """Copies of the constants that a trace has met, because their owner may write into them later.

    A large one is copied once for as long as it stays the same, and a pullback holds the copy.
    """

    def __init__(self) -> None:
        self._copies: dict[object, weakref.ref[np.ndarray[Any, Any]]] = {}

    def keep(self, x: Array) -> Array:
        if type(x) is not ndarray or x.dtype.hasobject:
            return self.keep_other(x)
        if x.size < _SMALL:
            return x.copy("K")
        if 0 in x.strides:  # a broadcast: copy what it repeats
            repeated = x[tuple(slice(None) if stride else slice(1) for stride in x.strides)]
            return np.broadcast_to(self.keep(repeated.squeeze()).reshape(repeated.shape), x.shape)
        place = (x.__array_interface__["data"][0], x.shape, x.strides, x.dtype)
        copy = self._copies[place]() if place in self._copies else None
        if copy is None or not same_bits(copy, x):
            copy = x.copy("K")
            self._copies[place] = weakref.ref(copy)
        return copy

    def keep_other(self, x: Array) -> Array:
        """Keep anything but a NumPy array of numbers."""
        return private_copy(x)


def same_bits(a: np.ndarray[Any, Any], b: np.ndarray[Any, Any]) -> bool:
    """Compare arrays of one shape and dtype. Unlike `==`, NaN is NaN and -0.0 is not 0.0."""
    if a.size > 16 * _SMALL and a.itemsize in (1, 2, 4, 8):
        return bool((a.view(f"u{a.itemsize}") == b.view(f"u{a.itemsize}")).all())
    return a.tobytes() == b.tobytes()
