"""Logistic functions, entropies, Box-Cox transforms, and SciPy's careful elementary functions."""

import math

import numpy as np

import minigrad as mg
from minigrad.typing import Array
from minigrad_scipy import _special as special
from minigrad_scipy._common import log
from minigrad_scipy._rules import rules

DEGREE = math.pi / 180


@mg.primitive(pure=True, elementwise=True, inline=False)
@np.errstate(all="ignore")
def exprel_derivative(x: Array, *, n: int) -> Array:
    """The integral of tⁿ exp(xt) over [0, 1]: a series near 0, and by parts elsewhere."""
    x = np.asarray(x, np.float64)
    by_parts = special.exprel(x)
    for k in range(1, n + 1):
        by_parts = (np.exp(x) - k * by_parts) / x
    series = special.hyp1f1(n + 1, n + 2, np.clip(x, -n, n)) / (n + 1)
    return np.where(np.abs(x) <= n, series, np.where(np.exp(x) == np.inf, np.inf, by_parts))[()]


def quotient(x: Array, y: Array) -> Array:
    """x / y, with 0 / 0 = 0: x log(y) is 0 for every y when x is 0."""
    return x / (y + ((x == 0) & (y == 0)))


def boxcox_by_lambda(log_x: Array, lmbda: Array) -> Array:
    # boxcox(x, λ) = log(x) exprel(λ log(x)), which is smooth through λ = 0.
    return log_x * log_x * exprel_derivative(lmbda * log_x, n=1)


def huber_by_delta(y: Array, delta: Array, r: Array) -> Array:
    return np.where(np.abs(r) <= delta, 0.0, np.abs(r) - delta)


def pseudo_huber_by_delta(y: Array, delta: Array, r: Array) -> Array:
    # (h - δ)² / h, with h - δ = r² / (h + δ).
    h = np.hypot(delta, r)
    return (r * (r / (h + delta))) ** 2 / h


@mg.primitive(pure=True, elementwise=True)
def pseudo_huber_slope(delta: Array, r: Array) -> Array:
    """By the quotient rule, its own slope would cancel far from 0."""
    return delta * (r / np.hypot(delta, r))


rules.scalar_rule(
    pseudo_huber_slope,
    lambda y, d, r: (r / np.hypot(d, r)) ** 3,
    lambda y, d, r: (d / np.hypot(d, r)) ** 3,
)
rules.scalar_rule(exprel_derivative, lambda y, x, n: exprel_derivative(x, n=n + 1))
rules.scalar_rule(special.exprel, lambda y, x: exprel_derivative(x, n=1))

rules.scalar_rule(special.expit, lambda y, x: y * special.expit(-x))
rules.scalar_rule(special.log_expit, lambda y, x: special.expit(-x))
rules.scalar_rule(special.logit, lambda y, x: 1 / (x * (1 - x)))

rules.scalar_rule(special.xlogy, lambda _, x, y: log(y), lambda _, x, y: quotient(x, y))
rules.scalar_rule(
    special.xlog1py, lambda _, x, y: special.log1p(y), lambda _, x, y: quotient(x, 1 + y)
)
rules.scalar_rule(special.entr, lambda y, x: -1 - log(x))
rules.scalar_rule(
    special.rel_entr, lambda _, x, y: 1 + log(x) - log(y), lambda _, x, y: -quotient(x, y)
)
rules.scalar_rule(
    special.kl_div, lambda _, x, y: log(x) - log(y), lambda _, x, y: 1 - quotient(x, y)
)
rules.scalar_rule(
    special.huber, huber_by_delta, lambda y, d, r: np.where(np.abs(r) <= d, r, d * np.sign(r))
)
rules.scalar_rule(
    special.pseudo_huber, pseudo_huber_by_delta, lambda y, d, r: pseudo_huber_slope(d, r)
)

rules.scalar_rule(
    special.boxcox,
    lambda y, x, p: np.power(x, p - 1.0),
    lambda y, x, p: boxcox_by_lambda(log(x), p),
)
rules.scalar_rule(
    special.boxcox1p,
    lambda y, x, p: np.power(1 + x, p - 1.0),
    lambda y, x, p: boxcox_by_lambda(special.log1p(x), p),
)
rules.scalar_rule(
    special.inv_boxcox,
    lambda y, x, p: y / (1 + p * x),
    lambda y, x, p: -boxcox_by_lambda(log(y), p) * y / (1 + p * x),
)
rules.scalar_rule(
    special.inv_boxcox1p,
    lambda y, x, p: (1 + y) / (1 + p * x),
    lambda y, x, p: -boxcox_by_lambda(special.log1p(y), p) * (1 + y) / (1 + p * x),
)

rules.scalar_rule(special.log1p, lambda y, x: 1 / (1 + x))
rules.scalar_rule(special.expm1, lambda y, x: np.exp(x))
rules.scalar_rule(special.cosm1, lambda y, x: -np.sin(x))
rules.scalar_rule(special.exp2, lambda y, x: math.log(2) * y)
rules.scalar_rule(special.exp10, lambda y, x: math.log(10) * y)
rules.scalar_rule(special.cbrt, lambda y, x: 1 / (3 * y * y))
rules.scalar_rule(
    special.powm1,
    lambda y, x, p: p * np.power(x + ((x == 0) & (p == 0)), p - 1.0),
    lambda y, x, p: special.xlogy(np.power(x, p), x),
)
rules.scalar_rule(special.sindg, lambda y, x: DEGREE * special.cosdg(x))
rules.scalar_rule(special.cosdg, lambda y, x: -DEGREE * special.sindg(x))
rules.scalar_rule(special.tandg, lambda y, x: DEGREE * (1 + y * y))
rules.scalar_rule(special.cotdg, lambda y, x: -DEGREE * (1 + y * y))
rules.scalar_rule(special.wrightomega, lambda y, x: y / (1 + y))
rules.non_differentiable(special.round)
