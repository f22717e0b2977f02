"""Gamma and beta densities at large shapes.

Their logarithms are small differences of terms as large as a log(a), so the textbook formula loses
that many digits. With Stirling's series in place of gammaln, those terms cancel on paper.
"""

import math

import numpy as np

from minigrad.typing import Array
from minigrad_scipy import _special as special
from minigrad_scipy._piecewise import piecewise, revision

LARGE = 100.0  # from here on, the series below are exact to rounding
LOG_TWO_PI = math.log(2 * math.pi)


def stirling_error(a: Array) -> Array:
    """What (a - ½) log(a) - a + ½ log(2π) lacks of gammaln(a)."""
    series = (1 / 12 - (1 / 360 - 1 / (1260 * a * a)) / (a * a)) / a
    direct = special.gammaln(a) - (a - 0.5) * np.log(a) + a - LOG_TWO_PI / 2
    return np.where(a > LARGE, series, direct)


def log_kernel(a: Array, x: Array) -> Array:
    """The logarithm of xᵃ exp(-x) / Γ(a), from that of its peak at x = a."""
    log_ratio = np.where(np.abs(x - a) < a / 2, np.log1p((x - a) / a), np.log(x) - np.log(a))
    peak = (np.log(a) - LOG_TWO_PI) / 2 - stirling_error(a)
    return peak + (a * log_ratio - (x - a))


def large_beta(a: Array, b: Array, x: Array) -> Array:
    # The powers of n and the exponentials of the three kernels cancel.
    n = a + b
    kernels = log_kernel(a, n * x) + log_kernel(b, n * (1 - x)) - log_kernel(n, n)
    return kernels - np.log(x) - np.log1p(-x)


revised_gamma = revision(
    2, lambda a, x: (a > LARGE) & (x > 0), lambda a, x: log_kernel(a, x) - np.log(x)
)
revised_beta = revision(3, lambda a, b, x: (a + b > LARGE) & (x > 0) & (x < 1), large_beta)


def large_gamma_entropy(a: Array) -> Array:
    series = np.polyval([-1 / 252, 1 / 210, 1 / 120, -1 / 90, -1 / 12, -1 / 3, 0], 1 / a)
    return (np.log(a) + LOG_TWO_PI + 1) / 2 + series


gamma_entropy = piecewise(
    1,
    lambda a: a > LARGE,
    lambda a: a + special.gammaln(a) + (1 - a) * special.psi(a),
    large_gamma_entropy,
)
