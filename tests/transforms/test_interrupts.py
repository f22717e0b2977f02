"""Ctrl-C at any moment leaves nothing marked as running."""

import gc
import itertools
import sys
from contextvars import Context

import numpy as np
import pytest

import minigrad as mg
from minigrad import attribution
from minigrad.core.tracing import running, running_anywhere
from minigrad.registry.blocks import open_blocks
from minigrad.registry.plugins import scope

# The functions that mark and unmark. An interrupt anywhere else is an exception like any other.
BOOKKEEPING = {"__enter__", "__exit__", "segment", "reopened", "watching", "pull_later"}
X = np.ones(2)
CALLS = {
    "grad": lambda: mg.grad(lambda x: x * np.floor(x))(1.0),
    "ignore": lambda: mg.grad(mg.strong_zeros()(lambda x: x * mg.ignore()(float)(x)))(1.0),
    "jit": lambda: mg.jit(np.sin)(X),
    "jvp": lambda: mg.jvp(np.sin, (1.0,), (1.0,)),
    "vmap": lambda: mg.vmap(np.sin)(X),
    "checkpoint": lambda: mg.vjp(mg.checkpoint(np.sin), 1.0)[1](1.0),
    "attribution": lambda: attribution.gradient_x_activation(lambda x: [mg.tag("x", x)], X),
}


def interrupted(call, moment):
    """Make the call with an interrupt at that line or call of the bookkeeping, if it gets there."""
    events = itertools.count()

    def count(frame, event, argument):
        if frame.f_code.co_name not in BOOKKEEPING:
            return None
        if next(events) == moment:
            raise KeyboardInterrupt
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize("name", CALLS)
def test_an_interrupt_leaves_nothing_running(name):
    def sweep():
        CALLS[name]()
        for moment in itertools.count():
            if not interrupted(CALLS[name], moment):
                return moment
            gc.collect(0)
            assert (running.get(), running_anywhere, open_blocks) == ((), set(), []), moment
            assert mg.tag("x", X) is X
            assert scope.get().base is None, moment  # or no later plugin would count

    assert Context().run(sweep) > 5
