"""An array that the examples of `vmap` share, such as a table that each of them looks into.

NumPy never dispatches on an index, so `table[i]` cannot take a batched `i` if `table` is a plain
array. This is a view of it that can. It carries no derivative, so no conversion can lose one.
"""

from typing import Any

import numpy as np

from minigrad.array import functions
from minigrad.array.constant import CONSTANTS
from minigrad.operands.conversion import is_traced
from minigrad.typing import Array


class Shared(np.ndarray[Any, Any]):
    def __getitem__(self, index: Any) -> Array:
        if is_traced(index):
            table: Array = CONSTANTS.new_handle(np.asarray(self))
            return table[index].copy("K")
        return super().__getitem__(index)

    def take(self, indices: Array, *args: Any, **kwargs: Any) -> Array:
        if is_traced(indices):
            return functions.dispatch(np.take, (np.asarray(self), indices, *args), kwargs)
        return super().take(indices, *args, **kwargs)

    def __array_wrap__(self, result: Array, context: Any = None, scalar: bool = False, /) -> Array:
        """What is computed from a table is a table too, but a sum of one is NumPy's scalar."""
        if type(result) is Shared and context:
            return result  # the array that was given as `out`
        return result.view(Shared) if result.ndim else result[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def as_shared(x: Array) -> Array:
    is_table = type(x) is np.ndarray and x.ndim and x.dtype.kind in "biufc"
    return x.view(Shared) if is_table else x


def unshared(x: Array) -> Array:
    return np.asarray(x) if type(x) is Shared else x
