"""The multivariate normal and Dirichlet distributions."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from minigrad.extend import as_inexact
from minigrad.typing import Array, Function
from minigrad_scipy import _special as special
from minigrad_scipy._common import checked, mirror, unsupported
from minigrad_scipy._ufuncs.incomplete import power_times_exp
from minigrad_scipy.linalg._triangular import cholesky, substitute
from minigrad_scipy.stats._distribution import Frozen

LOG_TWO_PI = math.log(2 * math.pi)


class Multivariate:
    """One of SciPy's multivariate distributions, with some methods replaced."""

    def __init__(self, name: str, parameters: tuple[str, ...], traced: Mapping[str, Function]):
        original = getattr(stats, name)
        self._name, self._parameters, self.__doc__ = name, parameters, original.__doc__
        self._methods = {
            method: mirror(getattr(original, method), function, f"stats.{name}.{method}")
            for method, function in traced.items()
        }

    def __call__(self, *args: Any, **kwds: Any) -> Frozen:
        names = (*self._parameters, "seed")
        kwds = dict(**dict(zip(names[: len(args)], args, strict=True)), **kwds)
        frozen = Frozen(self._name, {}, **kwds)
        for name, method in self._methods.items():
            # Only the densities take allow_singular, and no method takes the seed.
            taken = self._parameters[:2] if name == "entropy" else self._parameters
            given = {key: kwds[key] for key in taken if key in kwds}
            vars(frozen)[name] = functools.partial(method, **given)
        return frozen

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._methods.get(name) or getattr(getattr(stats, self._name), name)


def normal_parameters(mean: Array, cov: Array) -> tuple[Array, Array]:
    """The mean, and the Cholesky factor of the covariance. SciPy reads its lower triangle."""
    if isinstance(cov, stats.Covariance):
        cov = cov.covariance
    cov = as_inexact(1.0 if cov is None else cov, np.float64)
    if mean is None:
        mean = np.zeros(cov.shape[0] if cov.ndim == 2 else 1)
    mean = as_inexact(mean, np.float64)
    size = mean.size
    if size == 1:
        mean, cov = mean.reshape(1), cov.reshape(1, 1)
    if mean.ndim != 1 or cov.shape not in ((), (size,), (size, size)):
        raise ValueError(f"a mean of shape {mean.shape} does not go with a cov of {cov.shape}")
    return mean, cholesky(cov if cov.ndim == 2 else cov * np.eye(size), lower=True)


def half_log_det(factor: Array) -> Array:
    return np.sum(np.log(np.diagonal(factor)))


def normal_logpdf(
    x: Array, mean: Array = None, cov: Array = 1, allow_singular: bool = False
) -> Array:
    if allow_singular:
        unsupported(
            "multivariate_normal with allow_singular=True",
            "Leave it out, and add a small multiple of the identity to a singular covariance.",
        )
    (mean, factor), x = normal_parameters(mean, cov), as_inexact(x, np.float64)
    if x.ndim < 2:
        x = x.reshape(-1, 1) if mean.size == 1 else x.reshape(1, -1)
    offsets = x - mean
    white = substitute(factor, offsets.reshape(-1, offsets.shape[-1]).T, lower=True)
    y = -(np.sum(white * white, axis=0) + mean.size * LOG_TWO_PI) / 2 - half_log_det(factor)
    return np.squeeze(y.reshape(offsets.shape[:-1]))[()]


def normal_entropy(mean: Array = None, cov: Array = 1) -> Array:
    mean, factor = normal_parameters(mean, cov)
    return mean.size * (1 + LOG_TWO_PI) / 2 + half_log_det(factor)


def dirichlet_terms(x: Array, alpha: Array) -> tuple[Array, Array, Array]:
    """The whole point, its exponents, and the logarithm of the normalising constant."""
    x, alpha = as_inexact(x, np.float64), as_inexact(alpha, np.float64)
    if alpha.ndim != 1 or x.ndim not in (1, 2) or len(alpha) - len(x) not in (0, 1):
        raise ValueError(f"x of shape {x.shape} does not go with an alpha of {alpha.shape}")
    alpha = checked(alpha, alpha > 0, message="All parameters must be greater than 0")
    if len(x) < len(alpha):
        x = np.concatenate([x, 1 - np.sum(x, axis=0, keepdims=True)])
    powers = alpha - 1 if x.ndim == 1 else alpha[:, None] - 1
    valid = (np.abs(np.sum(x, axis=0) - 1) <= 1e-9) & ((x > 0) | ((x == 0) & (powers >= 0)))
    x = checked(x, valid, message="x must lie in the simplex, and be positive where alpha < 1")
    return x, powers, np.sum(special.gammaln(alpha)) - special.gammaln(np.sum(alpha))


def dirichlet_logpdf(x: Array, alpha: Array) -> Array:
    x, powers, log_beta = dirichlet_terms(x, alpha)
    return np.squeeze(np.sum(special.xlogy(powers, x), axis=0) - log_beta)[()]


def dirichlet_pdf(x: Array, alpha: Array) -> Array:
    x, powers, log_beta = dirichlet_terms(x, alpha)
    # Each factor takes an equal part of the logarithms, and keeps a power of 0 as a power.
    logs = special.xlogy(powers, np.where(x == 0, 1.0, x))
    part = (np.sum(logs, axis=0) - log_beta) / len(x)
    return np.squeeze(np.prod(power_times_exp(np.where(x == 0, x, 1.0), powers, part), axis=0))[()]


def normal_pdf(*args: Array, **kwds: Array) -> Array:
    return np.exp(normal_logpdf(*args, **kwds))


multivariate_normal = Multivariate(
    "multivariate_normal",
    ("mean", "cov", "allow_singular"),
    {"logpdf": normal_logpdf, "pdf": normal_pdf, "entropy": normal_entropy},
)
dirichlet = Multivariate(
    "dirichlet", ("alpha",), {"logpdf": dirichlet_logpdf, "pdf": dirichlet_pdf}
)
