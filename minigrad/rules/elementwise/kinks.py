"""Elementwise functions that are smooth between their kinks or jumps.

At a jump the slope is that of the piece whose value NumPy returns. `abs` has slope 0 at 0.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad import primitive
from minigrad.extend import DOES_NOT_EXIST, ZERO, conj, drop_derivative
from minigrad.rules.common import Batched, is_complex
from minigrad.rules.elementwise import rules
from minigrad.rules.elementwise.smooth import over_radius
from minigrad.typing import Array, Function, Pullback, Tangents

# Magnitude and phase. None of these is holomorphic, so a scalar_rule would be wrong for them.


@rules.frule(np.absolute)
def absolute_frule(tangents: Tangents, x: Array) -> tuple[Array, Array]:
    """d|x| = Re(conj(sign x)·dx). The engine takes the real part."""
    return np.absolute(x), conj(np.sign(x)) * tangents[0]


@rules.rrule(np.absolute)
def absolute_rrule(x: Array) -> tuple[Array, Pullback]:
    phase = np.sign(x)
    return np.absolute(x), lambda dy: (dy * phase,)


def declare_square(func: Function, square: Function) -> None:
    """Say that a primitive with slope 0 at 0 has a smooth square, for transforms/curvature.py.

    `square(is_zero, *args)` is that square where the result is 0, and 0 elsewhere.
    """
    vars(func)["smooth_square"] = square


@primitive(pure=True)
def root(square: Array) -> Array:
    """The root of a sum of squares. Like `abs` it has slope 0 at 0, where `np.sqrt` has ∞."""
    return np.sqrt(square)


rules.scalar_rule(root, lambda y, square: over_radius(0.5, y))
declare_square(root, lambda is_zero, square: np.where(is_zero, square, 0))


def phase_tangent(phase: Array, z: Array, dz: Array) -> Array:
    """d(z/|z|) = i·u·Im(ū·dz) / |z|, where u is the phase z/|z|. This map is its own adjoint."""
    return 1j * phase * over_radius(np.imag(conj(phase) * dz), np.absolute(z))


@rules.frule(np.sign)
def sign_frule(tangents: Tangents, z: Array) -> tuple[Array, Array] | None:
    if not is_complex(z):
        return None
    phase = np.sign(z)
    return phase, phase_tangent(phase, z, tangents[0])


@rules.rrule(np.sign)
def sign_rrule(z: Array) -> tuple[Array, Pullback] | None:
    if not is_complex(z):
        return None
    phase = np.sign(z)
    return phase, lambda dy: (phase_tangent(phase, z, dy),)


@primitive(pure=True, elementwise=True)
def real_sign(x: Array) -> Array:
    """On the real line it is a step, and so has no derivative, like `np.floor`."""
    return np.sign(x)


rules.non_differentiable(real_sign)
rules.decompose(np.sign)(lambda x: real_sign(x))


@rules.decompose(np.angle)
def angle(z: Array, deg: bool = False) -> Array:
    if is_complex(z):
        radians = np.arctan2(np.imag(z), np.real(z))
    else:
        radians = np.arctan2(0, drop_derivative(z))  # a step from π to 0
    return radians * (180 / math.pi) if deg else radians


# The slope is ZERO for an argument that only decides which piece applies.

rules.scalar_rule(np.fabs, lambda y, x: np.sign(x))
rules.scalar_rule(np.copysign, lambda y, a, b: np.sign(a) * np.sign(y), lambda y, a, b: ZERO)
rules.scalar_rule(np.heaviside, lambda y, x, at_zero: ZERO, lambda y, x, at_zero: x == 0)
rules.scalar_rule(np.nextafter, lambda y, a, b: 1.0, lambda y, a, b: ZERO)

# A remainder is a - q·b for a whole number q. Rounding a/b could give a q that is off by one.

rules.scalar_rule(np.remainder, lambda y, a, b: 1.0, lambda y, a, b: -np.floor_divide(a, b))
rules.scalar_rule(np.fmod, lambda y, a, b: 1.0, lambda y, a, b: np.rint((y - a) / b))
rules.decompose(np.divmod)(lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)))


@rules.frule(np.modf)
def modf_frule(tangents: Tangents, x: Array) -> tuple[Array, Array]:
    return np.modf(x), (tangents[0], ZERO)


@rules.rrule(np.modf)
def modf_rrule(x: Array) -> tuple[Array, Pullback]:
    return np.modf(x), lambda dy: (dy[0],)


@rules.frule(np.frexp)
def frexp_frule(tangents: Tangents, x: Array) -> tuple[Array, Array]:
    mantissa, exponent = np.frexp(x)
    return (mantissa, exponent), (np.ldexp(tangents[0], -exponent), DOES_NOT_EXIST)


@rules.rrule(np.frexp)
def frexp_rrule(x: Array) -> tuple[Array, Pullback]:
    mantissa, exponent = np.frexp(x)
    return (mantissa, exponent), lambda dy: (np.ldexp(dy[0], -exponent),)


rules.linear_rule(np.ldexp, np.ldexp)


# `unwrap` adds whole periods to its argument, so its derivative is the identity.


@rules.frule(np.unwrap)
def unwrap_frule(tangents: Tangents, p: Array, **options: Any) -> tuple[Array, Array]:
    return np.unwrap(p, **options), tangents[0]


@rules.rrule(np.unwrap)
def unwrap_rrule(p: Array, **options: Any) -> tuple[Array, Pullback]:
    return np.unwrap(p, **options), lambda dy: (dy,)


@rules.batch(np.unwrap)
def unwrap_batch(batched: Batched, p: Array, axis: int = -1, **options: Any) -> Array:
    return np.unwrap(p, axis=normalize_axis_index(axis, p.ndim - 1) + 1, **options)
