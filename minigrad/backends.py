"""For authors of a plugin for another array library, such as CuPy.

The rules already work on any array with NumPy's `__array_ufunc__` and `__array_function__`. Four
hooks cover what those protocols do not:

    backend(kind)         -> a `Backend` for an array type: scatter, reading, what it lacks
    fuse(group)           -> a `Kernel` for a `Group` of elementwise operations, under `jit`
    explain_error(error)  -> an error that names the fix, in place of one of the library's
    protocols()           -> special methods that the library looks for on a traced value

Each may return `None`, and the later plugin wins.
"""

from minigrad.compiler.kernels import Group, Input, Step
from minigrad.compiler.program import Kernel
from minigrad.registry.backend import Backend

__all__ = ["Backend", "Group", "Input", "Kernel", "Step"]
