"""The one way to watch a differentiation: `explain`, `debug_nans` and `checkpoint` all use it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from minigrad.core.rule import Rule, Run
from minigrad.core.tracing import Trace, Tracer
from minigrad.typing import Args, Array, Function, Kwargs


class Observer:
    """Override what you need, and attach it with `observer.watching(trace)`."""

    reads_values = False  # if so, `jit` runs eagerly, since a compiled program runs no rule
    needs_whole_tape = False  # if so, a checkpoint tapes its steps as any function does

    def around(self, run: Run, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        """Called in place of each `run(rule, args, kwargs)`. It may run a changed rule."""
        return run(rule, args, kwargs)

    def unwrapped(self, tracer: Tracer, result: Any, to: Function | None) -> None:
        """The tracer was converted `to` a plain type, or with `None`, lost its derivative."""

    @contextmanager
    def watching(self, trace: Trace) -> Iterator[None]:
        with trace.attaching:
            trace.observers += (self,)
        try:
            yield
        finally:
            # Remove only this one, as threads and generators come and go in any order.
            with trace.attaching, suppress(ValueError):  # a finished trace has no observers left
                others = list(trace.observers)
                others.remove(self)
                trace.observers = tuple(others)


def observed(run: Run, observers: Sequence[Observer]) -> Run:
    """`run`, with each observer around it. The first one is outermost."""
    for observer in reversed(dict.fromkeys(observers)):
        run = partial(observer.around, run)
    return run
