"""Reverse mode, first half: run each rrule, and keep its pullback on a tape.

The tape is a list in the order of execution, so reading it backwards (sweep.py) visits every use
of a value before the operation that made it. That takes no sort and no recursion.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import float64, ndarray

from minigrad.core.differentiation import Differentiation
from minigrad.core.rule import Rule, Rules
from minigrad.core.tracing import IMMUTABLE, Tracer, Wrap
from minigrad.core.values import is_perturbable
from minigrad.errors import messages
from minigrad.typing import Args, Array, Kwargs, Pullback


class Node:
    """A value's identity on the tape. It holds no numbers, so they can be freed."""

    __slots__ = ("dtype", "shape")
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def new_node(value: Array) -> Node:
    node = Node()  # with no __init__, which is slower to call than a function
    node.shape, node.dtype = value.shape, value.dtype
    return node


# One call: the node of its result, its pullback, its parents (the node of each argument, or `None`
# for a constant), and the rule to blame for a wrong cotangent.
TapeEntry: TypeAlias = tuple[Node, Pullback, list[Node | None], Rule]


class ReverseTrace(Differentiation):
    """The payload of a tracer is its node."""

    hook = "rrule"

    def __init__(self, wrap: Wrap, rules: Rules) -> None:
        super().__init__(wrap, rules)
        self.tape: list[TapeEntry] = []

    def new_tracer(self, value: Array) -> Tracer[Node]:
        return self.wrap(self, value, new_node(value))

    def run(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        if rule.kind != "rrule":  # such as a decomposition, whose own calls come back to this trace
            return rule.call(*args, **kwargs)
        parents: list[Node | None] = []
        # A selective rule first gets what is wanted: a node is true, and `None` is false.
        given: list[Array] = [parents] if rule.selective else []
        for arg in args:
            if type(arg) in IMMUTABLE:
                primal, parent = arg, None
            elif type(arg) is ndarray:
                primal, parent = self.keep(arg), None
            elif isinstance(arg, Tracer) and arg._owner is self:
                primal, parent = arg._value, arg._payload
            else:
                primal, parent = self.split(arg)
            given.append(primal)
            parents.append(parent)
        if kwargs:
            kwargs = {name: self.split(value)[0] for name, value in kwargs.items()}

        result = rule.call(*given, **kwargs) if kwargs else rule.call(*given)
        if result is None:
            return None
        if type(result) is not tuple or len(result) != 2 or not callable(result[1]):
            messages.check_result(rule, "rrule", result)
        y, pullback = result
        if type(y) is float64 or (type(y) is ndarray and y.dtype.kind == "f"):
            node = new_node(y)
            self.tape.append((node, pullback, parents, rule))
            return self.wrap(self, y, node)
        y, other_node = self.join(rule, y)
        if other_node is not None:
            self.tape.append((other_node, pullback, parents, rule))
        return y

    def split(self, arg: Array) -> tuple[Array, Node | None]:
        """A constant's primal and its node. trees.py adds containers."""
        return self.keep(arg), None

    def join(self, rule: Rule, y: Array) -> tuple[Array, Node | None]:
        """For a result that is not plain and real: what the caller gets, and its node."""
        y = self.checked_result(rule, y)
        if not is_perturbable(y):
            return y, None
        tracer = self.new_tracer(y)
        return tracer, tracer._payload
