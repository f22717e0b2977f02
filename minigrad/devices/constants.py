"""Copies of the constants that a trace meets, because their owner may write into them later.

A loop may use one large constant many times, so its uses share a copy while it stays the same.
On a device, that is harder to know: reading the outcome of a comparison makes the host wait.
"""

import weakref
from collections import deque
from typing import Any

import numpy as np
from numpy import ndarray

from minigrad.core.tracing import IMMUTABLE, Tracer
from minigrad.devices.placement import backend_of, is_on_device
from minigrad.errors import InputError
from minigrad.operands.copies import private_copy, same_bits
from minigrad.typing import Array

MOST_REPEATED_BYTES = 2**28  # in second and later copies, on one tape
_MOST_COMPARISONS = 8
_SMALL = 256  # entries; below this, copying is cheaper than avoiding it


class Constants:
    """Copies constants of any type. A subclass says when arrays on a device share a copy."""

    def __init__(self) -> None:
        # Weak, so that a copy is freed with the last pullback that holds it.
        self._host_copies: dict[object, weakref.ref[ndarray[Any, Any]]] = {}

    def keep(self, x: Array) -> Array:
        """`x` as it is now, whatever is written into it later."""
        is_numpy = type(x) is ndarray and not x.dtype.hasobject
        if is_numpy and x.size < _SMALL:
            return x.copy("K")
        if type(x) in IMMUTABLE:
            return x
        if not is_numpy and (isinstance(x, Tracer) or not is_on_device(x)):
            return private_copy(x)
        if 0 in getattr(x, "strides", ()):  # a broadcast: copy only what it repeats
            part = x[tuple(slice(None) if stride else slice(1) for stride in x.strides)]
            copy = self.keep(part.squeeze()).reshape(part.shape) if is_numpy else part.copy()
            return np.broadcast_to(copy, x.shape)
        if not is_numpy:
            return self._copy_on_device(x)
        place = (x.__array_interface__["data"][0], x.shape, x.strides, x.dtype)
        copy = self._host_copies[place]() if place in self._host_copies else None
        if copy is None or not same_bits(copy, x):
            copy = x.copy("K")
            self._host_copies[place] = weakref.ref(copy)
        return copy

    def _copy_on_device(self, x: Array) -> Array:
        raise NotImplementedError


class TapeConstants(Constants):
    """For reverse mode, which must not wait for a device: each use gets a copy of its own.

    If one array is used so often that its copies would fill the device, later uses share one. Each
    is compared with it there, and `verify` reads the outcome of all the comparisons at once.
    """

    def __init__(self) -> None:
        super().__init__()
        # Each array and its latest copy, by id. A memory pool would hand an address out again.
        self._device_copies: dict[int, tuple[weakref.ref[Array], weakref.ref[Array]]] = {}
        self._repeated_bytes = 0
        self._written: Array = None  # whether any comparison found a change, not yet read

    def _copy_on_device(self, x: Array) -> Array:
        if not type(x).__weakrefoffset__:  # the type has no weak references
            return private_copy(x)
        original, copy = self._device_copies.get(id(x), (None, None))
        if original and copy and original() is x and (earlier := copy()) is not None:
            self._repeated_bytes += earlier.size * earlier.dtype.itemsize
            if self._repeated_bytes > MOST_REPEATED_BYTES:
                differs = backend_of(x).differs(x, earlier)
                self._written = differs if self._written is None else self._written | differs
                return earlier
        new = private_copy(x)
        self._device_copies[id(x)] = weakref.ref(x), weakref.ref(new)
        return new

    def verify(self) -> None:
        if self._written is not None and self._written:
            raise InputError(
                "a large constant on a device was written to between two of its many uses.",
                "Make a new array each time (`a = a + b` instead of `a += b`), or use a.copy().",
            )


class ProgramConstants(Constants):
    """For `jit`, which records once and keeps its constants, so it waits to find the equal ones."""

    def __init__(self) -> None:
        super().__init__()
        self._recent: dict[object, deque[Array]] = {}

    def _copy_on_device(self, x: Array) -> Array:
        layout = (type(x), x.shape, x.dtype, getattr(x, "strides", ()))
        alike = self._recent.setdefault(layout, deque(maxlen=_MOST_COMPARISONS))
        for copy in alike:
            if not backend_of(x).differs(x, copy):
                return copy
        alike.appendleft(private_copy(x))
        return alike[0]
