"""Put differentiable methods on a copy of one of SciPy's distributions, and on its frozen form."""

import copy
import functools
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from minigrad.extend import as_inexact
from minigrad.typing import Array, Function
from minigrad_scipy._common import mirror

SUMMARIES = ("mean", "var", "std", "median", "entropy")  # the methods that take no point


class Frozen:
    """A distribution with its parameters, which may be traced, filled in.

    Whatever is not differentiable comes from SciPy's own frozen distribution, made when needed.
    """

    def __init__(self, name: str, methods: Mapping[str, Function], /, *args: Any, **kwds: Any):
        vars(self).update(args=args, kwds=kwds, _name=name, _methods=methods)

    @functools.cached_property
    def _original(self) -> Any:
        return getattr(stats, self._name)(*self.args, **self.kwds)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_methods" not in vars(self):  # as when being unpickled
            raise AttributeError(name)
        if name not in self._methods:
            return getattr(self._original, name)
        return functools.partial(self._call, name)

    def _call(self, name: str, /, *point: Array, **named: Array) -> Array:
        point += tuple(named.pop(key) for key in ("x", "q", "k", "confidence") if key in named)
        if named or len(point) != (name not in SUMMARIES):
            raise TypeError(f"wrong arguments for {name} of a frozen {self._name}")
        return self._methods[name](*point, *self.args, **self.kwds)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._original, name, value)


def distribution(name: str, traced: Mapping[str, Function]) -> Any:
    """A copy of `scipy.stats.<name>` that uses these methods when an argument is traced."""
    original = getattr(stats, name)
    methods = {
        method: mirror(getattr(original, method), function, f"stats.{name}.{method}")
        for method, function in traced.items()
    }
    result = copy.copy(original)
    vars(result).update(methods, freeze=functools.partial(Frozen, name, methods))
    return result


def shape_names(name: str) -> list[str]:
    return str(getattr(stats, name).shapes or "").replace(",", " ").split()


def parameter_reader(name: str, **defaults: float) -> Function:
    """A function from SciPy's `*args, **kwds` to float64 arrays: the shapes, then `defaults`."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(shape, kind) for shape in shape_names(name)]
        + [inspect.Parameter(key, kind, default=value) for key, value in defaults.items()]
    )

    def read(*args: Array, **kwds: Array) -> list[Array]:
        bound = signature.bind(*args, **kwds)
        bound.apply_defaults()
        return [as_inexact(value, np.float64) for value in bound.args]

    return read


def nan_unless(valid: Array, *values: Array) -> list[Array]:
    """Invalid parameters give NaN in SciPy. As a factor, it reaches their derivatives too."""
    factor = np.where(valid, 1.0, np.nan)
    return [factor * value for value in values]
