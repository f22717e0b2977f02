"""Turning differentiation off for a while, as `mg.ignore` does."""

from contextvars import ContextVar
from typing import Any

from minigrad.core.tracing import Trace, next_level

# A differentiation is off if its level is below this number. A negative one turns them all on.
paused_below: ContextVar[int] = ContextVar("paused_below", default=0)
# The `with` blocks that are open in generators. Each applies only while its generator runs.
generator_blocks: list[Any] = []


class paused:
    """Turn off every differentiation begun so far. One that begins later works as usual."""

    def __init__(self, below: int | None = None) -> None:
        self.below = below

    def __enter__(self) -> None:
        self._token = paused_below.set(next_level() if self.below is None else self.below)

    def __exit__(self, *exception: object) -> None:
        paused_below.reset(self._token)


def is_paused(trace: Trace) -> bool:
    """Whether the trace is a differentiation that is turned off for the code that runs now."""
    below = paused_below.get()
    if generator_blocks and trace.differentiates and 0 <= below <= trace.level:
        return any(block.pauses(trace) for block in tuple(generator_blocks))
    return trace.differentiates and trace.level < below
