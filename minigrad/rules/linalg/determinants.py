"""Determinants. The gradient of `det` is the matrix of cofactors, which needs no inverse."""

import numpy as np

from minigrad import primitive
from minigrad.extend import ZERO, conj, is_on_device
from minigrad.rules.common import is_complex
from minigrad.rules.linalg import rules
from minigrad.rules.linalg.degeneracy import kink, undefined
from minigrad.rules.linalg.matrices import (
    adjoint,
    batch_as_stack,
    diagonal,
    diagonal_matrix,
    identity,
    inverse_except,
    is_zero,
    like_result,
    transposed,
)
from minigrad.rules.reductions.scans import products_of_others
from minigrad.typing import Array, Pullback, Tangents


@rules.frule(np.linalg.slogdet)
def slogdet_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    # d log det A = tr(A⁻¹ dA). The real part is that of log |det A|; the rest turns the sign.
    y = np.linalg.slogdet(a)
    singular = y[0] == 0
    change = np.sum(transposed(inverse_except(a, singular)) * tangents[0], axis=(-2, -1))
    change = undefined(change, singular)
    dsign = np.imag(change) * 1j * y[0] if is_complex(a) else ZERO
    return y, like_result(y, dsign, np.real(change))


@rules.rrule(np.linalg.slogdet)
def slogdet_rrule(a: Array) -> tuple[Array, Pullback]:
    y = np.linalg.slogdet(a)

    def slogdet_pullback(dy: Array) -> Tangents:
        # dA = weight · A⁻ᴴ, where `weight` is the cotangent of log det A.
        dsign, weight = dy
        if is_complex(a) and not is_zero(dsign):
            weight = weight + np.imag(dsign * conj(y[0])) * 1j
        if is_zero(weight):
            return (ZERO,)
        singular = y[0] == 0
        # A singular matrix gives NaN, unless its weight is 0. Then only higher derivatives do.
        weight = undefined(kink(weight, singular), singular & (weight != 0))
        return (weight[..., None, None] * adjoint(inverse_except(a, singular)),)

    return y, slogdet_pullback


@rules.frule(np.linalg.det)
def det_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    # Jacobi's formula: d det A = Σᵢⱼ cof(A)ᵢⱼ dAᵢⱼ.
    return np.linalg.det(a), np.sum(cofactors(a) * tangents[0], axis=(-2, -1))


@rules.rrule(np.linalg.det)
def det_rrule(a: Array) -> tuple[Array, Pullback]:
    return np.linalg.det(a), lambda dy: (dy[..., None, None] * conj(cofactors(a)),)


def cofactors(a: Array) -> Array:
    """Up to 3 by 3 these are short polynomials, right at any matrix and to any order."""
    size = a.shape[-1]
    if size < 2:
        return np.broadcast_to(identity(a), a.shape)
    if size == 2:  # [[a, b], [c, d]] gives [[d, -c], [-b, a]]
        return a[..., ::-1, ::-1] * (2 * identity(a) - 1)
    if size == 3:  # each row is the cross product of the next two
        one, two = np.array([1, 2, 0]), np.array([2, 0, 1])
        first, second = a[..., one, :], a[..., two, :]
        return first[..., one] * second[..., two] - first[..., two] * second[..., one]
    return large_cofactors(a)


@primitive(pure=True)
def large_cofactors(a: Array) -> Array:
    """det(A) A⁻ᵀ where that is accurate, and the same from the singular values elsewhere."""
    with np.errstate(all="ignore"):
        det = np.linalg.det(a)[..., None, None]
        regular = np.isfinite(det) & (np.abs(det) > np.finfo(det.dtype).tiny)
        inverse = transposed(np.linalg.inv(np.where(regular, a, identity(a))))
        # This sum is the condition number of the determinant, whatever the rows' scales.
        accurate = regular & (np.sum(np.abs(inverse * a), axis=(-2, -1), keepdims=True) < 1e6)
        from_inverse = det * inverse
    if not is_on_device(a) and np.all(accurate):  # to ask a device would make the host wait
        return from_inverse
    finite = np.all(np.isfinite(a), axis=(-2, -1), keepdims=True)
    phase, u, s, vh = cofactor_svd(np.where(finite & ~accurate, a, 0))
    from_svd = phase * conj((u * products_of_others(s)[..., None, :]) @ vh)
    return np.where(accurate, from_inverse, np.where(finite, from_svd, np.nan))


def cofactor_svd(a: Array) -> tuple[Array, Array, Array, Array]:
    """For A = U S Vᴴ, cof(A) = det(U Vᴴ) conj(U) cof(S) conj(Vᴴ). Return det(U Vᴴ), U, s, Vᴴ."""
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return np.linalg.slogdet(u @ vh)[0][..., None, None], u, s, vh


def cofactor_change(a: Array, da: Array) -> Array:
    """The Hessian of `det` times `da`. At a diagonal matrix, each term leaves out two entries."""
    phase, u, s, vh = cofactor_svd(a)
    change = adjoint(u) @ da @ adjoint(vh)
    same = identity(s) == 1
    pairs = np.where(same, 0, products_of_others(np.where(same, 1, s[..., None, :])))
    along = diagonal_matrix(np.sum(pairs * diagonal(change)[..., None, :], axis=-1))
    return phase * (conj(u) @ (along - pairs * transposed(change)) @ conj(vh))


@rules.frule(large_cofactors)
def cofactors_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    return large_cofactors(a), cofactor_change(a, tangents[0])


@rules.rrule(large_cofactors)
def cofactors_rrule(a: Array) -> tuple[Array, Pullback]:
    # A Hessian is its own transpose.
    return large_cofactors(a), lambda dy: (conj(cofactor_change(a, conj(dy))),)


for func in (np.linalg.slogdet, np.linalg.det, large_cofactors):
    batch_as_stack(func)
