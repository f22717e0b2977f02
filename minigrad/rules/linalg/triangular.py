"""The factorisations with a triangular factor: Cholesky and QR."""

from typing import Any

import numpy as np

from minigrad import primitive, stop_gradient
from minigrad.extend import ZERO
from minigrad.rules.common import or_zeros
from minigrad.rules.linalg import rules
from minigrad.rules.linalg.degeneracy import kink, rounding, used
from minigrad.rules.linalg.matrices import (
    adjoint,
    batch_as_stack,
    diagonal,
    from_lower,
    identity,
    is_zero,
    like_result,
    lower_half,
    onto_lower,
    require_matrices,
    transposed,
)
from minigrad.rules.numerics.fft import with_length
from minigrad.typing import Array, Pullback, Tangents


@rules.frule(np.linalg.cholesky)
def cholesky_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    # From A = L Lᴴ: L⁻¹ dA L⁻ᴴ = X + Xᴴ, where X = L⁻¹ dL is lower triangular.
    factor = np.linalg.cholesky(a)
    inverse = np.linalg.inv(factor)
    return factor, factor @ lower_half(inverse @ from_lower(tangents[0]) @ adjoint(inverse))


@rules.rrule(np.linalg.cholesky)
def cholesky_rrule(a: Array) -> tuple[Array, Pullback]:
    factor = np.linalg.cholesky(a)

    def cholesky_pullback(dy: Array) -> Tangents:
        # dA = L⁻ᴴ Φ(Lᴴ dL) L⁻¹, where Φ is `lower_half`, folded onto the triangle that was read.
        inverse = np.linalg.inv(factor)
        # The zeros above the diagonal are constants, so even a NaN there must not count.
        inner = lower_half(adjoint(factor) @ np.tril(dy))
        return (onto_lower(adjoint(inverse) @ inner @ inverse),)

    return factor, cholesky_pullback


@rules.decompose(np.linalg.cholesky)
def cholesky(a: Array, *, upper: bool | None = None) -> Array:
    if upper is None:
        return None
    require_matrices(a.ndim)
    return adjoint(np.linalg.cholesky(adjoint(a))) if upper else np.linalg.cholesky(a)


def leading_inverse(r: Array) -> tuple[Array, Array]:
    """Invert R as far as the columns of A are independent, and mark the rest.

    From the first dependent column on, the columns of Q and the rows of R are arbitrary.
    """
    square = r[..., : r.shape[-2]]
    dependent = np.abs(diagonal(square)) <= rounding(r) * np.sum(np.abs(square), axis=-2)
    arbitrary = np.cumsum(dependent, axis=-1) > 0
    return np.linalg.inv(np.where(arbitrary[..., None, :], identity(square), square)), arbitrary


@rules.frule(np.linalg.qr)
def qr_frule(tangents: Tangents, a: Array) -> tuple[Array, Array]:
    # Qᴴ dA R⁻¹ = Ω + dR R⁻¹, where Ω = Qᴴ dQ is skew and the rest is upper triangular.
    (da,) = tangents
    q, r = y = np.linalg.qr(a)
    inverse, arbitrary = leading_inverse(r)
    moved = da[..., : q.shape[-1]] @ inverse
    inside = adjoint(q) @ moved
    half = lower_half(inside)
    skew = half - adjoint(half)
    dq = np.where(arbitrary[..., None, :], np.nan, moved + q @ (skew - inside))
    dr = np.where(arbitrary[..., None], np.nan, adjoint(q) @ da - skew @ r)
    return y, like_result(y, dq, np.triu(dr))


@rules.rrule(np.linalg.qr)
def qr_rrule(a: Array) -> tuple[Array, Pullback]:
    q, r = y = np.linalg.qr(a)

    def qr_pullback(dy: Array) -> Tangents:
        dq, dr = dy[0], ZERO if is_zero(dy[1]) else np.triu(dy[1])
        inside = adjoint(q) @ dq
        coupling = inside - dr @ adjoint(r)
        inverse, arbitrary = leading_inverse(r)
        da = (dq + q @ (lower_half(coupling - adjoint(coupling)) - inside)) @ adjoint(inverse)
        da = with_length(da, r.shape[-1], axis=-1)  # Q does not depend on a wide A's last columns
        is_used = used(or_zeros(dq, q, q)) | used(transposed(or_zeros(dr, r, r)))
        undefined = np.any(arbitrary & is_used, axis=-1)[..., None, None]
        return (np.where(undefined, np.nan, da + q @ dr),)

    return y, qr_pullback


def with_derivative_of(value: Array, formula: Array) -> Array:
    """NumPy's own `value`, with the derivative of a formula that equals it."""
    return value + (formula - stop_gradient(formula))


def completed(q: Array) -> Array:
    """The other columns of LAPACK's Q. It is a product of k reflections, so Q - I has rank k."""
    size = q.shape[-1]
    eye = identity(transposed(q))
    shift = q - eye[:, :size]
    top = adjoint(shift[..., :size, :])
    # Its determinant has size 1 or more, unless LAPACK skipped a reflection, where Q jumps.
    skipped = (np.linalg.slogdet(stop_gradient(top))[1] < -1)[..., None, None]
    weights = np.linalg.solve(np.where(skipped, identity(q), top), adjoint(q[..., size:, :]))
    return kink(eye[:, size:] + shift @ weights, skipped)


def reflections(q: Array) -> tuple[Array, Array]:
    """LAPACK's reflection vectors and their scales, from an LU factorisation of I - Q."""
    rest = identity(transposed(q))[:, : q.shape[-1]] - q
    vectors, scales = [], []
    for j in range(q.shape[-1]):
        scale = rest[..., j : j + 1, j : j + 1]
        skipped = np.abs(scale) < 0.5  # a scale has size 1 or more, or is 0 for no reflection
        vector = rest[..., j : j + 1] / np.where(skipped, 1, scale)
        vector = kink(vector, skipped & (j + 1 < q.shape[-2]))
        vectors.append(vector)
        scales.append(scale[..., 0])
        rest = rest - vector * rest[..., j : j + 1, :]
    return np.tril(np.concatenate(vectors, axis=-1), -1), np.concatenate(scales, axis=-1)


@primitive(pure=True)
def constant_qr(a: Array, mode: Any) -> tuple[Array, ...]:
    """NumPy's own factors. Under `vmap`, calling `np.linalg.qr` would reach `qr` below again."""
    return tuple(np.linalg.qr(a, mode))


rules.non_differentiable(constant_qr)
rules.batch(constant_qr)(lambda batched, a, mode: constant_qr(a, mode))


@rules.decompose(np.linalg.qr)
def qr(a: Array, mode: str | None = None) -> Array:
    if mode not in ("reduced", "r", "complete", "raw"):
        return None
    q, r = y = np.linalg.qr(a)
    if mode == "r":
        return r
    rows, columns = a.shape[-2:]
    if mode == "reduced" or (mode == "complete" and rows <= columns):
        return y
    first, second = constant_qr(a, mode)
    if a.size == 0:
        return like_result(y, first, second) if mode == "complete" else (first, second)
    full_r = with_length(r, rows, axis=-2)
    if mode == "complete":
        extra = with_derivative_of(first[..., q.shape[-1] :], completed(q))
        return like_result(y, np.concatenate([q, extra], axis=-1), full_r)
    vectors, scales = reflections(q)
    packed = transposed(with_length(vectors, columns, axis=-1) + full_r)
    return with_derivative_of(first, packed), with_derivative_of(second, scales)


batch_as_stack(np.linalg.cholesky)
batch_as_stack(np.linalg.qr)
