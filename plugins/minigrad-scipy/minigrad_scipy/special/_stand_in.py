"""SciPy's ufuncs, made to find the traced values in a list or an object array."""

from typing import Any

import numpy as np

import minigrad as mg
from minigrad.extend import as_array
from minigrad.typing import Array
from minigrad_scipy import _special as special
from minigrad_scipy._rules import rules


@mg.primitive
def operand(x: Array) -> Array:
    """`x` itself, unless it holds traced values: then one traced array."""
    return x


rules.decompose(operand)(as_array)


def may_hide_traced(x: object) -> bool:
    return isinstance(x, (list, tuple)) or (isinstance(x, np.ndarray) and x.dtype == object)


class StandIn:
    """It equals its ufunc and passes for one, so a rule for either is a rule for both."""

    def __init__(self, ufunc: np.ufunc) -> None:
        self.__wrapped__, self.__doc__ = ufunc, ufunc.__doc__

    def __call__(self, /, *args: Array, **kwargs: Any) -> Array:
        return self.__wrapped__(*[operand(x) if may_hide_traced(x) else x for x in args], **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ufunc

    def __eq__(self, other: object) -> bool:
        return self.__wrapped__ is getattr(other, "__wrapped__", other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return stand_in, (next(name for name, f in UFUNCS.items() if f is self),)


def stand_in(name: str) -> StandIn:
    return UFUNCS[name]


UFUNCS = {name: StandIn(f) for name, f in vars(special).items() if isinstance(f, np.ufunc)}
