"""What the rules for `np.linalg` share. Every function here works on stacks of matrices."""

from typing import Any

import numpy as np

from minigrad import AbstractZero
from minigrad.extend import conj, zeros
from minigrad.rules.common import Batched
from minigrad.rules.linalg import rules
from minigrad.typing import Array, Function


def transposed(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def adjoint(a: Array) -> Array:
    return conj(transposed(a))


def diagonal(a: Array) -> Array:
    return np.diagonal(a, axis1=-2, axis2=-1)


def identity(a: Array) -> Array:
    """A plain identity matrix with as many columns as `a`, and its dtype and device."""
    size = a.shape[-1]
    flat = zeros((size * size,), a.dtype, a)
    flat[:: size + 1] = 1
    return flat.reshape(size, size)


def diagonal_matrix(entries: Array) -> Array:
    return np.where(identity(entries) == 1, entries[..., None, :], 0)


def lower_half(a: Array) -> Array:
    """The lower triangle, with half of the diagonal."""
    return (np.tril(a) + np.tril(a, -1)) / 2


def from_lower(a: Array) -> Array:
    """The Hermitian matrix that LAPACK sees when it reads the lower triangle of `a`."""
    half = lower_half(a)
    return half + adjoint(half)


def onto_lower(cotangent: Array) -> Array:
    """The adjoint of `from_lower`."""
    return lower_half(cotangent + adjoint(cotangent))


def is_zero(tangent: Array) -> bool:
    return isinstance(tangent, AbstractZero)


def inverse_except(a: Array, singular: Array) -> Array:
    """Invert a stack. The `singular` matrices give the identity, so that none makes `inv` raise."""
    return np.linalg.inv(np.where(singular[..., None, None], identity(a), a))


def require_matrices(ndim: int) -> None:
    if ndim < 2:
        raise np.linalg.LinAlgError(
            f"{ndim}-dimensional array given. Array must be at least two-dimensional"
        )


def batch_as_stack(func: Function) -> None:
    """Give a `vmap` rule to a function that takes a stack of matrices already."""

    @rules.batch(func)
    def stack_batch(batched: Batched, a: Array, **options: Any) -> Array:
        require_matrices(a.ndim - 1)
        return func(a, **options)


def like_result(result: tuple[Array, ...], *parts: Array) -> tuple[Array, ...]:
    """`parts` in the type of `result`: NumPy returns a namedtuple, and CuPy may return a tuple."""
    return getattr(type(result), "_make", tuple)(parts)
