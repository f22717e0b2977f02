"""A recorded program: a straight line of calls, each of whose results is assigned once."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minigrad import tree
from minigrad.core.tracing import IMMUTABLE
from minigrad.core.values import NUMBERS, Shape
from minigrad.typing import Function, Kwargs

_NO_KEYWORDS: Kwargs = {}
_NUMBER_DTYPES: dict[type, np.dtype[Any]] = {kind: np.dtype(kind) for kind in NUMBERS}


class Var:
    """A value that differs between calls. Its type, shape and dtype do not."""

    __slots__ = ("dtype", "kind", "order", "shape")

    def __init__(self, kind: type, shape: Shape, dtype: np.dtype[Any], order: Shape = ()) -> None:
        self.kind = kind  # such as np.ndarray, np.float64 or float
        self.shape = shape
        self.dtype = dtype
        self.order = order  # its axes from the slowest in memory to the fastest; () for C order

    @classmethod
    def like(cls, value: Any) -> "Var":
        kind = type(value)
        if kind in NUMBERS:
            return cls(kind, (), _NUMBER_DTYPES[kind])
        if kind is not np.ndarray or value.ndim < 2:
            return cls(kind, value.shape, value.dtype)
        axes = [axis for axis, size in enumerate(value.shape) if size > 1 and value.strides[axis]]
        order = sorted(axes, key=lambda axis: -abs(value.strides[axis]))
        return cls(kind, value.shape, value.dtype, () if order == axes else tuple(order))

    @property
    def transposed(self) -> bool:
        return bool(self.order)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def is_like(self, other: "Var") -> bool:
        same_type = self.kind is other.kind and self.dtype == other.dtype
        return same_type and self.shape == other.shape and self.order == other.order

    def similar(self) -> "Var":
        return Var(self.kind, self.shape, self.dtype, self.order)


class Op:
    """`outputs = func(*args, **kwargs)`. The arguments are trees of `Var`s and constants."""

    def __init__(
        self,
        func: Function,
        args: tuple[Any, ...],
        outputs: tuple[Var, ...] = (),
        kwargs: Kwargs = _NO_KEYWORDS,
        text: str = "",
    ) -> None:
        self.func, self.args, self.outputs = func, args, outputs
        self.kwargs = kwargs or _NO_KEYWORDS
        self.inputs = _variables((*args, *kwargs.values()) if kwargs else args)
        # None if the result is one value. Otherwise `outputs` are the variable leaves of this tree.
        self.structure: tree.Structure | None = None
        # A guard: unless `result_type(result)` is the same as this, the program does not apply.
        self.expected: Any = None
        self.into: Var | None = None  # an input whose memory the result takes over
        self.text = text  # a template for its source, such as "{0}.dot({1})", if a pass chose one

    def substituted(self, new: dict[Var, Any]) -> "Op":
        """The same call, on `new[var]` wherever there is one."""
        if new.keys().isdisjoint(self.inputs):
            return self
        kwargs = {name: substitute(x, new) for name, x in self.kwargs.items()}
        op = Op(self.func, substitute(self.args, new), self.outputs, kwargs, self.text)
        op.structure, op.expected = self.structure, self.expected
        return op


def _variables(args: tuple[Any, ...]) -> tuple[Var, ...]:
    found: list[Var] = []
    for arg in args:
        if type(arg) is Var:
            found.append(arg)
        elif type(arg) in IMMUTABLE or type(arg) is np.ndarray:
            continue
        elif type(arg) is Op:  # nested as an expression
            found += arg.inputs
        elif tree.is_container(arg):
            found += [leaf for leaf in tree.flatten_whole(arg)[0] if type(leaf) is Var]
    return tuple(found)


def substitute(x: Any, new: dict[Var, Any]) -> Any:
    if type(x) is Var:
        return new.get(x, x)
    if type(x) is tuple:
        return tuple([substitute(item, new) for item in x])
    if type(x) in IMMUTABLE or not tree.is_container(x):
        return x
    return tree.map_whole(lambda leaf: substitute(leaf, new), x)


@dataclass
class Program:
    name: str
    inputs: list[Var]
    ops: list[Op]
    outputs: list[Any]  # `Var`s and constants: the leaves of the result
    structure: tree.Structure
    ignored_errors: frozenset[str]  # as in `np.errstate`

    def rewritten(self, ops: list[Op], new: dict[Var, Any] | None = None) -> Self:
        """The program with these operations, and `new[var]` for each output that has one."""
        return replace(self, ops=ops, outputs=[substitute(y, new or {}) for y in self.outputs])

    def results(self) -> Iterator[Var]:
        return (y for y in self.outputs if type(y) is Var)

    def uses(self) -> Counter[Var]:
        """How often each variable is read, by an operation or as a result."""
        uses = Counter(var for op in self.ops for var in op.inputs)
        uses.update(self.results())
        return uses


@dataclass(frozen=True)
class Kernel:
    """Several operations as one call. `run(*inputs)` returns a tuple of new arrays or scalars."""

    run: Function
    source: str  # for people to read, in any language

    def __call__(self, *inputs: Any) -> Any:
        return self.run(*inputs)


def shape_of(x: Any) -> Shape:
    shape: Shape = getattr(x, "shape", ())
    return shape


def kind_of(x: Any) -> type:
    return x.kind if type(x) is Var else type(x)


def producers(ops: Iterable[Op]) -> dict[Var, Op]:
    return {var: op for op in ops for var in op.outputs}
