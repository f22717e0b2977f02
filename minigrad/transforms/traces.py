"""The engine's two traces as the transforms run them: on arrays that the user can write into."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from minigrad.array.objects import note_refusal
from minigrad.array.traced import TracedArray
from minigrad.core.differentiation import Differentiation
from minigrad.core.observer import Observer
from minigrad.core.reverse import Node, TapeEntry
from minigrad.core.rule import Rule
from minigrad.core.sweep import Sweep
from minigrad.core.tangents import DOES_NOT_EXIST, ZERO, AbstractZero
from minigrad.core.tracing import Trace, Tracer, running
from minigrad.core.trees import TreeForwardTrace, TreeReverseTrace
from minigrad.devices.constants import TapeConstants
from minigrad.devices.placement import explained_by_plugins
from minigrad.errors import EscapedTracerError, InputError, TracedConversionError, name_of
from minigrad.operands.conversion import is_object_array
from minigrad.operands.copies import current_value
from minigrad.operands.creation import broadcast
from minigrad.registry.blocks import open_blocks
from minigrad.registry.snapshot import Snapshot
from minigrad.transforms.curvature import observers_for
from minigrad.typing import Array, Function

Observers: TypeAlias = tuple[Observer, ...]


class _OnMutableArrays(Differentiation):
    def keep(self, constant: Array) -> Array:
        return current_value(constant)

    def checked_result(self, rule: Rule, y: Array) -> Array:
        if is_object_array(y):
            raise InputError(
                f"{name_of(rule.func)} mixed a traced value with objects that are not numbers.",
                "Use numbers only: np.nan can stand for None.",
            )
        return current_value(super().checked_result(rule, y))

    def convert(self, tracer: Tracer, to: Function) -> Any:
        try:
            return Differentiation.convert(self, tracer, to)
        except TracedConversionError:
            note_refusal(self)
            raise


def _introduce(trace: Trace) -> None:
    for block in tuple(open_blocks):
        block.meet(trace)


class TangentTrace(_OnMutableArrays, TreeForwardTrace):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(TracedArray, snapshot.forward)
        self.observers = observers_for(self, snapshot)
        if open_blocks:
            _introduce(self)

    def broadcast(self, dy: Array, y: Array) -> Array:
        return broadcast(dy, y.shape, like=y)


class TapeTrace(_OnMutableArrays, TreeReverseTrace):
    """It copies constants, because their owner may write into them before the pullbacks run."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(TracedArray, snapshot.reverse)
        self.observers = observers_for(self, snapshot)
        self.constants = TapeConstants()
        self._reopening = threading.RLock()
        if open_blocks:
            _introduce(self)

    def keep(self, constant: Array) -> Array:
        return self.constants.keep(constant)

    @contextmanager
    def segment(self) -> Iterator[list[TapeEntry]]:
        """Inside the block, write onto a new tape in place of the usual one."""
        usual, self.tape = self.tape, []
        # A view knows which tuple of traces it was read under. Given a new tuple, it reads its
        # array again, and so it carries no node from one tape onto another.
        running.set((*running.get(),))
        try:
            yield self.tape
        finally:
            running.set((*running.get(),))
            self.tape = usual

    def moment(self) -> dict[Trace, Observers]:
        """This trace and those that run inside it now, each with its observers."""
        return {trace: trace.observers for trace in running.get() if trace.level >= self.level}

    @contextmanager
    def reopened(self, moment: dict[Trace, Observers]) -> Iterator[None]:
        """Inside the block, the traces of that moment run again as they did then."""
        with self._reopening:  # threads that share a pullback take turns at the one tape
            now = [(trace, trace.finished, trace.observers, trace.thread) for trace in moment]
            try:
                for trace, observers in moment.items():
                    trace.finished, trace.observers = False, observers
                    trace.thread = threading.get_ident()
                    _introduce(trace)
                yield
            finally:
                for trace, finished, observers, thread in now:
                    trace.finished, trace.observers, trace.thread = finished, observers, thread


def pull_back(
    sweep: Sweep,
    backwards: Iterable[TapeEntry],
    seeds: Iterable[tuple[Node, Array]],
    inputs: Iterable[Node | None],
) -> list[Array]:
    """Sweep a tape from the cotangents of its outputs, and return those of its inputs.

    An input with no path gets `Zero()`, and one with no node gets `DoesNotExist()`.
    """
    for node, cotangent in seeds:
        if not isinstance(cotangent, AbstractZero):
            sweep.add(node, cotangent)
    try:
        sweep.run(backwards)
    except TypeError as error:
        raise explained_by_plugins(error)  # noqa: B904 (it has its cause)
    found = [DOES_NOT_EXIST if node is None else sweep.totals.pop(node, ZERO) for node in inputs]
    if sweep.totals:  # no entry made these nodes, and only a checkpoint takes entries off the tape
        raise EscapedTracerError(
            "a value that was computed inside a subgraph or checkpoint was used outside it.",
            "Return it from that function, instead of storing it or writing into an outer array.",
        )
    return found


def consuming(tape: list[TapeEntry]) -> Iterator[TapeEntry]:
    """Walk the tape backwards, freeing each entry's arrays on the way."""
    return map(list.pop, itertools.repeat(tape, len(tape)))
