"""`with` blocks that turn something on for the code inside them: `ignore`, `using` and the like.

A context variable confines such a setting to one thread or task, but not to one generator. If a
generator yields inside the block, its caller goes on with the setting. So a block that a generator
holds sets no variable. It applies whenever, and wherever, that generator's frame is on the stack.
"""

import copy
import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, ParamSpec, TypeVar

from minigrad.core.pausing import generator_blocks
from minigrad.core.tracing import Trace, running
from minigrad.errors.location import callers, module_of

P = ParamSpec("P")
R = TypeVar("R")

_CAN_SUSPEND = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# These open a block on behalf of their caller, as `contextlib.contextmanager` and `ExitStack` do.
_OPEN_FOR_CALLER = ("__enter__", "__aenter__", "enter_context", "enter_async_context")
# A fixture or a hook wrapper yields in order to lend its block to the code that runs meanwhile.
_BORROWERS = ("_pytest", "pluggy")
_EVENT_LOOPS = ("asyncio", "trio", "uvloop")  # each task has a context of its own

open_blocks: list[Any] = []  # those of all threads and generators


class Block:
    """A subclass says what `open` and `close` do. Like any of contextlib's, it also decorates."""

    generator: FrameType | None = None  # the frame that may be suspended while the block is open

    def __enter__(self) -> None:
        self.generator = _holder(sys._getframe(1))
        self.traces = running.get()
        self.open()
        open_blocks.append(self)
        if self.generator is not None:
            generator_blocks.append(self)

    def __exit__(self, *exception: object) -> None:
        self.unlist()
        self.close()
        self.generator = None

    def __call__(self, f: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(f)
        def inside_the_block(*args: P.args, **kwargs: P.kwargs) -> R:
            with copy.copy(self):
                return f(*args, **kwargs)

        return inside_the_block

    def unlist(self) -> None:
        with suppress(ValueError):  # an interrupted transform has done so already
            open_blocks.remove(self)
        with suppress(ValueError):
            generator_blocks.remove(self)

    def is_generator_running(self) -> bool:
        """Whether a generator holds the block, and has led to this call."""
        frame = self.generator
        return frame is not None and frame.f_back is not None and frame in callers()

    def open(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def meet(self, trace: Trace) -> None:
        """A differentiation begins, in any thread, while the block is open."""

    def pauses(self, trace: Trace) -> bool:
        return False


def _holder(frame: FrameType | None) -> FrameType | None:
    """The generator or coroutine that a block belongs to, given the frame that enters it."""
    while frame is not None:
        driver, is_awaited = frame, True
        while driver.f_code.co_flags & _CAN_SUSPEND and not _opens_for_caller(driver):
            if driver.f_back is None:
                return frame
            is_awaited &= bool(driver.f_code.co_flags & inspect.CO_COROUTINE)
            driver = driver.f_back
        if _opens_for_caller(driver):
            frame = driver.f_back
            continue
        package = module_of(driver).partition(".")[0]
        if driver is frame or package in _BORROWERS or (is_awaited and package in _EVENT_LOOPS):
            return None
        return frame
    return None


def _opens_for_caller(frame: FrameType) -> bool:
    return frame.f_code.co_name in _OPEN_FOR_CALLER
