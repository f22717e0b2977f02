"""The little that the engine needs to know about arrays: their shapes and dtypes."""

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike

from minigrad.core.tangents import AbstractZero
from minigrad.core.tracing import Tracer
from minigrad.typing import Array

Shape = tuple[int, ...]
NUMBERS = frozenset({float, int, complex, bool})
PLAIN = frozenset({ndarray, np.float64})  # the usual types of a value that nothing traces


def is_array(x: object) -> bool:
    """Whether `x` is a plain array, NumPy's or that of a library with NumPy's protocols."""
    return type(x) is ndarray or (
        hasattr(x, "__array_function__") and not isinstance(x, (Tracer, AbstractZero, type))
    )


def is_value(x: object) -> bool:
    """Whether `x` has a shape and a dtype that minigrad can work with."""
    return type(x) is ndarray or isinstance(x, (np.generic, Tracer)) or is_array(x)


def is_perturbable(x: Array) -> bool:
    """Whether `x` can have a derivative: it holds real or complex floats."""
    return x.dtype.kind in "fc" if is_value(x) else isinstance(x, (float, complex))


def as_value(x: Array) -> Array:
    """Give a Python number a shape and a dtype."""
    return np.asarray(x)[()] if type(x) in NUMBERS else x


def cast(x: Array, dtype: DTypeLike) -> Array:
    """Project a tangent onto a dtype: a real value moves only along the real axis."""
    if x.dtype.kind == "c" and np.dtype(dtype).kind != "c":
        x = np.real(x)
    return x if x.dtype == dtype else x.astype(dtype)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    """Whether NumPy can stretch an array of `shape` to the shape `target`."""
    if shape == target[len(target) - len(shape) :]:
        return True
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def sum_to_shape(g: Array, shape: Shape) -> Array:
    """The adjoint of broadcasting: sum over each axis that was added or stretched."""
    if g.dtype.type is np.float16 and g.shape != shape:  # a float16 total stops growing at 2048
        return sum_to_shape(g.astype(np.float32), shape).astype(g.dtype)
    if added := len(g.shape) - len(shape):
        g = g.sum(0 if added == 1 else tuple(range(added)))
    if g.shape == shape:
        return g
    if not broadcasts_to(shape, g.shape):
        raise ValueError(f"the shape {shape} does not broadcast to that of the cotangent")
    stretched = tuple(axis for axis, size in enumerate(shape) if size != g.shape[axis])
    return g.sum(axis=stretched, keepdims=True)
