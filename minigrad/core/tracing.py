"""Traced values, and the one door that every operation on them goes through.

A transform starts a `Trace` and wraps its inputs in `Tracer`s. An operation on a tracer calls
`bind`, which hands it to the innermost trace among its arguments. That trace takes off its own
wrappers and works on what is beneath: plain arrays, or the tracers of an outer transform.
This is all that nesting takes.
"""

import itertools
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, Self

import numpy as np

from minigrad import tree
from minigrad.errors import EscapedTracerError
from minigrad.typing import Args, Array, Function, Kwargs

# A later trace has a higher level. No level is used twice, so threads cannot confuse theirs.
next_level = itertools.count(1).__next__
running: ContextVar[tuple["Trace", ...]] = ContextVar("running", default=())

IMMUTABLE = frozenset({float, int, bool, complex, np.float64, np.float32, slice, str, type(None)})
_PLAIN = IMMUTABLE | {np.ndarray}
_INDEX_PARTS = frozenset({int, slice, type(None), type(...)})


def is_plain_index(x: object) -> bool:
    """Whether `x` is a tuple like the index of `a[i, 1:]`, or a shape: no need to look inside."""
    return type(x) is tuple and _INDEX_PARTS.issuperset(map(type, x))


class Tracer:
    """A value as one trace, its owner, sees it. `link` is the owner's note, such as a tangent."""

    __slots__ = ("owner", "payload", "value")

    def __init__(self, owner: "Trace", value: Array, payload: Any) -> None:
        self.owner = owner
        self.value = value
        self.payload = payload

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.value.shape[self.owner.hidden_axes :]
        return shape

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.value.dtype
        return dtype


Wrap = Callable[["Trace", Array, Any], Tracer]


class Trace:
    """One run of one transform: an interpreter for the operations on its tracers."""

    differentiates = False
    hidden_axes = 0  # leading axes of a value that the traced function does not see

    def __init__(self, wrap: Wrap) -> None:
        self.wrap = wrap  # makes a tracer that has an array's operators and methods
        self.level = next_level()
        self.finished = False

    def __enter__(self) -> Self:
        self.finished = False
        self._outside = running.set((*running.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        self.finished = True
        running.reset(self._outside)

    def owns(self, x: object) -> bool:
        return isinstance(x, Tracer) and x.owner is self

    def process(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        """Carry out `func(*args, **kwargs)`, where this is the innermost trace involved."""
        raise NotImplementedError

    def convert(self, tracer: Tracer, to: Function) -> Any:
        """Give Python a plain `bool`, `float` or array for the tracer, or say why not."""
        raise NotImplementedError

    def current_value(self, tracer: Tracer) -> Array:
        """The tracer's present value, out of reach of later writes by whoever holds it."""
        return self.wrap(self, tracer.value, tracer.payload)

    def drop_derivative(self, tracer: Tracer) -> Array:
        """The tracer's value without any derivative. It stays batched or recorded."""
        return self.wrap(self, drop_derivative(tracer.value), tracer.payload)


def bind(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """Hand a call to the innermost trace among its arguments; with none, just make it."""
    trace = innermost((*args, *kwargs.values()) if kwargs else args)
    if trace is None:
        return func(*args, **kwargs)
    if trace.finished:
        raise escaped()
    return trace.process(func, args, kwargs)


def innermost(values: Iterable[Any]) -> Trace | None:
    found = None
    for value in values:
        if type(value) in _PLAIN:
            continue
        if isinstance(value, Tracer):
            trace = value.owner
        elif is_plain_index(value) or not tree.is_container(value):
            continue
        elif (inside := innermost(tree.leaves(value))) is not None:
            trace = inside
        else:
            continue
        if found is None or (trace is not found and trace.level > found.level):
            found = trace
    return found


def escaped() -> EscapedTracerError:
    return EscapedTracerError(
        "a traced value was used after its transform returned.",
        "Return it instead of storing it (has_aux=True hands back extra results), or store\n"
        "mg.stop_gradient(value). A hook may close over only such a constant; a rule must take\n"
        "the value as an argument of its mg.primitive.",
    )


def trace_of(tracer: Tracer) -> Trace:
    if tracer.owner.finished:
        raise escaped()
    return tracer.owner


def current_value(x: Array) -> Array:
    return trace_of(x).current_value(x) if isinstance(x, Tracer) else x


def drop_derivative(x: Array) -> Array:
    return trace_of(x).drop_derivative(x) if isinstance(x, Tracer) else x


def convert(x: Array, to: Function) -> Any:
    return trace_of(x).convert(x, to) if isinstance(x, Tracer) else to(x)


def raw_value(x: Array) -> Array:
    """The plain value beneath every trace. Use its type and layout, never its numbers."""
    while isinstance(x, Tracer):
        x = x.value
    return x
