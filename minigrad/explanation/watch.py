"""An observer of a differentiation, and a sweep, that write down what the engine does."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from minigrad import tree
from minigrad.array.accumulation import InPlaceSweep
from minigrad.core.differentiation import Differentiation
from minigrad.core.observer import Observer
from minigrad.core.pausing import is_paused
from minigrad.core.reverse import Node, TapeEntry
from minigrad.core.rule import Rule, Run
from minigrad.core.tangents import DOES_NOT_EXIST, AbstractZero, Thunk, force
from minigrad.core.tracing import Tracer
from minigrad.core.trees import leaf_nodes
from minigrad.core.unwrapping import raw_value
from minigrad.core.values import is_array, is_perturbable
from minigrad.errors import messages
from minigrad.errors.location import callers
from minigrad.explanation.journal import Journal, short_name
from minigrad.explanation.steps import Send, Step
from minigrad.explanation.summary import printable, summarise
from minigrad.registry.adapt import call_rule, call_without_derivative
from minigrad.transforms.control import ignore, stop_gradient
from minigrad.typing import Args, Array, Function, Kwargs, Tangents

_URGENCY = ("nan", "number", "zeros")


class Watcher(Observer):
    """What both modes write down: each rule that runs, and each way out of the trace."""

    needs_whole_tape = True

    def __init__(self, trace: Differentiation) -> None:
        self.trace = trace
        self.journal = Journal(self.step_of)
        self.made: dict[Hashable, Step] = {}
        self._within: tuple[str, ...] = ()
        self._busy = False  # inside a call that gets a step of its own

    def key(self, tracer: Tracer) -> Hashable:
        """What tells this traced value from all others: in reverse mode, its node."""
        node: Node = tracer.payload
        return node

    def step_of(self, x: Array) -> Step | None:
        return self.made.get(self.key(x)) if self.trace.owns(x) else None

    def enter(self, y: Array, **facts: Any) -> Step:
        """Add the step that made `y`."""
        step = self.journal.add(raw_value(y), within=self._within, **facts)
        if self.trace.owns(y):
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

    def around(self, run: Run, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        if self._busy:
            return run(rule, args, kwargs)
        if rule.kind in ("decompose", "body"):
            return self._within_expansion(run, rule, args, kwargs)
        facts = self.journal.describe(rule.func, args, kwargs)
        if rule.kind == "ignored":
            facts["cut"] = _cutter(self.trace, "ignore")
        elif rule.kind == "non_differentiable":
            facts["cut"] = f"the non-differentiable call {short_name(rule.func)}"
        self._busy = True
        try:
            result = run(rule, args, kwargs)
        finally:
            self._busy = False
        if result is not None or "cut" in facts:
            self.enter_results(result, rule=rule.kind, plugin=printable(rule.plugin), **facts)
        return result

    def _within_expansion(self, run: Run, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        name, outside = short_name(rule.func), self._within
        if rule.kind == "decompose":
            name += f" [{printable(rule.plugin)}]"
        self._within = (*outside, name)
        try:
            return run(rule, args, kwargs)
        finally:
            self._within = outside

    def unwrapped(self, tracer: Tracer, result: Any, to: Function | None) -> None:
        if self._busy:
            return
        if to is None:
            kind, cut = "constant", _cutter(self.trace, "a call that uses it as a constant")
            to = ignore if cut == "ignore" else stop_gradient
        else:
            kind, cut = "conversion", _cutter(self.trace, f"the conversion to {short_name(to)}")
        self.enter(result, rule=kind, cut=cut, **self.journal.describe(to, (tracer,), {}))


def _cutter(trace: Differentiation, otherwise: str) -> str:
    """Who took a value out of the trace. The engine keeps no note of it, but the stack does."""
    codes = {frame.f_code for frame in callers()}
    if call_without_derivative.__code__ in codes:
        return "a non-differentiable call in a nested transform"
    if stop_gradient.__code__ in codes and ignore.__code__ not in codes:
        return "stop_gradient"
    return "ignore" if is_paused(trace) else otherwise


class ForwardWatcher(Watcher):
    """Forward mode has no nodes, so a value is known by the identity of its primal."""

    def key(self, tracer: Tracer) -> Hashable:
        return id(tracer.value)

    def adopt(self, tracer: Tracer, step: Step) -> None:
        # A rule may return its argument, so each step gets an object of its own.
        tracer.value = tracer.value.view() if is_array(tracer.value) else tracer.value.copy()
        super().adopt(tracer, step)
        step.derivative = summarise(tracer.payload)

    def around(self, run: Run, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        if rule.kind != "frule":
            return super().around(run, rule, args, kwargs)
        returned: list[Array] = []

        def call(tangents: Tangents, /, *args: Any, **kwargs: Any) -> Any:
            result = call_rule(rule, tangents, args, kwargs)
            if result is not None:
                returned.extend(tree.leaves(result[1]))
            return result

        start = len(self.journal.steps)
        result = super().around(run, replace(rule, call=call), args, kwargs)
        made = self.journal.steps[start:]
        for step, dy in zip(made, returned * len(made), strict=False):  # one may stand for all
            if isinstance(dy, AbstractZero):
                step.derivative = summarise(dy)
                step.cut = f"the rule for {step.operation}, which returned {dy!r}"
        return result


class WatchedSweep(InPlaceSweep):
    """Notes each step's cotangent as its pullback is called, and what that pullback sends on."""

    def __init__(self, made: dict[Hashable, Step]) -> None:
        super().__init__()
        self.made = made
        self.senders: list[Step] = []  # the results of one call; none while outputs are seeded

    def run(self, backwards: Iterable[TapeEntry]) -> None:
        super().run(map(self._announce, backwards))

    def _announce(self, entry: TapeEntry) -> TapeEntry:
        output, pullback, parents, rule = entry
        reached = [self.made[node] for node in leaf_nodes(output) if node in self.totals]
        # The first speaks for all, so it is the one that a NaN or a number would come from.
        self.senders = sorted(reached, key=lambda s: _URGENCY.index(s.derivative.kind))

        def thunks(dy: Array) -> Tangents:  # a plain array would take a short cut past `receive`
            cotangents = pullback(dy)
            messages.check_cotangents(rule, cotangents, len(parents))
            return tuple(Thunk(partial(force, cotangent)) for cotangent in cotangents)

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

    def receive(self, parent: Node, cotangent: Array, rule: Rule) -> None:
        cotangent = force(cotangent)  # an increment too, so that its own share can be shown
        if isinstance(cotangent, AbstractZero):
            for sender, node in product(self.senders, leaf_nodes(parent)):
                step = self.made[node]
                sender.sends.append(Send(step.index, summarise(cotangent), step.derivative))
        super().receive(parent, cotangent, rule)
