"""Looking inside an object that is a leaf, for what a transform would otherwise miss."""

import gc
from collections import deque
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

import numpy as np

from minigrad.core.tracing import IMMUTABLE, Tracer

_CODE = (type, ModuleType, BuiltinFunctionType, CodeType, np.ufunc)
_MOST_OBJECTS = 10_000


def held_by(holder: object, skip: tuple[type, ...] = ()) -> Iterator[object]:
    """What an object refers to, nearest first. It stops at classes, tracers and `skip`."""
    waiting, seen = deque([holder]), set[int]()
    while waiting and len(seen) < _MOST_OBJECTS:
        yield (item := waiting.popleft())
        if type(item) in IMMUTABLE or id(item) in seen or isinstance(item, (Tracer, *_CODE, *skip)):
            continue
        seen.add(id(item))
        if isinstance(item, FunctionType):  # not its globals, which lead everywhere
            waiting += (item.__closure__, item.__defaults__, item.__kwdefaults__)
            continue
        waiting += gc.get_referents(item)[:_MOST_OBJECTS]
        if isinstance(item, np.ndarray) and item.dtype.hasobject:
            waiting.extend(item.flat[:_MOST_OBJECTS])
