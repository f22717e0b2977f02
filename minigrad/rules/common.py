"""Types and helpers that the rules of several subjects share."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.lib.array_utils import normalize_axis_tuple

from minigrad import AbstractZero
from minigrad.extend import with_batch_axis, zeros
from minigrad.typing import Array, Function

Axis: TypeAlias = int | Sequence[int] | None
Batched: TypeAlias = tuple[Any, ...]  # for each argument of a batch rule: is it batched?
Wanted: TypeAlias = Sequence[Any]  # for each argument of a selective rrule: is it differentiated?


def for_each(register: Function, *funcs: Function) -> Callable[[Function], Function]:
    """Register one rule for several functions. Its first argument is the one that was called."""

    def decorate(rule: Function) -> Function:
        for func in funcs:
            register(func)(functools.partial(rule, func))
        return rule

    return decorate


def shape_of(x: Array) -> tuple[int, ...]:
    """`np.shape` without the dispatch. A Python number has no axes."""
    return getattr(x, "shape", ())


def example_shape(x: Array, is_batched: bool) -> tuple[int, ...]:
    return shape_of(x)[1:] if is_batched else shape_of(x)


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


def flatten_examples(batch: Array) -> Array:
    """`np.ravel` of each example. A length of -1 would be ambiguous for an empty batch."""
    return batch.reshape(len(batch), math.prod(batch.shape[1:]))


def list_of_batches(batched: Any, arrays: Array) -> list[Array]:
    """A batch for each item of a sequence argument, which is a list of arrays or one array."""
    if not isinstance(arrays, (list, tuple)):
        return [arrays[:, i] for i in range(arrays.shape[1])]
    size = len(arrays[batched.index(True)])
    return [with_batch_axis(x, flag, size) for x, flag in zip(arrays, batched, strict=True)]


def or_zeros(tangent: Array, primal: Array, like: Array) -> Array:
    """A symbolic zero becomes an array with `primal`'s shape and `like`'s dtype and device."""
    if isinstance(tangent, AbstractZero):
        return zeros(shape_of(primal), like.dtype, like)
    return tangent


def is_complex(x: Array) -> bool:
    return x.dtype.kind == "c" if hasattr(x, "dtype") else isinstance(x, complex)
