"""Derivatives where eigenvalues or singular values repeat, or a vector's phase is arbitrary.

Equal values share their derivative equally, as ties of `max` do, which is exact for a symmetric
function of them. Their vectors have no derivative: they give NaN if they are used, and leave the
other vectors alone. Taking 0/0 as 0 would be wrong, since for V f(w) Vᴴ the limit is f'(w).
"""

import warnings

import numpy as np

from minigrad import DerivativeWarning, primitive, stop_gradient
from minigrad.extend import conj, is_on_device
from minigrad.rules.linalg import rules
from minigrad.rules.linalg.matrices import adjoint, diagonal, identity, is_zero, transposed
from minigrad.typing import Array


@primitive(pure=True)
def kink(x: Array, mask: Array) -> Array:
    """`x`, with derivative NaN under `mask`: there `x` is a convention, and has no true slope."""
    return np.where(mask, x, x)  # a new array, broadcast against `mask`


rules.scalar_rule(kink, lambda y, x, mask: np.where(mask, np.nan, np.ones_like(y)), None)


@primitive(pure=True)
def undefined(x: Array, mask: Array) -> Array:
    """`x`, but NaN under `mask`. Unlike a constant NaN, it has NaN derivatives too."""
    return np.where(mask, np.nan, x)


rules.scalar_rule(undefined, lambda y, x, mask: undefined(np.ones_like(y), mask), None)


def epsilon(x: Array) -> float:
    return float(np.finfo(x.dtype).eps)


def rounding(x: Array) -> float:
    """The relative error of a computed eigenvalue. LAPACK runs in float64 for float32 too."""
    return max(4 * epsilon(x), 2.0**-46)


def largest(sizes: Array, axes: tuple[int, ...] = (-1,), keepdims: bool = True) -> Array:
    """The maximum of some sizes. If there are none, it is their sum, 0, where `max` would raise."""
    reduce = sizes.max if all(sizes.shape[axis] for axis in axes) else sizes.sum
    return reduce(axis=axes, keepdims=keepdims)


def gaps(w: Array) -> Array:
    """w[j] - w[i] at [i, j]."""
    return w[..., None, :] - w[..., :, None]


def off_diagonal(w: Array) -> Array:
    return identity(w) == 0


def negligible(w: Array) -> Array:
    """The values that rounding cannot tell from 0."""
    return np.abs(w) <= rounding(w) * largest(np.abs(w))


def ties(w: Array) -> Array:
    """The pairs of values whose vectors rounding cannot tell apart."""
    return (np.abs(gaps(w)) <= rounding(w) * largest(np.abs(w))[..., None]) & off_diagonal(w)


def shared(dw: Array, w: Array) -> Array:
    """Average a tangent or cotangent over equal values. Tiny values that differ are not equal."""
    equal = ~(np.abs(gaps(w)) > rounding(w) * np.abs(w)[..., None])
    total = np.sum(np.where(equal, dw[..., None, :], 0), axis=-1)
    return total / np.sum(equal.astype(dw.dtype), axis=-1)


def quotient(top: Array, bottom: Array, vanishes: Array, matters: Array) -> Array:
    """`top / bottom`. Where `bottom` vanishes it is NaN if that matters, and otherwise 0."""
    safe = np.where(vanishes, 0, top / np.where(vanishes, 1, bottom))
    return kink(np.where(vanishes & matters, np.nan, safe), vanishes)


def over_gaps(coupling: Array, w: Array, matters: Array) -> Array:
    """How much of vector i mixes into vector j: coupling / (w[j] - w[i]), and 0 for i = j."""
    others = off_diagonal(w)
    return quotient(np.where(others, coupling, 0), np.where(others, gaps(w), 1), ties(w), matters)


def splits(coupling: Array) -> Array:
    """For each pair of values: if they are equal, does this perturbation separate them?"""
    return (coupling != 0) | (transposed(coupling) != 0) | (gaps(diagonal(coupling)) != 0)


def used(dv: Array) -> Array:
    """Which columns of a tangent or cotangent are not all 0."""
    return np.any(dv != 0, axis=-2)


def tells_apart(columns: Array, dw: Array) -> Array:
    """For each pair: is either vector among `columns`, or do the values' cotangents differ?"""
    pairs = columns[..., None, :] | columns[..., :, None]
    if is_zero(dw):
        return pairs
    return pairs | (np.abs(gaps(dw)) > epsilon(dw) ** 0.5 * largest(np.abs(dw))[..., None])


@primitive(effect=True, elementwise=True, inline=False)
def warn_of_hidden_part(is_doubtful: Array) -> Array:
    """A primitive, so that `vmap` can call it, and a compiled program calls it every time."""
    if is_doubtful.any():
        warnings.warn(
            "two eigenvalues or singular values are exactly equal, or a singular value is 0, and "
            "their vectors got a cotangent of 0. The gradient is right if they are unused. For "
            "V f(w) Vᵀ with f(w) = 0 there, it misses a part. Forward mode tells the two apart: it "
            "gives NaN for the second. Use logm, expm or sqrtm of minigrad_scipy.linalg for that.",
            DerivativeWarning,
            stacklevel=2,
        )
    return is_doubtful


def check_hidden_part(w: Array, dw: Array, matters: Array, lone: Array = False) -> None:
    """Warn where a pullback cannot tell unused vectors from vectors that were multiplied by 0.

    The derivative of V f(w) Vᴴ has the factors (f(w[j]) - f(w[i])) / (w[j] - w[i]). If f is 0 at
    equal values, then the pullback gets only zeros, though the limit f'(w) need not be 0. Values
    that differ by rounding do not both give exactly 0. `lone` marks values in doubt on their own.
    """
    if not (is_zero(dw) or is_on_device(w)):  # on a device, a look would make the host wait
        hidden = (gaps(w) == 0) & off_diagonal(w) & ~matters
        warn_of_hidden_part(np.any((np.any(hidden, axis=-1) | lone) & ~np.isnan(dw)))


def weighted_sum(u: Array, weights: Array, v: Array, arbitrary: Array) -> Array:
    """U diag(weights) Vᴴ: the pullback of the values alone.

    The `arbitrary` columns of U and V have no derivative. So that of the result is NaN, unless
    their weights are the constant 0.
    """
    unused = (arbitrary & (weights == 0))[..., None, :]
    u, v = np.where(unused, 0, u), np.where(unused, 0, v)
    return (u * kink(weights, arbitrary)[..., None, :]) @ adjoint(v)


def is_singular(a: Array) -> Array:
    return np.linalg.slogdet(stop_gradient(a))[0] == 0


class Phase:
    """LAPACK multiplies each column of `v` by exp(iθ), to make the entry that `pivots` marks real.

    If that entry is 0, θ jumps. A pullback then gives NaN if the output depends on θ. Forward mode
    cannot know that and takes dθ = 0, which is right for every output that has a derivative there.
    """

    def __init__(self, v: Array, pivots: Array) -> None:
        self.pivots = pivots
        entries = self._at_pivots(v)
        self.jumps = np.abs(entries) < epsilon(v) ** (2 / 3)
        self.entries = np.where(self.jumps, 1, np.real(entries))
        # Another library than LAPACK may follow another convention.
        self.unknown = np.abs(np.imag(entries)) > epsilon(v) ** 0.5

    def _at_pivots(self, v: Array) -> Array:
        return np.sum(np.where(self.pivots, v, 0), axis=-2, keepdims=True)

    def tangent(self, dv: Array) -> Array:
        """The factor i dθ for which dv + i dθ v keeps the pivots real."""
        angle = np.where(self.jumps, 0, -np.imag(self._at_pivots(dv)) / self.entries)
        return 1j * np.where(self.unknown, np.nan, angle)

    def cotangent(self, *pairs: tuple[Array, Array]) -> Array:
        """The adjoint of `tangent`, given each array that has this phase and its cotangent."""
        dtheta, scale = 0.0, 0.0
        for v, dv in pairs:
            if not is_zero(dv):
                dtheta = dtheta + np.sum(np.imag(conj(v) * dv), axis=-2, keepdims=True)
                scale = scale + np.sum(np.abs(dv), axis=-2, keepdims=True)
        matters = np.abs(dtheta) > rounding(self.entries) * scale
        unusable = self.jumps | self.unknown
        angle = np.where(unusable & matters, np.nan, np.where(unusable, 0, dtheta / self.entries))
        return np.where(self.pivots, -1j * angle, 0)


def first_row(v: Array) -> Array:
    return identity(transposed(v))[:, :1] == 1
