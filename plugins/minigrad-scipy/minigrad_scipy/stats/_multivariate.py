"""The multivariate normal and Dirichlet distributions."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from scipy import stats

import minigrad as mg
from minigrad.extend import as_inexact
from minigrad.typing import Array, Function
from minigrad_scipy import _special as special
from minigrad_scipy._common import checked, mirror, unsupported
from minigrad_scipy._ufuncs.incomplete import power_times_exp
from minigrad_scipy.linalg._matrices import square
from minigrad_scipy.linalg._triangular import substitute
from minigrad_scipy.stats._distribution import Frozen

LOG_TWO_PI = math.log(2 * math.pi)


class Multivariate:
    """One of SciPy's multivariate distributions, with some methods replaced."""

    @staticmethod
    def _check(**parameters: Any) -> None:
        """Raise for parameters that SciPy would not freeze."""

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
        self._check(**{key: kwds[key] for key in self._parameters if key in kwds})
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


class Normal(Multivariate):
    @staticmethod
    def _check(**parameters: Any) -> None:
        mean, cov = parameters.get("mean"), parameters.get("cov", 1)
        if not isinstance(cov, stats.Covariance):
            checked_covariance(normal_arrays(mean, cov)[1], parameters.get("allow_singular", False))


class Dirichlet(Multivariate):
    @staticmethod
    def _check(**parameters: Any) -> None:
        checked_concentration(**parameters)


def normal_arrays(mean: Array, cov: Array) -> tuple[Array, Array]:
    """The mean as a vector and the covariance as a matrix."""
    cov = as_inexact(1.0 if cov is None else cov, np.float64)
    if mean is None:
        mean = np.zeros(cov.shape[0] if cov.ndim == 2 else 1)
    mean = as_inexact(mean, np.float64)
    size = mean.size
    if size == 1:
        mean, cov = mean.reshape(1), cov.reshape(1, 1)
    if mean.ndim != 1 or cov.shape not in ((), (size,), (size, size)):
        raise ValueError(f"a mean of shape {mean.shape} does not go with a cov of {cov.shape}")
    return mean, cov if cov.ndim == 2 else cov * np.eye(size)


def refuse_singular() -> NoReturn:
    unsupported(
        "multivariate_normal with a singular covariance, or with allow_singular=True",
        "Leave that option out, and add a small multiple of the identity to a singular covariance.",
    )


@mg.primitive(elementwise=True, inline=False)  # not pure, so that `jit` makes every call
def check_spectrum(lowest: Array, largest: Array, *, allow_singular: bool, is_used: bool) -> Array:
    """SciPy's test. Cholesky's is not enough: rounding lets many a singular matrix pass it."""
    negligible = 1e6 * np.finfo(np.float64).eps * largest
    if np.any(lowest < -negligible):
        raise np.linalg.LinAlgError("The covariance must be symmetric positive semidefinite.")
    is_singular = lowest <= negligible
    if np.any(is_singular) and not allow_singular:
        raise np.linalg.LinAlgError(
            "The covariance is singular: its least eigenvalue is below 2.2e-10 of its largest. "
            "Rescale the variables, or add a small multiple of the identity."
        )
    if np.any(is_singular) and is_used:
        refuse_singular()
    return is_singular


def checked_covariance(cov: Array, allow_singular: bool, is_used: bool = False) -> Array:
    """`cov`, if SciPy accepts it. A singular one that it allows can be frozen, but not used."""
    cov = square(cov, check_finite=True)
    spectrum = np.linalg.eigvalsh(mg.stop_gradient(cov))
    largest = np.max(np.abs(spectrum))
    check_spectrum(spectrum[0], largest, allow_singular=bool(allow_singular), is_used=is_used)
    return cov


def normal_parameters(
    mean: Array, cov: Array, allow_singular: bool
) -> tuple[Array, Function, Array]:
    """The mean, a function that whitens rows, and the logarithm of the determinant."""
    if isinstance(cov, stats.Covariance):  # it may hold factors whose product would lose digits
        size = cov.shape[-1]
        if np.any(cov.rank < size):
            refuse_singular()
        mean = np.broadcast_to(as_inexact(0.0 if mean is None else mean, np.float64), (size,))
        return mean, lambda rows: rows @ cov.whiten(np.eye(size)), cov.log_pdet
    mean, cov = normal_arrays(mean, cov)
    cov = checked_covariance(cov, allow_singular, is_used=True)
    factor = np.linalg.cholesky(cov)  # of the lower triangle, which SciPy reads too
    log_det = 2 * np.sum(np.log(np.diagonal(factor)))
    return mean, lambda rows: substitute(factor, rows.T, lower=True).T, log_det


def normal_logpdf(
    x: Array, mean: Array = None, cov: Array = 1, allow_singular: bool = False
) -> Array:
    if allow_singular:
        refuse_singular()
    mean, whiten, log_det = normal_parameters(mean, cov, allow_singular=False)
    x = as_inexact(x, np.float64)
    if x.ndim < 2:
        x = x.reshape(-1, 1) if mean.size == 1 else x.reshape(1, -1)
    offsets = x - mean
    white = whiten(offsets.reshape(-1, offsets.shape[-1]))
    y = -(np.sum(white * white, axis=1) + mean.size * LOG_TWO_PI + log_det) / 2
    return np.squeeze(y.reshape(offsets.shape[:-1]))[()]


def normal_entropy(mean: Array = None, cov: Array = 1) -> Array:
    mean, _, log_det = normal_parameters(mean, cov, allow_singular=True)  # as SciPy's does
    return (mean.size * (1 + LOG_TWO_PI) + log_det) / 2


def checked_concentration(alpha: Array) -> Array:
    alpha = as_inexact(alpha, np.float64)
    if alpha.ndim != 1:
        raise ValueError(f"alpha must be a vector, not of shape {alpha.shape}")
    return checked(alpha, ~(alpha <= 0), message="All parameters must be greater than 0")


def dirichlet_terms(x: Array, alpha: Array) -> tuple[Array, Array, Array]:
    """The whole point, its exponents, and the logarithm of the normalising constant."""
    x, alpha = as_inexact(x), checked_concentration(alpha)
    if x.ndim not in (1, 2) or len(alpha) - len(x) not in (0, 1):
        raise ValueError(f"x of shape {x.shape} does not go with an alpha of {alpha.shape}")
    # As in SciPy, a whole point is summed in its own precision.
    total, x = np.sum(x, axis=0), as_inexact(x, np.float64)
    if len(x) < len(alpha):
        total = 1.0
        x = np.concatenate([x, 1 - np.sum(x, axis=0, keepdims=True)])
    powers = alpha - 1 if x.ndim == 1 else alpha[:, None] - 1
    valid = (np.abs(total - 1) <= 1e-9) & ((x > 0) | ((x == 0) & (powers >= 0)))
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


multivariate_normal = Normal(
    "multivariate_normal",
    ("mean", "cov", "allow_singular"),
    {"logpdf": normal_logpdf, "pdf": normal_pdf, "entropy": normal_entropy},
)
dirichlet = Dirichlet("dirichlet", ("alpha",), {"logpdf": dirichlet_logpdf, "pdf": dirichlet_pdf})
