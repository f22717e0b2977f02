"""Bessel functions. Slopes come from the neighbouring orders, which is exact at 0 as well."""

import math

import numpy as np

import minigrad as mg
from minigrad.typing import Array, Function
from minigrad_scipy import _special as special
from minigrad_scipy._common import missing, require_real
from minigrad_scipy._rules import rules


def far_derivative(v: Array, x: Array, n: int, first_kind: bool) -> Array:
    """The n-th derivative of the asymptotic series of ive or kve in 1/x, term by term."""
    total: Array = 0.0
    term = 1 / math.sqrt(2 * math.pi) if first_kind else math.sqrt(math.pi / 2)
    for k in range(16):
        total = total + term * special.poch(k + 0.5, n)
        term = term * (4 * v * v - (2 * k + 1) ** 2) / (8 * (k + 1) * (-x if first_kind else x))
    return (-1) ** n * total * x ** (-0.5 - n)


@mg.primitive(pure=True, elementwise=True, inline=False)
@np.errstate(all="ignore")
def scaled_derivative(v: Array, x: Array, *, n: int, first_kind: bool) -> Array:
    """The n-th derivative of ive or kve. Far out, the neighbouring orders cancel."""
    require_real("a scaled Bessel function", x)
    v, x = np.broadcast_arrays(np.asarray(v, np.float64), np.asarray(x, np.float64))
    func: Function = special.ive if first_kind else special.kve
    terms = [func(v + k, x) for k in range(-n, n + 1)]
    for _ in range(n):
        triples = zip(terms, terms[1:], terms[2:], strict=False)
        terms = [(below + above) / 2 - np.sign(x) * at for below, at, above in triples]
        terms = terms if first_kind else [-term for term in terms]
    result = np.array(terms[0])
    if (far := (np.abs(x) if first_kind else x) > 50 + v * v).any():
        v, x = v[far], x[far]
        result[far] = np.sign(x) ** (v + n) * far_derivative(v, np.abs(x), n, first_kind)
    return result[()]


def ive_slope(v: Array, x: Array) -> Array:
    return scaled_derivative(v, x, n=1, first_kind=True)


def kve_slope(v: Array, x: Array) -> Array:
    return scaled_derivative(v, x, n=1, first_kind=False)


def neighbours(func: Function, below: float, above: float) -> Function:
    return lambda v, x: below * func(v - 1.0, x) + above * func(v + 1.0, x)


def order_rule(func: np.ufunc, slope: Function) -> None:
    by_order = missing(f"scipy.special.{func.__name__}", "its order")
    rules.scalar_rule(func, by_order, lambda y, v, x: slope(v, x))


rules.scalar_rule(
    scaled_derivative,
    missing("a Bessel function", "its order"),
    lambda y, v, x, n, first_kind: scaled_derivative(v, x, n=n + 1, first_kind=first_kind),
)

jv_slope, yv_slope = neighbours(special.jv, 0.5, -0.5), neighbours(special.yv, 0.5, -0.5)
iv_slope, kv_slope = neighbours(special.iv, 0.5, 0.5), neighbours(special.kv, -0.5, -0.5)

order_rule(special.jv, jv_slope)
order_rule(special.yv, yv_slope)
order_rule(special.iv, iv_slope)
order_rule(special.kv, kv_slope)
order_rule(special.yn, lambda n, x: yv_slope(np.trunc(n), x))
order_rule(special.kn, lambda n, x: kv_slope(np.trunc(n), x))
order_rule(special.ive, ive_slope)
order_rule(special.kve, kve_slope)
order_rule(special.hankel1, neighbours(special.hankel1, 0.5, -0.5))
order_rule(special.hankel2, neighbours(special.hankel2, 0.5, -0.5))

rules.scalar_rule(special.j0, lambda y, x: -special.j1(x))
rules.scalar_rule(special.y0, lambda y, x: -special.y1(x))
rules.scalar_rule(special.i0, lambda y, x: special.i1(x))
rules.scalar_rule(special.k0, lambda y, x: -special.k1(x))
rules.scalar_rule(special.j1, lambda y, x: jv_slope(1, x))
rules.scalar_rule(special.y1, lambda y, x: yv_slope(1, x))
rules.scalar_rule(special.i1, lambda y, x: iv_slope(1, x))
rules.scalar_rule(special.k1, lambda y, x: kv_slope(1, x))
rules.scalar_rule(special.i0e, lambda y, x: ive_slope(0, x))
rules.scalar_rule(special.i1e, lambda y, x: ive_slope(1, x))
rules.scalar_rule(special.k0e, lambda y, x: kve_slope(0, x))
rules.scalar_rule(special.k1e, lambda y, x: kve_slope(1, x))
