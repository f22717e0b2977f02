"""What else a symbolic zero does where an array is expected: follow its algebra, or refuse.

`array * z` and `np.add(array, z)` reach `__array_ufunc__`, and `np.sum(z)` reaches
`__array_function__`. Without these, NumPy would put `z` into an array of objects.
"""

from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from minigrad.errors import messages, name_of
from minigrad.typing import Args, Array, Function, Kwargs

_KEEP_A_ZERO: set[Function] = {
    *(np.negative, np.positive, np.conjugate, np.sum, np.reshape, np.ravel),
    *(np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis),
}


class ZeroProtocols:
    """The base of `AbstractZero`, which supplies `+`, `-` and `*`."""

    __slots__ = ()
    _instances: ClassVar[dict[type, Any]] = {}

    def __new__(cls) -> Self:
        instance: Self = cls._instances.setdefault(cls, super().__new__(cls))
        return instance

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __truediv__(self, other: Array) -> Self:
        return other.__rtruediv__(self) if isinstance(other, ZeroProtocols) else self

    def __rtruediv__(self, other: Array) -> NoReturn:
        raise messages.zero_has_no_shape(self, "division by it")

    def _unchanged(self, *args: object, **kwargs: object) -> Self:
        return self

    __neg__ = __pos__ = __getitem__ = _unchanged
    conj = conjugate = transpose = swapaxes = reshape = ravel = sum = _unchanged
    T = mT = property(_unchanged)

    def __array_ufunc__(
        self: Array, ufunc: np.ufunc, method: str, *args: Array, **kwargs: Any
    ) -> Array:
        func = ufunc if method == "__call__" else getattr(ufunc, method)
        is_first = args[0] is self
        other = args[-1] if is_first else args[0]
        if func is np.subtract and is_first:
            result = self - other
        elif func in (np.add, np.subtract):
            result = self + other
        elif func in (np.multiply, np.matmul):
            result = self * other
        elif func is np.divide and is_first:
            result = self / other
        else:
            result = self.__array_function__(func)
        if "out" not in kwargs:
            return result
        out = kwargs["out"][0]  # as in `total += z`
        out[...] = 0 if isinstance(result, ZeroProtocols) else result
        return out

    def __array_function__(self, func: Function, *call: Args | Kwargs) -> Self:
        if func not in _KEEP_A_ZERO:
            raise messages.zero_has_no_shape(self, name_of(func))
        return self

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise messages.zero_has_no_shape(self, "conversion to numbers")

    __iter__ = __float__ = __array__
