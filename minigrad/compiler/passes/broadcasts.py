"""Drop the broadcasts that elementwise operations would do by themselves.

The pullback of a sum spreads one number over an array. `broadcast_to(g, shape) * x` is `g * x`,
and `broadcast_to(g, shape) * 2` is the broadcast of `g * 2`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.compiler.facts import ignores_broadcasting, is_numpy, operands_of
from minigrad.compiler.program import Op, Program, Var, kind_of, shape_of
from minigrad.core.values import NUMBERS


def drop_broadcasts(program: Program) -> Program:
    sources: dict[Var, Any] = {}  # the small value that each of these variables repeats
    ops: list[Op] = []
    for original in program.ops:
        lowered = [original]
        if not sources.keys().isdisjoint(original.inputs) and ignores_broadcasting(original):
            args = [sources.get(x, x) if type(x) is Var else x for x in original.args]
            lowered = on_smaller(original, args)
        for op in lowered:
            if op.func in (np.broadcast_to, np.copy) and op.expected is None:
                x = op.args[0]
                if type(x) is Var and x in sources:
                    sources[op.outputs[0]] = sources[x]
                elif op.func is np.broadcast_to and _keeps_its_type(x, op.outputs[0]):
                    sources[op.outputs[0]] = x
        ops += lowered
    return program.rewritten(ops)


def _keeps_its_type(x: Any, spread: Var) -> bool:
    """A Python number would adopt the dtype of the other operand, and its broadcast does not."""
    return kind_of(x) not in NUMBERS and (spread.kind is np.ndarray or kind_of(x) is spread.kind)


def on_smaller(op: Op, args: Sequence[Any]) -> list[Op]:
    """Operations that compute `op` from `args`, of which its own arguments are broadcasts."""
    (y,) = op.outputs
    if not y.shape:
        return [op]
    small = Op(op.func, tuple(args), op.outputs)
    shapes = [shape_of(x) for x in operands_of(small)]
    shape = y.shape if y.shape in shapes else np.broadcast_shapes(*shapes)
    if shape == y.shape:
        return [small]
    if not is_numpy(op) or y.transposed or (not shape and type(op.func) is not np.ufunc):
        return [op]
    core, spread = Var(np.ndarray if shape else y.dtype.type, shape, y.dtype), y.similar()
    small.outputs = (core,)
    # The copy is dead code if only elementwise operations follow. BLAS cannot read a broadcast.
    return [
        small,
        Op(np.broadcast_to, (core, y.shape), (spread,)),
        Op(np.copy, (spread,), (y,), {"order": "C"}),
    ]
