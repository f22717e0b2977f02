"""Compute once what the program computes twice: the same pure function of the same arguments."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from minigrad.compiler.facts import is_pure
from minigrad.compiler.guards import Identical
from minigrad.compiler.program import Op, Program, Var
from minigrad.core.values import NUMBERS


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
    if op.func in (np.add, np.multiply) and op.outputs and op.outputs[0].dtype.kind == "f":
        if hash(keys[0]) > hash(keys[1]):  # a * b is b * a
            keys.reverse()
    if op.kwargs:
        keys += [(name, _key(value)) for name, value in op.kwargs.items()]
    return op.func, *keys


def _key(x: Any) -> Hashable:
    """Equal only for arguments that no function can tell apart: 1 is not 1.0, nor 0.0 -0.0."""
    if type(x) in (tuple, list):
        return type(x), *map(_key, x)
    if type(x) is slice:
        return slice, _key(x.start), _key(x.stop), _key(x.step)
    is_number = type(x) in NUMBERS or (isinstance(x, np.generic) and x.dtype.kind in "biufc")
    if is_number or type(x) is str or isinstance(x, np.dtype):
        return Identical(x)
    return object, id(x)  # the recorder gives equal arrays one copy
