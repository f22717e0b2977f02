"""`x.flat`: the entries of a traced array in C order, to read, write or iterate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad.array.items import cycled, get_items, unravel
from minigrad.operands.conversion import as_operand
from minigrad.operands.indices import as_index
from minigrad.typing import Array


class Flat:
    def __init__(self, array: Array) -> None:
        self.base = array

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Array]:
        return (self.base[index] for index in np.ndindex(self.base.shape))

    def __getitem__(self, index: Any) -> Array:
        return np.atleast_1d(self.base)[self._unravelled(index)]

    def __setitem__(self, index: Any, values: Array) -> None:
        place, values = self._unravelled(index), as_operand(values)
        if np.ndim(values):
            values = cycled(values, np.shape(place[0]))
        np.atleast_1d(self.base)[place] = values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self.copy(), dtype)

    def copy(self) -> Array:
        return self.base.flatten()

    def _unravelled(self, index: Any) -> tuple[Array, ...]:
        size, index = len(self), as_index(index)
        if type(index) is slice:
            flat: Array = np.arange(*index.indices(size))
        elif type(index) is int:
            flat = range(size)[index]
        else:
            flat = get_items(np.arange(size), index)
        return unravel(flat, self.base.shape)
