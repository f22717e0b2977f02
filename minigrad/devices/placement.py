"""Arrays of other libraries, which may lie on a device: telling them apart, and moving them.

A read makes the host wait for the device, so each function here that reads one says so.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.core.tangents import DOES_NOT_EXIST
from minigrad.core.tracing import Tracer
from minigrad.core.unwrapping import convert
from minigrad.core.values import as_value, is_array, is_value
from minigrad.errors import MinigradError
from minigrad.operands.conversion import raw_value
from minigrad.registry.backend import Backend
from minigrad.registry.discovery import own_rules
from minigrad.registry.plugins import current_snapshot
from minigrad.registry.primitive import primitive
from minigrad.typing import Array, Pullback, Tangents

_HOST = frozenset({np.ndarray, np.float64, np.float32, float})


def is_on_device(x: object) -> bool:
    """Whether `x` is, or traces, an array of a library other than NumPy, such as CuPy."""
    plain = raw_value(x)
    return not isinstance(plain, (np.ndarray, np.generic)) and is_array(plain)


def backend_of(x: Array) -> Backend:
    return current_snapshot().backend(type(raw_value(x)))


@primitive(pure=True, inline=False)
def moved(x: Array, like: Array) -> Array:
    """A copy of `x` in the library and on the device of `like`. Moving to the host is a read."""
    if is_on_device(like):
        return backend_of(like).to_device(x, like)
    return read_on_host(x)


@own_rules.frule(moved)
def _moved_frule(tangents: Tangents, x: Array, like: Array) -> tuple[Array, Array]:
    return moved(x, like), moved(tangents[0], like)


@own_rules.rrule(moved)
def _moved_rrule(x: Array, like: Array) -> tuple[Array, Pullback]:
    origin = device_marker(x)
    return moved(x, like), lambda dy: (moved(dy, origin), DOES_NOT_EXIST)


own_rules.batch(moved)(lambda batched, x, like: moved(x, like))


def device_marker(x: Array) -> Array:
    """A plain array with no entries, from the library and on the device of `x`."""
    return raw_value(x)[None][:0] if is_on_device(x) else np.zeros(0)


def on_device_of(like: Array, x: Array) -> Array:
    """`x` on the device of `like`, with its derivative, if it is a NumPy array or scalar.

    Anything else comes back as it is, and so does every `x` if `like` is on the host.
    """
    if not is_on_device(like) or is_on_device(x):
        return x
    return moved(x, device_marker(like)) if is_value(x) else x


def on_one_device(values: Sequence[Array]) -> Sequence[Array]:
    """If any value is on a device, move those on the host there too, Python numbers included."""
    if _HOST.issuperset(map(type, values)):
        return values
    like = next(filter(is_on_device, values), None)
    return values if like is None else [on_device_of(like, as_value(x)) for x in values]


def on_device_or_host_of(primal: Array, x: Array) -> Array:
    """The derivative `x`, moved to where its primal is. Moving to the host is a read."""
    if type(x) in _HOST and type(primal) in _HOST:
        return x
    if not is_on_device(x):
        return on_device_of(primal, x)
    if is_on_device(primal) and _device_of(x) == _device_of(primal):
        return x
    return moved(x, device_marker(primal))


def beside_argument(argument: Array, derivative: Array) -> Array:
    """A finished derivative on its argument's device. CuPy makes every array on the current one."""
    if type(derivative) in _HOST or not (is_on_device(argument) and is_on_device(derivative)):
        return derivative
    return on_device_or_host_of(argument, derivative)


def _device_of(x: Array) -> object:
    return getattr(raw_value(x), "device", None)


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


def concrete(option: tree.Tree) -> tree.Tree:
    """The NumPy values of an argument that decides a shape, such as `repeats`, or of a tree.

    It reads from a device, and under `jit` it makes a guard. It raises for a value that is
    batched or has a derivative.
    """

    def read(x: Any) -> Any:
        return convert(x, read_on_host)[()] if isinstance(x, Tracer) or is_on_device(x) else x

    return tree.map_leaves(read, option)
