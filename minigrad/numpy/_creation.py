"""Replacements, inside a transform, for the entry points that NumPy can never dispatch.

Those that it dispatches if given `like=` are in array/creation.py. Pickles name these functions.
"""

import functools
from typing import Any

import numpy as np

from minigrad.array import creation
from minigrad.array.constant import CONSTANTS, new_as_writable
from minigrad.core.tracing import Tracer, running
from minigrad.operands.conversion import as_operand, is_scalar, is_traced, raw_value
from minigrad.typing import Array


class Concatenator:
    """`np.r_` or `np.c_`. NumPy lays out the positions of the entries; indexing does the rest."""

    def __init__(self, original: Any) -> None:
        self.original = original

    def __getitem__(self, key: Any) -> Array:
        if not running.get():
            return self.original[key]
        items = key if isinstance(key, tuple) else (key,)
        directive = items[:1] if isinstance(items[0], str) else ()
        parts = [_expand_slice(item) for item in items[len(directive) :]]
        if not is_traced(parts):
            return CONSTANTS.as_writable(self.original[key])
        parts = [as_operand(part) for part in parts]
        ends = np.cumsum([np.size(part) for part in parts])
        positions = [
            np.arange(end - np.size(part), end).reshape(np.shape(part))
            for part, end in zip(parts, ends, strict=True)
        ]
        entries = np.concatenate([np.ravel(part) for part in parts])
        entries = entries.astype(np.result_type(*parts), copy=False)
        return entries[self.original[(*directive, *positions)]]


def _expand_slice(item: Any) -> Array:
    """The numbers that a slice stands for: an imaginary step is a count."""
    if not isinstance(item, slice):
        return item
    start, step = (0 if item.start is None else item.start), (1 if item.step is None else item.step)
    if np.iscomplexobj(step):
        return np.linspace(start, item.stop, int(abs(step)))
    return creation.arange(start, item.stop, step)


class Grid:
    """`np.mgrid` or `np.ogrid`, whose arrays can be written with traced values."""

    def __init__(self, original: Any) -> None:
        self.original = original

    def __getitem__(self, key: Any) -> Array:
        spans = key if isinstance(key, tuple) else (key,)
        if not is_traced([(s.start, s.stop, s.step) for s in spans if isinstance(s, slice)]):
            grid = self.original[key]
            return new_as_writable(grid, ()) if running.get() else grid
        axes = [_expand_slice(span) * 1.0 for span in spans]
        if not isinstance(key, tuple):
            return axes[0]
        grids = np.meshgrid(*axes, indexing="ij", sparse=self.original.sparse)
        return new_as_writable(tuple(grids), ()) if self.original.sparse else np.stack(grids)


def isscalar(element: object) -> bool:
    return is_scalar(element) if isinstance(element, Tracer) else np.isscalar(element)


def fromiter(iter: Any, dtype: Any, count: int = -1) -> Array:
    entries = list(iter) if count < 0 else [x for _, x in zip(range(count), iter, strict=False)]
    if is_traced(entries) and len(entries) >= count:
        return creation.array(entries, dtype)
    return CONSTANTS.as_writable(np.fromiter(entries, dtype, count))


def asarray_chkfinite(a: Array, dtype: Any = None, order: Any = None) -> Array:
    a = creation.asarray(a, dtype, order)
    if a.dtype.kind in "fc" and not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


def require(a: Array, dtype: Any = None, requirements: Any = None) -> Array:
    if not is_traced(a):
        return new_as_writable(np.require(a, dtype, requirements), a)
    np.require(0.0, None, requirements)  # refuses what NumPy would
    wanted = {name[0].upper() for name in requirements or ()}
    a = creation.asarray(a, dtype, next((order for order in "CF" if order in wanted), None))
    lacks = ("W" in wanted and not a.flags.writeable) or ("O" in wanted and not a.flags.owndata)
    return a.copy("K") if lacks else a


def shuffle(x: Array) -> None:
    """NumPy would swap the rows of a traced array through views, and lose some."""
    if isinstance(x, Tracer):
        array: Array = x
        array[...] = array[np.random.permutation(len(array))]  # noqa: NPY002
    else:
        np.random.shuffle(x)  # noqa: NPY002


class _CountsTracers(type):
    def __instancecheck__(cls, x: object) -> bool:
        if isinstance(x, Tracer):
            return not is_scalar(x) and isinstance(raw_value(x), np.ndarray)
        return isinstance(x, np.ndarray)

    def __subclasscheck__(cls, kind: type) -> bool:
        return issubclass(kind, np.ndarray)


class ndarray(np.ndarray[Any, Any], metaclass=_CountsTracers):
    """What `isinstance(x, np.ndarray)` tests against: a traced array counts as one."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is ndarray:
            made = np.ndarray(*args, **kwargs)
            return CONSTANTS.as_writable(made) if running.get() else made
        return super().__new__(cls, *args, **kwargs)


class _StandsForScalarType(type):
    """Makes `np.float64(x)` take a tracer. In all else the class acts as NumPy's original."""

    _original: type

    def __call__(cls, *args: Any) -> Array:
        if len(args) != 1 or not is_traced(args):
            return cls._original(*args)
        return as_operand(args[0]).astype(cls._original, copy=False)

    def __instancecheck__(cls, x: object) -> bool:
        if isinstance(x, Tracer):
            return is_scalar(x) and x.dtype == cls._original
        return isinstance(x, cls._original)

    def __subclasscheck__(cls, kind: type) -> bool:
        return issubclass(kind, cls._original)

    def __eq__(cls, other: object) -> bool:
        return other is cls or bool(cls._original == other)

    def __hash__(cls) -> int:
        return hash(cls._original)


@functools.cache
def _scalar_type(original: type) -> type:
    attributes = {"__module__": "numpy", "_original": original}
    return _StandsForScalarType(original.__name__, (original,), attributes)


def _in_order(order: str, a: Array, dtype: Any = None, *, like: Array = None) -> Array:
    return creation.array(a, dtype, copy=None, order=order, ndmin=1, like=like)


_INEXACT = "float16 float32 float64 complex64 complex128 half single double csingle cdouble".split()
INSIDE_A_TRANSFORM = {
    "ndarray": ndarray,
    **{name: _scalar_type(getattr(np, name)) for name in _INEXACT},
}

REPLACED: dict[str, Any] = {
    **{f"numpy.{func.__name__}": new for func, new in creation.CREATORS.items()},
    **{f"numpy.{new.__name__}": new for new in (isscalar, fromiter, require, asarray_chkfinite)},
    "numpy.ascontiguousarray": functools.partial(_in_order, "C"),
    "numpy.asfortranarray": functools.partial(_in_order, "F"),
    "numpy.r_": Concatenator(np.r_),
    "numpy.c_": Concatenator(np.c_),
    "numpy.mgrid": Grid(np.mgrid),
    "numpy.ogrid": Grid(np.ogrid),
    "numpy.random.shuffle": shuffle,
}
