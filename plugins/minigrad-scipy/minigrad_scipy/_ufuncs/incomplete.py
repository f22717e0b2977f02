"""Incomplete gamma and beta functions, the distribution functions made of them, and inverses.

Each has a density for its slope, and an inverse has the reciprocal of that.
"""

import math
from collections.abc import Sequence

import numpy as np

from minigrad.typing import Array, Function
from minigrad_scipy import _special as special
from minigrad_scipy._common import log, missing
from minigrad_scipy._rules import rules
from minigrad_scipy._ufuncs.quadrature import by_shapes


def power_times_exp(x: Array, p: Array, rest: Array) -> Array:
    """xᵖ exp(rest): in logarithms against overflow, but as a power at 0 to keep its slope."""
    zero = x == 0
    logs = p * log(np.where(zero, 1.0, x)) + rest
    ceiling = 0.75 * math.log(np.finfo(logs.dtype).max)  # or a high power of 0 would be 0 · inf
    return np.where(zero, x, 1.0) ** p * np.exp(np.where(zero & (logs > ceiling), ceiling, logs))


def gamma_density(a: Array, x: Array) -> Array:
    infinite = x == np.inf
    x = np.where(infinite, 1.0, x)
    return np.where(infinite, 0.0, power_times_exp(x, a - 1.0, -x - special.gammaln(a)))


def beta_density(a: Array, b: Array, x: Array) -> Array:
    low = x < 0.5
    near: Array = np.where(low, x, 1 - x)
    p: Array = np.where(low, a, b)
    q: Array = np.where(low, b, a)
    return power_times_exp(near, p - 1.0, (q - 1.0) * np.log1p(-near) - special.betaln(a, b))


def t_log_density(t: Array, df: Array) -> Array:
    return -(df + 1) / 2 * np.log1p(t * t / df) - log(df) / 2 - special.betaln(df / 2, 0.5)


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


gamma_by_shape = by_shapes(
    1,
    gamma_density,
    lambda a, s: np.exp(a * s - np.exp(np.minimum(s, 700)) - special.gammaln(a)),
    lambda a, x: (np.log(x), x - a, x),
)
chi2_by_shape = [lambda df, x: gamma_by_shape[0](df / 2, x / 2) / 2]
beta_by_shapes = by_shapes(
    2,
    beta_density,
    lambda a, b, s: np.exp(
        a * special.log_expit(s) + b * special.log_expit(-s) - special.betaln(a, b)
    ),
    lambda a, b, x: (special.logit(x), (a + b) * x - a, (a + b) * x * (1 - x)),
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
