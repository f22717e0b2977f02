"""`ignore`: a block of code in which differentiation is off."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, overload

from minigrad.core.pausing import paused
from minigrad.errors import InputError
from minigrad.transforms.control import stop_gradient

T = TypeVar("T")


@overload
def ignore() -> AbstractContextManager[None]: ...
@overload
def ignore(block: Callable[[], T]) -> T: ...
def ignore(block: Callable[[], Any] | None = None) -> Any:
    """Call `block()`, or run a `with` block, with every enclosing differentiation off.

    What is computed there is a constant. `float(x)` works, a new transform works, and a write into
    an outer traced array raises.

    >>> def f(x):
    ...     with mg.ignore():
    ...         scale = float(x)
    ...     return scale * x + mg.ignore(lambda: x**2)
    >>> print(mg.grad(f)(3.0))
    3.0
    """
    if block is None:
        return paused()
    if not callable(block):
        raise InputError(
            "ignore takes a function with no arguments, and got a value.",
            "Write mg.ignore(lambda: ...), or mg.stop_gradient(value).",
        )
    with paused():
        return stop_gradient(block())
