"""Trade time for memory: tape a call as one entry, whose pullback makes the call again.

The function runs as usual, but onto a tape of its own: a segment. All that is kept of a segment is
the nodes that it read from outside, be they arguments or closed over. To pull a cotangent back,
the trace is opened again, the function writes a second segment, and that one is swept.
"""

from collections.abc import Iterable
from contextvars import ContextVar, copy_context

from minigrad import tree
from minigrad.array.accumulation import InPlaceSweep
from minigrad.array.constant import CONSTANTS
from minigrad.array.numbers import TracedNumber, as_given
from minigrad.core.reverse import Node, TapeEntry
from minigrad.core.rule import Rule
from minigrad.core.tracing import Trace, Tracer
from minigrad.core.trees import TreeNode, leaf_nodes
from minigrad.core.values import as_value, is_value
from minigrad.errors import RuleError, name_of, user_line
from minigrad.operands.conversion import is_object_array, raw_value
from minigrad.operands.copies import current_value, private_copy
from minigrad.registry.plugins import current_snapshot, pinned
from minigrad.transforms.fingerprint import Fingerprint, barrier, same_values
from minigrad.transforms.traces import TapeTrace, consuming, pull_back
from minigrad.typing import Args, Array, Function, Kwargs, Tangents

# How many second runs enclose the present moment.
recomputing: ContextVar[int] = ContextVar("recomputing", default=0)


def _entries(leaves: list[Array]) -> list[Array]:
    """The leaves, with each object array opened up: the caller will use its traced scalars."""
    return [x for leaf in leaves for x in (leaf.flat if is_object_array(leaf) else [leaf])]


def _parts(x: Array, trace: Trace) -> list[Array]:
    """The values and tangents that `x` is made of, beneath each transform inside `trace`."""
    if not (isinstance(x, Tracer) and x._owner.level > trace.level):
        return [x]
    return _parts(x._value, trace) + _parts(x._payload, trace)


class Segment:
    """One run of a function, on a tape of its own."""

    def __init__(
        self, trace: TapeTrace, f: Function, args: Args, kwargs: Kwargs, fingerprint: Fingerprint
    ) -> None:
        arguments = tree.leaves((args, kwargs))
        self.fingerprint = fingerprint
        self.tape: list[TapeEntry] = []
        try:
            with trace.segment() as self.tape:
                self.result = f(*args, **kwargs)
                outputs = [trace.keep(y) for y in _entries(tree.leaves(self.result))]
                written = [current_value(x) for x in _entries(arguments)]  # as `f` has left them
        except BaseException:
            trace.tape += self.tape  # the caller may catch it, and go on with what `f` has written
            raise
        parts = [part for y in outputs for part in _parts(y, trace)]
        self.values = [as_value(raw_value(y)) for y in parts if is_value(as_value(y))]
        parts += [part for x in written for part in _parts(x, trace)]
        self.nodes: dict[int, Node] = {i: y._payload for i, y in enumerate(parts) if trace.owns(y)}
        fingerprint.finish(parts)

    def sources(self, outputs: Iterable[Node]) -> list[Node]:
        """The nodes from outside that `outputs` depend on."""
        needed = dict.fromkeys(outputs)
        for output, _, parents, _ in reversed(self.tape):
            if made := [node for node in leaf_nodes(output) if node in needed]:
                for node in made:
                    del needed[node]
                needed.update({node: None for parent in parents for node in leaf_nodes(parent)})
        return list(needed)


class Recomputation:
    """A call that can be made again, later, just as it was made first."""

    def __init__(self, trace: TapeTrace, f: Function, args: Args, kwargs: Kwargs) -> None:
        self.trace, self.f = trace, f
        self.line = user_line()
        leaves, self.structure = tree.flatten((args, kwargs))
        self.saved = [(trace.keep(x), type(x)) for x in leaves]
        self.context, self.snapshot = copy_context(), current_snapshot()
        self.moment = trace.moment()

    def record(self, first: Segment) -> None:
        """Put one entry on the tape, in place of the segment."""
        made = {node for output, *_ in first.tape for node in leaf_nodes(output)}
        outputs = {i: node for i, node in first.nodes.items() if node in made}
        if not outputs:
            return
        self.positions, self.parents = list(outputs), first.sources(outputs.values())
        self.values, self.fingerprint = first.values, first.fingerprint
        nodes = TreeNode(tree.flatten(self.positions)[1], list(outputs.values()))
        rule = Rule(self.f, "rrule", self.pullback, "minigrad")
        self.trace.tape.append((nodes, self.pullback, list(self.parents), rule))

    def pullback(self, dy: list[Array]) -> Tangents:
        second = self.context.copy().run(self._run_again)
        outputs = [second.nodes[i] for i in self.positions if i in second.nodes]
        if len(outputs) != len(dy) or not same_values(self.values, second.values):
            raise self._changed("gave other outputs")
        if set(second.sources(outputs)) != set(self.parents):
            raise self._changed("read other traced values")
        if how := self.fingerprint.difference(second.fingerprint):
            raise self._changed(how)
        seeds = zip(outputs, dy, strict=True)
        return tuple(pull_back(InPlaceSweep(), consuming(second.tape), seeds, self.parents))

    def _run_again(self) -> Segment:
        recomputing.set(recomputing.get() + 1)
        trace, fingerprint = self.trace, Fingerprint(self.trace)
        with (
            trace.reopened(self.moment),
            pinned(self.snapshot),
            trace.segment() as barriers,
            fingerprint.watching(trace),
        ):
            leaves = [_restored(x, kind) for x, kind in self.saved]
            args, kwargs = tree.unflatten(self.structure, leaves)
            second = Segment(trace, self.f, args, kwargs, fingerprint)
        second.tape[:0] = barriers
        return second

    def _changed(self, how: str) -> RuleError:
        return RuleError(
            f"the checkpoint or subgraph of {name_of(self.f)} {how} when its pullback ran it "
            "a second time.",
            "Draw random numbers outside it and pass them in. Likewise pass as an argument whatever"
            "\nit closes over that changes later, such as a loop variable.",
            line=self.line,
        )


def _restored(x: Array, kind: type) -> Array:
    """A saved argument of that class, such that a write into it leaves the saved one alone."""
    if isinstance(x, Tracer):
        return as_given(barrier(x), 0.0) if issubclass(kind, TracedNumber) else barrier(x)
    copy = private_copy(x)
    return CONSTANTS.as_writable(copy) if issubclass(kind, Tracer) else copy


def call_as_one_entry(trace: TapeTrace, f: Function, args: Args, kwargs: Kwargs) -> tree.Tree:
    """Call `f` under `trace`, and keep none of its intermediate values."""
    recomputation = Recomputation(trace, f, args, kwargs)
    with (fingerprint := Fingerprint(trace)).watching(trace):
        first = Segment(trace, f, args, kwargs, fingerprint)
    if fingerprint.has_threads:  # what they wrote on the segment need not be part of this call
        trace.tape += first.tape
    else:
        recomputation.record(first)
    return first.result
