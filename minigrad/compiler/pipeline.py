"""The passes, in the order in which they run."""

import contextlib
import functools
import gc
from collections.abc import Iterator

from minigrad.compiler.emit import Compiled, emit
from minigrad.compiler.passes.algebra import simplify_algebra
from minigrad.compiler.passes.broadcasts import drop_broadcasts
from minigrad.compiler.passes.buffers import reuse_buffers
from minigrad.compiler.passes.constants import fold_constants
from minigrad.compiler.passes.dead_code import drop_dead_code
from minigrad.compiler.passes.factorisations import merge_factorisations
from minigrad.compiler.passes.fusion import fuse_groups
from minigrad.compiler.passes.idioms import choose_idioms
from minigrad.compiler.passes.nesting import nest_arithmetic
from minigrad.compiler.passes.results import separate_results
from minigrad.compiler.passes.scalars import use_python_floats
from minigrad.compiler.passes.spreading import spread_operands
from minigrad.compiler.passes.subexpressions import merge_subexpressions
from minigrad.compiler.passes.sums import join_sums
from minigrad.compiler.passes.tiling import tile_chains
from minigrad.compiler.program import Program
from minigrad.registry.snapshot import Snapshot


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The passes make many objects and no cycles. Garbage collection took a third of their time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def compile_program(recorded: Program, snapshot: Snapshot) -> Compiled:
    """This empties `recorded`, so that each pass frees the operations that it has replaced."""
    program = recorded.rewritten(recorded.ops)
    recorded.ops = []
    for run_pass in (
        # Do less.
        drop_dead_code,
        join_sums,
        fold_constants,
        drop_broadcasts,
        simplify_algebra,
        merge_subexpressions,
        merge_factorisations,
        drop_dead_code,
        # Do it in fewer trips through memory.
        tile_chains,
        functools.partial(fuse_groups, snapshot=snapshot),
        # Do it with less overhead.
        spread_operands,
        use_python_floats,
        nest_arithmetic,
        separate_results,
        reuse_buffers,
        choose_idioms,
    ):
        program = run_pass(program)
    return emit(program)
