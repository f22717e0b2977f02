"""Python numbers as data: arguments such as a learning rate, which must not widen float32."""

import operator
from typing import Any

import numpy as np

from minigrad.array import labels
from minigrad.array.methods import noted
from minigrad.array.traced import TracedArray
from minigrad.core.tracing import Tracer, bind
from minigrad.core.unwrapping import convert
from minigrad.core.values import NUMBERS
from minigrad.typing import Args, Array, Function, Kwargs

_INTEGER_OPERATORS = ("lshift", "rshift", "divmod")


def _python_operator(name: str, reflected: bool = False) -> Function:
    operation = divmod if name == "divmod" else getattr(operator, f"__{name}__")
    inherited = getattr(TracedArray, f"__r{name}__" if reflected else f"__{name}__")

    def method(self: Tracer, *others: Array) -> Array:
        if all(type(x) in NUMBERS or type(x) is RecordedNumber for x in others):
            return bind(operation, (*others, self) if reflected else (self, *others), {})
        if getattr(others[0], "_is_python_number", False) and name not in _INTEGER_OPERATORS:
            return NotImplemented  # a differentiated Python number, whose operator keeps it one
        if name == "mul" and isinstance(others[0], (list, tuple)):
            return NotImplemented  # Python then repeats the sequence
        return inherited(self, *others)

    return method


def _both_ways(name: str) -> tuple[Function, Function]:
    return _python_operator(name), _python_operator(name, reflected=True)


class RecordedNumber(TracedArray):
    """A Python number. With other numbers it uses Python's operators, and so remains one."""

    __slots__ = ()
    shape = property(lambda self: ())
    dtype = property(lambda self: self._payload.dtype)

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __divmod__, __rdivmod__ = _both_ways("divmod")
    __pow__, __rpow__ = _both_ways("pow")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lshift__, __rlshift__ = _both_ways("lshift")
    __rshift__, __rrshift__ = _both_ways("rshift")
    __neg__, __pos__, __abs__, __invert__ = map(_python_operator, ("neg", "pos", "abs", "invert"))
    __lt__, __le__, __gt__, __ge__ = map(_python_operator, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = map(_python_operator, ("eq", "ne"))
    __hash__ = TracedArray.__hash__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(type(self._value), name):
            raise AttributeError(f"{type(self._value).__name__!r} object has no attribute {name!r}")
        return getattr(convert(self, type(self._value)), name)

    def __format__(self, spec: str) -> str:
        # The text of an integer may pick something, as in `layers[f"w{i}"]`.
        kind = type(self._value)
        if kind in (int, bool):
            return format(convert(self, kind), spec)
        return noted(self, format(self._value, spec))

    def __str__(self) -> str:
        return format(self)


labels.yield_to_labelled(RecordedNumber)


def astype(x: Array, dtype: Any) -> Array:
    """`np.astype`, which refuses Python numbers, and in NumPy 2.0 every scalar."""
    return np.dtype(dtype).type(x) if type(x) in NUMBERS else x.astype(dtype)


def evaluate(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """Make a recorded call on plain values."""
    return astype(*args) if func is np.astype and not kwargs else func(*args, **kwargs)
