"""The pluggy hooks: four that give a function its rules, and four for other array libraries."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

import pluggy

from minigrad.registry.backend import Backend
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

    @hookspec
    def backend(self, kind: type) -> Backend | None:
        """The operations of another library's array type. A snapshot asks once for each type."""

    @hookspec
    def fuse(self, group: Any) -> Any:
        """A `backends.Kernel` for a `backends.Group` of elementwise operations, or `None`."""

    @hookspec
    def explain_error(self, error: Exception) -> Exception | None:
        """An error that names the fix, for one that an array library raised in a transform."""

    @hookspec
    def protocols(self) -> Mapping[str, Function] | None:
        """Special methods for traced values, by which an array library hands over its calls."""
