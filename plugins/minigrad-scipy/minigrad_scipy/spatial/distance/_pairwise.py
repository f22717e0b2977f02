"""Distances between rows. A metric reduces the last axis, and broadcasts the others.

Between equal points a distance has slope 0, as a norm has at 0.
"""

import math
from typing import Any

import numpy as np
from scipy.spatial import distance

import minigrad as mg
from minigrad.extend import as_array, as_inexact
from minigrad.typing import Array, Function
from minigrad_scipy._common import checked, magnitude, mirrors, require_real, unsupported

__all__ = ["cdist", "pdist", "squareform"]


def total(terms: Array, w: Array) -> Array:
    return np.sum(terms if w is None else w * terms, axis=-1)


def root(x: Array, p: float = 2) -> Array:
    return np.where(x == 0, 0.0, np.where(x == 0, 1.0, x) ** (1 / p))


def root_of_form(square: Array, vector: Array) -> Array:
    """The root of a quadratic form. Where it is 0, the norm of `vector`, which is the same number.

    There `root` would hide the curvature of a squared distance, and a norm keeps it.
    """
    return root(square) + np.linalg.norm(np.where(square[..., None] == 0, vector, 0), axis=-1)


def sqeuclidean(u: Array, v: Array, w: Array = None) -> Array:
    return total(np.square(u - v), w)


def chebyshev(u: Array, v: Array, w: Array = None) -> Array:
    return np.max(np.abs(u - v) * (1 if w is None else w > 0), axis=-1)


def minkowski(u: Array, v: Array, p: float = 2, w: Array = None) -> Array:
    if p <= 0:
        raise ValueError("p must be greater than 0")
    if p == np.inf:
        return chebyshev(u, v, w)
    if p == 2:
        return euclidean(u, v, w)
    return root(total(np.abs(u - v) ** p, w), p)


def cosine(u: Array, v: Array, w: Array = None) -> Array:
    u, v = u / magnitude(u, -1), v / magnitude(v, -1)
    y = 1 - total(u * v, w) / (np.sqrt(total(u * u, w)) * np.sqrt(total(v * v, w)))
    # Rounding may carry it out of range. Clipping the value alone keeps the curvature there.
    value = mg.stop_gradient(y)
    return y + (np.clip(value, 0, 2) - value)


def correlation(u: Array, v: Array, w: Array = None) -> Array:
    u, v = (x - (total(x, w) / total(np.ones(x.shape[-1]), w))[..., None] for x in (u, v))
    return cosine(u, v, w)


def canberra(u: Array, v: Array, w: Array = None) -> Array:
    sizes = np.abs(u) + np.abs(v)
    return total(np.abs(u - v) / np.where(sizes == 0, np.inf, sizes), w)


def cityblock(u: Array, v: Array, w: Array = None) -> Array:
    return total(np.abs(u - v), w)


def braycurtis(u: Array, v: Array, w: Array = None) -> Array:
    return cityblock(u, v, w) / cityblock(u, -v, w)


def euclidean(u: Array, v: Array, w: Array = None) -> Array:
    if w is None:
        # NumPy reduces a short axis much faster if it comes first in memory.
        u, v = (np.moveaxis(x, -1, 0).copy() for x in (u, v))
        return np.linalg.norm(u - v, axis=0)
    return root_of_form(sqeuclidean(u, v, w), (u - v) * np.sqrt(mg.stop_gradient(w)))


def mahalanobis(u: Array, v: Array, VI: Array) -> Array:
    form = np.nan_to_num(mg.stop_gradient(VI))
    spectrum, axes = np.linalg.eigh(form / 2 + form.T / 2)
    factor = axes * np.sqrt(np.maximum(spectrum, 0))
    return root_of_form(total((u - v) @ VI, u - v), (u - v) @ factor)


METRICS: dict[str, Function] = {
    "braycurtis": braycurtis,
    "canberra": canberra,
    "chebyshev": chebyshev,
    "cityblock": cityblock,
    "correlation": correlation,
    "cosine": cosine,
    "euclidean": euclidean,
    "mahalanobis": mahalanobis,
    "minkowski": minkowski,
    "seuclidean": lambda u, v, V: euclidean(u, v, 1 / V),
    "sqeuclidean": sqeuclidean,
}


def as_points(x: Array) -> Array:
    x = as_inexact(x, np.float64)
    require_real("a distance", x)
    if x.ndim != 2:
        raise ValueError("The points must be a 2-dimensional array.")
    return x


def parameters(name: str, points: Array, given: dict[str, Any]) -> dict[str, Any]:
    """The metric's options, checked, with SciPy's defaults from the spread of the points."""
    options = {key: value for key, value in given.items() if value is not None}
    count, size = points.shape
    if name == "seuclidean" and "V" not in options:
        options["V"] = np.var(points, axis=0, ddof=1)
    if name == "mahalanobis" and "VI" not in options:
        if count <= size:
            raise ValueError("There are too few observations: their covariance is singular.")
        options["VI"] = np.linalg.inv(np.atleast_2d(np.cov(points.T)))
    for key, shape in {"w": (size,), "V": (size,), "VI": (size, size)}.items():
        if key in options:
            options[key] = as_inexact(options[key], np.float64)
            if options[key].shape != shape:
                raise ValueError(f"{key} must have the shape {shape}.")
    if (w := options.get("w")) is not None:
        options["w"] = checked(w, ~(w < 0), message="Input weights should be all non-negative")
    return options


def measure(u: Array, v: Array, points: Array, metric: Any, out: Array = None, **given: Any) -> Any:
    if out is not None:
        unsupported("distances with out=", "Assign the result instead.")
    metric = next((name for name in METRICS if getattr(distance, name) is metric), metric)
    if callable(metric):
        u, v = np.broadcast_arrays(u, v)
        found = [metric(u[i], v[i], **given) for i in np.ndindex(u.shape[:-1])]
        return as_inexact(found, np.float64).reshape(u.shape[:-1])
    if (name := metric.lower()) not in METRICS:
        unsupported(f"the metric {metric!r}", f"Pass a function, or one of {', '.join(METRICS)}.")
    return METRICS[name](u, v, **parameters(name, points, given))


@mirrors(distance.cdist)
def cdist(XA: Array, XB: Array, metric: Any = "euclidean", **options: Any) -> Array:
    a, b = as_points(XA), as_points(XB)
    if a.shape[1] != b.shape[1]:
        raise ValueError("XA and XB must have the same number of columns.")
    return measure(a[:, None], b[None], np.concatenate([a, b]), metric, **options)


@mirrors(distance.pdist)
def pdist(X: Array, metric: Any = "euclidean", **options: Any) -> Array:
    points = as_points(X)
    first, second = np.triu_indices(len(points), 1)
    return measure(points[first], points[second], points, metric, **options)


@mirrors(distance.squareform)
def squareform(X: Array, force: str = "no", checks: bool = True) -> Array:
    x = as_array(X)
    if x.ndim not in {"tomatrix": (1,), "tovector": (2,)}.get(force.lower(), (1, 2)):
        raise ValueError(f"squareform with {force=} cannot take {x.ndim} dimensions.")
    if x.ndim == 1:
        size = math.isqrt(2 * len(x)) + 1
        if size * (size - 1) != 2 * len(x):
            raise ValueError("Incompatible vector size. It must be n choose 2 for some n.")
        return np.pad(x, (1, 0))[distance.squareform(np.arange(1, len(x) + 1))]
    if len(x) != x.shape[1]:
        raise ValueError("The matrix argument must be square.")
    if checks:
        valid = np.all(x == x.T) & np.all(np.diagonal(x) == 0)
        x = checked(x, valid, message="Distance matrix must be symmetric, with a zero diagonal.")
    return x[np.triu_indices(len(x), 1)]
