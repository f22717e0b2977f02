"""From the formulas of a standard continuous distribution to SciPy's methods.

A formula sees only points of its support: the others are replaced before it runs, so that they
cannot put a NaN into a derivative, and get their constant afterwards.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

import minigrad as mg
from minigrad.extend import as_inexact
from minigrad.typing import Array, Function
from minigrad_scipy._common import checked, log
from minigrad_scipy.stats._distribution import (
    distribution,
    log_probability,
    nan_unless,
    parameter_reader,
)


@dataclass(frozen=True)
class Standard:
    """Functions of `(z, *shapes)` at loc 0 and scale 1. Every shape must be positive.

    A symmetric distribution needs no `sf`, `logsf` or `isf`. `moments` gives the mean and the
    variance; it and `entropy` take the shapes alone.
    """

    logpdf: Function
    cdf: Function
    ppf: Function
    sf: Function | None = None
    isf: Function | None = None
    logcdf: Function | None = None
    logsf: Function | None = None
    moments: Function | None = None
    entropy: Function | None = None
    low: float = -np.inf
    high: float = np.inf
    vanishes: Function | None = None  # where, at an end of the support, the density is 0


class LocationScale:
    def __init__(self, name: str, standard: Standard) -> None:
        self.standard = standard
        self.read = parameter_reader(name, loc=0.0, scale=1.0)

    def parameters(self, *args: Array, **kwds: Array) -> tuple[list[Array], Array, Array]:
        *shapes, loc, scale = self.read(*args, **kwds)
        valid = functools.reduce(np.logical_and, [x > 0 for x in (scale, *shapes)])
        *shapes, scale = nan_unless(valid, *shapes, scale)
        return shapes, loc, scale

    def evaluate(
        self, formula: Function, ends: tuple[float, float] | None, x: Array, parameters: Any
    ) -> Array:
        """`formula` on the support, and `ends` below and above it. A log-density has no `ends`."""
        (shapes, loc, scale), x = parameters, as_inexact(x, np.float64)
        low, high = self.standard.low, self.standard.high
        point, centre, width = mg.stop_gradient((x, loc, scale))
        z = (point - centre) / width
        below = z < low if not ends and low > -np.inf else z <= low
        above = z > high if not ends and high < np.inf else z >= high
        outside = below | above
        if not ends and self.standard.vanishes:
            outside = outside | self.standard.vanishes(z, *shapes)
        z = np.where(outside, max(low, 0.0) + 0.5, (np.where(outside, 0.0, x) - loc) / scale)
        y = formula(z, *shapes)
        if ends is None:
            return np.where(outside, -np.inf, y - log(scale))[()]
        return np.where(below, ends[0], np.where(above, ends[1], y))[()]

    def at_points(self, formula: Function, ends: tuple[float, float] | None = None) -> Function:
        def method(x: Array, *args: Array, **kwds: Array) -> Array:
            return self.evaluate(formula, ends, x, self.parameters(*args, **kwds))

        return method

    def quantile(self, formula: Function, ends: tuple[float, float]) -> Function:
        def method(q: Array, *args: Array, **kwds: Array) -> Array:
            (shapes, loc, scale), q = self.parameters(*args, **kwds), as_inexact(q, np.float64)
            (q,) = nan_unless((q >= 0) & (q <= 1), q)
            first, last = (q == 0) & np.isinf(ends[0]), (q == 1) & np.isinf(ends[1])
            y = loc + scale * formula(np.where(first | last, 0.5, q), *shapes)
            return y + np.where(first, ends[0], np.where(last, ends[1], 0.0))

        return method

    def summary(self, formula: Function) -> Function:
        def method(*args: Array, **kwds: Array) -> Array:
            shapes, loc, scale = self.parameters(*args, **kwds)
            return formula(shapes, loc, scale) + np.zeros(np.shape(loc))

        return method

    def methods(self) -> dict[str, Function]:
        s = self.standard
        sf = s.sf or reflected(s.cdf)
        logcdf = s.logcdf or log_probability(s.cdf, sf)
        logsf = s.logsf or (log_probability(sf, s.cdf) if s.sf else reflected(logcdf))
        logpdf = self.at_points(s.logpdf)
        found = {
            "logpdf": logpdf,
            "pdf": lambda *args, **kwds: np.exp(logpdf(*args, **kwds)),
            "cdf": self.at_points(s.cdf, (0.0, 1.0)),
            "sf": self.at_points(sf, (1.0, 0.0)),
            "logcdf": self.at_points(logcdf, (-np.inf, 0.0)),
            "logsf": self.at_points(logsf, (0.0, -np.inf)),
            "ppf": self.quantile(s.ppf, (s.low, s.high)),
            "isf": self.quantile(s.isf or (lambda *args: -s.ppf(*args)), (s.high, s.low)),
        }
        found["median"] = functools.partial(found["ppf"], 0.5)
        found["interval"] = functools.partial(interval, found["ppf"])
        if moments := s.moments:
            found["mean"] = self.summary(lambda a, loc, scale: loc + scale * moments(*a)[0])
            found["var"] = self.summary(lambda a, loc, scale: scale**2 * moments(*a)[1])
            found["std"] = self.summary(lambda a, loc, scale: scale * np.sqrt(moments(*a)[1]))
        if entropy := s.entropy:
            found["entropy"] = self.summary(lambda a, loc, scale: entropy(*a) + log(scale))
        return found


def interval(ppf: Function, confidence: Array, *args: Array, **kwds: Array) -> tuple[Array, Array]:
    level = as_inexact(confidence, np.float64)
    valid = np.logical_not((level < 0) | (level > 1))  # under jit, ~ might meet a Python bool
    level = checked(level, valid, message="confidence must be between 0 and 1 inclusive")
    return ppf((1 - level) / 2, *args, **kwds), ppf((1 + level) / 2, *args, **kwds)


def reflected(formula: Function) -> Function:
    return lambda z, *shapes: formula(-z, *shapes)


def continuous(**standards: Standard) -> dict[str, Any]:
    return {
        name: distribution(name, LocationScale(name, standard).methods())
        for name, standard in standards.items()
    }
