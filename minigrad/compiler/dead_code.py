"""Drop the operations that no output, guard or side effect needs."""

from dataclasses import replace

from minigrad.compiler.program import Op, Program, Var, guard
from minigrad.registry.primitive import Effect


def must_run(op: Op) -> bool:
    # A shape guard counts even if its result is unused: Python may have read that shape.
    return op.func is guard or op.expected is not None or isinstance(op.func, Effect)


def drop_dead_code(program: Program) -> Program:
    needed = {output for output in program.outputs if type(output) is Var}
    kept = []
    for op in reversed(program.ops):
        if must_run(op) or not needed.isdisjoint(op.outputs):
            needed.update(op.inputs())
            kept.append(op)
    return replace(program, ops=kept[::-1])
