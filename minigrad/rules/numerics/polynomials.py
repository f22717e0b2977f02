"""Polynomials as arrays of coefficients, the highest power first."""

import warnings
from typing import Any

import numpy as np

from minigrad import InputError
from minigrad.extend import (
    as_array,
    as_inexact,
    drop_derivative,
    holds_everywhere,
    is_traced,
    on_device_of,
    zeros,
)
from minigrad.rules.common import for_each, is_complex
from minigrad.rules.numerics import rules
from minigrad.rules.reductions.axes_and_masks import as_dtype, prepended, shifted
from minigrad.typing import Array, Function


def coefficients(p: Array) -> Array:
    if isinstance(p, np.poly1d):
        raise InputError(
            "the result would be an np.poly1d, which cannot hold traced coefficients.",
            "Pass its coefficients, p.coeffs, and evaluate with np.polyval.",
        )
    return np.atleast_1d(as_array(p))


@rules.decompose(np.polyval)
def polyval(p: Array, x: Array) -> Array:
    p, x = as_array(p.coeffs if isinstance(p, np.poly1d) else p), as_array(x)
    y = zeros(x.shape, x.dtype, x)
    for coefficient in p:
        y = y * x + coefficient
    return y


@rules.decompose(np.vander)
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    count = len(x) if N is None else N
    x = as_dtype(x, np.promote_types(x.dtype, int))
    factors = shifted(np.broadcast_to(x[:, None], (len(x), count)), 1)  # 1, x, x, ...
    powers = np.cumprod(factors, axis=1)
    return powers if increasing else powers[:, ::-1]


@for_each(rules.decompose, np.polyadd, np.polysub)
def termwise(func: Function, p: Array, q: Array) -> Array:
    p, q = coefficients(p), coefficients(q)
    size = max(len(p), len(q))
    p, q = (np.concatenate([zeros((size - len(c), *c.shape[1:]), c.dtype, c), c]) for c in (p, q))
    return p + q if func is np.polyadd else p - q


def without_leading_zeros(p: Array) -> Array:
    p = coefficients(p)
    if p.size == 1 or (p.size and holds_everywhere(p[0] != 0)):
        return p
    if is_traced(p):
        raise InputError(
            "np.polymul drops a leading coefficient that is 0, and would drop its derivative too.",
            "Use np.convolve(p, q), which is the same product with every coefficient kept.",
        )
    return np.poly1d(p).coeffs


@rules.decompose(np.polymul)
def polymul(p: Array, q: Array) -> Array:
    return np.convolve(without_leading_zeros(p), without_leading_zeros(q))


@rules.decompose(np.polyder)
def polyder(p: Array, m: int = 1) -> Array:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(int(m)):
        p = p[:-1] * on_device_of(p, np.arange(len(p) - 1, 0, -1))
    return p.copy()


@rules.decompose(np.polyint)
def polyint(p: Array, m: int = 1, k: Array = None) -> Array:
    if (m := int(m)) < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    k = coefficients(0.0 if k is None else k)
    if len(k) != 1 and len(k) < m:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for i in range(m):
        constant = on_device_of(p, k if len(k) == 1 else k[i : i + 1])
        p = np.concatenate([p / on_device_of(p, np.arange(len(p), 0, -1)), constant])
    return p.copy()


@rules.decompose(np.poly)
def poly(given: Array) -> Array:
    given = np.atleast_1d(as_inexact(given))
    if given.ndim > 1 and (given.shape != (len(given), len(given)) or not given.size):
        raise ValueError("input must be 1d or non-empty square 2d array.")
    if not given.size:
        return 1.0
    if given.ndim == 2:
        roots = np.linalg.eigvals(given)
    else:
        roots = as_dtype(given, np.mintypecode(given.dtype.char))
    p = prepended(1, -roots[:1])
    for root in roots[1:]:
        p = np.convolve(p, prepended(1, -root[None]))
    if not is_complex(p):
        return p
    # Roots that come in conjugate pairs, as those of a real matrix do, have a real polynomial.
    roots = drop_derivative(roots)
    paired = not is_complex(given) or holds_everywhere(np.sort(roots) == np.sort(np.conj(roots)))
    return np.real(p).copy() if paired else p


@rules.decompose(np.roots)
def roots_of(p: Array) -> Array:
    """The eigenvalues of the companion matrix."""
    if (p := as_inexact(coefficients(p))).ndim != 1:
        raise ValueError("Input must be a rank-1 array.")
    if len(p) < 2 or not holds_everywhere((p[0] != 0) & (p[-1] != 0)):
        raise InputError(
            "np.roots drops a first or last coefficient that is 0, and would drop its derivative.",
            "Leave such coefficients out, or take np.linalg.eigvals of the companion matrix.",
        )
    shift = on_device_of(p, np.eye(len(p) - 2, len(p) - 1, dtype=p.dtype))
    return np.linalg.eigvals(np.concatenate([-p[None, 1:] / p[0], shift]))


@rules.decompose(np.polyfit)
def polyfit(
    x: Array,
    y: Array,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Array = None,
    cov: Any = False,
) -> Array:
    x, y, terms = as_inexact(x), as_inexact(y), int(deg) + 1
    if terms < 1:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or not x.size or y.ndim > 2 or y.shape[:1] != x.shape:
        raise TypeError("expected a non-empty 1D x, and a 1D or 2D y of the same length")
    column = (slice(None), *[None] * (y.ndim - 1))  # lines a vector up with the rows of y
    design = np.vander(x, terms)
    if w is not None:
        if (w := as_inexact(w)).shape != x.shape:
            raise TypeError("expected a 1D w of the same length as y")
        design, y = design * w[:, None], as_dtype(y * w[column], y.dtype)
    scale = np.sqrt(np.sum(design * design, axis=0))  # unit columns lower the condition number
    design = design / scale
    cutoff = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    scaled, residuals, rank, singular_values = np.linalg.lstsq(design, y, cutoff)
    p = scaled / scale[column]
    if full:
        return p, residuals, rank, singular_values, cutoff
    if not holds_everywhere(rank == terms):
        warnings.warn("Polyfit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=2)
    if not cov:
        return p
    covariance = np.linalg.inv(design.T @ design) / scale / scale[:, None]
    if y.ndim == 2:  # a last axis for the columns of y
        covariance = covariance[:, :, None]
    if cov == "unscaled":
        return p, covariance
    if len(x) <= terms:
        raise ValueError("the number of data points must exceed deg + 1 to scale the covariance")
    return p, covariance * (residuals / (len(x) - terms))
