"""The rules behind `mg.hook` and `mg.strong_zeros`."""

from minigrad import tree
from minigrad.core.tangents import DOES_NOT_EXIST, ZERO
from minigrad.core.values import is_perturbable
from minigrad.registry.derived import conj
from minigrad.registry.ruleset import RuleSet
from minigrad.rules.common import Batched, Wanted, with_batch_axis
from minigrad.transforms.derivative_hooks import PerExample, fire, hooked
from minigrad.transforms.direct import materialize
from minigrad.transforms.nans import strong_multiply, times
from minigrad.typing import Array, Function, Pullback, Tangents

rules = RuleSet(pure=True)


def filled(derivative: tree.Tree, x: tree.Tree) -> tree.Tree:
    """A hook on a tree gets zeros for the floats that have no path."""
    primals, structure = tree.flatten(x)
    pairs = zip(tree.leaves(derivative), primals, strict=True)
    found = [
        materialize(d, primal) if is_perturbable(primal) else DOES_NOT_EXIST for d, primal in pairs
    ]
    return tree.unflatten(structure, found)


@rules.frule(hooked)
def hook_frule(tangents: Tangents, x: tree.Tree, *, fn: Function) -> tuple[Array, Array]:
    return x, fire(fn, filled(tangents[0], x))


@rules.rrule(hooked, selective=True)
def hook_rrule(wanted: Wanted, x: tree.Tree, *, fn: Function) -> tuple[Array, Pullback]:
    return x, lambda dy: (fire(fn, filled(dy, x)),)


@rules.batch(hooked)
def hook_batch(batched: Batched, x: tree.Tree, *, fn: Function) -> Array:
    leaves, structure = tree.flatten(x)
    pairs = list(zip(leaves, tree.leaves(batched), strict=True))
    size = next(len(leaf) for leaf, flag in pairs if flag)
    batches = [with_batch_axis(leaf, flag, size) for leaf, flag in pairs]
    return hooked(tree.unflatten(structure, batches), fn=PerExample(fn))


@rules.frule(strong_multiply, elementwise=True)
def strong_frule(tangents: Tangents, a: Array, b: Array) -> tuple[Array, Array]:
    da, db = tangents
    return strong_multiply(a, b), times(da, b) + times(a, db)


@rules.rrule(strong_multiply, selective=True, elementwise=True)
def strong_rrule(wanted: Wanted, a: Array, b: Array) -> tuple[Array, Pullback]:
    for_a, for_b = conj(b) if wanted[0] else ZERO, conj(a) if wanted[1] else ZERO
    return strong_multiply(a, b), lambda dy: (times(dy, for_a), times(dy, for_b))
