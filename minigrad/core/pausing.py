"""Turning differentiation off for a while, as `mg.ignore` does."""

from contextvars import ContextVar
from typing import Any

from minigrad.core.tracing import Trace, next_level

# Differentiations whose level is below this number are off. If it is negative, all are on.
paused_below: ContextVar[int] = ContextVar("paused_below", default=0)
# The user's `with` blocks that are open in any thread or generator: see registry/blocks.py.
open_blocks: list[Any] = []


class paused:
    """Turn off every differentiation begun so far. One that begins later works as usual."""

    def __init__(self, below: int | None = None) -> None:
        self.below = below

    def __enter__(self) -> None:
        self._token = paused_below.set(next_level() if self.below is None else self.below)

    def __exit__(self, *exception: object) -> None:
        paused_below.reset(self._token)


def is_paused(trace: Trace) -> bool:
    below = paused_below.get()
    if open_blocks and trace.differentiates and 0 <= below <= trace.level:
        return any(block.pauses(trace) for block in tuple(open_blocks))
    return trace.differentiates and trace.level < below
