"""The gamma function, its logarithmic derivatives, and ratios of it."""

import math

import numpy as np

import minigrad as mg
from minigrad.typing import Array
from minigrad_scipy import _special as special
from minigrad_scipy._common import missing, require_real
from minigrad_scipy._rules import rules

NODES, WEIGHTS = np.polynomial.legendre.leggauss(5)


@mg.primitive(pure=True, elementwise=True, inline=False)
def polygamma(n: Array, x: Array) -> Array:
    require_real("the derivative of digamma", x)
    if not np.any(far := (x < -1000) & (n > 0)):
        return np.asarray(special.polygamma(n, x))[()]
    # SciPy takes a step for each unit left of 0. But ψₙ(x) - (-1)ⁿ ψₙ(1 - x) has period 1.
    with np.errstate(invalid="ignore"):
        near, mirrored = np.where(far, x % 1, x), np.where(far, 1 - x, 1.0)
        change = special.polygamma(n, mirrored) - special.polygamma(n, np.where(far, 1 - near, 1.0))
        return (special.polygamma(n, near) + np.where(far, (-1.0) ** n * change, 0.0))[()]


@mg.primitive(pure=True, elementwise=True, inline=False)
@np.errstate(invalid="ignore")
def polygamma_step(x: Array, h: Array, *, n: int = 0) -> Array:
    """polygamma(n, x + h) - polygamma(n, x). For a short step, the integral of the slope."""
    x, h = np.broadcast_arrays(np.asarray(x, np.float64), h)
    step = np.array(polygamma(n, x + h) - polygamma(n, x))
    if (short := np.abs(h) < x / 100).any():
        half = h[short] / 2
        slopes = special.polygamma(n + 1, x[short] + half * (1 + NODES[:, None]))
        step[short] = half * (WEIGHTS @ slopes)
    return step[()]


def rgamma_slope(y: Array, x: Array) -> Array:
    # -y ψ(x) is 0 · ∞ at the poles of Γ, so on the left use 1/Γ(x) = Γ(1 - x) sin(πx) / π.
    left = np.real(x) < 0.5
    reflected = np.where(left, 1 - x, 1.0)
    wave = np.where(left, -special.gamma(reflected) * np.cos(math.pi * reflected), 0.0)
    return wave - y * special.digamma(np.where(left, reflected, x))


rules.scalar_rule(
    polygamma, missing("polygamma", "its order"), lambda y, n, x: polygamma(n + 1.0, x)
)
rules.scalar_rule(
    polygamma_step,
    lambda y, x, h, n=0: polygamma_step(x, h, n=n + 1),
    lambda y, x, h, n=0: polygamma(n + 1, x + h),
)

rules.scalar_rule(special.gamma, lambda y, x: y * special.digamma(x))
rules.scalar_rule(special.gammaln, lambda y, x: special.digamma(x))
rules.scalar_rule(special.loggamma, lambda y, x: special.digamma(x))
rules.scalar_rule(special.rgamma, rgamma_slope)
rules.scalar_rule(special.digamma, lambda y, x: polygamma(1, x))
rules.non_differentiable(special.gammasgn)

rules.scalar_rule(
    special.betaln, lambda y, a, b: -polygamma_step(a, b), lambda y, a, b: -polygamma_step(b, a)
)
rules.scalar_rule(
    special.beta,
    lambda y, a, b: -y * polygamma_step(a, b),
    lambda y, a, b: -y * polygamma_step(b, a),
)
rules.scalar_rule(
    special.poch,
    lambda y, z, m: y * polygamma_step(z, m),
    lambda y, z, m: y * special.digamma(z + m),
)
rules.scalar_rule(
    special.binom,
    lambda y, n, k: y * polygamma_step(n - k + 1, k),
    lambda y, n, k: y * polygamma_step(k + 1, n - 2 * k),
)
