"""Compute once what the program computes twice: the same pure function of the same arguments."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from minigrad.compiler.facts import is_pure
from minigrad.compiler.program import Op, Program, Var


def merge_subexpressions(program: Program) -> Program:
    first: dict[Hashable, Op] = {}
    same: dict[Var, Var] = {}
    ops = []
    for op in program.ops:
        op = op.substituted(same)
        earlier = first.setdefault(_call_key(op), op) if is_pure(op) else op
        if earlier is op:
            ops.append(op)
        else:
            same.update(zip(op.outputs, earlier.outputs, strict=True))
    return program.rewritten(ops, same)


def _call_key(op: Op) -> Hashable:
    keys = [arg if type(arg) is Var else _key(arg) for arg in op.args]
    if op.func in (np.add, np.multiply) and op.outputs[:1] and op.outputs[0].dtype.kind == "f":
        if hash(keys[0]) > hash(keys[1]):  # a * b is b * a
            keys.reverse()
    if op.kwargs:
        keys += [(name, _key(value)) for name, value in op.kwargs.items()]
    return op.func, *keys


def _key(x: Any) -> Hashable:
    """Equal only for arguments that no function can tell apart: 1 is not 1.0, nor 0.0 -0.0."""
    kind: Any = type(x)
    if kind is float:
        return float(x) or float(x).hex()
    if kind in (int, bool, str) or isinstance(x, np.dtype):
        return kind, x
    if kind in (tuple, list):
        return kind, *map(_key, x)
    if kind is slice:
        return kind, _key(x.start), _key(x.stop), _key(x.step)
    if isinstance(x, np.generic):
        return x.dtype, x.tobytes()
    return object, id(x)  # the recorder gives equal arrays one copy
