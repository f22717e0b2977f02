"""Elementwise functions that SciPy writes in Python, so that they do not dispatch."""

import math
from typing import Any

import numpy as np

import minigrad as mg
from minigrad.extend import as_array, as_inexact
from minigrad.typing import Array, Function
from minigrad_scipy import _special as special
from minigrad_scipy._common import checked, mirror, mirrors, missing, unsupported
from minigrad_scipy._rules import rules
from minigrad_scipy._ufuncs import gamma
from minigrad_scipy._ufuncs.private import lambert_slope, zeta_by_exponent

__all__ = [
    "factorial",
    "lambertw",
    "multigammaln",
    "polygamma",
    "sinc",
    "softplus",
    "spherical_jn",
    "spherical_yn",
    "zeta",
]


@mirrors(special.polygamma)
def polygamma(n: Array, x: Array) -> Array:
    return gamma.polygamma(as_array(n), as_array(x))


@mirrors(special.multigammaln)
def multigammaln(a: Array, d: int) -> Array:
    if np.ndim(d) or d != int(d):
        raise ValueError("d should be a positive integer (dimension)")
    a, d = as_inexact(a), int(d)
    valid = np.logical_not(a <= (d - 1) / 2)  # under jit this may be a Python bool, whose ~ is true
    a = checked(a, valid, message=f"condition a > 0.5 * (d-1) not met for d = {d}")
    constant = np.float64(d * (d - 1) / 4 * math.log(math.pi))  # SciPy's result is float64 too
    return sum((special.gammaln(a - j / 2) for j in range(d)), constant)


@mirrors(special.softplus)
def softplus(x: Array, **kwargs: Any) -> Array:
    return np.logaddexp(0, as_array(x), **kwargs)


@mirrors(special.sinc)
def sinc(x: Array) -> Array:
    return np.sinc(as_array(x))


@mirrors(special.factorial)
def factorial(n: Array, exact: bool = False, extend: str = "zero") -> Array:
    if exact or extend not in ("zero", "complex"):
        unsupported(f"factorial with {exact=} and {extend=}", "Use special.gamma(n + 1).")
    n = as_inexact(n, np.float64)
    if extend == "complex":
        return special.gamma(n + 1)
    return np.where(n < 0, 0.0, special.gamma(np.where(n < 0, 0.0, n) + 1))[()]


@mg.primitive(pure=True, elementwise=True, inline=False)
def hurwitz_zeta(x: Array, q: Array) -> Array:
    return special.zeta(x, q)


rules.scalar_rule(
    hurwitz_zeta,
    zeta_by_exponent,
    lambda y, x, q: -x * hurwitz_zeta(x + 1.0, q),
)


@mirrors(special.zeta)
def zeta(x: Array, q: Array = None, out: Array = None) -> Array:
    if out is not None:
        unsupported("zeta with out=", "Assign its result instead.")
    return hurwitz_zeta(as_array(x), None if q is None else as_array(q))


@mg.primitive(pure=True, elementwise=True, inline=False)
def lambert(z: Array, k: Array, *, tol: float) -> Array:
    return special.lambertw(z, k, tol)


rules.scalar_rule(lambert, lambert_slope, None)


@mirrors(special.lambertw)
def lambertw(z: Array, k: Array = 0, tol: float = 1e-8) -> Array:
    return lambert(as_array(z), as_array(k), tol=tol)


def spherical(original: Function, name: str) -> Function:
    @mg.primitive(pure=True, elementwise=True, inline=False)
    def value(n: Array, z: Array) -> Array:
        return original(n, z)

    def slope(n: Array, z: Array) -> Array:
        # The order below 0 has weight 0, so any that SciPy accepts will do.
        return (n * value(n - (n > 0) * 1, z) - (n + 1) * value(n + 1, z)) / (2 * n + 1)

    def traced(n: Array, z: Array, derivative: bool = False) -> Array:
        return (slope if derivative else value)(as_array(n), as_array(z))

    rules.scalar_rule(value, missing(name, "its order"), lambda y, n, z: slope(n, z))
    return mirror(original, traced, f"special.{name}")


spherical_jn = spherical(special.spherical_jn, "spherical_jn")
spherical_yn = spherical(special.spherical_yn, "spherical_yn")
