"""Functions that choose between their arguments."""

import numpy as np

from minigrad.core.tangents import ZERO, AbstractZero
from minigrad.core.values import broadcast, sum_to_shape
from minigrad.registry.ruleset import RuleSet
from minigrad.rules.common import Batched, Wanted, shape_of
from minigrad.transforms.batching import aligned
from minigrad.typing import Array, Pullback, Tangents

rules = RuleSet(pure=True)


@rules.frule(np.where)
def where_frule(tangents: Tangents, condition: Array, *choices: Array) -> tuple[Array, Array]:
    y: Array = np.where(condition, *choices)
    if all(isinstance(t, AbstractZero) for t in tangents[1:]):
        return y, ZERO
    dy: Array = np.where(
        condition, *(0 if isinstance(t, AbstractZero) else t for t in tangents[1:])
    )
    return y, dy if dy.shape == y.shape else broadcast(dy, y.shape)


@rules.rrule(np.where, selective=True)
def where_rrule(wanted: Wanted, condition: Array, *choices: Array) -> tuple[Array, Pullback]:
    shapes = [shape_of(choice) for choice in choices]

    def where_pullback(dy: Array) -> Tangents:
        # Selecting, not multiplying by a mask, keeps a NaN on its own side.
        return (
            ZERO,
            sum_to_shape(np.where(condition, dy, 0), shapes[0]) if wanted[1] else ZERO,
            sum_to_shape(np.where(condition, 0, dy), shapes[1]) if wanted[2] else ZERO,
        )

    return np.where(condition, *choices), where_pullback


@rules.batch(np.where)
def where_batch(batched: Batched, *args: Array) -> Array:
    return np.where(*aligned(batched, args)) if len(args) == 3 else None


def share(y: Array, own: Array, other: Array) -> Array:
    """1 where `own` alone gave the result, ½ at a tie, else 0."""
    return (y == own).astype(y.dtype) / (1 + (y == other).astype(y.dtype))


for extreme in (np.maximum, np.minimum):
    rules.scalar_rule(extreme, share, lambda y, a, b: share(y, b, a))
