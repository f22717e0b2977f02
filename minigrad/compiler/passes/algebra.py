"""Identities that hold bit for bit: for NaN, infinities and signed zeros too.

So `x * 1` is `x`, but `x + 0` stays (it turns -0.0 into 0.0), and so does `x * 0`.
"""

import math
from typing import Any, ClassVar

import numpy as np

from minigrad.compiler.facts import (
    FLOATS,
    REAL_SCALARS,
    REARRANGEMENTS,
    SCALARS,
    allocates,
    axes_of,
    is_numpy,
)
from minigrad.compiler.program import Op, Program, Var, kind_of
from minigrad.typing import Function


def simplify_algebra(program: Program) -> Program:
    algebra = _Algebra(program)
    for op in program.ops:
        algebra.add(op.substituted(algebra.same))
    return program.rewritten(algebra.ops, algebra.same)


def _is_power_of_two(c: float) -> bool:
    return 2.0**-60 <= abs(c) <= 2.0**60 and abs(math.frexp(c)[0]) == 0.5


def _computes_in(x: Any, dtype: np.dtype[Any]) -> bool:
    """Whether `x` has this dtype, or is a Python number that would adopt it."""
    return kind_of(x) in (int, float) or (hasattr(x, "dtype") and x.dtype == dtype)


class _Algebra:
    """Each rule returns a cheaper operation, a variable that holds the result, or `None`."""

    def __init__(self, program: Program) -> None:
        self.ops: list[Op] = []
        self.same: dict[Var, Var] = {}
        self._made_by: dict[Var, Op] = {}
        self._parts: set[Var] = set()  # what may be a view of part of an array
        self._uses = program.uses()

    def add(self, op: Op) -> None:
        while (simpler := self._simpler(op)) is not None:
            (y,) = op.outputs
            if type(simpler) is Op:
                op = simpler
            elif type(simpler) is Var and self._can_stand_for(simpler, y):
                self.same[y] = simpler
                self._uses[simpler] += self._uses[y] - 1
                return
            else:
                break
        self.ops.append(op)
        for y in op.outputs:
            self._made_by[y] = op
        if not allocates(op):
            if op.func not in REARRANGEMENTS or not self._parts.isdisjoint(op.inputs):
                self._parts.update(op.outputs)

    def _can_stand_for(self, x: Var, y: Var) -> bool:
        # Holding on to a slice would keep its base alive, and stop writes into that in place.
        return x.is_like(y) and x not in self._parts

    def _simpler(self, op: Op) -> Any:
        if op.expected is not None or op.structure is not None or not op.outputs:
            return None
        func, (y,) = op.func, op.outputs
        if type(func) is np.ufunc:
            rule = self._ARITHMETIC.get(func)
            if rule is None or op.kwargs or y.dtype not in FLOATS:
                return None
            if not all(_computes_in(x, y.dtype) for x in op.args):
                return None
            return rule(self, y, *op.args)
        if func in (np.copy, np.astype, np.reshape, np.broadcast_to, np.float64):
            # Other passes may change a layout, so a copy that asks for one stays.
            is_plain = not op.kwargs or (op.kwargs.keys() == {"order"} and y.ndim < 2)
            return op.args[0] if is_plain or op.kwargs == {"order": "K"} else None
        return self._mean(op) if func is np.mean else None

    def _negated(self, x: Any) -> Any:
        """`a` if `x` is `-a`. Otherwise `None`."""
        op = self._made_by.get(x) if type(x) is Var else None
        if op and op.func is np.negative and not op.kwargs:
            return op.args[0] if op.inputs and op.args[0].kind not in (int, float) else None
        return None

    def _scaled(self, x: Any) -> tuple[Var, float] | None:
        """`(a, c)` if `x` is `a * c`, and nothing else needs `x`."""
        op = self._made_by.get(x) if type(x) is Var and self._uses[x] <= 1 else None
        if op and op.func is np.multiply and len(op.inputs) == 1 and not op.kwargs:
            a, c = op.args if op.args[0] is op.inputs[0] else op.args[::-1]
            if type(c) in REAL_SCALARS and a.kind is x.kind and a.dtype == x.dtype:
                return a, float(c)
        return None

    def _add(self, y: Var, a: Any, b: Any) -> Any:
        for first, second in ((a, b), (b, a)):
            if (negated := self._negated(second)) is not None:
                return Op(np.subtract, (first, negated), (y,))
        return None

    def _subtract(self, y: Var, a: Any, b: Any) -> Any:
        if (negated := self._negated(b)) is not None:
            return Op(np.add, (a, negated), (y,))
        return a if type(b) in REAL_SCALARS and b == 0 and math.copysign(1, b) > 0 else None

    def _multiply(self, y: Var, a: Any, b: Any) -> Any:
        x, c = (b, a) if type(a) in REAL_SCALARS else (a, b)
        if type(c) not in REAL_SCALARS or type(x) is not Var or x.kind is not y.kind:
            return self._negate_last(y, a, b)
        if c == 1:
            return x
        if c == -1:
            return Op(np.negative, (x,), (y,))
        if (negated := self._negated(x)) is not None:
            return Op(np.multiply, (negated, -float(c)), (y,))
        if scaled := self._scaled(x):
            # Doubling rounds nothing, and overflows only if the whole product would.
            x, first = scaled
            if _is_power_of_two(first) and abs(first) >= 1 and 1 <= abs(c) <= 2.0**60:
                return Op(np.multiply, (x, first * float(c)), (y,))
        return None

    def _negate_last(self, y: Var, a: Any, b: Any) -> Any:
        """Give the sign of `-a * b` to a constant factor of `b`, or to the whole product."""
        for first, second in ((a, b), (b, a)):
            negated = self._negated(first)
            if negated is not None and (scaled := self._scaled(second)):
                flipped = second.similar()
                self.add(Op(np.multiply, (scaled[0], -scaled[1]), (flipped,)))
                return Op(np.multiply, (negated, self.same.get(flipped, flipped)), (y,))
            if negated is not None and self._uses[first] == 1 and first.shape == y.shape:
                product = y.similar()
                self._uses[product] = 1
                self.add(Op(np.multiply, (negated, second), (product,)))
                return Op(np.negative, (self.same.get(product, product),), (y,))
        return None

    def _divide(self, y: Var, a: Any, b: Any) -> Any:
        if type(b) in REAL_SCALARS and type(a) is Var and a.kind is y.kind and _is_power_of_two(b):
            return Op(np.multiply, (a, 1 / float(b)), (y,))
        return None

    def _negative(self, y: Var, x: Any) -> Any:
        if scaled := self._scaled(x):
            return Op(np.multiply, (scaled[0], -scaled[1]), (y,))
        return self._negated(x)

    def _power(self, y: Var, x: Any, exponent: Any) -> Any:
        if type(exponent) not in REAL_SCALARS or type(x) is not Var or x.kind is not y.kind:
            return None
        if exponent == 2:
            return Op(np.multiply, (x, x), (y,)) if y.kind in SCALARS else Op(np.square, (x,), (y,))
        return x if exponent == 1 else None

    def _mean(self, op: Op) -> Op | None:
        """NumPy's own definition, without its Python code around it."""
        (y,), x, axes = op.outputs, op.args[0], axes_of(op)
        if axes is None or not is_numpy(op) or x.dtype not in FLOATS or not x.size:
            return None
        total = y.similar()
        self.add(Op(np.sum, op.args, (total,), op.kwargs))
        return Op(np.divide, (total, float(x.size // y.size)), (y,))

    _ARITHMETIC: ClassVar[dict[Function, Function]] = {
        np.add: _add,
        np.subtract: _subtract,
        np.multiply: _multiply,
        np.divide: _divide,
        np.negative: _negative,
        np.power: _power,
        np.positive: lambda self, y, x: x,
        np.conjugate: lambda self, y, x: x,
    }
