"""Move side effects after the last guard, so that a program that does not apply has had none."""

from dataclasses import replace

from minigrad.compiler.program import Op, Program, Var, guard
from minigrad.registry.primitive import Effect


def delay_effects(program: Program) -> Program | None:
    """The reordered program; `None` if a guard depends on a side effect's result."""
    early: list[Op] = []
    late: list[Op] = []
    tainted: set[Var] = set()
    for op in program.ops:
        if isinstance(op.func, Effect) or (tainted and not tainted.isdisjoint(op.inputs())):
            if op.func is guard:
                return None
            tainted.update(op.outputs)
            late.append(op)
        else:
            early.append(op)
    return replace(program, ops=early + late)
