"""What a program checks as it runs: that the data still takes the path that was recorded."""

from typing import Any

import numpy as np

from minigrad import tree
from minigrad.compiler.opaque import OpaqueFailure
from minigrad.core.values import is_value
from minigrad.operands.conversion import has_units
from minigrad.reach.fingerprints import identical
from minigrad.typing import Args, Function, Kwargs


def is_variable(x: Any) -> bool:
    """Whether a program treats `x` as data. Anything else is fixed when it is recorded."""
    if type(x) is np.ndarray:
        return x.dtype.kind in "biufc"
    if type(x) in (np.float64, float, complex):
        return True
    if type(x) is int:
        return -(2**63) <= x < 2**63  # NumPy gives a larger one another dtype
    return is_value(x) and not has_units(x) and x.dtype.kind in "biufc"


def variables_of(result: tree.Tree) -> list[Any]:
    return [leaf for leaf in tree.leaves(result) if is_variable(leaf)]


def result_type(result: tree.Tree) -> tuple[Any, ...]:
    """All that the rest of a program assumes about a result."""
    if is_variable(result):
        return type(result), getattr(result, "shape", ()), getattr(result, "dtype", None)
    if not tree.is_container(result):
        return (Identical(result),)
    leaves, structure = tree.flatten(result)
    return structure, *map(result_type, leaves)


class Identical:
    """A key that is equal only for values of one type and the same bits: 1 is not 1.0 or True."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identical) and identical(self.value, other.value)

    def __hash__(self) -> int:
        if isinstance(self.value, (float, np.floating)) and self.value != self.value:
            return 0  # each NaN object has a hash of its own
        return hash(slice if type(self.value) is slice else self.value)  # unhashable in 3.11


def guard(value: Any, convert: Function, expected: Any) -> bool:
    """An operation that stands for `bool(value)` or the like, as Python saw it when recording."""
    return identical(convert(value), expected)


def error_of(func: Function, args: Args, kwargs: Kwargs) -> type | None:
    """An operation that stands for a call whose exception the function caught."""
    try:
        func(*args, **kwargs)
    except OpaqueFailure as failure:
        return type(failure.error)
    except Exception as error:
        return type(error)
    return None
