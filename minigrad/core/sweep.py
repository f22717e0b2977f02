"""Reverse mode, second half: call the pullbacks, last first, and add up the cotangents."""

from collections.abc import Iterable

import numpy as np

from minigrad import tree
from minigrad.core.reverse import Entry, Node, Nodes
from minigrad.core.rule import Rule
from minigrad.core.tangents import ZERO, AbstractZero, Increment, force
from minigrad.core.values import as_value, broadcasts_to, cast, copied, sum_to_shape
from minigrad.typing import Array


class Sweep:
    """One backward pass. A node that gets no total has no path to the output."""

    def __init__(self) -> None:
        self.totals: dict[Node, Array] = {}
        # Pullbacks pass arrays on, so a total may be updated in place only if it is listed here.
        self.owned: set[Node] = set()

    def run(self, backwards: Iterable[Entry]) -> None:
        totals = self.totals
        for output, pullback, parents, rule in backwards:
            if isinstance(output, Node):
                if output not in totals:
                    continue
                dy = self.take(output) if rule.writes else totals.pop(output)
            else:
                if not any(node in totals for node in output.leaves):
                    continue
                take = self.take if rule.writes else totals.pop
                found = [take(node) if node and node in totals else ZERO for node in output.leaves]
                dy = tree.unflatten(output.structure, found)

            for parent, cotangent in zip(parents, pullback(dy), strict=True):
                if parent is None:
                    continue
                if (
                    isinstance(parent, Node)
                    and type(cotangent) in (np.ndarray, np.float64)
                    and cotangent.shape == parent.shape
                    and cotangent.dtype is parent.dtype
                ):
                    self.add(parent, cotangent)  # the common case of `receive`
                else:
                    self.receive(parent, cotangent, rule)

    def take(self, node: Node) -> Array:
        """Remove a node's total, and return it as an array that nothing else holds."""
        total = self.totals.pop(node)
        return total if node in self.owned else copied(total)

    def add(self, node: Node, cotangent: Array) -> None:
        """Add a cotangent that has the node's shape and dtype."""
        total = self.totals.get(node)
        if total is None:
            self.totals[node] = cotangent
        elif type(total) is not np.ndarray or type(cotangent) is not np.ndarray:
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
