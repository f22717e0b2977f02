"""What `minigrad.numpy` shows in place of one of NumPy's functions."""

from typing import Any

import numpy as np

from minigrad.array import functions, labels
from minigrad.array.constant import new_as_writable
from minigrad.core.tracing import Tracer, running
from minigrad.operands.conversion import as_operand, is_traced, packed
from minigrad.typing import Args, Array, Function, Kwargs

DISPATCHER = type(np.sum)
_UFUNC_METHODS = ("reduce", "accumulate", "reduceat", "outer", "at")


class StandIn:
    """The function itself, until a transform is running.

    Then it also finds the traced values that NumPy overlooks, such as those in a list, and makes
    its new arrays writable with traced values. It equals the function, so it can have a rule.
    """

    def __init__(self, function: Function, replacement: Function | None = None) -> None:
        self.__wrapped__ = function
        self.__doc__, self.__module__ = function.__doc__, getattr(function, "__module__", "numpy")
        self._replacement = replacement

    def __call__(self, /, *args: Any, **kwargs: Any) -> Array:
        function = self.__wrapped__
        if not running.get():
            return function(*args, **kwargs)
        if self._replacement:
            return self._replacement(*args, **kwargs)
        if len(args) == 1 and isinstance(args[0], Tracer) and not kwargs:
            return function(*args)
        if is_traced((args, kwargs)):
            return _call_traced(function, args, kwargs)
        # A function that is passed in, as to np.fromfunction, may close over traced values.
        return new_as_writable(packed(function(*args, **kwargs)), (args, kwargs))

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.__wrapped__, name)
        return StandIn(value) if name in _UFUNC_METHODS else value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == (other.__wrapped__ if type(other) is StandIn else other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _rebuilt, (self.__wrapped__, self._replacement)


def _rebuilt(function: Function, replacement: Function | None) -> StandIn:
    return StandIn(function, replacement)


def _call_traced(function: Function, args: Args, kwargs: Kwargs) -> Array:
    if labels.may_keep_labels(function, (*args, *kwargs.values())):
        return packed(function(*args, **kwargs))
    if isinstance(function, DISPATCHER):
        return functions.dispatch(function, args, kwargs)
    if isinstance(getattr(function, "__self__", function), np.ufunc):
        if function.__name__ != "at":
            args = [as_operand(arg) if is_traced(arg) else arg for arg in args]
        elif len(args) == 3:  # the target and the index stay as they are
            args = (*args[:2], as_operand(args[2]))
        return function(*args, **kwargs)
    return new_as_writable(function(*args, **kwargs), (args, kwargs))
