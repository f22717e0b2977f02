"""Statistics of arrays: entropy, standard scores, and the shape of a sample."""

import math

import numpy as np
from scipy import stats

from minigrad.extend import as_inexact
from minigrad.typing import Array
from minigrad_scipy import _special as special
from minigrad_scipy._common import magnitude, mirrors, require_real, unsupported

__all__ = ["entropy", "kurtosis", "skew", "zscore"]


def require_propagation(name: str, nan_policy: str) -> None:
    if nan_policy != "propagate":
        unsupported(f"{name} with {nan_policy=}", "Select the entries that are not NaN first.")


@mirrors(stats.entropy)
def entropy(
    pk: Array,
    qk: Array = None,
    base: float | None = None,
    axis: int | None = 0,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    require_propagation("entropy", nan_policy)
    if base is not None and base <= 0:
        raise ValueError("`base` must be a positive number or `None`.")
    weights = np.broadcast_arrays(*[as_inexact(x) for x in (pk, qk) if x is not None])
    p, *q = (x / np.sum(x, axis=axis, keepdims=True) for x in weights)
    nats = np.sum(special.rel_entr(p, q[0]) if q else special.entr(p), axis=axis, keepdims=keepdims)
    return nats if base is None else nats / math.log(base)


@mirrors(stats.zscore)
def zscore(a: Array, axis: int | None = 0, ddof: int = 0, nan_policy: str = "propagate") -> Array:
    require_propagation("zscore", nan_policy)
    a = as_inexact(a)
    a = a / magnitude(a, axis)
    mean = np.mean(a, axis=axis, keepdims=True)
    spread = np.std(a, axis=axis, ddof=ddof, keepdims=True)
    constant = spread <= np.finfo(a.dtype).eps * np.abs(mean)  # but for rounding
    return (a - mean) / (spread * np.where(constant, np.nan, np.ones_like(spread)))


def standard_moment(a: Array, order: int, axis: int | None, keepdims: bool) -> tuple[Array, int]:
    """The mean of this power of the standard scores, and the size of each sample."""
    a = np.atleast_1d(as_inexact(a))
    require_real("skew or kurtosis", a)
    moment = np.mean(zscore(a, axis) ** order, axis=axis, keepdims=keepdims)
    return moment, a.size // max(moment.size, 1)


@mirrors(stats.skew)
def skew(
    a: Array,
    axis: int | None = 0,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    require_propagation("skew", nan_policy)
    moment, n = standard_moment(a, 3, axis, keepdims)
    return moment if bias or n <= 2 else moment * (math.sqrt(n * (n - 1)) / (n - 2))


@mirrors(stats.kurtosis)
def kurtosis(
    a: Array,
    axis: int | None = 0,
    fisher: bool = True,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    require_propagation("kurtosis", nan_policy)
    moment, n = standard_moment(a, 4, axis, keepdims)
    if not bias and n > 3:
        moment = ((n * n - 1) * moment - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3)) + 3
    return moment - 3 if fisher else moment
