"""The rules of a subgraph that has its own pullback, and of a checkpoint's barrier."""

from functools import partial
from typing import Any

from minigrad import tree
from minigrad.core.reverse import Node
from minigrad.core.rule import Rule
from minigrad.core.sweep import fit
from minigrad.core.tangents import ZERO, AbstractZero, force
from minigrad.core.values import as_value, is_perturbable
from minigrad.registry.hookspecs import hookimpl
from minigrad.registry.ruleset import Hook, RuleSet
from minigrad.registry.signatures import keywords_of
from minigrad.transforms.boundary import zeros_like
from minigrad.transforms.recompute import barrier
from minigrad.transforms.reverse import vjp
from minigrad.transforms.subgraph import Subgraph
from minigrad.typing import Array, Function, Pullback, Tangents


def subgraph_rrule(graph: Subgraph, /, *args: Any, **kwargs: Any) -> tuple[Array, Pullback]:
    y = graph(*args, **kwargs)

    def subgraph_pullback(dy: Array) -> Any:
        named = keywords_of(graph.pullback) if kwargs else None
        options = {key: value for key, value in kwargs.items() if named is None or key in named}
        if isinstance(y, (tuple, list)):
            return graph.pullback(args, tuple(y), tuple(dy), **options)
        return graph.pullback(args, (y,), (dy,), **options)

    return y, subgraph_pullback


def subgraph_frule(
    graph: Subgraph, tangents: Tangents, /, *args: Any, **kwargs: Any
) -> tuple[Array, Array]:
    # The pullback is the linear map dy -> Jᴴ dy, so its own pullback is dx -> J dx.
    y, pullback = subgraph_rrule(graph, *args, **kwargs)
    blame = Rule(graph, "rrule", pullback, __name__)
    inputs, structure = tree.flatten(args)
    directions = tree.leaves_like(structure, tangents, AbstractZero)
    moving = [i for i, dx in enumerate(directions) if not isinstance(dx, AbstractZero)]

    def moving_cotangents(dy: Array) -> list[Array]:
        cotangents = tree.map_leaves(force, pullback(dy))
        try:
            found = tree.leaves_like(structure, cotangents, (AbstractZero, type(None)))
        except tree.Mismatch as mismatch:
            fault = f"returned cotangents unlike its arguments: {mismatch}"
            raise blame.error(fault, "Return a tuple with one entry for each input.") from None
        return [
            ZERO
            if isinstance(found[i], AbstractZero)
            else fit(as_value(found[i]), Node(as_value(inputs[i])), blame)
            for i in moving
        ]

    origin = tree.map_leaves(lambda x: zeros_like(as_value(x)) if is_perturbable(x) else ZERO, y)
    _, transpose = vjp(moving_cotangents, origin, disconnected="symbolic")
    return y, transpose([directions[i] for i in moving])[0]


barrier_rules = RuleSet(pure=True)
barrier_rules.linear_rule(barrier, lambda dy: dy)
barrier_rules.batch(barrier)(lambda batched, x: barrier(x))


class Subgraphs:
    """A plugin with hooks of its own, as there is a new primitive for each subgraph."""

    @hookimpl
    def frule(self, func: Function) -> Function | None:
        return self._answer("frule", subgraph_frule, func)

    @hookimpl
    def rrule(self, func: Function) -> Function | None:
        return self._answer("rrule", subgraph_rrule, func)

    @hookimpl
    def batch(self, func: Function) -> Function | None:
        return barrier_rules.lookup("batch", func)

    @staticmethod
    def _answer(hook: Hook, rule: Function, func: Function) -> Function | None:
        return (
            partial(rule, func) if isinstance(func, Subgraph) else barrier_rules.lookup(hook, func)
        )


rules = Subgraphs()
