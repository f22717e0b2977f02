"""Reading and writing entries. Reading and accumulating are each other's adjoints."""

import operator
from typing import Any

import numpy as np

from minigrad import AbstractZero
from minigrad.extend import (
    DOES_NOT_EXIST,
    ZERO,
    Increment,
    accumulate,
    assign,
    cast,
    get_items,
    is_traced,
    may_repeat,
    on_device_of,
    sum_to_shape,
    zeros,
)
from minigrad.rules.common import Wanted, shape_of
from minigrad.rules.indexing import rules
from minigrad.typing import Array, Function, Pullback, Tangents

_PLAIN = (np.ndarray, np.float64, np.float32)


@rules.frule(operator.getitem)
def getitem_frule(tangents: Tangents, x: Array, index: Any) -> tuple[Array, Array]:
    return get_items(x, index), get_items(tangents[0], index)


@rules.rrule(operator.getitem)
def getitem_rrule(x: Array, index: Any) -> tuple[Array, Pullback]:
    shape = x.shape

    def getitem_pullback(dy: Array) -> Tangents:
        def add_into(total: Array) -> Array:
            if type(total) is np.ndarray and type(dy) in _PLAIN and type(index) in (int, slice):
                total[index] += dy  # the common case of the line below
                return total
            return accumulate(total, index, dy, inplace=True)

        return Increment(lambda: add_into(zeros(shape, dy.dtype, dy)), add_into), DOES_NOT_EXIST

    return get_items(x, index), getitem_pullback


def write_frule(how: Function) -> None:
    @rules.frule(how)
    def frule(
        tangents: Tangents, x: Array, index: Any, value: Array, inplace: bool = False
    ) -> tuple[Array, Array]:
        dx, _, dvalue = tangents
        y = how(x, index, value, inplace=inplace)
        if y.dtype.kind not in "fc":
            return y, DOES_NOT_EXIST
        if isinstance(dx, AbstractZero):
            dx, inplace = zeros(y.shape, y.dtype, y), True
        dvalue = 0 if isinstance(dvalue, AbstractZero) else cast(dvalue, y.dtype)
        return y, how(dx, index, dvalue, inplace=inplace)


write_frule(assign)
write_frule(accumulate)


def to_value(selected: Array, shape: tuple[int, ...]) -> Array:
    """The cotangent of a written value. NumPy lets it have extra leading axes of length 1."""
    if len(shape) > selected.ndim:
        selected = selected.reshape((1,) * (len(shape) - selected.ndim) + selected.shape)
    return sum_to_shape(selected, shape)


def last_writes(selected: Array, shape: tuple[int, ...], index: Any) -> Array:
    """Where an index repeats, the last write stands and the others have no effect."""
    turns = on_device_of(selected, np.arange(selected.size).reshape(selected.shape))
    is_plain = type(turns) is np.ndarray and not is_traced(index)
    marks = np.empty(shape, np.intp) if is_plain else zeros(shape, turns.dtype, turns)
    stood = get_items(assign(marks, index, turns, inplace=True), index) == turns
    return np.where(stood, selected, 0)


@rules.rrule(assign, selective=True, writes=True)
def assign_rrule(
    wanted: Wanted, x: Array, index: Any, value: Array, inplace: bool = False
) -> tuple[Array, Pullback]:
    value_shape = shape_of(value)

    def assign_pullback(dy: Array) -> Tangents:
        dvalue = ZERO
        if wanted[2]:
            selected = get_items(dy, index).copy()  # `dy` is about to be overwritten
            if may_repeat(index):
                selected = last_writes(selected, dy.shape, index)
            dvalue = to_value(selected, value_shape)

        def cleared() -> Array:
            return assign(dy, index, 0, inplace=True)

        return handed_over(cleared), DOES_NOT_EXIST, dvalue

    # A constant `x` is a copy that the trace may share with other calls.
    return assign(x, index, value, inplace=inplace and bool(wanted[0])), assign_pullback


@rules.rrule(accumulate, selective=True, writes=True)
def accumulate_rrule(
    wanted: Wanted, x: Array, index: Any, value: Array, inplace: bool = False
) -> tuple[Array, Pullback]:
    value_shape = shape_of(value)

    def accumulate_pullback(dy: Array) -> Tangents:
        dvalue = to_value(get_items(dy, index).copy(), value_shape) if wanted[2] else ZERO
        return handed_over(lambda: dy), DOES_NOT_EXIST, dvalue

    return accumulate(x, index, value, inplace=inplace and bool(wanted[0])), accumulate_pullback


def handed_over(compute: Function) -> Increment:
    """Give the sweep a cotangent that nothing else holds, so the next write need not copy it."""
    return Increment(compute, lambda total: accumulate(total, ..., compute(), inplace=True))
