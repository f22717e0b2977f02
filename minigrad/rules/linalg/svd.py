"""The singular value decomposition.

For a tall A = U S Vᴴ, a perturbation is P = Uᴴ dA V. Its diagonal moves the values. Its Hermitian
part, over s[j] - s[i], turns U and V together, and the rest, over s[j] + s[i], turns them against
each other. A wide matrix is the adjoint of a tall one. See degeneracy.py for equal values.
"""

from typing import Any

import numpy as np

from minigrad import stop_gradient
from minigrad.extend import ZERO
from minigrad.rules.common import is_complex, or_zeros
from minigrad.rules.linalg import rules
from minigrad.rules.linalg.degeneracy import (
    Phase,
    check_hidden_part,
    first_row,
    kink,
    largest,
    negligible,
    off_diagonal,
    over_gaps,
    quotient,
    rounding,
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
    is_zero,
    like_result,
)
from minigrad.typing import Array, Pullback, Tangents

Factors = tuple[Array, Array, Array]
SVDResult = type(np.linalg.svd(np.ones((1, 1))))  # NumPy does not export it


def has_arbitrary_vectors(s: Array) -> Array:
    return np.any(ties(s), axis=-1) | (s == 0)


def through_values(ds: Array, s: Array) -> Array:
    """Ties share, and at 0 a singular value has slope 0, like `abs`. This is its own adjoint."""
    return np.where(s == 0, 0, shared(ds, s))


def values_tangent(coupling: Array, s: Array) -> Array:
    return kink(through_values(np.real(diagonal(coupling)), s), has_arbitrary_vectors(s))


def over_sums(coupling: Array, s: Array, matters: Array) -> Array:
    others, small = off_diagonal(s), negligible(s)
    sums = np.where(others, s[..., None, :] + s[..., :, None], 1)
    vanishes = small[..., None, :] & small[..., :, None] & others
    return quotient(np.where(others, coupling, 0), sums, vanishes, matters)


def over_values(columns: Array, u: Array, s: Array, matters: Array) -> Array:
    """The part of `columns` that changes U alone, over s: what is outside U's span, and phases."""
    inside = adjoint(u) @ columns
    if is_complex(u):
        inside = inside - diagonal_matrix(1j * np.imag(diagonal(inside)))
    # A real square U has no such part, but its column flips sign as a value passes through 0.
    free = is_complex(u) or u.shape[-2] > u.shape[-1]
    rest = columns - u @ inside if free else np.zeros_like(u)
    vanishes = negligible(s) if free else s == 0
    return quotient(rest, s[..., None, :], vanishes[..., None, :], matters[..., None, :])


def is_determined(extra: Array, s: Array) -> Array:
    """Whether the columns that complete U are unique but for sign, and not LAPACK's choice."""
    return ~np.any(negligible(s), axis=-1) & (extra.shape[-1] == 1 and not is_complex(extra))


def tall_tangents(full: Array, s: Array, v: Array, da: Array) -> Factors:
    u, extra = full[..., : s.shape[-1]], full[..., s.shape[-1] :]
    moved = da @ v
    coupling = adjoint(u) @ moved
    matters = splits(coupling)
    together = over_gaps((coupling + adjoint(coupling)) / 2, s, matters)
    against = over_sums((coupling - adjoint(coupling)) / 2, s, matters)
    outward = over_values(moved, u, s, used(moved))
    du, dv = u @ (together + against) + outward, v @ (together - against)
    if is_complex(v):
        dphase = Phase(v, first_row(v)).tangent(dv)
        du, dv = du + u * dphase, dv + v * dphase
    if extra.shape[-1]:
        arbitrary = (~is_determined(extra, s) & np.any(used(da), axis=-1))[..., None, None]
        dextra = np.where(arbitrary, np.nan, -u @ (adjoint(outward) @ extra))
        du = np.concatenate([du, dextra], axis=-1)
    return du, values_tangent(coupling, s), dv


def tall_cotangent(full: Array, s: Array, v: Array, dfull: Array, ds: Array, dv: Array) -> Array:
    size = s.shape[-1]
    u, extra, du = full[..., :size], full[..., size:], dfull[..., :size]
    if is_zero(du) and is_zero(dv):
        return weighted_sum(u, through_values(ds, s), v, has_arbitrary_vectors(s))
    if is_complex(v):
        dv = dv + Phase(v, first_row(v)).cotangent((u, du), (v, dv))
    columns = used(or_zeros(du, u, u)) | used(or_zeros(dv, v, v))
    matters = tells_apart(columns, ds)
    if not is_zero(du):  # U f(s) Vᴴ also has the factors f(s) / s
        check_hidden_part(s, ds, matters, lone=(s == 0) & ~columns & (or_zeros(ds, s, s) == 0))
    else:
        check_hidden_part(s, ds, matters)
    left, right = adjoint(u) @ du, adjoint(v) @ dv
    together = over_gaps(left + right, s, matters)
    against = over_sums(left - right, s, matters)
    coupling = (together + adjoint(together) + against - adjoint(against)) / 2
    if not is_zero(ds):
        coupling = coupling + diagonal_matrix(through_values(ds, s))
    moved = u @ coupling
    if not is_zero(du):
        if extra.shape[-1]:
            du = du + from_extra_columns(u, s, extra, dfull[..., size:])
        moved = moved + over_values(du, u, s, used(du) if is_zero(ds) else used(du) | (ds != 0))
    return moved @ adjoint(v)


def from_extra_columns(u: Array, s: Array, extra: Array, dextra: Array) -> Array:
    """The extra columns stay orthogonal to U. NaN if it matters how they turn among themselves."""
    # If they were sliced away, their NaN tangents should not reach a second derivative.
    unused = ~(is_determined(extra, s) | np.any(used(dextra), axis=-1))
    extra = np.where(unused[..., None, None], stop_gradient(extra), extra)
    inner = adjoint(extra) @ dextra
    rotation = largest(np.abs(inner - adjoint(inner)), axes=(-2, -1))
    scale = np.sum(np.abs(dextra), axis=(-2, -1), keepdims=True)
    return np.where(rotation > rounding(u) * scale, np.nan, -extra @ (adjoint(dextra) @ u))


@rules.frule(np.linalg.svd)
def svd_frule(
    tangents: Tangents, a: Array, full_matrices: bool = True, compute_uv: bool = True
) -> tuple[Array, Array]:
    (da,) = tangents
    u, s, vh = y = np.linalg.svd(a, full_matrices and compute_uv)
    if not compute_uv:
        return s, values_tangent(adjoint(u) @ da @ adjoint(vh), s)
    if a.shape[-2] < a.shape[-1]:  # wide
        dv, ds, du = tall_tangents(adjoint(vh), s, u, adjoint(da))
    else:
        du, ds, dv = tall_tangents(u, s, adjoint(vh), da)
    return y, like_result(y, du, ds, adjoint(dv))


@rules.rrule(np.linalg.svd)
def svd_rrule(
    a: Array, full_matrices: bool = True, compute_uv: bool = True
) -> tuple[Array, Pullback]:
    u, s, vh = y = np.linalg.svd(a, full_matrices and compute_uv)
    wide = a.shape[-2] < a.shape[-1]

    def svd_pullback(dy: Array) -> Tangents:
        du, ds, dvh = dy if compute_uv else (ZERO, dy, ZERO)
        if wide:
            return (adjoint(tall_cotangent(adjoint(vh), s, u, adjoint(dvh), ds, du)),)
        return (tall_cotangent(u, s, adjoint(vh), du, ds, adjoint(dvh)),)

    return y if compute_uv else s, svd_pullback


@rules.decompose(np.linalg.svd)
def hermitian_svd(
    a: Array, full_matrices: bool = True, compute_uv: Any = True, hermitian: bool | None = None
) -> Array:
    if hermitian is None:  # the keyword was not given, so the rules above take the call
        return None
    if not hermitian:
        return np.linalg.svd(a, full_matrices, compute_uv)
    if not compute_uv:
        return np.sort(np.abs(np.linalg.eigvalsh(a)))[..., ::-1]
    w, u = np.linalg.eigh(a)
    order = np.argsort(np.abs(w))[..., ::-1]
    w = np.take_along_axis(w, order, axis=-1)
    u = np.take_along_axis(u, order[..., None, :], axis=-1)
    negative = np.signbit(w)
    v = np.where(negative[..., None, :], -u, u)
    return SVDResult(u, np.where(negative, -w, w), adjoint(v))


@rules.decompose(np.linalg.svdvals)
def svdvals(a: Array) -> Array:
    return np.linalg.svd(a, compute_uv=False)


batch_as_stack(np.linalg.svd)
