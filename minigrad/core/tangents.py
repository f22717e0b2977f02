"""Tangents that are not arrays.

A tangent is the rate at which a value changes as the inputs move. A cotangent is the rate at
which the output changes as that value moves. Most are arrays, shaped like their value, the primal.

An array of zeros says "the derivative is 0 here". `Zero()` says "there is no path", and
`DoesNotExist()` says "this cannot be perturbed". Both obey the algebra of a zero, so a linear
pullback needs no branch for them: `z + x` is `x`, and `z * x` is `z`.
"""

from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self

from minigrad.core.zero_protocols import ZeroProtocols
from minigrad.errors import messages
from minigrad.typing import Array


class AbstractZero(ZeroProtocols):
    """The base of `Zero` and `DoesNotExist`: a tangent with no shape and no contribution.

    >>> isinstance(mg.Zero(), mg.AbstractZero), mg.Zero() + mg.DoesNotExist()
    (True, DoesNotExist())
    """

    __slots__ = ()
    _instances: ClassVar[dict[type, Any]] = {}

    def __new__(cls) -> Self:
        # Each class has one instance, so `is` can test for it.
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
        raise messages.zero_has_no_shape(self, "division by it")

    def _unchanged(self, *args: object, **kwargs: object) -> Self:
        return self

    __radd__ = __rsub__ = __add__
    __rmul__ = __matmul__ = __rmatmul__ = __mul__
    __neg__ = __pos__ = __getitem__ = _unchanged
    conj = conjugate = transpose = swapaxes = reshape = ravel = sum = _unchanged
    T = mT = property(_unchanged)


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


def force(cotangent: Array) -> Array:
    """Compute a thunk. Anything else comes back as it is."""
    while isinstance(cotangent, Thunk):
        cotangent = cotangent.compute()
    return cotangent
