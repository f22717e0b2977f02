"""Eigenvalues and eigenvectors.

In the basis of the eigenvectors, a perturbation is M = V⁻¹ dA V. Its diagonal moves the values,
and M[i, j] / (w[j] - w[i]) mixes vector i into vector j. See degeneracy.py for equal values.
"""

from typing import Literal

import numpy as np

from minigrad.extend import ZERO, conj
from minigrad.rules.common import is_complex
from minigrad.rules.linalg import rules
from minigrad.rules.linalg.degeneracy import (
    Phase,
    check_hidden_part,
    epsilon,
    first_row,
    is_singular,
    kink,
    over_gaps,
    shared,
    splits,
    tells_apart,
    ties,
    used,
    weighted_sum,
)
from minigrad.rules.linalg.matrices import (
    adjoint,
    batch_as_stack,
    diagonal,
    diagonal_matrix,
    from_lower,
    inverse_except,
    is_zero,
    like_result,
    onto_lower,
    transposed,
)
from minigrad.typing import Array, Function, Pullback, Tangents

Triangle = Literal["L", "U", "l", "u"]


def values_tangent(coupling: Array, w: Array) -> Array:
    return kink(shared(diagonal(coupling), w), np.any(ties(w), axis=-1))


def cotangent(w: Array, v: Array, left: Array, dy: Tangents, normalise: Function) -> Array:
    """The pullback. `left` is V⁻ᴴ, and `normalise` pulls back through LAPACK's choice of scale."""
    dw, dv = dy
    if is_zero(dv):
        return weighted_sum(left, shared(dw, w), v, np.any(ties(w), axis=-1))
    matters = tells_apart(used(dv), dw)
    check_hidden_part(w, dw, matters)
    coupling = over_gaps(adjoint(v) @ normalise(dv), conj(w), matters)
    if not is_zero(dw):
        coupling = coupling + diagonal_matrix(shared(dw, w))
    return left @ coupling @ adjoint(v)


def is_upper(uplo: Triangle) -> bool:
    return uplo.upper() == "U"


def from_triangle(da: Array, uplo: Triangle) -> Array:
    return from_lower(adjoint(da) if is_upper(uplo) else da)


def onto_triangle(da: Array, uplo: Triangle) -> Array:
    return adjoint(onto_lower(da)) if is_upper(uplo) else onto_lower(da)


def hermitian_phase(v: Array, uplo: Triangle) -> Phase:
    """The first entry of each vector is real, or the last if the upper triangle was read."""
    return Phase(v, first_row(v)[::-1] if is_upper(uplo) else first_row(v))


@rules.frule(np.linalg.eigh)
def eigh_frule(tangents: Tangents, a: Array, UPLO: Triangle = "L") -> tuple[Array, Array]:
    w, v = y = np.linalg.eigh(a, UPLO)
    coupling = adjoint(v) @ from_triangle(tangents[0], UPLO) @ v
    dv = v @ over_gaps(coupling, w, splits(coupling))
    if is_complex(v):
        dv = dv + v * hermitian_phase(v, UPLO).tangent(dv)
    return y, like_result(y, values_tangent(coupling, w), dv)


@rules.rrule(np.linalg.eigh)
def eigh_rrule(a: Array, UPLO: Triangle = "L") -> tuple[Array, Pullback]:
    w, v = y = np.linalg.eigh(a, UPLO)

    def normalise(dv: Array) -> Array:
        return dv + hermitian_phase(v, UPLO).cotangent((v, dv)) if is_complex(v) else dv

    return y, lambda dy: (onto_triangle(cotangent(w, v, v, dy, normalise), UPLO),)


@rules.frule(np.linalg.eigvalsh)
def eigvalsh_frule(tangents: Tangents, a: Array, UPLO: Triangle = "L") -> tuple[Array, Array]:
    w, v = np.linalg.eigh(a, UPLO)
    return w, values_tangent(adjoint(v) @ from_triangle(tangents[0], UPLO) @ v, w)


@rules.rrule(np.linalg.eigvalsh)
def eigvalsh_rrule(a: Array, UPLO: Triangle = "L") -> tuple[Array, Pullback]:
    (w, _), pullback = eigh_rrule(a, UPLO)
    return w, lambda dw: pullback((dw, ZERO))


def inverse_of_vectors(w: Array, v: Array) -> Array:
    """V⁻¹, or NaN if the matrix is defective: then V is singular but for rounding."""
    singular = is_singular(v)
    inverse = inverse_except(v, singular)
    # A value moves `sensitivity` times as fast as A, and `cancellation` times in relative terms.
    sensitivity = np.sum(np.abs(inverse), axis=-1)
    cancellation = np.sum(np.abs(inverse * transposed(v)), axis=-1)
    defective = np.any(ties(w), axis=-1) & (sensitivity > epsilon(v) ** -0.25)
    defective = defective | (cancellation > epsilon(v) ** -0.75)
    return np.where((singular | np.any(defective, axis=-1))[..., None, None], np.nan, inverse)


def general_phase(v: Array) -> Phase:
    """The largest entry of each vector is real."""
    rows = np.cumsum(np.ones_like(np.real(v)), axis=-2) - 1
    # Prefer a real entry, since after rounding another may be as large.
    sizes = np.where(np.imag(v) == 0, np.abs(v), np.abs(v) / 2)
    return Phase(v, rows == np.argmax(sizes, axis=-2, keepdims=True))


def at_unit_length(dv: Array, v: Array) -> Array:
    """Remove what would change the length of each vector. This is its own adjoint."""
    return dv - v * np.sum(np.real(conj(v) * dv), axis=-2, keepdims=True)


@rules.frule(np.linalg.eig)
def eig_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    w, v = y = np.linalg.eig(a)
    coupling = inverse_of_vectors(w, v) @ tangents[0] @ v
    dv = at_unit_length(v @ over_gaps(coupling, w, splits(coupling)), v)
    if is_complex(v) and v.size:
        dv = dv + v * general_phase(v).tangent(dv)
    return y, like_result(y, values_tangent(coupling, w), dv)


@rules.rrule(np.linalg.eig)
def eig_rrule(a: Array) -> tuple[Array, Pullback]:
    w, v = y = np.linalg.eig(a)

    def normalise(dv: Array) -> Array:
        if is_complex(v) and v.size:
            dv = dv + general_phase(v).cotangent((v, dv))
        return at_unit_length(dv, v)

    def eig_pullback(dy: Array) -> Tangents:
        left = adjoint(inverse_of_vectors(w, v))
        # A defective matrix gives NaN even for a cotangent of zeros: the slope may be infinite.
        return (np.where(np.isnan(left), np.nan, cotangent(w, v, left, dy, normalise)),)

    return y, eig_pullback


@rules.frule(np.linalg.eigvals)
def eigvals_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    w, v = np.linalg.eig(a)
    return w, values_tangent(inverse_of_vectors(w, v) @ tangents[0] @ v, w)


@rules.rrule(np.linalg.eigvals)
def eigvals_rrule(a: Array) -> tuple[Array, Pullback]:
    (w, _), pullback = eig_rrule(a)
    return w, lambda dw: pullback((dw, ZERO))


for func in (np.linalg.eigh, np.linalg.eigvalsh, np.linalg.eig, np.linalg.eigvals):
    batch_as_stack(func)
