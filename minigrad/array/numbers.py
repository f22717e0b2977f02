"""A differentiated Python number. Its comparisons are Python's truth values, not NumPy's.

The two differ in arithmetic: in Python `True + True` is 2 and `~True` is -2, and in NumPy they are
`True` and `False`. So a Python number stays one under the operators, as long as it meets only its
own kind. NumPy's functions, and its scalars and arrays, make it NumPy's.
"""

from typing import Any

import numpy as np

from minigrad.array import labels
from minigrad.array.constant import CONSTANTS
from minigrad.array.traced import ObjectScalar, TracedArray
from minigrad.core.pausing import is_paused
from minigrad.core.tracing import bind, running
from minigrad.core.values import NUMBERS
from minigrad.operands.conversion import raw_value
from minigrad.typing import Array, Function, Kwargs

_NO_KEYWORDS: Kwargs = {}
_GIVE_TRUTH = {
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor),
}


def is_python_number(x: object) -> bool:
    """Whether `x` is a Python number, or stands for one under some transform."""
    return isinstance(x, TracedNumber) or type(raw_value(x)) in NUMBERS


def as_given(tracer: Array, given: object) -> Array:
    """The new tracer of an argument, as a Python number if that is what the caller gave."""
    if type(given) is not np.ndarray and is_python_number(given):
        return _as_number(tracer)
    return tracer


def _as_number(new: Array) -> Array:
    kind = type(new)
    if kind is TracedArray:
        new.__class__ = TracedTruth if new.dtype.kind == "b" else TracedNumber
    elif kind is np.bool_:
        return _TRUE if new else _FALSE
    elif kind is np.int64:
        return int(new)
    elif kind is np.float64 and not any(map(is_paused, running.get())):  # `ignore` gives plain ones
        return Real(CONSTANTS, new, 0)
    return new


def _unary(ufunc: np.ufunc) -> Function:
    return lambda self: _as_number(bind(ufunc, (self,), _NO_KEYWORDS))


def _binary(name: str, ufunc: np.ufunc, reflected: bool = False) -> Function:
    inherited = getattr(TracedArray, f"__r{name}__" if reflected else f"__{name}__")
    inherited = inherited if reflected else labels.yielding(inherited)
    gives_number = ufunc not in _GIVE_TRUTH

    def method(self: Array, other: Array) -> Array:
        kind = type(other)
        if kind is TracedArray:
            return bind(ufunc, (other, self) if reflected else (self, other), _NO_KEYWORDS)
        if kind not in _PYTHONS and not is_python_number(other):
            if self._owner is CONSTANTS and kind is np.ndarray:  # so that the result is plain
                return ufunc(other, self) if reflected else ufunc(self, other)
            return inherited(self, other)
        y = bind(ufunc, (other, self) if reflected else (self, other), _NO_KEYWORDS)
        if gives_number and type(y) is TracedArray:  # the common case of the line below
            y.__class__ = TracedNumber
            return y
        return _as_number(y)

    return method


def _both_ways(name: str, ufunc: np.ufunc) -> tuple[Function, Function]:
    return _binary(name, ufunc), _binary(name, ufunc, reflected=True)


class TracedNumber(TracedArray):
    """The value beneath it is a NumPy scalar, so rules never meet Python's arithmetic."""

    __slots__ = ()
    _is_python_number = True

    __add__, __radd__ = _both_ways("add", np.add)
    __sub__, __rsub__ = _both_ways("sub", np.subtract)
    __mul__, __rmul__ = _both_ways("mul", np.multiply)
    __truediv__, __rtruediv__ = _both_ways("truediv", np.divide)
    __floordiv__, __rfloordiv__ = _both_ways("floordiv", np.floor_divide)
    __mod__, __rmod__ = _both_ways("mod", np.remainder)
    __pow__, __rpow__ = _both_ways("pow", np.power)
    __and__, __rand__ = _both_ways("and", np.bitwise_and)
    __or__, __ror__ = _both_ways("or", np.bitwise_or)
    __xor__, __rxor__ = _both_ways("xor", np.bitwise_xor)
    __lt__, __le__ = _binary("lt", np.less), _binary("le", np.less_equal)
    __gt__, __ge__ = _binary("gt", np.greater), _binary("ge", np.greater_equal)
    __eq__, __ne__ = _binary("eq", np.equal), _binary("ne", np.not_equal)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)
    __hash__ = TracedArray.__hash__

    def __divmod__(self, other: Array) -> Array:
        return (self // other, self % other) if is_python_number(other) else np.divmod(self, other)

    def __rdivmod__(self, other: Array) -> Array:
        return (other // self, other % self) if is_python_number(other) else np.divmod(other, self)

    def __round__(self, digits: int | None = None) -> Array:
        rounded = super().__round__(digits)
        return float(rounded) if type(rounded) is np.float64 else _as_number(rounded)

    def __copy__(self) -> Array:
        return _as_number(super().__copy__())

    def __deepcopy__(self, memo: object) -> Array:
        return self.__copy__()

    real = property(lambda self: _as_number(np.real(self)))

    def conjugate(self) -> Array:
        return _as_number(super().conjugate())

    def _as_numpy(self) -> Array:
        """The same value as a NumPy scalar, which is what a decomposition is written for."""
        return self._owner.wrap(self._owner, self._value, self._payload)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Array, **kwargs: Any) -> Array:
        if len(args) == 1 and method == "__call__" and not kwargs:  # as in np.sin(x)
            return bind(ufunc, (self._as_numpy(),), kwargs)
        operands = [x._as_numpy() if isinstance(x, TracedNumber) else x for x in args]
        if self._owner is CONSTANTS and not kwargs:
            return getattr(ufunc, method)(*operands)
        return super().__array_ufunc__(ufunc, method, *operands, **kwargs)

    def _boxed(self) -> np.ndarray[Any, Any]:
        # NumPy stores this very object, and an entry of an array is a NumPy scalar.
        self.__class__ = ObjectScalar  # type: ignore[assignment]
        return self._boxed()


class TracedTruth(TracedNumber):
    """A comparison of Python numbers. In arithmetic with another it is the integer 0 or 1."""

    __slots__ = ()


def _as_integer(name: str) -> Function:
    def method(self: Array, *others: Array) -> Array:
        if all(map(is_python_number, others)):
            self = self.astype(np.int64)
        return getattr(TracedNumber, name)(self, *others)

    return method


for _name in "add sub mul truediv floordiv mod pow".split():
    setattr(TracedTruth, f"__{_name}__", _as_integer(f"__{_name}__"))
    setattr(TracedTruth, f"__r{_name}__", _as_integer(f"__r{_name}__"))
for _name in "neg pos abs invert".split():
    setattr(TracedTruth, f"__{_name}__", _as_integer(f"__{_name}__"))


class Truth(TracedTruth):
    """A comparison that nothing traces: an `np.bool_`, with the arithmetic of Python's `bool`.

    `bool` itself would not do, as code that is written for arrays calls `(x > 0).any()`.
    """

    __slots__ = ()
    __class__ = np.bool_  # type: ignore[assignment]

    def _as_numpy(self) -> Array:
        return self._value

    def __bool__(self) -> bool:
        return bool(self._value)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.bool_, (bool(self),)


class Real(TracedNumber):
    """A float that nothing traces, as `0.1 * (a > 1)` is: an `np.float64` that stays Python's."""

    __slots__ = ()
    __class__ = np.float64  # type: ignore[assignment]

    def _as_numpy(self) -> Array:
        return self._value

    def __repr__(self) -> str:
        return repr(self._value)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.float64, (float(self),)


_PYTHONS = NUMBERS | {TracedNumber, TracedTruth, Truth, Real}
_TRUE, _FALSE = Truth(CONSTANTS, np.True_, 0), Truth(CONSTANTS, np.False_, 0)
