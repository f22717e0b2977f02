"""Turning differentiation off for a while, as `mg.ignore` does."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import numpy as np

from minigrad import tree
from minigrad.core.rule import Rule
from minigrad.core.tracing import Trace, Tracer, bind, innermost, next_level
from minigrad.core.unwrapping import drop_derivative
from minigrad.typing import Array, Function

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


def rule_while_paused(func: Function) -> Rule:
    return Rule(func, "ignored", partial(call_on_constants, func), plugin="")


def call_on_constants(func: Function, /, *args: Array, **kwargs: Array) -> Array:
    """Call `func` with the derivative of each argument dropped."""
    constants = [_as_constant(arg) for arg in args]
    return bind(func, constants, {name: _as_constant(arg) for name, arg in kwargs.items()})


def _as_constant(arg: tree.Tree) -> tree.Tree:
    if isinstance(arg, Tracer):
        # Pullbacks hold this very array, so the function must not write into it.
        return read_only(drop_derivative(arg))
    if innermost([arg]) is None:
        return arg  # not rebuilt, as the function may want to change the caller's list or dict
    return tree.map_leaves(_as_constant, arg)


def read_only(x: Array) -> Array:
    if isinstance(x, np.ndarray):
        x = x.view()
        x.flags.writeable = False
    return x
