"""A recorded program: a straight line of calls, each of whose results is assigned once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.core.values import NUMBERS, is_value, same_bits
from minigrad.typing import Function, Kwargs


class Var:
    """A value that differs between calls. Its type, shape and dtype do not."""

    __slots__ = ("dtype", "kind", "shape")

    def __init__(self, kind: type, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.kind = kind  # such as np.ndarray, np.float64 or float
        self.shape = shape
        self.dtype = dtype

    @classmethod
    def like(cls, value: Any) -> "Var":
        if type(value) in NUMBERS:
            return cls(type(value), (), np.dtype(type(value)))
        return cls(type(value), value.shape, value.dtype)


@dataclass(slots=True, eq=False)
class Op:
    """`outputs = func(*args, **kwargs)`. The arguments are trees of `Var`s and constants."""

    func: Function
    args: tuple[Any, ...]
    kwargs: Kwargs = field(default_factory=dict)
    outputs: tuple[Var, ...] = ()
    # None if the result is one value. Otherwise `outputs` are the variable leaves of this tree.
    structure: tree.Structure | None = None
    # A guard: unless `outline(result)` is the same as this, the program does not apply.
    expected: Any = None

    def inputs(self) -> Iterator[Var]:
        for arg in (*self.args, *self.kwargs.values()):
            if type(arg) is Var:
                yield arg
            elif tree.is_container(arg):
                yield from (leaf for leaf in tree.leaves(arg) if type(leaf) is Var)


@dataclass
class Program:
    name: str
    inputs: list[Var]
    ops: list[Op]
    outputs: list[Any]  # `Var`s and constants


def is_variable(x: object) -> bool:
    """Whether a program treats `x` as data. Anything else is fixed when it is recorded."""
    if is_value(x):
        return x.dtype.kind in "biufc"  # type: ignore[attr-defined]
    return type(x) in (float, int, complex)


def variables_of(result: tree.Tree) -> list[Any]:
    return [leaf for leaf in tree.leaves(result) if is_variable(leaf)]


def outline(result: tree.Tree) -> tuple[Any, ...]:
    """All that the rest of a program assumes about a result."""
    if type(result) is np.ndarray:
        return result.shape, result.dtype
    leaves, structure = tree.flatten(result)
    return structure, *[
        (type(x), np.shape(x), getattr(x, "dtype", None)) if is_variable(x) else Identical(x)
        for x in leaves
    ]


class Identical:
    """Equal to another only if their values have the same type and bits."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identical) and identical(self.value, other.value)

    def __hash__(self) -> int:
        return hash(slice if type(self.value) is slice else self.value)  # unhashable in 3.11


def identical(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, (np.ndarray, np.generic, float, complex)):
        a, b = np.asarray(a), np.asarray(b)
        return a.shape == b.shape and a.dtype == b.dtype and same_bits(a, b)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(identical, a, b))
    return bool(np.array_equal(a, b)) if is_value(a) else (a == b) is True


def guard(value: Any, convert: Function, expected: Any) -> bool:
    """An operation that stands for `bool(value)` or the like, as Python saw it when recording."""
    return identical(convert(value), expected)
