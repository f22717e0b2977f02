"""`ignore`: a block of code in which differentiation is off."""

from collections.abc import Callable
from contextlib import ExitStack
from threading import get_ident
from typing import Any, TypeVar, overload
from weakref import WeakSet

from minigrad.core.observer import Observer
from minigrad.core.pausing import paused
from minigrad.core.rule import Rule, Run
from minigrad.core.tracing import Trace, running
from minigrad.errors import InputError
from minigrad.registry.blocks import Block
from minigrad.transforms.control import stop_gradient
from minigrad.typing import Args, Array, Kwargs

T = TypeVar("T")


class _Ignoring(Block):
    """`with ignore():`. It has no result to cut afterwards, so each call must know it is inside."""

    def open(self) -> None:
        self.begun_inside: WeakSet[Trace] = WeakSet()
        self._watches = ExitStack()
        for trace in running.get():
            if trace.differentiates and trace.thread == get_ident():
                self._watches.enter_context(_NoOtherThread(self, trace).watching(trace))
        if self.generator is None:
            self._watches.enter_context(paused())

    def close(self) -> None:
        self._watches.close()

    def meet(self, trace: Trace) -> None:
        # Levels cannot tell this, as the generator may be resumed inside a later transform.
        if self.is_generator_running():
            self.begun_inside.add(trace)

    def pauses(self, trace: Trace) -> bool:
        return self.is_generator_running() and trace not in self.begun_inside


class _NoOtherThread(Observer):
    """A thread inherits no block, and nothing tells whether its work was handed out inside one."""

    def __init__(self, block: Block, trace: Trace) -> None:
        self.block, self.trace = block, trace

    def around(self, run: Run, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        frame = self.block.generator
        is_suspended = frame is not None and frame.f_back is None
        if rule.kind == "ignored" or is_suspended or get_ident() == self.trace.thread:
            return run(rule, args, kwargs)
        self.trace.refusal = InputError(
            "a thread computed with a traced value while the function was inside\n"
            "`with mg.ignore():`, and minigrad cannot tell whether the block was meant for it.",
            "If it was, write mg.ignore(lambda: ...) in place of the block, or open the block\n"
            "in the thread. If it was not, wait for the threads before you open it.",
        )
        raise self.trace.refusal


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
