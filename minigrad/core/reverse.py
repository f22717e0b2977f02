"""Reverse mode, first half: run each rrule, and keep its pullback on a tape.

The tape is a list in the order of execution, so reading it backwards (sweep.py) visits every use
of a value before the operation that made it. That takes no sort and no recursion.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import float64, ndarray

from minigrad import tree
from minigrad.core.differentiation import Differentiation
from minigrad.core.rule import Rule, Rules
from minigrad.core.tracing import IMMUTABLE, Tracer, Wrap, is_plain_index
from minigrad.core.values import Constants, is_perturbable
from minigrad.typing import Args, Array, Kwargs, Pullback


class Node:
    """A value's identity on the tape. It holds no numbers, so they can be freed."""

    __slots__ = ("dtype", "shape")

    def __init__(self, value: Array) -> None:
        self.shape: tuple[int, ...] = value.shape
        self.dtype: np.dtype[Any] = value.dtype


class Nodes(NamedTuple):
    """The nodes of a tree of values, such as the arrays of `concatenate`. A constant has `None`."""

    structure: tree.Structure
    leaves: list[Node | None]


# The result, the pullback, the arguments, and the rule to blame for a wrong cotangent.
TapeEntry: TypeAlias = tuple[Node | Nodes, Pullback, list[Node | Nodes | None], Rule]


class ReverseTrace(Differentiation):
    """The link of a tracer is its node."""

    mode, hook = "reverse", "rrule"

    def __init__(self, wrap: Wrap, rules: Rules) -> None:
        super().__init__(wrap, rules)
        self.tape: list[TapeEntry] = []
        self.constants = Constants()

    def new_tracer(self, value: Array) -> Tracer:
        return self.wrap(self, value, Node(value))

    def apply(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        primals: list[Array] = []
        parents: list[Node | Nodes | None] = []
        for arg in args:
            if type(arg) in IMMUTABLE:
                primal, parent = arg, None
            elif isinstance(arg, Tracer) and arg.owner is self:
                primal, parent = arg.value, arg.payload
            elif type(arg) is ndarray:
                primal, parent = self.constants.keep(arg), None
            else:
                primal, parent = self._split(arg)
            primals.append(primal)
            parents.append(parent)
        if kwargs:
            result = rule.call(parents, *primals, **tree.map_leaves(self.constants.keep, kwargs))
        else:
            result = rule.call(parents, *primals)
        if result is None:
            return None

        y, pullback = result
        if type(y) is float64 or (type(y) is ndarray and y.dtype.kind == "f"):
            node = Node(y)  # the common case of the lines below
            self.tape.append((node, pullback, parents, rule))
            return self.wrap(self, y, node)
        outputs, structure = tree.flatten(y)
        outputs = [self.result_of(rule, output) for output in outputs]
        outputs = [self.new_tracer(y) if is_perturbable(y) else y for y in outputs]
        if nodes := self.nodes_of(outputs, structure):
            self.tape.append((nodes, pullback, parents, rule))
        return tree.unflatten(structure, outputs)

    def nodes_of(self, leaves: list[Array], structure: tree.Structure) -> Node | Nodes | None:
        nodes = [leaf.payload if self.owns(leaf) else None for leaf in leaves]
        if not any(nodes):
            return None
        return nodes[0] if structure is tree.LEAF else Nodes(structure, nodes)

    def _split(self, arg: tree.Tree) -> tuple[Array, Node | Nodes | None]:
        """Return the primal and the nodes of a constant, or of a tree that may hold tracers."""
        if is_plain_index(arg):
            return arg, None
        if not tree.is_container(arg):
            return self.constants.keep(arg), None
        primal = tree.map_leaves(lambda x: x.value if self.owns(x) else self.constants.keep(x), arg)
        return primal, self.nodes_of(*tree.flatten(arg))
