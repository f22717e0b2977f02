"""Drop the operations that no result, guard or side effect needs."""

from minigrad.compiler.facts import is_ordered
from minigrad.compiler.program import Program


def drop_dead_code(program: Program) -> Program:
    needed = set(program.results())
    kept = []
    for op in reversed(program.ops):
        if not needed.isdisjoint(op.outputs) or is_ordered(op):
            needed.update(op.inputs)
            kept.append(op)
    return program.rewritten(kept[::-1])
