"""Calls of code that the compiler knows nothing about: a user's primitives, and hooks."""

from typing import Any

import numpy as np

from minigrad import tree
from minigrad.operands.copies import private_copy
from minigrad.typing import Function


class OpaqueFailure(Exception):
    """The user's own code raised `error` inside a program, in the opaque call of this number."""

    def __init__(self, number: int, error: Exception) -> None:
        self.number, self.error = number, error


class Opaque:
    """A call that is never merged, dropped or moved past another of its kind.

    The function may keep or overwrite what it is given, and return an array that it keeps. So it
    gets copies, its results are copied, and no pass has to reason about their memory.
    """

    def __init__(self, func: Function, errors: dict[str, Any], number: int | None = None) -> None:
        self.func = func
        self.errors = errors  # the `np.errstate` that the function had set around the call
        self.number = number  # counts the opaque calls of a recording that have no effect log

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = tree.map_leaves(private_copy, (args, kwargs))
        try:
            with np.errstate(**self.errors):
                return tree.map_leaves(private_copy, self.func(*args, **kwargs))
        except Exception as error:
            if self.number is None:
                raise
            raise OpaqueFailure(self.number, error) from None


class EffectLog:
    """The side effects that one call of a compiled function has had so far.

    A guard may fail after a hook has fired. The next attempt takes the same path up to that guard,
    so it meets the same effects in the same order. It gets their logged outcomes, and none repeats.
    """

    def __init__(self) -> None:
        self._outcomes: list[tuple[Any, Exception | None]] = []
        self._position = 0

    def __bool__(self) -> bool:
        return bool(self._outcomes)

    def rewound(self) -> "EffectLog":
        self._position = 0
        return self

    def once(self, effect: Function, /, *args: Any, **kwargs: Any) -> Any:
        if self._position < len(self._outcomes):
            result, error = self._outcomes[self._position]
        else:
            try:
                result, error = effect(*args, **kwargs), None
            except Exception as raised:
                result, error = None, raised
            self._outcomes.append((result, error))
        self._position += 1
        if error is not None:
            raise error
        return tree.map_leaves(private_copy, result)
