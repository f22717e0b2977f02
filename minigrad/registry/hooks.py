"""The pluggy hooks. Each takes a function, and returns a rule for it or `None`."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

import pluggy

from minigrad.typing import BatchRule, FRule, Function, RRule

PROJECT = "minigrad"

hookspec = pluggy.HookspecMarker(PROJECT)
F = TypeVar("F", bound=Function)


@overload
def hookimpl(function: F, /) -> F: ...
@overload
def hookimpl(
    *, specname: str = ..., tryfirst: bool = ..., trylast: bool = ..., optionalhook: bool = ...
) -> Callable[[F], F]: ...
def hookimpl(*function: Function, **options: Any) -> Any:
    """pluggy's marker for a plugin's method, or a module's function, that answers a hook.

    >>> class Steep:
    ...     @mg.hookimpl
    ...     def decompose(self, func):
    ...         return (lambda x: 10 * x) if func is np.sin else None
    >>> with mg.using(Steep()):
    ...     print(mg.grad(np.sin)(0.0))
    10.0
    """
    marker: Function = pluggy.HookimplMarker(PROJECT)
    return marker(*function, **options)


class Hooks:
    """What a plugin may implement. A snapshot asks once for each function."""

    @hookspec
    def frule(self, func: Function) -> FRule | None:
        """The forward-mode rule: `(tangents, *args, **kwargs) -> (y, dy)`."""

    @hookspec
    def rrule(self, func: Function) -> RRule | None:
        """The reverse-mode rule: `(*args, **kwargs) -> (y, pullback)`."""

    @hookspec
    def decompose(self, func: Function) -> Function | None:
        """The function written in other NumPy calls, which gives every transform at once."""

    @hookspec
    def batch(self, func: Function) -> BatchRule | None:
        """The `vmap` rule: `(batched, *args, **kwargs) -> y`, with batch axes first."""
