"""Tangents that are not arrays.

An array of zeros says "the derivative is 0 here". `Zero()` says "there is no path", and
`DoesNotExist()` says "this cannot be perturbed". Both obey the algebra of a zero, so a linear
pullback needs no branch for them.
"""

from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from minigrad.errors import InputError, name_of
from minigrad.typing import Args, Array, Function, Kwargs

_KEEP_A_ZERO: set[Function] = {
    *(np.negative, np.positive, np.conjugate, np.sum, np.reshape, np.ravel),
    *(np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis),
}


class AbstractZero:
    """The base of `Zero` and `DoesNotExist`: a tangent with no shape and no contribution.

    >>> isinstance(mg.Zero(), mg.AbstractZero), mg.Zero() + mg.DoesNotExist()
    (True, DoesNotExist())
    """

    __slots__ = ()
    _instances: ClassVar[dict[type, Any]] = {}

    def __new__(cls) -> Self:
        instance: Self = cls._instances.setdefault(cls, super().__new__(cls))
        return instance

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __add__(self, other: Array) -> Array:
        return self if other is ZERO else other

    def __sub__(self, other: Array) -> Array:
        return self + -other

    def __mul__(self, other: Array) -> "AbstractZero":
        return ZERO if other is ZERO else self

    def __truediv__(self, other: Array) -> Self:
        return other.__rtruediv__(self) if isinstance(other, AbstractZero) else self

    def __rtruediv__(self, other: Array) -> NoReturn:
        self._refuse("division by it")

    def _unchanged(self, *args: object, **kwargs: object) -> Self:
        return self

    __radd__ = __rsub__ = __add__
    __rmul__ = __matmul__ = __rmatmul__ = __mul__
    __neg__ = __pos__ = __getitem__ = _unchanged
    conj = conjugate = transpose = swapaxes = reshape = ravel = sum = _unchanged
    T = mT = property(_unchanged)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Array, **kwargs: Any) -> Array:
        other, plain_call = args[-1] if args[0] is self else args[0], method == "__call__"
        if plain_call and ufunc in (np.add, np.subtract):
            result = self - other if ufunc is np.subtract and args[0] is self else self + other
        elif plain_call and ufunc in (np.multiply, np.matmul):
            result = self * other
        elif plain_call and ufunc is np.divide and args[0] is self:
            result = self / other
        else:
            result = self.__array_function__(ufunc if plain_call else getattr(ufunc, method))
        for out in kwargs.get("out", ()):  # as in `total += z`
            out[...] = 0 if isinstance(result, AbstractZero) else result
            return out
        return result

    def __array_function__(self, func: Function, *call: Args | Kwargs) -> Self:
        return self if func in _KEEP_A_ZERO else self._refuse(name_of(func))

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        self._refuse("conversion to numbers")

    __iter__ = __float__ = __array__

    def _refuse(self, action: str) -> NoReturn:
        raise InputError(
            f"{self!r} has no shape, so {action} is not defined.",
            "Use mg.materialize(z, like) to turn it into an array of zeros.",
        )


class Zero(AbstractZero):
    """There is no path: the derivative is zero, known without arithmetic.

    >>> mg.Zero() * np.nan, mg.Zero() + 2.0
    (Zero(), 2.0)
    """

    __slots__ = ()


class DoesNotExist(AbstractZero):
    """The value cannot be perturbed: it is an axis, an index or a string.

    >>> mg.grad(lambda p: p[0] ** 2)((3.0, "label"))
    (np.float64(6.0), DoesNotExist())
    """

    __slots__ = ()


ZERO = Zero()
DOES_NOT_EXIST = DoesNotExist()


class Thunk:
    """A cotangent that is computed only if its argument is being differentiated.

    >>> mg.Thunk(lambda: 2.0 * 3.0).compute()
    6.0
    """

    __slots__ = ("compute",)

    def __init__(self, compute: Callable[[], Array]) -> None:
        self.compute = compute


class Increment(Thunk):
    """A thunk that can add itself into a running total, so that `x[i]` costs O(1), not O(n).

    Both functions return an array that nothing else holds. `add_into` may overwrite its argument.
    """

    __slots__ = ("add_into",)

    def __init__(self, compute: Callable[[], Array], add_into: Callable[[Array], Array]) -> None:
        self.compute, self.add_into = compute, add_into


def force(cotangent: Array) -> Array:
    while isinstance(cotangent, Thunk):
        cotangent = cotangent.compute()
    return cotangent
