"""A sweep that adds cotangents in place, so that a loop over n entries costs O(n) and not O(n²)."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from minigrad.core.reverse import Node
from minigrad.core.rule import Rule
from minigrad.core.tangents import Thunk
from minigrad.core.trees import TreeNode, TreeSweep
from minigrad.core.values import cast
from minigrad.errors import messages
from minigrad.typing import Array


class Increment(Thunk):
    """A cotangent that can add itself into a running total, as that of `x[i]` does in O(1).

    A pullback returns one in place of an array, and the sweep calls one of its functions.
    `compute()` returns the whole cotangent. `add_into(total)` returns the total plus the cotangent,
    and may overwrite `total`. Both must return an array that nothing else holds.
    """

    __slots__ = ("add_into",)

    def __init__(self, compute: Callable[[], Array], add_into: Callable[[Array], Array]) -> None:
        self.compute, self.add_into = compute, add_into


class InPlaceSweep(TreeSweep):
    def __init__(self) -> None:
        super().__init__()
        # Pullbacks pass arrays on, so a total may be overwritten only if it is listed here.
        self.owned: set[Node] = set()

    def take(self, output: Node, rule: Rule) -> Array:
        if output in self.owned:
            return self.totals.pop(output, None)
        return super().take(output, rule)

    def add(self, node: Node, cotangent: Array) -> None:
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

    def receive(self, parent: Node, cotangent: Array, rule: Rule) -> None:
        if not isinstance(cotangent, Increment) or isinstance(parent, TreeNode):
            return super().receive(parent, cotangent, rule)
        total = self.totals.get(parent)
        if total is None:
            total = cotangent.compute()
        elif parent in self.owned:
            total = cotangent.add_into(total)
        else:
            total = cotangent.add_into(np.copy(total))
        if getattr(total, "shape", None) != parent.shape:
            raise messages.misshapen_cotangent(rule, total, parent.shape)
        self.totals[parent] = total if total.dtype is parent.dtype else cast(total, parent.dtype)
        self.owned.add(parent)
