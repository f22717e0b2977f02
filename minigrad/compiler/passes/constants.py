"""Fold constants: compute now what depends on no input, and keep no array of one repeated value."""

from typing import Any

import numpy as np

from minigrad.compiler.facts import WRITES, is_elementwise, is_numpy, is_ordered
from minigrad.compiler.numbers import evaluate
from minigrad.compiler.passes.broadcasts import on_smaller
from minigrad.compiler.program import Op, Program, Var
from minigrad.operands.copies import same_bits

_WORTH_FILLING = 256  # entries; a smaller constant is as quick to copy


def fold_constants(program: Program) -> Program:
    known: dict[Var, Any] = {}
    ops: list[Op] = []
    repeated = _RepeatedValues()
    for op in program.ops:
        op = op.substituted(known)
        if not op.inputs and op.structure is None and not is_ordered(op) and is_numpy(op):
            with np.errstate(all="ignore"):
                known[op.outputs[0]] = evaluate(op.func, op.args, op.kwargs)
            continue
        if np.ndarray in map(type, op.args) and is_numpy(op):
            if op.func in WRITES:
                op = _on_new_array(op, repeated[op.args[0]], ops)
            elif is_elementwise(op) and op.func is not np.power:  # a scalar 0.5 would mean sqrt
                op = _on_scalars(op, [repeated[x] for x in op.args], ops)
        ops.append(op)
    return program.rewritten(ops, known)


def _on_new_array(write: Op, value: Any, ops: list[Op]) -> Op:
    """Fill the target of a write on each call, which is cheaper than storing and copying it."""
    x, *rest = write.args
    if value is None or x.size < _WORTH_FILLING or (var := Var.like(x)).transposed:
        return write
    func, fill = (np.full, value) if any(value.tobytes()) else (np.zeros, x.dtype)
    ops.append(Op(func, (x.shape, fill), (var,)))
    return Op(write.func, (var, *rest), write.outputs)


def _on_scalars(op: Op, values: list[Any], ops: list[Op]) -> Op:
    if all(value is None for value in values):
        return op
    args = [x if value is None else value for x, value in zip(op.args, values, strict=True)]
    *first, last = on_smaller(op, args)
    ops += first
    return last


class _RepeatedValues:
    """For a constant array whose entries are all the same, that entry. Otherwise `None`."""

    def __init__(self) -> None:
        self._found: dict[int, Any] = {}

    def __getitem__(self, x: Any) -> Any:
        if type(x) is not np.ndarray or not x.size or x.dtype.kind not in "biufc":
            return None
        if id(x) not in self._found:
            first = x[(0,) * x.ndim]
            is_repeated = not any(x.strides) or (
                first.tobytes() == x[(-1,) * x.ndim].tobytes()
                and same_bits(x, np.broadcast_to(first, x.shape))
            )
            self._found[id(x)] = (first if is_repeated else None, x)  # `x` keeps its id taken
        return self._found[id(x)][0]
