"""Incomplete gamma and beta functions, the distribution functions made of them, and inverses.

Each has a density for its slope, and an inverse has the reciprocal of that.
"""

import math
from collections.abc import Sequence

import numpy as np

import minigrad as mg
from minigrad.typing import Array, Function
from minigrad_scipy import _special as special
from minigrad_scipy._common import log, missing
from minigrad_scipy._rules import rules
from minigrad_scipy._ufuncs.quadrature import Series, by_shapes
from minigrad_scipy._ufuncs.stirling import LOG_TWO_PI, revised_beta, revised_gamma

SMALL = 0.1  # a shape below this piles the mass up at an end of the support
TERMS = np.arange(60.0)[:, None]  # enough for a series that falls as 2⁻ⁿ


def power_times_exp(x: Array, p: Array, rest: Array, revise: Function = lambda y: y) -> Array:
    """xᵖ exp(rest): in logarithms against overflow, but as a power at 0 to keep its slope."""
    zero = x == 0
    logs = revise(p * log(np.where(zero, 1.0, x)) + rest)
    ceiling = 0.75 * math.log(np.finfo(logs.dtype).max)  # or a high power of 0 would be 0 · inf
    return np.where(zero, x, 1.0) ** p * np.exp(np.where(zero & (logs > ceiling), ceiling, logs))


def gamma_density(a: Array, x: Array) -> Array:
    infinite = x == np.inf
    x = np.where(infinite, 1.0, x)
    y = power_times_exp(x, a - 1.0, -x - special.gammaln(a), lambda y: revised_gamma(y, a, x))
    return np.where(infinite, 0.0, y)


def gamma_log_density(a: Array, x: Array) -> Array:
    return revised_gamma(special.xlogy(a - 1, x) - x - special.gammaln(a), a, x)


def beta_density(a: Array, b: Array, x: Array) -> Array:
    low = x < 0.5
    near: Array = np.where(low, x, 1 - x)
    p: Array = np.where(low, a, b)
    q: Array = np.where(low, b, a)
    rest = (q - 1.0) * np.log1p(-near) - special.betaln(a, b)
    return power_times_exp(near, p - 1.0, rest, lambda y: revised_beta(y, a, b, x))


def beta_log_density(a: Array, b: Array, x: Array) -> Array:
    y = special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
    return revised_beta(y, a, b, x)


@mg.primitive(pure=True, elementwise=True, inline=False)
@np.errstate(all="ignore")
def log1p_square(x: Array) -> Array:
    """log(1 + x²), though x² may overflow."""
    return np.where(np.abs(x) < 1e9, np.log1p(x * x), 2 * np.log(np.abs(x)))[()]


rules.scalar_rule(log1p_square, lambda y, x: 2 * (x / (radius := np.hypot(1, x))) / radius)


def finite_freedom(df: Array) -> Array:
    """Student's t is normal at df = ∞, and to rounding at this df too, where its formulas hold."""
    return np.where(df == np.inf, np.float64(1e300), df)


def t_log_density(t: Array, df: Array) -> Array:
    df = finite_freedom(df)
    peak = log(special.poch(df / 2, 0.5) / np.sqrt(df / 2)) - LOG_TWO_PI / 2
    return peak - (df + 1) / 2 * log1p_square(t / np.sqrt(df))


def chi2_density(df: Array, x: Array) -> Array:
    return gamma_density(df / 2, x / 2) / 2


def f_density(m: Array, n: Array, x: Array) -> Array:
    rest = m / 2 * log(m / n) - (m + n) / 2 * np.log1p(m * x / n) - special.betaln(m / 2, n / 2)
    return power_times_exp(x, m / 2 - 1, rest)


def poisson_density(k: Array, mean: Array) -> Array:
    return gamma_density(np.floor(k) + 1.0, mean)


def t_density(df: Array, t: Array) -> Array:
    return np.exp(t_log_density(t, df))


def t_on_line(df: Array, s: Array) -> Array:
    """The density of s = arcsinh(t), in logarithms since its tails are too long for sinh."""
    s = np.abs(s)
    log_sinh, log_cosh = (s - math.log(2) + log(1 + c * np.exp(-2 * s)) for c in (-1, 1))
    spread = -special.log_expit(log(df) - 2 * np.maximum(log_sinh, -300))  # log(1 + t² / df)
    return np.exp(t_log_density(0.0, df) - (df + 1) / 2 * spread + log_cosh)


def gamma_on_line(a: Array, s: Array) -> Array:
    """The density of s = log(x). Γ(a) is Γ(a + 1) / a, as the derivatives of its pole cancel."""
    return a * np.exp(a * s - np.exp(np.minimum(s, 700)) - special.gammaln(a + 1))


def beta_on_line(a: Array, b: Array, s: Array) -> Array:
    """The density of s = logit(x), likewise with the poles of B(a, b) taken out."""
    logs = a * special.log_expit(s) + b * special.log_expit(-s) - special.betaln(a + 1, b + 1)
    return a / (a + b) * b / (a + b + 1) * np.exp(logs)


def gamma_series(a: Array, x: Array) -> Array:
    rest = np.sum(np.cumprod(x / (a + 1 + TERMS), axis=0), axis=0)
    return np.exp(a * np.log(x) - x - special.gammaln(a + 1)) * (1 + rest)


def beta_series(a: Array, b: Array, x: Array) -> Array:
    """xᵃ / (a B(a, b)) times a series of which all terms but the first have the factor a."""
    powers = np.cumprod(x * (1 + TERMS - b) / (1 + TERMS), axis=0)
    rest = a * np.sum(powers / (a + 1 + TERMS), axis=0)
    return x**a * special.poch(b, a) / special.gamma(a + 1) * (1 + rest)


def is_in_pile(a: Array, b: Array, x: Array) -> Array:
    return (a < SMALL) & (x * np.maximum(b, 1) <= 0.5)


gamma_by_shape = by_shapes(
    1,
    gamma_density,
    gamma_on_line,
    lambda a, x: (np.log(x), x - a, x),
    [Series(lambda a, x: is_in_pile(a, 1, x), gamma_series)],
)
chi2_by_shape = [lambda df, x: gamma_by_shape[0](df / 2, x / 2) / 2]
beta_by_shapes = by_shapes(
    2,
    beta_density,
    beta_on_line,
    lambda a, b, x: (special.logit(x), (a + b) * x - a, (a + b) * x * (1 - x)),
    [
        Series(is_in_pile, beta_series),
        Series(lambda a, b, x: is_in_pile(b, a, 1 - x), lambda a, b, x: -beta_series(b, a, 1 - x)),
    ],
)
t_by_shape = by_shapes(
    1,
    t_density,
    t_on_line,
    lambda df, t: (np.arcsinh(t), (df + 1) * np.hypot(1, t) / (df / t + t), 1 + 1 / df),
)


def distribution_rules(
    func: np.ufunc,
    inverse: np.ufunc | None,
    density: Function,
    by_shape: Sequence[Function] = (),
    sign: float = 1.0,
) -> None:
    """For `func(*shapes, x)`, the integral of `density`; or its complement, with `sign` -1."""
    unknown = missing(f"scipy.special.{func.__name__} or its inverse", "a shape parameter")
    slopes = by_shape or [unknown] * (func.nin - 1)
    rules.scalar_rule(func, *[lambda y, *args, f=f: sign * f(*args) for f in (*slopes, density)])
    if inverse is not None:
        rules.scalar_rule(
            inverse,
            *[lambda x, *args, f=f: -f(*args[:-1], x) / density(*args[:-1], x) for f in slopes],
            lambda x, *args: sign / density(*args[:-1], x),
        )


distribution_rules(special.gammainc, special.gammaincinv, gamma_density, gamma_by_shape)
distribution_rules(special.gammaincc, special.gammainccinv, gamma_density, gamma_by_shape, sign=-1)
distribution_rules(special.betainc, special.betaincinv, beta_density, beta_by_shapes)
distribution_rules(special.betaincc, special.betainccinv, beta_density, beta_by_shapes, sign=-1)
distribution_rules(special.chdtr, None, chi2_density, chi2_by_shape)
distribution_rules(special.chdtrc, special.chdtri, chi2_density, chi2_by_shape, sign=-1)
distribution_rules(special.stdtr, special.stdtrit, t_density, t_by_shape)
distribution_rules(special.fdtr, special.fdtri, f_density)
distribution_rules(special.fdtrc, None, f_density, sign=-1)
distribution_rules(special.pdtr, None, poisson_density, sign=-1)
distribution_rules(special.pdtrc, None, poisson_density)
