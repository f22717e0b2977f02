"""Leaving a transform cleanly, even if Ctrl-C arrives just as it starts or ends.

`with trace:` cannot promise that alone, since `__enter__` and `__exit__` can be interrupted too.
One interrupt cannot hit both them and a handler around them.
"""

import functools
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import ParamSpec, TypeVar

from minigrad.core.pausing import paused_below
from minigrad.core.tracing import running, running_anywhere
from minigrad.registry.blocks import open_blocks
from minigrad.registry.plugins import scope

P = ParamSpec("P")
R = TypeVar("R")


def unwinding(transform: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function that starts a trace or pins a snapshot. If it raises, that is undone."""

    @functools.wraps(transform)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        before = copy_context()
        try:
            return transform(*args, **kwargs)
        except BaseException:
            _restore(before)
            raise

    return guarded


def _restore(before: Context) -> None:
    outer = before.run(running.get)
    for trace in running.get()[len(outer) :]:
        trace.finished = True
        running_anywhere.discard(trace)
    for block in tuple(open_blocks):
        if block.generator is None and any(trace.finished for trace in block.traces[-1:]):
            block.unlist()
    running.set(outer)
    paused_below.set(before.run(paused_below.get))
    scope.set(before.run(scope.get))
