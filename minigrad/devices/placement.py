"""Arrays of other libraries, which may lie on a device: telling them apart, and moving them.

A read makes the host wait for the device, so each function here that reads one says so.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.core.tracing import raw_value
from minigrad.core.values import as_value, is_array, is_value
from minigrad.errors import MinigradError
from minigrad.registry.backend import Backend
from minigrad.registry.plugins import current_snapshot
from minigrad.registry.primitive import ClosedBuiltin
from minigrad.typing import Array

_HOST = frozenset({np.ndarray, np.float64, np.float32, float})


def is_on_device(x: object) -> bool:
    """Whether `x` is, or traces, an array of another library than NumPy."""
    return not isinstance(x := raw_value(x), (np.ndarray, np.generic)) and is_array(x)


def backend_of(x: Array) -> Backend:
    return current_snapshot().backend(type(raw_value(x)))


@ClosedBuiltin
def moved(x: Array, like: Array) -> Array:
    """`x` as a new array in the library of `model`, on its device. To the host is a read."""
    if is_on_device(like):
        return backend_of(like).to_device(x, like)
    return read_on_host(x)


def device_marker(x: Array) -> Array:
    """A plain array with no entries, from the library and on the device of `x`."""
    return raw_value(x)[None][:0] if is_on_device(x) else np.zeros(0)


def on_device_of(like: Array, x: Array) -> Array:
    """An array or NumPy scalar from the host, moved to where `model` is. All else stays."""
    if not is_on_device(like) or is_on_device(x):
        return x
    return moved(x, device_marker(like)) if is_value(x) else x


def on_one_device(values: Sequence[Array]) -> Sequence[Array]:
    """The values as arrays of one library: if any is on a device, all are moved there."""
    if _HOST.issuperset(map(type, values)):
        return values
    like = next(filter(is_on_device, values), None)
    return values if like is None else [on_device_of(like, as_value(x)) for x in values]


def on_device_or_host_of(primal: Array, x: Array) -> Array:
    """A derivative where its primal is. That of a number on the host has to be read."""
    if type(x) in _HOST and type(primal) in _HOST:
        return x
    if not is_on_device(x):
        return on_device_of(primal, x)
    is_there = is_on_device(primal) and getattr(x, "device", 0) == getattr(primal, "device", 0)
    return x if is_there else moved(x, device_marker(primal))


def read_on_host(x: Array) -> np.ndarray[Any, Any]:
    """`np.array(x)` for a plain value of any library."""
    return backend_of(x).to_host(x) if is_on_device(x) else np.array(x)


def explained_by_plugins(error: Exception) -> Exception:
    """A plugin's error for one that its array library raised, or else the same error."""
    if isinstance(error, MinigradError):
        return error
    better: Exception | None = current_snapshot().first_answer("explain_error", error=error)
    if better is None:
        return error
    better.__cause__ = error
    return better


def cast_by(casting: Any, x: Array, dtype: Any) -> Array:
    """`x.astype(dtype, casting=casting, copy=False)`. CuPy's method takes no `casting`."""
    if x.dtype == dtype:
        return x
    if not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(f"Cannot cast from {x.dtype} to {np.dtype(dtype)} by the rule {casting!r}")
    return x.astype(dtype)
