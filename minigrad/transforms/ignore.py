"""`ignore`: a block of code in which differentiation is off."""

from collections.abc import Callable
from threading import get_ident
from typing import Any, TypeVar, overload
from weakref import WeakSet

from minigrad.core.pausing import paused, paused_below
from minigrad.core.tracing import Trace, next_level
from minigrad.errors import InputError
from minigrad.registry.blocks import Block
from minigrad.transforms.control import stop_gradient

T = TypeVar("T")


class _Ignoring(Block):
    """`with ignore():`. It has no result to cut afterwards, so each call must know it is inside."""

    def open(self) -> None:
        self.level, self.thread = next_level(), get_ident()
        self.begun_inside: WeakSet[Trace] = WeakSet()
        if self.generator is None:
            self._token = paused_below.set(self.level)

    def close(self) -> None:
        if self.generator is None:
            paused_below.reset(self._token)

    def meet(self, trace: Trace) -> None:
        # Levels cannot tell this, as the generator may be resumed inside a later transform.
        if self.is_generator_running():
            self.begun_inside.add(trace)

    def pauses(self, trace: Trace) -> bool:
        if self.is_generator_running():
            return trace not in self.begun_inside
        is_suspended = (frame := self.generator) is not None and frame.f_back is None
        is_waiting_inside = self.thread == trace.thread and trace.level < self.level
        if is_waiting_inside and not is_suspended and get_ident() != self.thread:
            trace.refusal = InputError(
                "a thread computed with a traced value while the function was inside\n"
                "`with mg.ignore():`, and minigrad cannot tell whether the block was meant for it.",
                "If it was, write mg.ignore(lambda: ...) in place of the block, or open the block\n"
                "in the thread. If it was not, wait for the threads before you open it.",
            )
            raise trace.refusal
        return False


@overload
def ignore() -> Block: ...
@overload
def ignore(block: Callable[[], T]) -> T: ...
def ignore(block: Callable[[], Any] | None = None) -> Any:
    """Call `block()`, or run a `with` block, with every enclosing differentiation off.

    What is computed there is a constant. `float(x)` works, a new transform works, and a write into
    an outer traced array raises. In a generator, the block does not apply between its turns.

    >>> def f(x):
    ...     with mg.ignore():
    ...         scale = float(x)
    ...     return scale * x + mg.ignore(lambda: x**2)
    >>> print(mg.grad(f)(3.0))
    3.0
    """
    if block is None:
        return _Ignoring()
    if not callable(block):
        raise InputError(
            "ignore takes a function with no arguments, and got a value.",
            "Write mg.ignore(lambda: ...), or mg.stop_gradient(value).",
        )
    with paused():
        return stop_gradient(block())
