"""Determinants. The gradient of `det` is the matrix of cofactors, which needs no inverse."""

import numpy as np

from minigrad import primitive
from minigrad.extend import ZERO, conj, is_on_device
from minigrad.rules.common import is_complex
from minigrad.rules.linalg import rules
from minigrad.rules.linalg.degeneracy import kink, undefined
from minigrad.rules.linalg.matrices import (
    batch_as_stack,
    diagonal,
    diagonal_matrix,
    identity,
    is_zero,
    like,
    transposed,
)
from minigrad.typing import Array, Pullback, Tangents


def inverse_transpose(a: Array, singular: Array) -> Array:
    """A singular member of a stack stands aside, so that the others keep their derivatives."""
    return transposed(np.linalg.inv(np.where(singular[..., None, None], identity(a), a)))


@rules.frule(np.linalg.slogdet)
def slogdet_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    # d log det A = tr(A⁻¹ dA). Its real part moves the size, and its imaginary part the sign.
    y = np.linalg.slogdet(a)
    singular = y[0] == 0
    change = np.sum(inverse_transpose(a, singular) * tangents[0], axis=(-2, -1))
    change = undefined(change, singular)
    dsign = np.imag(change) * 1j * y[0] if is_complex(a) else ZERO
    return y, like(y, dsign, np.real(change))


@rules.rrule(np.linalg.slogdet)
def slogdet_rrule(a: Array) -> tuple[Array, Pullback]:
    y = np.linalg.slogdet(a)

    def slogdet_pullback(dy: Array) -> Tangents:
        dsign, weight = dy
        if is_complex(a) and not is_zero(dsign):
            weight = weight + np.imag(dsign * conj(y[0])) * 1j
        if is_zero(weight):
            return (ZERO,)
        singular = y[0] == 0
        weight = undefined(kink(weight, singular), singular & (weight != 0))
        return (weight[..., None, None] * conj(inverse_transpose(a, singular)),)

    return y, slogdet_pullback


@rules.frule(np.linalg.det)
def det_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    return np.linalg.det(a), np.sum(cofactors(a) * tangents[0], axis=(-2, -1))


@rules.rrule(np.linalg.det)
def det_rrule(a: Array) -> tuple[Array, Pullback]:
    return np.linalg.det(a), lambda dy: (dy[..., None, None] * conj(cofactors(a)),)


def cofactors(a: Array) -> Array:
    """Up to 3 by 3 these are short polynomials, right at any matrix and to any order."""
    size = a.shape[-1]
    if size < 2:
        return np.broadcast_to(identity(a), a.shape)
    if size == 2:
        return a[..., ::-1, ::-1] * (2 * identity(a) - 1)
    if size == 3:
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
        quick = det * inverse
    if not is_on_device(a) and np.all(accurate):  # to ask a device would make the host wait
        return quick
    finite = np.all(np.isfinite(a), axis=(-2, -1), keepdims=True)
    phase, u, s, vh = rotated(np.where(finite & ~accurate, a, 0))
    careful = phase * conj((u * products_of_others(s)[..., None, :]) @ vh)
    return np.where(accurate, quick, np.where(finite, careful, np.nan))


def rotated(a: Array) -> tuple[Array, Array, Array, Array]:
    """For A = U S Vᴴ, cof(A) = det(U Vᴴ) conj(U) cof(S) conj(Vᴴ). Return those four factors."""
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return np.linalg.slogdet(u @ vh)[0][..., None, None], u, s, vh


def products_of_others(s: Array) -> Array:
    """For each entry along the last axis, the product of the rest, with no division."""
    one = np.ones_like(s[..., :1])
    before = np.cumprod(np.concatenate([one, s[..., :-1]], axis=-1), axis=-1)
    after = np.cumprod(np.concatenate([one, s[..., :0:-1]], axis=-1), axis=-1)
    return before * after[..., ::-1]


def cofactor_change(a: Array, da: Array) -> Array:
    """The Hessian of `det` times `da`. At a diagonal matrix, each term leaves out two entries."""
    phase, u, s, vh = rotated(a)
    change = conj(transposed(u)) @ da @ conj(transposed(vh))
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
    batch_as_stack(rules, func)
