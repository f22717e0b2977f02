"""Tangents that are not arrays.

A tangent is the rate at which a value changes as the inputs move. A cotangent is the rate at
which the output changes as that value moves. Most are arrays, shaped like their value, the primal.

An array of zeros says "the derivative is 0 here". `Zero()` says "there is no path", and
`DoesNotExist()` says "this cannot be perturbed". Both obey the algebra of a zero, so a linear
formula needs no branch for them: `z + x` is `x`, and `z * x` is `z`.
"""

from collections.abc import Callable

from minigrad.core.zero_protocols import ZeroProtocols
from minigrad.typing import Array


class AbstractZero(ZeroProtocols):
    """The base of `Zero` and `DoesNotExist`: a tangent with no shape and no contribution.

    >>> isinstance(mg.Zero(), mg.AbstractZero), mg.Zero() + mg.DoesNotExist()
    (True, DoesNotExist())
    """

    __slots__ = ()

    def __add__(self, other: Array) -> Array:
        return self if other is ZERO else other  # so DoesNotExist() + Zero() is DoesNotExist()

    def __sub__(self, other: Array) -> Array:
        return self + -other

    def __mul__(self, other: Array) -> "AbstractZero":
        return ZERO if other is ZERO else self

    __radd__ = __rsub__ = __add__  # x + z and x - z are both x
    __rmul__ = __matmul__ = __rmatmul__ = __mul__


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


# Each class has one instance, so `is` can test for it.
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
