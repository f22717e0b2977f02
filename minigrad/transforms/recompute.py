"""Trade time for memory: tape a call as one entry, whose pullback makes the call again.

The function runs as usual, but onto a tape of its own: a segment. All that is kept of a segment is
the nodes that it read from outside, be they arguments or closed over. To pull a cotangent back,
the trace is opened again, the function writes a second segment, and that one is swept.
"""

from collections.abc import Iterable
from contextvars import ContextVar, copy_context

import numpy as np

from minigrad import tree
from minigrad.array.accumulation import InPlaceSweep
from minigrad.array.constant import CONSTANTS
from minigrad.core.observer import Observer
from minigrad.core.reverse import Node
from minigrad.core.rule import Rule, Run
from minigrad.core.tracing import Trace, Tracer
from minigrad.core.trees import TreeNode, leaf_nodes
from minigrad.core.values import as_value, is_perturbable, is_value
from minigrad.errors import RuleError, name_of, user_line
from minigrad.operands.conversion import is_object_array, raw_value
from minigrad.operands.copies import current_value, private_copy
from minigrad.registry.discovery import own_rules
from minigrad.registry.plugins import current_snapshot, pinned
from minigrad.registry.primitive import primitive
from minigrad.transforms.traces import TapeTrace, consuming, pull_back
from minigrad.typing import Args, Array, Function, Kwargs, Tangents

# How many second runs enclose the present moment.
recomputing: ContextVar[int] = ContextVar("recomputing", default=0)


@primitive
def barrier(x: Array) -> Array:
    """The identity, hidden from `jit`, which would merge the two runs and so save no memory."""
    return x


own_rules.linear_rule(barrier, lambda dy: dy)
own_rules.batch(barrier)(lambda batched, x: barrier(x))


def _entries(leaves: list[Array]) -> list[Array]:
    """The leaves, with each object array opened up: the caller will use its traced scalars."""
    return [x for leaf in leaves for x in (leaf.flat if is_object_array(leaf) else [leaf])]


def _parts(x: Array, trace: Trace) -> list[Array]:
    """The values and tangents that `x` is made of, beneath each transform inside `trace`."""
    if not (isinstance(x, Tracer) and x._owner.level > trace.level):
        return [x]
    return _parts(x._value, trace) + _parts(x._payload, trace)


class _ConstantDigests(Observer):
    """Collects a digest of each constant that an rrule gets.

    Equal outputs do not show that two runs are the same: `u * k` is 0 at `u = 0` for any `k`.
    """

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.digests: list[Array] = []

    def around(self, run: Run, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        if rule.kind == "rrule":
            values = (as_value(raw_value(x)) for x in tree.leaves(args) if not self.trace.owns(x))
            self.digests += [_digest(x) for x in values if is_value(x) and x.dtype.kind in "biufc"]
        return run(rule, args, kwargs)


def _digest(x: Array) -> Array:
    """Some entries of an array, and the sum of the sizes of all."""
    if not x.shape:
        return x.copy()
    with np.errstate(all="ignore"):
        sample = x.ravel()[:: max(1, x.size // 64)]
        return np.concatenate([sample, np.abs(x).sum().reshape(1)])


class Segment:
    """One run of a function, on a tape of its own."""

    def __init__(self, trace: TapeTrace, f: Function, args: Args, kwargs: Kwargs) -> None:
        arguments = tree.leaves((args, kwargs))
        noted = _ConstantDigests(trace)
        try:
            with trace.segment() as self.tape:
                with noted.watching(trace):
                    self.result = f(*args, **kwargs)
                outputs = [trace.keep(y) for y in _entries(tree.leaves(self.result))]
                written = [current_value(x) for x in _entries(arguments)]  # as `f` has left them
        except BaseException:
            trace.tape += self.tape  # the caller may catch it, and go on with what `f` has written
            raise
        self.constants = noted.digests
        parts = [part for y in outputs for part in _parts(y, trace)]
        self.values = [as_value(raw_value(y)) for y in parts if is_value(as_value(y))]
        parts += [part for x in written for part in _parts(x, trace)]
        self.nodes: dict[int, Node] = {i: y._payload for i, y in enumerate(parts) if trace.owns(y)}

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
        self.saved = [(trace.keep(x), isinstance(x, Tracer)) for x in leaves]
        self.context, self.snapshot = copy_context(), current_snapshot()
        self.moment = trace.moment()

    def record(self, first: Segment) -> None:
        """Put one entry on the tape, in place of the segment."""
        made = {node for output, *_ in first.tape for node in leaf_nodes(output)}
        outputs = {i: node for i, node in first.nodes.items() if node in made}
        if not outputs:
            return
        self.positions, self.parents = list(outputs), first.sources(outputs.values())
        self.values, self.constants = first.values, first.constants
        nodes = TreeNode(tree.flatten(self.positions)[1], list(outputs.values()))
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
        seeds = zip(outputs, dy, strict=True)
        return tuple(pull_back(InPlaceSweep(), consuming(second.tape), seeds, self.parents))

    def _run_again(self) -> Segment:
        recomputing.set(recomputing.get() + 1)
        trace = self.trace
        with trace.reopened(self.moment), pinned(self.snapshot), trace.segment() as barriers:
            leaves = [_restored(x, was_traced) for x, was_traced in self.saved]
            second = Segment(trace, self.f, *tree.unflatten(self.structure, leaves))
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


def call_as_one_entry(trace: TapeTrace, f: Function, args: Args, kwargs: Kwargs) -> tree.Tree:
    """Call `f` under `trace`, and keep none of its intermediate values."""
    recomputation = Recomputation(trace, f, args, kwargs)
    first = Segment(trace, f, args, kwargs)
    recomputation.record(first)
    return first.result
