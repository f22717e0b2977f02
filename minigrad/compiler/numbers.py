"""Python numbers as data: arguments such as a learning rate, which must not widen float32."""

import operator
from typing import Any

import numpy as np

from minigrad.array.traced import TracedArray
from minigrad.core.tracing import Tracer, bind
from minigrad.core.values import NUMBERS
from minigrad.typing import Args, Array, Function, Kwargs


def _python_operator(name: str, reflected: bool = False) -> Function:
    operation = getattr(operator, name)
    inherited = getattr(TracedArray, f"__{'r' * reflected}{name}__")

    def method(self: Tracer, *others: Array) -> Array:
        if all(type(x) in NUMBERS or type(x) is RecordedNumber for x in others):
            return bind(operation, (*others, self) if reflected else (self, *others), {})
        return inherited(self, *others)

    return method


class RecordedNumber(TracedArray):
    """A Python number. Among its kind it keeps Python's arithmetic, so float32 is not widened."""

    __slots__ = ()
    shape = property(lambda self: ())
    dtype = property(lambda self: self.link.dtype)

    __add__, __radd__ = _python_operator("add"), _python_operator("add", True)
    __sub__, __rsub__ = _python_operator("sub"), _python_operator("sub", True)
    __mul__, __rmul__ = _python_operator("mul"), _python_operator("mul", True)
    __mod__, __rmod__ = _python_operator("mod"), _python_operator("mod", True)
    __pow__, __rpow__ = _python_operator("pow"), _python_operator("pow", True)
    __truediv__, __rtruediv__ = _python_operator("truediv"), _python_operator("truediv", True)
    __floordiv__, __rfloordiv__ = _python_operator("floordiv"), _python_operator("floordiv", True)
    __neg__, __pos__ = _python_operator("neg"), _python_operator("pos")
    __abs__ = _python_operator("abs")


def astype(x: Array, dtype: Any) -> Array:
    """`np.astype`, which refuses Python numbers, and in NumPy 2.0 every scalar."""
    return np.dtype(dtype).type(x) if type(x) in NUMBERS else x.astype(dtype)


def evaluate(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """Make a recorded call on plain values."""
    return astype(*args) if func is np.astype and not kwargs else func(*args, **kwargs)
