"""The operations in which CuPy differs from NumPy."""

import functools
import inspect
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from minigrad.backends import Backend
from minigrad.typing import Array

_ATOMIC = "efdiIlL"  # the dtypes that CuPy's `add.at` takes


class CupyBackend(Backend):
    def __init__(self, cupy: ModuleType) -> None:
        self._cupy = cupy

    def to_host(self, x: Array) -> np.ndarray[Any, Any]:
        numbers: np.ndarray[Any, Any] = x.get()
        return numbers

    def to_device(self, x: Array, model: Array) -> Array:
        with model.device:
            return self._cupy.array(x)

    def scatter(self, x: Array, index: Any, value: Array) -> None:
        # Of two writes to one entry either may stand, so give both the value of the last.
        cupy = self._cupy
        places = cupy.arange(x.size).reshape(x.shape)[index]
        turns = cupy.arange(places.size, dtype=np.uint64).reshape(places.shape)
        last = cupy.zeros(x.size, np.uint64)
        cupy.maximum.at(last, places, turns)
        values = cupy.empty(places.shape, x.dtype)
        values[...] = value
        x[index] = values.ravel()[last[places].astype(np.intp)]

    def scatter_add(self, x: Array, index: Any, value: Array) -> None:
        add_at = self._cupy.add.at  # by way of `np.add.at`, CuPy declines a tuple as the index
        if x.dtype.char in _ATOMIC:
            add_at(x, index, value)
        elif x.dtype.kind == "c":
            for part in (np.real, np.imag):
                total = part(x).copy()
                add_at(total, index, part(value))
                part(x)[...] = total
        else:  # booleans and short integers
            total = x.astype(np.int64)
            add_at(total, index, value)
            x[...] = total.astype(x.dtype)

    def lacks(self, func: Callable[..., Any], kwargs: Mapping[str, Any]) -> bool:
        package, *path = (getattr(func, "__module__", None) or "").split(".")
        if getattr(np, getattr(func, "__name__", ""), None) is func:
            package, path = "numpy", []  # a ufunc may not know its module
        if package != "numpy":
            return False
        cupy_function: Any = self._cupy
        for name in (*path, func.__name__):  # this is how CuPy itself looks for it
            cupy_function = getattr(cupy_function, name, None)
        if cupy_function is None:
            return True
        keywords = _keywords_of(cupy_function) if kwargs else None
        return keywords is not None and not keywords.issuperset(kwargs)


@functools.cache
def _keywords_of(func: Callable[..., Any]) -> frozenset[str] | None:
    """`None` if it takes any keyword, or does not say."""
    try:
        parameters = inspect.signature(func).parameters
    except (TypeError, ValueError):
        return None
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return None if takes_any else frozenset(parameters)
