"""Sums, means and extremes over axes."""

import math

import numpy as np

from minigrad.core.values import broadcast
from minigrad.registry.ruleset import RuleSet
from minigrad.rules.common import Axis, Batched, Wanted, axes_of, batched_axes
from minigrad.typing import Array, Function, Pullback, Tangents

rules = RuleSet(pure=True)


def with_kept_axes(y: Array, shape: tuple[int, ...], axis: Axis) -> Array:
    """A reduction's result, with the reduced axes back at length 1 so that it broadcasts."""
    if not y.shape:
        return y
    axes = axes_of(axis, len(shape))
    return y.reshape([1 if a in axes else size for a, size in enumerate(shape)])


def batch_reduction(reduce: Function) -> None:
    @rules.batch(reduce)
    def reduction_batch(
        batched: Batched, x: Array, axis: Axis = None, keepdims: bool = False
    ) -> Array:
        return reduce(x, axis=batched_axes(axis, x), keepdims=keepdims)


def sum_rules(reduce: Function, method: str, average: bool) -> None:
    @rules.frule(reduce)
    def sum_frule(
        tangents: Tangents, x: Array, axis: Axis = None, keepdims: bool = False
    ) -> tuple[Array, Array]:
        return reduce(x, axis, keepdims=keepdims), reduce(tangents[0], axis, keepdims=keepdims)

    @rules.rrule(reduce, selective=True)
    def sum_rrule(
        wanted: Wanted, x: Array, axis: Axis = None, keepdims: bool = False
    ) -> tuple[Array, Pullback]:
        shape = x.shape

        def sum_pullback(dy: Array) -> Tangents:
            if average:
                dy = dy / max(1, math.prod(shape[a] for a in axes_of(axis, len(shape))))
            return (broadcast(with_kept_axes(dy, shape, axis), shape),)

        return getattr(x, method)(axis=axis, keepdims=keepdims), sum_pullback

    batch_reduction(reduce)


def extreme_rules(reduce: Function) -> None:
    def shares(x: Array, y: Array, axis: Axis) -> Array:
        """Each entry's weight in the result: ties share equally."""
        hits = (x == with_kept_axes(y, x.shape, axis)).astype(x.dtype)
        return hits / hits.sum(axis=axis, keepdims=True)

    @rules.frule(reduce)
    def extreme_frule(
        tangents: Tangents, x: Array, axis: Axis = None, keepdims: bool = False
    ) -> tuple[Array, Array]:
        y = reduce(x, axis, keepdims=keepdims)
        return y, np.sum(tangents[0] * shares(x, y, axis), axis, keepdims=keepdims)

    @rules.rrule(reduce)
    def extreme_rrule(
        x: Array, axis: Axis = None, keepdims: bool = False
    ) -> tuple[Array, Pullback]:
        y = reduce(x, axis, keepdims=keepdims)
        return y, lambda dy: (with_kept_axes(dy, x.shape, axis) * shares(x, y, axis),)

    batch_reduction(reduce)


sum_rules(np.sum, "sum", average=False)
sum_rules(np.mean, "mean", average=True)
extreme_rules(np.max)
extreme_rules(np.min)
