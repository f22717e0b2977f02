"""The seam for other array libraries: a group of elementwise operations, and who compiles it.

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

__all__ = ["Group", "Input", "Kernel", "Step"]


@dataclass(frozen=True)
class Input:
    """An argument of a kernel. Its shape broadcasts to that of the group.

    >>> Input(np.float32, (), np.dtype("f4")).shape  # a host scalar
    ()
    """

    kind: type  # the group's array type, or that of a host scalar, such as float or np.float32
    shape: Shape
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Step:
    """`func` of `operands`, each converted to its entry of `operand_dtypes`, gives a `dtype`.

    `func` is a ufunc with one result, `np.where`, or `np.astype` (the conversion alone). An operand
    is a NumPy scalar, which is a constant; or a Python `int`, which is the number of a value.

    >>> f4 = np.dtype("f4")
    >>> Step(np.add, (0, np.float32(1)), (f4, f4), f4).operands  # value 0, plus 1
    (0, np.float32(1.0))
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

    >>> f4 = np.dtype("f4")
    >>> x, square = Input(np.ndarray, (3,), f4), Step(np.multiply, (0, 0), (f4, f4), f4)
    >>> Group(np.ndarray, (3,), (x,), (square,), outputs=(1,)).steps[0].func
    <ufunc 'multiply'>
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
