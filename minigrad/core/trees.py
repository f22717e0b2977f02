"""Both modes for calls that take or return a tree: a list, tuple or dict of arrays.

`np.concatenate` takes a list, and `np.linalg.eigh` returns a tuple. Each subclass takes such a tree
apart, leaves each leaf to the class that it extends, and puts the tree together again.
"""

from minigrad import tree
from minigrad.core.forward import ForwardTrace
from minigrad.core.reverse import Node, ReverseTrace
from minigrad.core.rule import Rule
from minigrad.core.sweep import Sweep
from minigrad.core.tangents import DOES_NOT_EXIST, ZERO, AbstractZero, DoesNotExist, force
from minigrad.core.tracing import Tracer
from minigrad.core.values import is_perturbable
from minigrad.errors import messages
from minigrad.typing import Array

tree.NoDerivative.register(DoesNotExist)


def zero_tangent(x: tree.Tree) -> tree.Tree:
    """The tangent of a constant: `Zero()` wherever it could be perturbed, else `DoesNotExist()`."""
    if not tree.is_container(x):
        return ZERO if is_perturbable(x) else DOES_NOT_EXIST
    if tree.may_hold_arrays(x) and any(map(is_perturbable, tree.leaves(x))):
        return tree.map_leaves(zero_tangent, x)
    return DOES_NOT_EXIST


class TreeForwardTrace(ForwardTrace):
    """The tangent of a tree is a tree of tangents."""

    def split(self, arg: tree.Tree) -> tuple[tree.Tree, tree.Tree, bool]:
        if isinstance(arg, Tracer) and arg._owner is self:
            return arg._value, arg._payload, arg._payload is not ZERO
        if not tree.may_hold_arrays(arg):
            return super().split(arg)
        leaves, structure = tree.flatten(arg)
        if not any(map(self.owns, leaves)):
            return tree.map_leaves(self.keep, arg), zero_tangent(arg), False
        primals, tangents, moves = zip(*map(self.split, leaves), strict=True)
        return tree.unflatten(structure, primals), tree.unflatten(structure, tangents), any(moves)

    def join(self, rule: Rule, y: tree.Tree, dy: tree.Tree) -> tree.Tree:
        if not tree.is_container(y) and not tree.is_container(dy):
            return super().join(rule, y, dy)
        outputs, structure = tree.flatten(y)
        try:
            tangents = tree.leaves_like(structure, dy, AbstractZero)
        except tree.Mismatch as mismatch:
            raise messages.mismatched_tangents(rule, mismatch) from None
        pairs = zip(outputs, tangents, strict=True)
        return tree.unflatten(structure, [self.join(rule, *pair) for pair in pairs])


class TreeNode(Node):
    """The nodes of a tree of values. A leaf that is a constant has `None`."""

    __slots__ = ("leaves", "structure")

    def __init__(self, structure: tree.Structure, leaves: list[Node | None]) -> None:
        self.structure, self.leaves = structure, leaves
        self.shape = (-1,)  # no array has it, so the sweep hands every cotangent to `receive`


def leaf_nodes(node: Node | None) -> list[Node]:
    leaves = node.leaves if isinstance(node, TreeNode) else [node]
    return [leaf for leaf in leaves if leaf is not None]


class TreeReverseTrace(ReverseTrace):
    """A tree is one parent or one output on the tape."""

    def split(self, arg: tree.Tree) -> tuple[tree.Tree, Node | None]:
        if not tree.may_hold_arrays(arg):
            return self.keep(arg), None
        primal = tree.map_leaves(lambda x: x._value if self.owns(x) else self.keep(x), arg)
        return primal, self._node_of(*tree.flatten(arg))

    def join(self, rule: Rule, y: tree.Tree) -> tuple[tree.Tree, Node | None]:
        if not tree.is_container(y):
            return super().join(rule, y)
        leaves, structure = tree.flatten(y)
        outputs = [self.join(rule, leaf)[0] for leaf in leaves]
        return tree.unflatten(structure, outputs), self._node_of(outputs, structure)

    def _node_of(self, leaves: list[Array], structure: tree.Structure) -> TreeNode | None:
        nodes = [leaf._payload if self.owns(leaf) else None for leaf in leaves]
        return TreeNode(structure, nodes) if any(nodes) else None


class TreeSweep(Sweep):
    """Only leaves have totals."""

    def take(self, output: Node, rule: Rule) -> tree.Tree:
        """A cotangent for each output, `Zero()` for an unused one; `None` if all are unused."""
        if not isinstance(output, TreeNode):
            return super().take(output, rule)
        found = [None if node is None else self.take(node, rule) for node in output.leaves]
        if all(dy is None for dy in found):
            return None
        return tree.unflatten(output.structure, [ZERO if dy is None else dy for dy in found])

    def receive(self, parent: Node, cotangent: tree.Tree, rule: Rule) -> None:
        if not isinstance(parent, TreeNode):
            return super().receive(parent, cotangent, rule)
        try:
            leaves = tree.leaves_like(parent.structure, force(cotangent), AbstractZero)
        except tree.Mismatch as mismatch:
            raise messages.mismatched_cotangents(rule, mismatch) from None
        for node, leaf in zip(parent.leaves, leaves, strict=True):
            if node is not None:
                self.receive(node, leaf, rule)
