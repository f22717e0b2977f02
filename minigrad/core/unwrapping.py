"""Three ways to take a value out of its traces. Each works on a plain value too."""

from typing import Any

from minigrad.core.tracing import Tracer, trace_of
from minigrad.typing import Array, Function


def convert(x: Array, to: Function) -> Any:
    """`to(x)` as a plain value, where `to` is `bool`, `float` or the like. A trace may refuse."""
    return trace_of(x).convert(x, to) if isinstance(x, Tracer) else to(x)


def drop_derivative(x: Array) -> Array:
    """`x` as a constant to every differentiation. It is not copied, so do not write into it."""
    return trace_of(x).drop_derivative(x) if isinstance(x, Tracer) else x


def raw_value(x: Array) -> Array:
    """The plain value beneath every trace. Use its type and its layout, never its numbers."""
    while isinstance(x, Tracer):
        x = x.value
    return x
