"""The engine's own traces and sweep, subclassed to write down what they do."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from minigrad import tree
from minigrad.core.differentiation import Differentiation, is_paused
from minigrad.core.forward import ForwardTrace
from minigrad.core.reverse import Node, Nodes, ReverseTrace, TapeEntry
from minigrad.core.rule import Rule, Rules
from minigrad.core.sweep import Sweep
from minigrad.core.tangents import DOES_NOT_EXIST, AbstractZero, Thunk, force
from minigrad.core.tracing import Tracer, Wrap, raw_value
from minigrad.core.values import is_array, is_perturbable
from minigrad.errors import callers
from minigrad.explanation.journal import Journal, short_name
from minigrad.explanation.steps import Send, Step
from minigrad.explanation.summary import printable, summarise
from minigrad.transforms.control import ignore, stop_gradient
from minigrad.typing import Args, Array, Function, Kwargs, Tangents

_URGENCY = ("nan", "number", "zeros")


class Watcher(Differentiation):
    """What both modes write down: each rule that runs, and each way out of the trace."""

    def __init__(self, wrap: Wrap, rules: Rules) -> None:
        super().__init__(wrap, rules)
        self.journal = Journal(self.step_of)
        self.made: dict[Hashable, Step] = {}
        self._within: tuple[str, ...] = ()
        self._busy = False  # inside a call that gets a step of its own

    def key(self, tracer: Tracer) -> Hashable:
        """What tells this traced value from all others."""
        raise NotImplementedError

    def step_of(self, x: Array) -> Step | None:
        return self.made.get(self.key(x)) if self.owns(x) else None

    def enter(self, y: Array, **facts: Any) -> Step:
        """Add the step that made `y`."""
        step = self.journal.add(raw_value(y), within=self._within, **facts)
        if self.owns(y):
            self.adopt(y, step)
        elif not is_perturbable(y):
            step.derivative = summarise(DOES_NOT_EXIST)
        return step

    def adopt(self, tracer: Tracer, step: Step) -> None:
        self.made[self.key(tracer)] = step

    def enter_results(self, result: tree.Tree, call: str, **facts: Any) -> list[Step]:
        leaves, structure = tree.flatten(result)
        pairs = zip(leaves, tree.paths(structure, call), strict=True)
        return [self.enter(y, call=printable(path), **facts) for y, path in pairs]

    def apply(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        facts = self.journal.describe(rule.func, args, kwargs)
        result = super().apply(rule, args, kwargs)
        if result is not None:
            self.enter_results(result, rule=rule.kind, plugin=printable(rule.plugin), **facts)
        return result

    def expand(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        plugin = f" [{printable(rule.plugin)}]" * (rule.kind == "decompose")
        outside = self._within
        self._within = (*outside, short_name(rule.func) + plugin)
        try:
            return super().expand(rule, args, kwargs)
        finally:
            self._within = outside

    def call_as_constant(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        facts = self.journal.describe(rule.func, args, kwargs)
        with self._one_step():
            result = super().call_as_constant(rule, args, kwargs)
        cut = f"the non-differentiable call {short_name(rule.func)}"
        self.enter_results(result, rule=rule.kind, plugin=printable(rule.plugin), cut=cut, **facts)
        return result

    def process(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        if self._busy or not is_paused(self):
            return super().process(func, args, kwargs)
        facts = self.journal.describe(func, args, kwargs)
        with self._one_step():
            result = super().process(func, args, kwargs)
        self.enter_results(result, rule="ignored", cut=_cutter(self, "ignore"), **facts)
        return result

    def convert(self, tracer: Tracer, to: Function) -> Any:
        result = super().convert(tracer, to)
        if not self._busy:
            cut = _cutter(self, f"the conversion to {short_name(to)}")
            self.enter(result, rule="conversion", cut=cut, **self._facts(to, tracer))
        return result

    def drop_derivative(self, tracer: Tracer) -> Array:
        result = super().drop_derivative(tracer)
        if not self._busy:
            cut = _cutter(self, "a call that uses it as a constant")
            facts = self._facts(ignore if cut == "ignore" else stop_gradient, tracer)
            self.enter(result, rule="constant", cut=cut, **facts)
        return result

    def _facts(self, func: Function, tracer: Tracer) -> dict[str, Any]:
        return self.journal.describe(func, (tracer,), {})

    @contextmanager
    def _one_step(self) -> Iterator[None]:
        before, self._busy = self._busy, True
        try:
            yield
        finally:
            self._busy = before


def _cutter(trace: Watcher, otherwise: str) -> str:
    """Who took a value out of the trace. The engine keeps no note of it, but the stack does."""
    codes = {frame.f_code for _, frame in callers()}
    if Differentiation.call_as_constant.__code__ in codes:
        return "a non-differentiable call in a nested transform"
    if stop_gradient.__code__ in codes and ignore.__code__ not in codes:
        return "stop_gradient"
    return "ignore" if is_paused(trace) else otherwise


class WatchedForward(Watcher, ForwardTrace):
    """Forward mode has no nodes, so a value is known by the identity of its primal."""

    def key(self, tracer: Tracer) -> Hashable:
        return id(tracer.value)

    def adopt(self, tracer: Tracer, step: Step) -> None:
        # A rule may return its argument, so each step gets an object of its own.
        tracer.value = tracer.value.view() if is_array(tracer.value) else tracer.value.copy()
        super().adopt(tracer, step)
        step.derivative = summarise(tracer.payload)

    def apply(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        returned: list[Array] = []

        def call(*args: Any, **kwargs: Any) -> Any:
            result = rule.call(*args, **kwargs)
            if result is not None:
                returned.extend(tree.leaves(result[1]))
            return result

        start = len(self.journal.steps)
        result = super().apply(replace(rule, call=call), args, kwargs)
        made = self.journal.steps[start:]
        for step, dy in zip(made, returned * len(made), strict=False):  # one may stand for all
            if isinstance(dy, AbstractZero):
                step.derivative = summarise(dy)
                step.cut = f"the rule for {step.operation}, which returned {dy!r}"
        return result


class WatchedReverse(Watcher, ReverseTrace):
    """It keeps its first tape for good, so a checkpoint's steps stay on it and can be shown."""

    def __setattr__(self, name: str, value: object) -> None:
        if name != "tape" or not hasattr(self, name):
            super().__setattr__(name, value)

    def key(self, tracer: Tracer) -> Hashable:
        node: Node = tracer.payload
        return node


def _nodes(nodes: Node | Nodes) -> list[Node]:
    return [nodes] if isinstance(nodes, Node) else [node for node in nodes.leaves if node]


class WatchedSweep(Sweep):
    """Notes each step's cotangent as its pullback is called, and what that pullback sends on."""

    def __init__(self, made: dict[Hashable, Step]) -> None:
        super().__init__()
        self.made = made
        self.senders: list[Step] = []  # the results of one call; none while outputs are seeded

    def run(self, backwards: Iterable[TapeEntry]) -> None:
        super().run(map(self._announce, backwards))

    def _announce(self, entry: TapeEntry) -> TapeEntry:
        output, pullback, parents, rule = entry
        reached = [self.made[node] for node in _nodes(output) if node in self.totals]
        # The first speaks for all, so it is the one that a NaN or a number would come from.
        self.senders = sorted(reached, key=lambda s: _URGENCY.index(s.derivative.kind))

        def thunks(dy: Array) -> Tangents:  # a plain array would take a short cut past `receive`
            return tuple(Thunk(partial(force, cotangent)) for cotangent in pullback(dy))

        return output, thunks, parents, rule

    def add(self, node: Node, cotangent: Array) -> None:
        sent = summarise(cotangent)
        super().add(node, cotangent)
        step = self.made[node]
        step.derivative = summarise(self.totals[node])
        if self.senders:
            self.senders[0].sends.append(Send(step.index, sent, step.derivative))
        else:
            step.seed = step.derivative

    def receive(self, parent: Node | Nodes, cotangent: Array, rule: Rule) -> None:
        cotangent = force(cotangent)  # an increment too, so that its own share can be shown
        if isinstance(cotangent, AbstractZero):
            for sender, node in product(self.senders, _nodes(parent)):
                step = self.made[node]
                sender.sends.append(Send(step.index, summarise(cotangent), step.derivative))
        super().receive(parent, cotangent, rule)
