"""The formulas of the continuous distributions, at loc 0 and scale 1."""

import math
from typing import Any

import numpy as np

from minigrad.typing import Array, Function
from minigrad_scipy import _special as sp
from minigrad_scipy._common import log
from minigrad_scipy._ufuncs.incomplete import t_log_density
from minigrad_scipy.stats._location_scale import Standard, continuous

LOG_TWO, LOG_PI = math.log(2), math.log(math.pi)
LOG_ROOT_TWO_PI = (LOG_TWO + LOG_PI) / 2


def norm_logpdf(z: Array) -> Array:
    return -z * z / 2 - LOG_ROOT_TWO_PI


def gamma_logpdf(z: Array, a: Array) -> Array:
    return sp.xlogy(a - 1, z) - z - sp.gammaln(a)


def laplace_cdf(z: Array) -> Array:
    tail = np.exp(np.where(z < 0, z, -z)) / 2  # abs would have slope 0 at 0
    return np.where(z < 0, tail, 1 - tail)


def laplace_ppf(q: Array) -> Array:
    tail = log(2 * np.where(q < 0.5, q, 1 - q))
    return np.where(q < 0.5, tail, -tail)


def cauchy_ppf(q: Array) -> Array:
    tail = 1 / np.tan(math.pi * np.where(q < 0.5, q, 1 - q))
    return np.where(q < 0.5, -tail, tail)


def from_hazard(
    logpdf: Function, hazard: Function, inverse: Function, low: float = 0.0, **rest: Any
) -> Standard:
    """A distribution with sf = exp(-hazard(z)), where `inverse` undoes `hazard`."""
    return Standard(
        logpdf=logpdf,
        cdf=lambda *args: -sp.expm1(-hazard(*args)),
        sf=lambda *args: np.exp(-hazard(*args)),
        logsf=lambda *args: -hazard(*args),
        ppf=lambda q, *shapes: inverse(-sp.log1p(-q), *shapes),
        isf=lambda q, *shapes: inverse(-log(q), *shapes),
        low=low,
        **rest,
    )


CONTINUOUS = continuous(
    norm=Standard(
        logpdf=norm_logpdf,
        cdf=sp.ndtr,
        logcdf=sp.log_ndtr,
        ppf=sp.ndtri,
        moments=lambda: (0.0, 1.0),
        entropy=lambda: LOG_ROOT_TWO_PI + 0.5,
    ),
    t=Standard(
        logpdf=lambda z, df: np.where(
            df == np.inf, norm_logpdf(z), t_log_density(z, np.where(df == np.inf, 1.0, df))
        ),
        cdf=lambda z, df: sp.stdtr(df, z),
        ppf=lambda q, df: sp.stdtrit(df, q),
    ),
    cauchy=Standard(
        logpdf=lambda z: -LOG_PI - np.log1p(z * z),
        cdf=lambda z: np.arctan2(1.0, -z) / math.pi,
        ppf=cauchy_ppf,
        entropy=lambda: 2 * LOG_TWO + LOG_PI,
    ),
    laplace=Standard(
        logpdf=lambda z: -np.abs(z) - LOG_TWO,
        cdf=laplace_cdf,
        ppf=laplace_ppf,
        moments=lambda: (0.0, 2.0),
        entropy=lambda: 1 + LOG_TWO,
    ),
    logistic=Standard(
        logpdf=lambda z: sp.log_expit(z) + sp.log_expit(-z),
        cdf=sp.expit,
        logcdf=sp.log_expit,
        ppf=sp.logit,
        moments=lambda: (0.0, math.pi**2 / 3),
        entropy=lambda: 2.0,
    ),
    gumbel_r=Standard(
        logpdf=lambda z: -z - np.exp(-z),
        cdf=lambda z: np.exp(-np.exp(-z)),
        logcdf=lambda z: -np.exp(-z),
        sf=lambda z: -sp.expm1(-np.exp(-z)),
        ppf=lambda q: -log(-log(q)),
        isf=lambda q: -log(-sp.log1p(-q)),
        moments=lambda: (np.euler_gamma, math.pi**2 / 6),
        entropy=lambda: np.euler_gamma + 1,
    ),
    uniform=Standard(
        logpdf=lambda z: 0 * z,
        cdf=lambda z: z,
        sf=lambda z: 1 - z,
        ppf=lambda q: q,
        isf=lambda q: 1 - q,
        moments=lambda: (0.5, 1 / 12),
        entropy=lambda: 0.0,
        low=0.0,
        high=1.0,
    ),
    beta=Standard(
        logpdf=lambda z, a, b: sp.xlogy(a - 1, z) + sp.xlog1py(b - 1, -z) - sp.betaln(a, b),
        cdf=lambda z, a, b: sp.betainc(a, b, z),
        sf=lambda z, a, b: sp.betaincc(a, b, z),
        ppf=lambda q, a, b: sp.betaincinv(a, b, q),
        isf=lambda q, a, b: sp.betainccinv(a, b, q),
        vanishes=lambda z, a, b: ((z == 0) & (a > 1)) | ((z == 1) & (b > 1)),
        moments=lambda a, b: (a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))),
        entropy=lambda a, b: (
            sp.betaln(a, b)
            - (a - 1) * sp.psi(a)
            - (b - 1) * sp.psi(b)
            + (a + b - 2) * sp.psi(a + b)
        ),
        low=0.0,
        high=1.0,
    ),
    gamma=Standard(
        logpdf=gamma_logpdf,
        cdf=lambda z, a: sp.gammainc(a, z),
        sf=lambda z, a: sp.gammaincc(a, z),
        ppf=lambda q, a: sp.gammaincinv(a, q),
        isf=lambda q, a: sp.gammainccinv(a, q),
        vanishes=lambda z, a: (z == 0) & (a > 1),
        moments=lambda a: (a, a),
        entropy=lambda a: a + sp.gammaln(a) + (1 - a) * sp.psi(a),
        low=0.0,
    ),
    chi2=Standard(
        logpdf=lambda z, df: gamma_logpdf(z / 2, df / 2) - LOG_TWO,
        cdf=lambda z, df: sp.chdtr(df, z),
        sf=lambda z, df: sp.chdtrc(df, z),
        ppf=lambda q, df: 2 * sp.gammaincinv(df / 2, q),
        isf=lambda q, df: sp.chdtri(df, q),
        vanishes=lambda z, df: (z == 0) & (df > 2),
        moments=lambda df: (df, 2 * df),
        low=0.0,
    ),
    invgamma=Standard(
        logpdf=lambda z, a: -(a + 1) * log(z) - 1 / z - sp.gammaln(a),
        cdf=lambda z, a: sp.gammaincc(a, 1 / z),
        sf=lambda z, a: sp.gammainc(a, 1 / z),
        ppf=lambda q, a: 1 / sp.gammainccinv(a, q),
        isf=lambda q, a: 1 / sp.gammaincinv(a, q),
        low=0.0,
        vanishes=lambda z, *shapes: z == 0,
    ),
    lognorm=Standard(
        logpdf=lambda z, s: norm_logpdf(log(z) / s) - log(s * z),
        cdf=lambda z, s: sp.ndtr(log(z) / s),
        sf=lambda z, s: sp.ndtr(-log(z) / s),
        logcdf=lambda z, s: sp.log_ndtr(log(z) / s),
        logsf=lambda z, s: sp.log_ndtr(-log(z) / s),
        ppf=lambda q, s: np.exp(s * sp.ndtri(q)),
        isf=lambda q, s: np.exp(-s * sp.ndtri(q)),
        moments=lambda s: (np.exp(s * s / 2), np.exp(s * s) * sp.expm1(s * s)),
        entropy=lambda s: LOG_ROOT_TWO_PI + 0.5 + log(s),
        low=0.0,
        vanishes=lambda z, *shapes: z == 0,
    ),
    halfnorm=Standard(
        logpdf=lambda z: norm_logpdf(z) + LOG_TWO,
        cdf=lambda z: sp.erf(z / math.sqrt(2)),
        sf=lambda z: sp.erfc(z / math.sqrt(2)),
        ppf=lambda q: math.sqrt(2) * sp.erfinv(q),
        isf=lambda q: math.sqrt(2) * sp.erfcinv(q),
        moments=lambda: (math.sqrt(2 / math.pi), 1 - 2 / math.pi),
        low=0.0,
    ),
    halfcauchy=Standard(
        logpdf=lambda z: LOG_TWO - LOG_PI - np.log1p(z * z),
        cdf=lambda z: 2 / math.pi * np.arctan(z),
        sf=lambda z: 2 / math.pi * np.arctan2(1.0, z),
        ppf=lambda q: np.tan(math.pi / 2 * q),
        isf=lambda q: 1 / np.tan(math.pi / 2 * q),
        low=0.0,
    ),
    expon=from_hazard(
        lambda z: -z, lambda z: z, lambda h: h, moments=lambda: (1.0, 1.0), entropy=lambda: 1.0
    ),
    rayleigh=from_hazard(
        lambda z: log(z) - z * z / 2,
        lambda z: z * z / 2,
        lambda h: np.sqrt(2 * h),
        vanishes=lambda z, *shapes: z == 0,
    ),
    weibull_min=from_hazard(
        lambda z, c: log(c) + sp.xlogy(c - 1, z) - z**c,
        lambda z, c: z**c,
        lambda h, c: h ** (1 / c),
        vanishes=lambda z, c: (z == 0) & (c > 1),
    ),
    pareto=from_hazard(
        lambda z, b: log(b) - (b + 1) * log(z),
        lambda z, b: b * log(z),
        lambda h, b: np.exp(h / b),
        low=1.0,
    ),
)
