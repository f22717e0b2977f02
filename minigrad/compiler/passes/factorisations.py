"""Factorise a matrix once, however many systems are solved with it or its transpose.

NumPy does not hand out its LU factors, so the inverse stands in for them. It pays when the program
needs the inverse anyway, as the gradient of a determinant does, or solves many systems.
"""

from collections import Counter
from typing import Any

import numpy as np

from minigrad.compiler.facts import is_numpy, transposed_source
from minigrad.compiler.program import Op, Program, Var, shape_of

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


def merge_factorisations(program: Program) -> Program:
    if not any(op.func is np.linalg.solve for op in program.ops):
        return program
    flipped = {op.outputs[0]: x for op in program.ops if (x := transposed_source(op)) is not None}
    matrices = {op: flipped.get(op.args[0], op.args[0]) for op in program.ops if _qualifies(op)}
    worth: Counter[Var] = Counter()
    for op, matrix in matrices.items():
        worth[matrix] += _SOLVES_PER_INVERSE if op.func is np.linalg.inv else 1

    inverses: dict[Var, Var] = {}
    same: dict[Var, Var] = {}
    ops = []
    for op in program.ops:
        matrix = matrices.get(op)
        op = op.substituted(same)
        if matrix is None or worth[matrix] <= _SOLVES_PER_INVERSE:
            ops.append(op)
            continue
        matrix = same.get(matrix, matrix)
        if matrix not in inverses:
            inverses[matrix] = Var(np.ndarray, matrix.shape, matrix.dtype)
            ops.append(Op(np.linalg.inv, (matrix,), (inverses[matrix],)))
        inverse = inverses[matrix]
        if op.args[0] is not matrix:
            turned = Var(np.ndarray, matrix.shape, matrix.dtype, transposed=True)
            ops.append(Op(np.transpose, (inverse,), (turned,)))
            inverse = turned
        if op.func is np.linalg.inv:
            same[op.outputs[0]] = inverse
        else:
            ops.append(Op(solve_by_inverse, (op.args[0], inverse, op.args[1]), op.outputs))
    return program.rewritten(ops, same)


def _qualifies(op: Op) -> bool:
    if op.func not in (np.linalg.solve, np.linalg.inv) or op.expected is not None:
        return False
    a, y = op.args[0], op.outputs[0]
    if type(a) is not Var or a.ndim != 2 or a.shape[0] < _SMALLEST or not is_numpy(op):
        return False
    # NumPy factorises float32 in double precision, which a float32 inverse could not match.
    return a.dtype == y.dtype and a.dtype.char in "dD" and len(shape_of(y)) <= 2 and y.size > 0
