"""Small helpers that the families of rules share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.lib.array_utils import normalize_axis_tuple

from minigrad import AbstractZero
from minigrad.extend import zeros
from minigrad.typing import Array

Axis: TypeAlias = int | Sequence[int] | None
Batched: TypeAlias = tuple[Any, ...]  # for each argument of a batch rule: is it batched?
Wanted: TypeAlias = Sequence[Any]  # for each argument of a selective rrule: is it differentiated?


def shape_of(x: Array) -> tuple[int, ...]:
    """`np.shape` without the dispatch. A Python number has no axes."""
    return getattr(x, "shape", ())


def axes_of(axis: Axis, ndim: int) -> tuple[int, ...]:
    """The axes that a reduction's `axis` names, each counted from the front."""
    if axis is None or (ndim == 0 and axis in (0, -1)):
        return tuple(range(ndim))
    if type(axis) is int and 0 <= axis < ndim:
        return (axis,)
    return tuple(normalize_axis_tuple(axis, ndim))


def batched_axes(axis: Axis, batch: Array) -> tuple[int, ...]:
    """The axes of a batch that `axis` names in one example."""
    return tuple(a + 1 for a in axes_of(axis, batch.ndim - 1))


def or_zeros(tangent: Array, primal: Array, like: Array) -> Array:
    """`tangent` as an array. A symbolic zero gets the shape of `primal`, the rest from `beside`."""
    if isinstance(tangent, AbstractZero):
        return zeros(shape_of(primal), like.dtype, like)
    return tangent


def is_complex(x: Array) -> bool:
    return x.dtype.kind == "c" if hasattr(x, "dtype") else isinstance(x, complex)
