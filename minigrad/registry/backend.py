"""`Backend`: what minigrad cannot say about another library's arrays in plain NumPy calls."""

from typing import Any

import numpy as np

from minigrad.typing import Array, Function, Kwargs


class Backend:
    """The operations of one array type. A plugin returns a subclass from the hook `backend(kind)`.

    Each default suits a library that follows NumPy, so override only what differs. The arrays
    here are always plain ones, never traced.

    >>> x = np.zeros(2)
    >>> Backend().scatter_add(x, np.array([1, 1]), 2.0)
    >>> x
    array([0., 4.])
    """

    def to_host(self, x: Array) -> np.ndarray[Any, Any]:
        """The numbers of `x` as a NumPy array, which may mean waiting for a device."""
        return np.asarray(x)

    def to_device(self, x: Array, model: Array) -> Array:
        """A copy of `x`, from the host or another device, on the device of the array `model`."""
        return np.array(x, like=model)

    def scatter(self, x: Array, index: Any, value: Array) -> None:
        """`x[index] = value`, where the index may name an entry twice. The last write stands."""
        x[index] = value

    def scatter_add(self, x: Array, index: Any, value: Array) -> None:
        """Add `value` into `x`, once for each time that the index names an entry."""
        np.add.at(x, index, value)

    def differs(self, a: Array, b: Array) -> Array:
        """Whether two arrays of one shape and dtype differ, as a 0-d array that nobody has read."""
        if a.dtype.kind == "c":
            return self.differs(np.real(a), np.real(b)) | self.differs(np.imag(a), np.imag(b))
        if a.dtype.kind != "f":
            return np.any(a != b)
        return np.any(((a != b) | (np.signbit(a) != np.signbit(b))) & ((a == a) | (b == b)))

    def lacks(self, func: Function, kwargs: Kwargs) -> bool:
        """Whether the library lacks this function or keyword. `jit` then uses a decomposition."""
        return False
