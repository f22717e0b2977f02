"""Reverse mode, second half: call the pullbacks, last first, and add up the cotangents."""

from collections.abc import Iterable

from numpy import float64, ndarray

from minigrad import tree
from minigrad.core.reverse import Node, Nodes, TapeEntry
from minigrad.core.rule import Rule
from minigrad.core.tangents import ZERO, AbstractZero, Increment, force
from minigrad.core.values import as_value, broadcasts_to, cast, copied, sum_to_shape
from minigrad.typing import Array

_PLAIN = frozenset({ndarray, float64})


class Sweep:
    """One backward pass. A node that gets no total has no path to the output."""

    def __init__(self) -> None:
        self.totals: dict[Node, Array] = {}
        # Pullbacks pass arrays on, so a total may be updated in place only if it is listed here.
        self.owned: set[Node] = set()

    def run(self, backwards: Iterable[TapeEntry]) -> None:
        totals = self.totals
        for output, pullback, parents, rule in backwards:
            if type(output) is Node:
                if output not in totals:
                    continue
                dy = self.take(output) if rule.writes else totals.pop(output)
            elif (dy := self.gather(output, rule)) is None:  # type: ignore[arg-type]
                continue

            for parent, cotangent in zip(parents, pullback(dy)):  # noqa: B905 (checked already)
                if parent is None:
                    continue
                if not (
                    type(cotangent) in _PLAIN
                    and type(parent) is Node
                    and cotangent.shape == parent.shape
                    and cotangent.dtype is parent.dtype
                ):
                    self.receive(parent, cotangent, rule)
                elif parent in totals:  # these two are the common cases of `receive`
                    self.add(parent, cotangent)
                else:
                    totals[parent] = cotangent

    def gather(self, outputs: Nodes, rule: Rule) -> tree.Tree:
        """A cotangent for each output, `Zero()` for an unused one; `None` if all are unused."""
        if not any(node in self.totals for node in outputs.leaves):
            return None
        take = self.take if rule.writes else self.totals.pop
        found = [take(node) if node and node in self.totals else ZERO for node in outputs.leaves]
        return tree.unflatten(outputs.structure, found)

    def take(self, node: Node) -> Array:
        """Remove a node's total, and return it as an array that nothing else holds."""
        total = self.totals.pop(node)
        return total if node in self.owned else copied(total)

    def add(self, node: Node, cotangent: Array) -> None:
        """Add a cotangent that has the node's shape and dtype."""
        total = self.totals.get(node)
        if total is None:
            self.totals[node] = cotangent
        elif type(total) is not ndarray or type(cotangent) is not ndarray:
            self.totals[node] = total + cotangent
            self.owned.discard(node)
        elif node in self.owned:
            total += cotangent
        else:
            self.totals[node] = total + cotangent
            self.owned.add(node)

    def receive(self, parent: Node | Nodes, cotangent: Array, rule: Rule) -> None:
        """Add whatever a pullback returned for one argument."""
        if isinstance(parent, Node) and isinstance(cotangent, Increment):
            started = parent in self.totals
            total = cotangent.add_into(self.take(parent)) if started else cotangent.compute()
            self.totals[parent] = total
            self.owned.add(parent)
            return
        cotangent = force(cotangent)
        if isinstance(cotangent, AbstractZero):
            return
        if isinstance(parent, Node):
            self.add(parent, fit(as_value(cotangent), parent, rule))
            return
        try:
            leaves = tree.leaves_like(parent.structure, cotangent, AbstractZero)
        except tree.Mismatch as mismatch:
            fault = f"returned a cotangent unlike its argument: {mismatch}"
            raise rule.error(fault, "Give the cotangent the structure of the argument.") from None
        for node, leaf in zip(parent.leaves, leaves, strict=True):
            if node is not None:
                self.receive(node, leaf, rule)


def fit(cotangent: Array, node: Node, rule: Rule) -> Array:
    """Give a cotangent its node's dtype and, if the rule is elementwise, undo broadcasting."""
    shape = getattr(cotangent, "shape", None)
    if shape != node.shape:
        if shape is None or not (rule.elementwise and broadcasts_to(node.shape, shape)):
            got = f"type {type(cotangent).__name__}" if shape is None else f"shape {shape}"
            raise rule.error(
                f"returned a cotangent of {got} for an argument of shape {node.shape}",
                "Return the argument's shape (mg.unbroadcast(g, like) helps), or mg.Zero().",
            )
        cotangent = sum_to_shape(cotangent, node.shape)
    return cast(cotangent, node.dtype)
