"""The error function, the normal distribution function, and their inverses."""

import math

import numpy as np

import minigrad as mg
from minigrad.typing import Array
from minigrad_scipy import _special as special
from minigrad_scipy._rules import rules

ERF_SLOPE = 2 / math.sqrt(math.pi)
ROOT_TWO = math.sqrt(2)
ROOT_TWO_PI = math.sqrt(2 * math.pi)


@mg.primitive(pure=True, elementwise=True, inline=False)
@np.errstate(all="ignore")
def erfcx_ratio(x: Array, *, n: int) -> Array:
    """The n-th derivative of erfcx over the one before it. These obey r[n+1] = 2x + 2n / r[n]."""
    x = np.asarray(x, np.result_type(x, np.float64))
    ratio = 2 * x - ERF_SLOPE / special.erfcx(x)
    for k in range(1, n):
        ratio = 2 * x + 2 * k / ratio
    ratio, far = np.array(ratio), x.real > 3
    if far.any():  # upwards the recurrence cancels here; downwards it is a continued fraction
        fraction, twice = 0.0, 2 * x[far]
        for k in range(n + 40, n - 1, -1):
            fraction = 2 * k / (fraction - twice)
        ratio[far] = fraction
    return ratio[()]


@mg.primitive(pure=True, elementwise=True, inline=False)
@np.errstate(divide="ignore")
def inverse_mills(x: Array) -> Array:
    """The normal density over its distribution function, though both underflow far left."""
    return 2 / ROOT_TWO_PI / special.erfcx(-x / ROOT_TWO)


def dawsn_slope(y: Array, x: Array) -> Array:
    # 1 - 2xy cancels far out. hyp1f1 does not, but is less exact for complex arguments.
    return 1 - 2 * x * y if np.iscomplexobj(x) else special.hyp1f1(1.0, 0.5, -x * x)


def owens_t_by_h(y: Array, h: Array, a: Array) -> Array:
    return -np.exp(-h * h / 2) * special.erf(a * h / ROOT_TWO) / (2 * ROOT_TWO_PI)


def owens_t_by_a(y: Array, h: Array, a: Array) -> Array:
    return np.exp(-h * h * (1 + a * a) / 2) / (2 * math.pi * (1 + a * a))


rules.scalar_rule(erfcx_ratio, lambda y, x, n: y * (erfcx_ratio(x, n=n + 1) - y))
rules.scalar_rule(inverse_mills, lambda y, x: y * erfcx_ratio(-x / ROOT_TWO, n=1) / ROOT_TWO)

rules.scalar_rule(special.erf, lambda y, x: ERF_SLOPE * np.exp(-x * x))
rules.scalar_rule(special.erfc, lambda y, x: -ERF_SLOPE * np.exp(-x * x))
rules.scalar_rule(special.erfi, lambda y, x: ERF_SLOPE * np.exp(x * x))
rules.scalar_rule(special.erfcx, lambda y, x: y * erfcx_ratio(x, n=1))
rules.scalar_rule(special.wofz, lambda y, z: -1j * y * erfcx_ratio(-1j * z, n=1))
rules.scalar_rule(special.dawsn, dawsn_slope)
rules.scalar_rule(special.erfinv, lambda y, x: np.exp(y * y) / ERF_SLOPE)
rules.scalar_rule(special.erfcinv, lambda y, x: -np.exp(y * y) / ERF_SLOPE)
rules.scalar_rule(special.ndtr, lambda y, x: np.exp(-x * x / 2) / ROOT_TWO_PI)
rules.scalar_rule(special.ndtri, lambda y, x: ROOT_TWO_PI * np.exp(y * y / 2))
rules.scalar_rule(special.log_ndtr, lambda y, x: inverse_mills(x))
rules.scalar_rule(special.ndtri_exp, lambda y, x: 1 / inverse_mills(y))
rules.scalar_rule(special.owens_t, owens_t_by_h, owens_t_by_a)


@rules.decompose(special.voigt_profile)
def voigt_profile(x: Array, sigma: Array, gamma: Array) -> Array:
    """The real part of wofz. Its slopes cancel for a narrow Gaussian, so there, a series in σ²."""
    z = x + 1j * gamma
    narrow = (sigma == 0) | ((40 * np.abs(sigma) < np.abs(z)) & (gamma >= 0))
    width, pole = np.where(narrow, np.ones_like(sigma), sigma), np.where(narrow, z, 1j)
    ratio = np.square(np.where(narrow, sigma, np.zeros_like(sigma)) / pole)
    series: Array = 1.0
    for odd in range(13, 0, -2):  # the moments of a Gaussian are 1, 1·3, 1·3·5, ...
        series = 1 + odd * ratio * series
    limit = np.real(1j / pole * series) / math.pi
    smooth = np.real(special.wofz(z / (ROOT_TWO * width))) / (ROOT_TWO_PI * width)
    return np.where(narrow, limit, smooth)[()]
