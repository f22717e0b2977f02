"""The pluggy hooks. Each takes a function, and returns a rule for it or `None`."""

import pluggy

from minigrad.typing import BatchRule, FRule, Function, RRule

PROJECT = "minigrad"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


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
