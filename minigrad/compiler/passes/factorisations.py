"""Factorise a matrix once, however many systems are solved with it or its transpose.

NumPy does not hand out its LU factors, so the inverse is used instead. That pays when the program
needs the inverse anyway, as the gradient of a determinant does, or solves many systems.
"""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from minigrad.compiler.facts import is_elementwise, is_numpy, transposed_source
from minigrad.compiler.program import Op, Program, Var, producers, shape_of

_SMALLEST = 32  # rows; below this a factorisation is cheaper than checking a solution
_SOLVES_PER_INVERSE = 4


def solve_by_inverse(a: Any, inverse: Any, b: Any) -> Any:
    """`np.linalg.solve(a, b)`. A step of refinement makes it as accurate, if that step is small."""
    with np.errstate(all="ignore"):
        x = inverse @ b
        step = inverse @ (b - a @ x)
        limit = np.sqrt(np.finfo(x.dtype).eps) * abs(x).max(0)
        if (abs(step).max(0) <= limit).all() and np.isfinite(limit).all():
            return x + step
    return np.linalg.solve(a, b)


def inverse_unless(condition: Any, substitute: Any, inverse: Any) -> Any:
    """`inv(where(condition, substitute, a))` for one condition, given the inverse of `a`."""
    return np.linalg.inv(np.where(condition, substitute, inverse)) if condition else inverse


def merge_factorisations(program: Program) -> Program:
    if not any(op.func is np.linalg.solve for op in program.ops):
        return program
    made_by = producers(program.ops)
    uses = {op: _use(op, made_by) for op in program.ops if _qualifies(op)}
    solved = {use.matrix for op, use in uses.items() if op.func is np.linalg.solve}
    solves: Counter[Var] = Counter()  # the cost of each matrix, in calls of `solve`
    for op, use in uses.items():
        if use.matrix in solved:  # inverting it adds no error: `solve` refuses a singular one too
            solves[use.matrix] += _SOLVES_PER_INVERSE if op.func is np.linalg.inv else 1

    inverses: dict[Var, Var] = {}
    ops = []
    for op in program.ops:
        if op not in uses or solves[uses[op].matrix] <= _SOLVES_PER_INVERSE:
            ops.append(op)
            continue
        matrix, is_transposed, unless = uses[op]
        if matrix not in inverses:
            inverses[matrix] = Var(np.ndarray, matrix.shape, matrix.dtype)
            ops.append(Op(np.linalg.inv, (matrix,), (inverses[matrix],)))
        inverse = inverses[matrix]
        if is_transposed:
            transposed = Var(np.ndarray, matrix.shape, matrix.dtype, order=(1, 0))
            ops.append(Op(np.transpose, (inverse,), (transposed,)))
            inverse = transposed
        if op.func is np.linalg.solve:
            ops.append(Op(solve_by_inverse, (op.args[0], inverse, op.args[1]), op.outputs))
        elif unless:
            ops.append(Op(inverse_unless, (*unless, inverse), op.outputs))
        else:
            ops.append(Op(np.copy, (inverse,), op.outputs, {"order": "C"}))
    return program.rewritten(ops)


class _Use(NamedTuple):
    matrix: Var
    is_transposed: bool = False
    unless: tuple[Any, ...] = ()  # a condition, and the matrix that is inverted instead if it holds


def _use(op: Op, made_by: dict[Var, Op]) -> _Use:
    a = op.args[0]
    if (source := made_by.get(a)) is None:
        return _Use(a)
    if (matrix := transposed_source(source)) is not None:
        return _Use(matrix, is_transposed=True)
    # A determinant's rule inverts the identity in place of a singular matrix.
    if op.func is np.linalg.inv and source.func is np.where and is_elementwise(source):
        condition, substitute, matrix = source.args
        is_alike = type(matrix) is Var and (matrix.shape, matrix.dtype) == (a.shape, a.dtype)
        if is_alike and math.prod(shape_of(condition)) == 1:
            return _Use(matrix, unless=(condition, substitute))
    return _Use(a)


def _qualifies(op: Op) -> bool:
    if op.func not in (np.linalg.solve, np.linalg.inv) or op.expected is not None:
        return False
    a, y = op.args[0], op.outputs[0]
    if type(a) is not Var or a.ndim != 2 or a.shape[0] < _SMALLEST or not is_numpy(op):
        return False
    # NumPy factorises float32 in double precision, which a float32 inverse could not match.
    return a.dtype == y.dtype and a.dtype.char in "dD" and y.ndim <= 2 and y.size > 0
