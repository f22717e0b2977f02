"""The base of the callables that minigrad returns in place of a user's function."""

import functools
import sys
import types
from typing import Any

from minigrad.errors import InputError
from minigrad.typing import Function


class Wrapper:
    """Keeps the function's name and docstring, binds as a method, and pickles when it does."""

    __name__: str
    __qualname__: str

    def __init__(self, function: Function, *options: Any) -> None:
        if not callable(function):
            raise InputError(
                f"expected a function, got a value of type {type(function).__name__}.",
                "Pass the function itself, as in mg.grad(f)(x), not the result of calling it.",
            )
        self.__name__ = self.__qualname__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self._options = options

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator it has taken the function's name, so the function cannot be found by it.
        found: object = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        return self.__qualname__ if found is self else (type(self), (self.function, *self._options))

    def __repr__(self) -> str:
        return f"<minigrad {type(self).__name__} of {self.__qualname__}>"
