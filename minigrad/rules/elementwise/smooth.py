"""Smooth functions of one or two numbers: a slope `lambda y, *args` for each argument.

Where the textbook formula would overflow or cancel, the slope is a primitive with a rule of its
own, so that the second derivative is accurate too. Throughout, `y` is the function's result.
"""

import math

import numpy as np

from minigrad import primitive
from minigrad.extend import as_array
from minigrad.rules.common import is_complex
from minigrad.rules.elementwise import rules
from minigrad.typing import Array

LN2, LN10 = math.log(2), math.log(10)

# Powers, exponentials and logarithms

rules.scalar_rule(np.sqrt, lambda y, x: 0.5 / y)
rules.scalar_rule(np.cbrt, lambda y, x: 1 / (3 * y * y))
rules.scalar_rule(np.square, lambda y, x: 2 * x)
rules.scalar_rule(np.reciprocal, lambda y, x: -y * y)
rules.scalar_rule(np.exp, lambda y, x: y)
rules.scalar_rule(np.exp2, lambda y, x: LN2 * y)
rules.scalar_rule(np.expm1, lambda y, x: np.exp(x))  # y + 1 would cancel
rules.scalar_rule(np.log, lambda y, x: 1 / x)
rules.scalar_rule(np.log2, lambda y, x: (1 / LN2) / x)
rules.scalar_rule(np.log10, lambda y, x: (1 / LN10) / x)
rules.scalar_rule(np.log1p, lambda y, x: 1 / (1 + x))


@rules.decompose(np.float_power)
def float_power(a: Array, b: Array) -> Array:
    return np.power(as_array(a).astype(np.result_type(a, b, np.float64)), b)


@primitive(pure=True)
@np.errstate(over="ignore")
def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


@primitive(pure=True)
@np.errstate(over="ignore", invalid="ignore")
def difference(a: Array, b: Array) -> Array:
    """a - b, but 0 for equal infinities, so that logaddexp(-inf, -inf) has slopes ½, not NaN."""
    return np.where(a == b, 0, a - b)


rules.scalar_rule(logistic, lambda y, x: y * logistic(-x))
rules.scalar_rule(difference, lambda y, a, b: 1.0, lambda y, a, b: -1.0)
# The usual exp(a - y) is wrong once y has rounded to a.
rules.scalar_rule(
    np.logaddexp,
    lambda y, a, b: logistic(difference(a, b)),
    lambda y, a, b: logistic(difference(b, a)),
)
rules.scalar_rule(
    np.logaddexp2,
    lambda y, a, b: logistic(LN2 * difference(a, b)),
    lambda y, a, b: logistic(LN2 * difference(b, a)),
)

# Circular and hyperbolic functions


@primitive(pure=True)
@np.errstate(over="ignore")
def sech_squared(x: Array) -> Array:
    """1 - tanh²(x), which would round to 0 from x = 19 on."""
    if is_complex(x):  # a complex cosh overflows to NaN
        decay = np.exp(-2 * np.where(np.real(x) < 0, -x, x))
        return 4 * decay / np.square(1 + decay)
    return np.square(1 / np.cosh(x))


rules.scalar_rule(np.sin, lambda y, x: np.cos(x))
rules.scalar_rule(np.cos, lambda y, x: -np.sin(x))
rules.scalar_rule(np.tan, lambda y, x: sech_squared(1j * x) if is_complex(x) else 1 + y * y)
rules.scalar_rule(np.sinh, lambda y, x: np.cosh(x))
rules.scalar_rule(np.cosh, lambda y, x: np.sinh(x))
rules.scalar_rule(np.tanh, lambda y, x: sech_squared(x))  # 1 - y²
rules.scalar_rule(sech_squared, lambda y, x: -2 * y * np.tanh(x))
for to_radians, to_degrees in ((np.deg2rad, np.rad2deg), (np.radians, np.degrees)):
    rules.scalar_rule(to_radians, lambda y, x: math.pi / 180)
    rules.scalar_rule(to_degrees, lambda y, x: 180 / math.pi)

# Their inverses


@primitive(pure=True)
@np.errstate(over="ignore")
def arctan_slope(x: Array) -> Array:
    return 1 / (1 + x * x)


@primitive(pure=True)
def one_minus_square(x: Array) -> Array:
    """1 - x², which as a product keeps its digits near ±1."""
    return (1 - x) * (1 + x)


def root_of_one_plus(x: Array) -> Array:
    """√(1 + x). Adding 1 would turn an imaginary -0 into +0, and so cross the branch cut."""
    return np.sqrt(x - -1)


def arcsin_slope(y: Array, x: Array) -> Array:
    if is_complex(x):
        return 1 / (root_of_one_plus(-x) * root_of_one_plus(x))
    return 1 / np.sqrt(one_minus_square(x))


def over_radius_squared(x: Array, a: Array, b: Array) -> Array:
    """x / (a² + b²), without the squares, which could overflow or vanish."""
    radius = np.hypot(a, b)
    return np.where(np.isinf(radius), np.zeros_like(radius), x) / radius / radius


def over_radius(x: Array, radius: Array) -> Array:
    """x / radius. At the origin it is 0, and so are its derivatives."""
    return x / np.where(radius == 0, np.inf, radius)


@primitive(pure=True)
@np.errstate(invalid="ignore")
def cosine(a: Array, b: Array) -> Array:
    """a / hypot(a, b). The quotient rule for its slope would lose every digit where |a| ≫ |b|."""
    radius = np.hypot(a, b)
    along_a = np.isinf(a) & np.isfinite(b)
    return np.where(along_a, np.copysign(np.ones_like(radius), a), over_radius(a, radius))


rules.scalar_rule(
    cosine,
    lambda y, a, b: over_radius(np.square(cosine(b, a)), np.hypot(a, b)),
    lambda y, a, b: over_radius(-y * cosine(b, a), np.hypot(a, b)),
)
rules.scalar_rule(arctan_slope, lambda y, x: -2 * (x * y) * y)
rules.scalar_rule(one_minus_square, lambda y, x: -2 * x)
rules.scalar_rule(np.arcsin, arcsin_slope)
rules.scalar_rule(np.arccos, lambda y, x: -arcsin_slope(y, x))
rules.scalar_rule(np.arctan, lambda y, x: arctan_slope(x))
rules.scalar_rule(np.arcsinh, lambda y, x: 1 / (np.cosh(y) if is_complex(x) else np.hypot(1, x)))
rules.scalar_rule(np.arccosh, lambda y, x: 1 / (np.sqrt(x - 1) * root_of_one_plus(x)))
rules.scalar_rule(np.arctanh, lambda y, x: 1 / one_minus_square(x))
rules.scalar_rule(
    np.arctan2,
    lambda y, a, b: over_radius_squared(b, a, b),
    lambda y, a, b: -over_radius_squared(a, a, b),
)
rules.scalar_rule(np.hypot, lambda y, a, b: cosine(a, b), lambda y, a, b: cosine(b, a))
