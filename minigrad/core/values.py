"""The little that the engine needs to know about arrays: shapes, dtypes and copies."""

import math
import weakref
from typing import Any

import numpy as np
from numpy import ndarray

from minigrad import tree
from minigrad.core.tangents import DOES_NOT_EXIST, ZERO, AbstractZero
from minigrad.core.tracing import Tracer, current_value, raw_value
from minigrad.typing import Array

Shape = tuple[int, ...]
NUMBERS = frozenset({float, int, complex, bool})
_SMALL = 256  # entries; below this, copying is cheaper than avoiding it


def is_array(x: object) -> bool:
    """Whether `x` is a plain array, NumPy's or that of a library with NumPy's protocols."""
    return type(x) is ndarray or (
        hasattr(x, "__array_function__") and not isinstance(x, (Tracer, AbstractZero, type))
    )


def is_value(x: object) -> bool:
    """Whether `x` has a shape and a dtype that minigrad can work with."""
    return type(x) is ndarray or isinstance(x, (np.generic, Tracer)) or is_array(x)


def is_perturbable(x: Array) -> bool:
    return x.dtype.kind in "fc" if is_value(x) else isinstance(x, (float, complex))


def as_value(x: Array) -> Array:
    """Give a Python number a shape and a dtype."""
    return np.asarray(x)[()] if type(x) in NUMBERS else x


def zero_tangent(x: tree.Tree) -> tree.Tree:
    """The tangent of a constant: `Zero()` wherever it could be perturbed, else `DoesNotExist()`."""
    if not tree.is_container(x):
        return ZERO if is_perturbable(x) else DOES_NOT_EXIST
    perturbable = any(map(is_perturbable, tree.leaves(x)))
    return tree.map_leaves(zero_tangent, x) if perturbable else DOES_NOT_EXIST


def zeros(shape: Shape, dtype: np.dtype[Any], like: Array) -> Array:
    """Plain zeros, from the array library and on the device of `beside`."""
    model = raw_value(like)
    if type(model) is ndarray or not is_array(model):
        return np.zeros(shape, dtype)
    return np.zeros_like(model, dtype, order="C", shape=shape)


def cast(x: Array, dtype: np.dtype[Any]) -> Array:
    """Project a tangent onto a dtype: a real value moves only along the real axis."""
    if x.dtype.kind == "c" and dtype.kind != "c":
        x = np.real(x)
    return x if x.dtype == dtype else x.astype(dtype)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    if shape == target[len(target) - len(shape) :]:
        return True
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def broadcast(x: Array, shape: Shape, like: Array = None) -> Array:
    if like is not None and not isinstance(raw_value(like), (ndarray, np.generic)):
        x = x + zeros((), x.dtype, like)  # a number joins the arrays on their device
    if type(x) in (ndarray, np.float64, np.float32) and math.prod(shape) < 16 * _SMALL:
        spread = np.empty(shape, x.dtype)
        spread[...] = x
        return spread
    return np.broadcast_to(x, shape)


def sum_to_shape(g: Array, shape: Shape) -> Array:
    """The adjoint of broadcasting: sum over each axis that was added or stretched."""
    if g.dtype.char == "e" and g.shape != shape:  # a float16 total stops growing at 2048
        return sum_to_shape(g.astype(np.float32), shape).astype(g.dtype)
    if added := len(g.shape) - len(shape):
        g = g.sum(0 if added == 1 else tuple(range(added)))
    if g.shape == shape:
        return g
    stretched = tuple(axis for axis, size in enumerate(shape) if size != g.shape[axis])
    return g.sum(axis=stretched, keepdims=True)


def copied(x: Array) -> Array:
    """An array in memory of its own, beneath every trace too."""
    return x if isinstance(x, np.generic) else np.copy(x)


def private_copy(x: Array) -> Array:
    """The same value, such that no later write into either one reaches the other."""
    x = current_value(x)
    return x.copy("K") if is_array(x) else x


def read_only(x: Array) -> Array:
    if isinstance(x, np.ndarray):
        x = x.view()
        x.flags.writeable = False
    return x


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
            core = x[tuple(slice(None) if stride else slice(1) for stride in x.strides)]
            return np.broadcast_to(self.keep(core.squeeze()).reshape(core.shape), x.shape)
        place = (x.__array_interface__["data"][0], x.shape, x.strides, x.dtype)
        copy = self._copies[place]() if place in self._copies else None
        if copy is None or not same_bits(copy, x):
            copy = x.copy("K")
            self._copies[place] = weakref.ref(copy)
        return copy

    def keep_other(self, x: Array) -> Array:
        return private_copy(x)


def same_bits(a: np.ndarray[Any, Any], b: np.ndarray[Any, Any]) -> bool:
    """Compare arrays of one shape and dtype. Unlike `==`, NaN is NaN and -0.0 is not 0.0."""
    if a.size > 16 * _SMALL and a.itemsize in (1, 2, 4, 8):
        return bool((a.view(f"u{a.itemsize}") == b.view(f"u{a.itemsize}")).all())
    return a.tobytes() == b.tobytes()
