"""What another array library's plugin is given to compile: a group of elementwise operations.

A `Group` says what to compute, in terms of NumPy's functions and dtypes alone. `kernel_for` is the
one place where a backend turns it into a `Kernel`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.compiler.program import Kernel
from minigrad.core.values import Shape
from minigrad.errors import PluginError
from minigrad.registry.snapshot import Snapshot
from minigrad.typing import Function


@dataclass(frozen=True)
class Input:
    """An argument of a kernel. Its shape broadcasts to that of the group."""

    kind: type  # the group's array type, or that of a host scalar, such as float or np.float32
    shape: Shape
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Step:
    """`func` of `operands`, each converted to its entry of `operand_dtypes`, gives a `dtype`.

    `func` is a ufunc with one result, `np.where`, or `np.astype` (the conversion alone). An operand
    is a NumPy scalar, which is a constant; or a Python `int`, which is the number of a value.
    """

    func: Function
    operands: tuple[int | np.generic, ...]
    operand_dtypes: tuple[np.dtype[Any], ...]
    dtype: np.dtype[Any]


@dataclass(frozen=True, eq=False)
class Group:
    """Elementwise steps over one shape. Values are numbered: the inputs first, then the steps.

    Its kernel takes the inputs, and returns a tuple of new arrays of `shape`, one for each entry of
    `outputs`. It must not write into an input, and may be called from several threads at once.
    """

    array_type: type
    shape: Shape
    inputs: tuple[Input, ...]
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]


def kernel_for(group: Group, snapshot: Snapshot) -> Kernel | None:
    """Ask the plugins to compile a group, through the hook `fuse(group)`. `None` declines."""
    kernel = snapshot.first_answer("fuse", group=group)
    if kernel is None or isinstance(kernel, Kernel):
        return kernel
    raise PluginError(
        f"a fuse hook returned a {type(kernel).__name__}.",
        "Return Kernel(run, source), or None to decline the group.",
    )
