"""Trade time for memory: tape a call as one entry, whose pullback makes the call again.

The function runs as usual, but onto a tape of its own: a segment. All that is kept of a segment is
the nodes that it read from outside, be they arguments or closed over. To pull a cotangent back,
the trace is opened again, the function writes a second segment, and that one is swept.
"""

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

import numpy as np

from minigrad import tree
from minigrad.array.constant import CONSTANTS
from minigrad.core.reverse import Node, Nodes, ReverseTrace, TapeEntry
from minigrad.core.rule import Rule
from minigrad.core.sweep import Sweep
from minigrad.core.tangents import ZERO
from minigrad.core.tracing import Trace, Tracer, current_value, raw_value, running
from minigrad.core.values import as_value, is_perturbable, is_value, private_copy
from minigrad.errors import RuleError, name_of, user_line
from minigrad.operands.conversion import is_object_array
from minigrad.registry.plugins import current_snapshot, pinned
from minigrad.registry.primitive import Primitive
from minigrad.typing import Args, Array, Function, Kwargs, Tangents

# How many second runs enclose the present moment.
recomputing: ContextVar[int] = ContextVar("recomputing", default=0)

# A trace has one tape at a time, so threads that share a pullback take turns to recompute.
_locks: "weakref.WeakKeyDictionary[Trace, threading.RLock]" = weakref.WeakKeyDictionary()


@Primitive
def barrier(x: Array) -> Array:
    """`x`, though `jit` cannot tell: it would merge the two runs, and keep the first's arrays."""
    return x


def _nodes(entries: Iterable[Node | Nodes | None]) -> list[Node]:
    groups = (entry.leaves if isinstance(entry, Nodes) else [entry] for entry in entries)
    return [node for group in groups for node in group if node is not None]


def _entries(leaves: list[Array]) -> list[Array]:
    """The leaves, with each object array opened up: the caller will use its traced scalars."""
    return [x for leaf in leaves for x in (leaf.flat if is_object_array(leaf) else [leaf])]


def _parts(x: Array, trace: Trace) -> list[Array]:
    """`x` as `trace` sees it: what lies beneath each transform that began later."""
    if not (isinstance(x, Tracer) and x.owner.level > trace.level):
        return [x]
    return _parts(x.value, trace) + _parts(x.payload, trace)


@contextmanager
def _noting_constants(trace: ReverseTrace) -> Iterator[list[Array]]:
    """Collect a digest of each constant that a rule gets.

    Equal outputs do not show that two runs are the same: `u * k` is 0 at `u = 0` for any `k`.
    """
    digests: list[Array] = []
    outer, apply = vars(trace).get("apply"), trace.apply

    def noting(rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        constants = (as_value(raw_value(x)) for x in tree.leaves(args) if not trace.owns(x))
        digests.extend(_digest(x) for x in constants if is_value(x) and x.dtype.kind in "biufc")
        return apply(rule, args, kwargs)

    vars(trace)["apply"] = noting
    try:
        yield digests
    finally:
        if outer is None:
            del trace.apply
        else:
            vars(trace)["apply"] = outer


def _digest(x: Array) -> Array:
    """Some entries of an array, and the sum of the sizes of all."""
    if not x.shape:
        return x.copy()
    with np.errstate(all="ignore"):
        sample = x.ravel()[:: max(1, x.size // 64)]
        return np.concatenate([sample, np.abs(x).sum().reshape(1)])


class Segment:
    """One run of a function, on a tape of its own."""

    def __init__(self, trace: ReverseTrace, f: Function, args: Args, kwargs: Kwargs) -> None:
        arguments = tree.leaves((args, kwargs))
        whole, self.tape = trace.tape, list[TapeEntry]()
        trace.tape = self.tape
        # With a new tuple here, views read their arrays again, and keep nothing from this tape.
        token = running.set((*running.get(),))
        try:
            with _noting_constants(trace) as self.constants:
                self.result = f(*args, **kwargs)
            outputs = [trace.constants.keep(y) for y in _entries(tree.leaves(self.result))]
            written = [
                current_value(x) for x in _entries(arguments)
            ]  # `f` may have written into them
        except BaseException:
            whole += self.tape  # the caller may catch it, and go on with what `f` has written
            raise
        finally:
            running.reset(token)
            trace.tape = whole
        parts = [part for y in outputs for part in _parts(y, trace)]
        self.values = [as_value(raw_value(y)) for y in parts if is_value(as_value(y))]
        parts += [part for x in written for part in _parts(x, trace)]
        self.nodes: dict[int, Node] = {i: y.payload for i, y in enumerate(parts) if trace.owns(y)}

    def sources(self, outputs: Iterable[Node]) -> list[Node]:
        """The nodes from outside that `outputs` depend on."""
        needed = dict.fromkeys(outputs)
        for output, _, parents, _ in reversed(self.tape):
            if made := [node for node in _nodes([output]) if node in needed]:
                for node in made:
                    del needed[node]
                needed.update(dict.fromkeys(_nodes(parents)))
        return list(needed)


class Recomputation:
    """A call that can be made again, later, just as it was made first."""

    def __init__(self, trace: ReverseTrace, f: Function, args: Args, kwargs: Kwargs) -> None:
        self.trace, self.f = trace, f
        self.line = user_line()
        leaves, self.structure = tree.flatten((args, kwargs))
        self.saved = [(trace.constants.keep(x), isinstance(x, Tracer)) for x in leaves]
        self.context, self.snapshot = copy_context(), current_snapshot()
        self.states = {t: _state_of(t) for t in running.get() if t.level >= trace.level}
        self.lock = _locks.setdefault(trace, threading.RLock())

    def record(self, first: Segment) -> None:
        """Put one entry on the tape, in place of the segment."""
        made = set(_nodes(output for output, *_ in first.tape))
        outputs = {i: node for i, node in first.nodes.items() if node in made}
        if not outputs:
            return
        self.positions, self.parents = list(outputs), first.sources(outputs.values())
        self.values, self.constants = first.values, first.constants
        nodes = Nodes(tree.flatten(self.positions)[1], list(outputs.values()))
        rule = Rule(self.f, "rrule", self.pullback, "minigrad")
        self.trace.tape.append((nodes, self.pullback, list(self.parents), rule))

    def pullback(self, dy: list[Array]) -> Tangents:
        second = self.context.copy().run(self._run_again)
        outputs = [second.nodes[i] for i in self.positions if i in second.nodes]
        if len(outputs) != len(dy) or not _all_same(self.values, second.values):
            raise self._changed("gave other outputs")
        if set(second.sources(outputs)) != set(self.parents):
            raise self._changed("read other traced values")
        earlier = iter(self.constants)  # the first run may also have brought views up to date
        if not all(any(_same(old, new) for old in earlier) for new in second.constants):
            raise self._changed("read other constants")
        sweep = Sweep()
        for node, cotangent in zip(outputs, dy, strict=True):
            if cotangent is not ZERO:
                sweep.add(node, cotangent)
        sweep.run(second.tape.pop() for _ in range(len(second.tape)))
        return tuple(sweep.totals.get(node, ZERO) for node in self.parents)

    def _run_again(self) -> Segment:
        recomputing.set(recomputing.get() + 1)
        with self._reopened(), pinned(self.snapshot):
            barriers: list[TapeEntry] = []
            self.trace.tape = barriers
            leaves = [_restored(x, was_traced) for x, was_traced in self.saved]
            second = Segment(self.trace, self.f, *tree.unflatten(self.structure, leaves))
        second.tape[:0] = barriers
        return second

    @contextmanager
    def _reopened(self) -> Iterator[None]:
        with self.lock:
            now = [_state_of(trace) for trace in self.states]
            try:
                for trace, state in self.states.items():
                    vars(trace).update(state)
                yield
            finally:
                for trace, state in zip(self.states, now, strict=True):
                    vars(trace).update(state)

    def _changed(self, how: str) -> RuleError:
        return RuleError(
            f"the checkpoint or subgraph of {name_of(self.f)} {how} when its pullback ran it "
            "a second time.",
            "Draw random numbers outside it and pass them in. Likewise pass as an argument whatever"
            "\nit closes over that changes later, such as a loop variable.",
            line=self.line,
        )


def _state_of(trace: Trace) -> dict[str, object]:
    """What changes in a trace as it runs and ends. `strong_zeros` changes its rules."""
    return {
        key: value for key, value in vars(trace).items() if key in ("finished", "rules", "tape")
    }


def _restored(x: Array, was_traced: bool) -> Array:
    """A saved argument, such that a write into it leaves the saved one alone."""
    if isinstance(x, Tracer):
        return barrier(x)
    return CONSTANTS.as_writable(private_copy(x)) if was_traced else private_copy(x)


def _all_same(firsts: list[Array], seconds: list[Array]) -> bool:
    return len(firsts) == len(seconds) and all(map(_same, firsts, seconds))


def _same(a: Array, b: Array) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if (a == b).all():
        return True
    # A copy of an argument may be aligned otherwise, and so be summed in another order.
    rounding = 64 * np.finfo(a.dtype).eps if is_perturbable(a) else 0
    return bool(rounding and np.allclose(a, b, rtol=rounding, atol=0, equal_nan=True))


def call_as_one_entry(trace: ReverseTrace, f: Function, args: Args, kwargs: Kwargs) -> tree.Tree:
    """Call `f` under `trace`, and keep none of its intermediate values."""
    recomputation = Recomputation(trace, f, args, kwargs)
    first = Segment(trace, f, args, kwargs)
    recomputation.record(first)
    return first.result
