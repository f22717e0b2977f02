"""Incomplete gamma and beta functions, the distribution functions made of them, and inverses.

Each has a density for its slope, and an inverse has the reciprocal of that.
"""

import numpy as np
from scipy import special

from minigrad.typing import Array
from minigrad_scipy._common import log, missing
from minigrad_scipy._plugin import Function, rules


def power_times_exp(x: Array, p: Array, rest: Array) -> Array:
    """xᵖ exp(rest): in logarithms against overflow, but as a power at 0 to keep its slope."""
    zero = x == 0
    return np.where(zero, x, 1.0) ** p * np.exp(p * log(np.where(zero, 1.0, x)) + rest)


def gamma_density(a: Array, x: Array) -> Array:
    infinite = x == np.inf
    x = np.where(infinite, 1.0, x)
    return np.where(infinite, 0.0, power_times_exp(x, a - 1.0, -x - special.gammaln(a)))


def beta_density(a: Array, b: Array, x: Array) -> Array:
    low = x < 0.5
    near, p, q = np.where(low, x, 1 - x), np.where(low, a, b), np.where(low, b, a)
    return power_times_exp(near, p - 1.0, (q - 1.0) * np.log1p(-near) - special.betaln(a, b))


def t_log_density(t: Array, df: Array) -> Array:
    return -(df + 1) / 2 * np.log1p(t * t / df) - log(df) / 2 - special.betaln(df / 2, 0.5)


def chi2_density(df: Array, x: Array) -> Array:
    return gamma_density(df / 2, x / 2) / 2


def f_density(m: Array, n: Array, x: Array) -> Array:
    rest = m / 2 * log(m / n) - (m + n) / 2 * np.log1p(m * x / n) - special.betaln(m / 2, n / 2)
    return power_times_exp(x, m / 2 - 1, rest)


def distribution_rules(
    func: np.ufunc, inverse: np.ufunc | None, density: Function, sign: float = 1.0
) -> None:
    """For `func(*shapes, x)`, whose slope in x is `sign * density(*shapes, x)`."""

    def shapes(f: np.ufunc) -> list[Function]:
        return [missing(f"scipy.special.{f.__name__}", "a shape parameter")] * (f.nin - 1)

    rules.scalar_rule(func, *shapes(func), lambda y, *args: sign * density(*args))
    if inverse is not None:
        rules.scalar_rule(inverse, *shapes(inverse), lambda y, *args: sign / density(*args[:-1], y))


def poisson_density(k: Array, mean: Array) -> Array:
    return gamma_density(np.floor(k) + 1.0, mean)


distribution_rules(special.gammainc, special.gammaincinv, gamma_density)
distribution_rules(special.gammaincc, special.gammainccinv, gamma_density, -1.0)
distribution_rules(special.betainc, special.betaincinv, beta_density)
distribution_rules(special.betaincc, special.betainccinv, beta_density, -1.0)
distribution_rules(special.chdtr, None, chi2_density)
distribution_rules(special.chdtrc, special.chdtri, chi2_density, -1.0)
distribution_rules(special.fdtr, special.fdtri, f_density)
distribution_rules(special.fdtrc, None, f_density, -1.0)
distribution_rules(special.stdtr, special.stdtrit, lambda df, t: np.exp(t_log_density(t, df)))
distribution_rules(special.pdtr, None, poisson_density, -1.0)
distribution_rules(special.pdtrc, None, poisson_density)
