"""Turning differentiation off for a while, as `mg.ignore` does."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from minigrad.core.tracing import Trace, next_level

# Differentiations whose level is below this number are off.
paused_below: ContextVar[int] = ContextVar("paused_below", default=0)


@contextmanager
def paused(below: int | None = None) -> Iterator[None]:
    """Turn off every differentiation begun so far. One that begins later works as usual."""
    token = paused_below.set(next_level() if below is None else below)
    try:
        yield
    finally:
        paused_below.reset(token)


def is_paused(trace: Trace) -> bool:
    return trace.differentiates and trace.level < paused_below.get()
