"""Reverse mode, second half: call the pullbacks, last first, and add up the cotangents."""

from collections.abc import Iterable

import numpy as np

from minigrad.core.reverse import Node, TapeEntry
from minigrad.core.rule import Rule
from minigrad.core.tangents import AbstractZero, force
from minigrad.core.values import PLAIN, as_value, broadcasts_to, cast, sum_to_shape
from minigrad.errors import EscapedTracerError, messages
from minigrad.typing import Array


class Sweep:
    """One backward pass. `add` the cotangent of the output, `run` the tape, and read `totals`."""

    def __init__(self) -> None:
        # The sum of the cotangents so far. A node that gets none has no path to the output.
        self.totals: dict[Node, Array] = {}

    def run(self, backwards: Iterable[TapeEntry]) -> None:
        totals = self.totals
        for output, pullback, parents, rule in backwards:
            # Every use of the output lies later on the tape, so its total is complete.
            if type(output) is Node and not rule.writes:  # the usual case of `take`
                dy = totals.pop(output, None)
            else:
                dy = self.take(output, rule)
            if dy is None:
                continue

            try:
                cotangents = pullback(dy)
            except EscapedTracerError as error:
                raise messages.escaped_in_pullback(rule, error)  # noqa: B904
            if type(cotangents) is not tuple or len(cotangents) != len(parents):
                messages.check_cotangents(rule, cotangents, len(parents))

            for position, parent in enumerate(parents):
                if parent is None:
                    continue
                cotangent = cotangents[position]
                if not (
                    type(cotangent) in PLAIN
                    and cotangent.shape == parent.shape
                    and cotangent.dtype is parent.dtype
                ):
                    self.receive(parent, cotangent, rule)
                elif parent in totals:
                    self.add(parent, cotangent)
                else:
                    totals[parent] = cotangent

    def take(self, output: Node, rule: Rule) -> Array:
        """Remove a total for the rule's pullback. Return `None` if there is none."""
        dy = self.totals.pop(output, None)
        if rule.writes and dy is not None and not isinstance(dy, np.generic):
            return np.copy(dy)  # pullbacks pass arrays on, so this may be another node's total too
        return dy

    def add(self, node: Node, cotangent: Array) -> None:
        """Add a cotangent that has the node's shape and dtype."""
        total = self.totals.get(node)
        self.totals[node] = cotangent if total is None else total + cotangent

    def receive(self, parent: Node, cotangent: Array, rule: Rule) -> None:
        """Add a cotangent that is not ready: a thunk, a symbolic zero, or one to be fitted."""
        cotangent = force(cotangent)
        if not isinstance(cotangent, AbstractZero):
            self.add(parent, fit(as_value(cotangent), parent, rule))


def fit(cotangent: Array, node: Node, rule: Rule) -> Array:
    """Give a cotangent its node's dtype and, if the rule is elementwise, undo broadcasting."""
    shape = getattr(cotangent, "shape", None)
    if shape != node.shape:
        if shape is None or not (rule.elementwise and broadcasts_to(node.shape, shape)):
            raise messages.misshapen_cotangent(rule, cotangent, node.shape)
        cotangent = sum_to_shape(cotangent, node.shape)
    return cast(cotangent, node.dtype)
