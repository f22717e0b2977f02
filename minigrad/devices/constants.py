"""Copies of another library's constants, which their owner may write into later.

NumPy's are copied once for as long as they compare equal. On a device, to learn how a comparison
came out is to wait for it.
"""

import weakref
from collections import deque

import numpy as np

from minigrad.core.tracing import IMMUTABLE, Tracer
from minigrad.devices.placement import backend_of, is_on_device
from minigrad.errors import InputError
from minigrad.operands.copies import Constants, private_copy
from minigrad.typing import Array

MOST_REPEATED_BYTES = 2**28  # in second and later copies, on one tape
_MOST_COMPARISONS = 8


class _Foreign(Constants):
    def keep_other(self, x: Array) -> Array:
        if type(x) in IMMUTABLE:
            return x
        if isinstance(x, Tracer) or not is_on_device(x):
            return private_copy(x)
        if 0 in getattr(x, "strides", ()):  # a broadcast: copy what it repeats
            core = x[(*[slice(None) if stride else slice(1) for stride in x.strides], ...)]
            return np.broadcast_to(core.copy(), x.shape)
        return self._copy_of(x)

    def _copy_of(self, x: Array) -> Array:
        raise NotImplementedError


class TapeConstants(_Foreign):
    """Each use gets a copy, which takes no check. If one array is used so often that its copies
    would fill the device, later uses share one. They are compared with it there, and `verify`
    reads the outcome of all the comparisons at once.
    """

    _written: Array = None
    _repeated_bytes = 0

    def _copy_of(self, x: Array) -> Array:
        if not type(x).__weakrefoffset__:
            return private_copy(x)
        # An address would not do to know an array by: a memory pool hands it out again.
        original, copy = self._copies.get((id(x), "itself")), self._copies.get(id(x))
        if original and copy and original() is x and (earlier := copy()) is not None:
            self._repeated_bytes += earlier.size * earlier.dtype.itemsize
            if self._repeated_bytes > MOST_REPEATED_BYTES:
                differs = backend_of(x).differs(x, earlier)
                self._written = differs if self._written is None else self._written | differs
                return earlier
        new = private_copy(x)
        self._copies[id(x), "itself"], self._copies[id(x)] = weakref.ref(x), weakref.ref(new)
        return new

    def verify(self) -> None:
        if self._written is not None and self._written:
            raise InputError(
                "a large constant on a device was written to between two of its many uses.",
                "Make a new array each time (`a = a + b` instead of `a += b`), or use a.copy().",
            )


class ProgramConstants(_Foreign):
    """`jit` records once and keeps its constants for long, so it waits to find the equal ones."""

    def __init__(self) -> None:
        super().__init__()
        self._recent: dict[object, deque[Array]] = {}

    def _copy_of(self, x: Array) -> Array:
        layout = (type(x), x.shape, x.dtype, getattr(x, "strides", ()))
        alike = self._recent.setdefault(layout, deque(maxlen=_MOST_COMPARISONS))
        for copy in alike:
            if not backend_of(x).differs(x, copy):
                return copy
        alike.appendleft(private_copy(x))
        return alike[0]
