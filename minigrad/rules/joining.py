"""Functions that put several arrays together."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.core.values import as_value
from minigrad.registry.ruleset import RuleSet
from minigrad.rules.common import Batched, Wanted, or_zeros, with_batch_axis
from minigrad.typing import Array, Function, Pullback, Tangents

rules = RuleSet(pure=True)


def join_rules(join: Function, places: Function) -> None:
    """`places(arrays, axis)` gives the index of each array along the joined axis."""

    def is_simple(arrays: Array, axis: int | None) -> bool:
        return isinstance(arrays, (list, tuple)) and axis is not None

    @rules.frule(join)
    def join_frule(tangents: Tangents, arrays: Array, axis: int = 0) -> tuple[Array, Array] | None:
        if not is_simple(arrays, axis):
            return None
        y = join(arrays, axis)
        return y, join([or_zeros(t, x, y) for t, x in zip(tangents[0], arrays, strict=True)], axis)

    @rules.rrule(join, selective=True)
    def join_rrule(wanted: Wanted, arrays: Array, axis: int = 0) -> tuple[Array, Pullback] | None:
        if not is_simple(arrays, axis):
            return None
        y = join(arrays, axis)
        axis = normalize_axis_index(axis, y.ndim)
        before, where = (slice(None),) * axis, places(arrays, axis)
        return y, lambda dy: ([dy[(*before, place) if before else place] for place in where],)

    @rules.batch(join)
    def join_batch(batched: Batched, arrays: Array, axis: int | None = 0) -> Array:
        if not isinstance(arrays, (list, tuple)):
            parts = [arrays[:, i] for i in range(arrays.shape[1])]
        else:
            size = len(arrays[batched[0].index(True)])
            parts = [with_batch_axis(x, b, size) for x, b in zip(arrays, batched[0], strict=True)]
        if axis is None:
            parts, axis = [x.reshape(len(x), math.prod(x.shape[1:])) for x in parts], 0
        rank = parts[0].ndim - (join is np.concatenate)
        return join(parts, normalize_axis_index(axis, rank) + 1)

    @rules.decompose(join)
    def join_with_options(
        arrays: Array, axis: int | None = 0, dtype: Any = None, casting: Any = "same_kind"
    ) -> Array:
        parts = list(arrays)
        dtype = np.result_type(*parts) if dtype is None else dtype
        parts = [as_value(x).astype(dtype, casting=casting, copy=False) for x in parts]
        return join(parts, axis) if axis is not None else join([np.ravel(x) for x in parts])


def spans(arrays: Sequence[Array], axis: int) -> list[slice]:
    ends = itertools.accumulate((x.shape[axis] for x in arrays), initial=0)
    return [slice(start, stop) for start, stop in itertools.pairwise(ends)]


join_rules(np.concatenate, spans)
join_rules(np.stack, lambda arrays, axis: range(len(arrays)))
