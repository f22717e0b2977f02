"""An ndarray's methods, each as a call of the NumPy function that it stands for."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from minigrad.array import functions, layouts, view_functions
from minigrad.array.constant import CONSTANTS
from minigrad.array.flat import Flat
from minigrad.array.operators import ArrayOperators
from minigrad.core.unwrapping import convert
from minigrad.errors import TracedConversionError
from minigrad.operands.conversion import is_scalar, raw_value, traces_of
from minigrad.operands.copies import current_value
from minigrad.registry.primitive import RecordingTrace
from minigrad.typing import Array, Function


def _method(func: Function) -> Function:
    return lambda self, *args, **kwargs: functions.dispatch(func, (self, *args), kwargs)


class _NoLengthError(TypeError, AttributeError):
    """`len` of a number raises the first, and `hasattr` needs the second."""


def _one_or_many(sizes: tuple[Any, ...]) -> Any:
    return sizes[0] if len(sizes) == 1 else sizes


class ArrayMethods(ArrayOperators):
    """Everything here goes through NumPy's protocols or `bind`, and holds no state."""

    __slots__ = ()
    _is_python_number = False  # see numbers.py

    all, any, nonzero = _method(np.all), _method(np.any), _method(np.nonzero)
    argmax, argmin, argsort = _method(np.argmax), _method(np.argmin), _method(np.argsort)
    argpartition, searchsorted = _method(np.argpartition), _method(np.searchsorted)
    sum, prod, mean = _method(np.sum), _method(np.prod), _method(np.mean)
    max, min = _method(np.max), _method(np.min)
    std, var = _method(np.std), _method(np.var)
    cumsum, cumprod = _method(np.cumsum), _method(np.cumprod)
    ravel, squeeze, swapaxes = _method(np.ravel), _method(np.squeeze), _method(np.swapaxes)
    diagonal, repeat, take = _method(np.diagonal), _method(np.repeat), _method(np.take)
    dot, choose, put = _method(np.dot), _method(np.choose), _method(np.put)
    trace, round = _method(np.trace), _method(np.round)

    @property
    def T(self) -> Array:
        return view_functions.view(np.transpose, (self,), {})

    @property
    def mT(self) -> Array:
        return self.swapaxes(-1, -2)

    @property
    def real(self: Array) -> Array:
        return np.real(self)

    @real.setter
    def real(self: Array, value: Array) -> None:
        np.real(self)[...] = value

    @property
    def imag(self: Array) -> Array:
        return np.imag(self)

    @imag.setter
    def imag(self: Array, value: Array) -> None:
        np.imag(self)[...] = value

    @property
    def flat(self) -> Flat:
        return Flat(self)

    @flat.setter
    def flat(self, values: Array) -> None:
        Flat(self)[:] = values

    def reshape(self: Array, *shape: Any, **options: Any) -> Array:
        return functions.dispatch(np.reshape, (self, _one_or_many(shape)), options)

    def transpose(self: Array, *axes: Any) -> Array:
        return np.transpose(self, _one_or_many(axes) if axes else None)

    def flatten(self: Array, order: Any = "C") -> Array:
        return np.ravel(self, order).copy()

    def copy(self: Array, order: Any = "C") -> Array:
        return current_value(self) if is_scalar(self) else np.copy(self, order=order)

    def astype(
        self: Array,
        dtype: Any,
        order: Any = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Array:
        dtype = np.dtype(dtype)
        if not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"Cannot cast from {self.dtype!r} to {dtype!r} by the rule {casting!r}")
        if dtype.kind not in "biufc":
            return np.array(self, dtype)
        result = functions.dispatch(np.astype, (self, dtype), {"copy": copy})
        return result if order == "K" else layouts.in_order(result, layouts.resolved(order, self))

    def conjugate(self: Array) -> Array:
        return np.conjugate(self) if self.dtype.kind == "c" else np.real(self)

    conj = conjugate

    def clip(self: Array, min: Array = None, max: Array = None, *args: Any, **kwargs: Any) -> Array:
        return np.clip(self, min, max, *args, **kwargs)

    def compress(self: Array, condition: Array, *args: Any, **kwargs: Any) -> Array:
        return np.compress(condition, self, *args, **kwargs)

    def fill(self: Array, value: Array) -> None:
        self[...] = value

    def sort(self: Array, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)

    def partition(self: Array, *args: Any, **kwargs: Any) -> None:
        self[...] = np.partition(self, *args, **kwargs)

    def view(self: Array, dtype: Any = None) -> Array:
        if dtype is None or dtype is np.ndarray or np.dtype(dtype) == self.dtype:
            return self[...]
        raise TracedConversionError(
            "the bytes of a traced array were viewed as another dtype, which has no derivative.",
            "Use x.astype(dtype), x.real and x.imag, or mg.stop_gradient(x).view(dtype).",
        )

    def item(self: Array, *index: Any) -> Any:
        entry = self
        if index:
            entry = self.flat[index[0]] if len(index) == 1 else self[index]
        number = {"b": bool, "f": float, "c": complex}.get(self.dtype.kind, int)
        return convert(entry.reshape(()), number)

    def tolist(self: Array) -> Any:
        if self._owner is CONSTANTS:
            return self._value.tolist()
        if self.ndim:
            return [row.tolist() for row in self]
        return self[()] if self.dtype.kind in "fc" else self.item()

    def is_integer(self: Array) -> bool:
        return bool(np.isfinite(self) and self == np.floor(self))

    @property
    def __len__(self) -> Callable[[], int]:
        """A property, because code tells a number from an array by `hasattr(x, "__len__")`."""
        if not (shape := self.shape):
            raise _NoLengthError("len() of unsized object")
        return lambda: shape[0]

    def __iter__(self: Array) -> Iterator[Array]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return (self[i] for i in range(len(self)))

    def __contains__(self: Array, value: Array) -> bool:
        return bool(np.any(self == value))

    def __hash__(self) -> int:
        if self.shape:
            raise TypeError("unhashable type: a traced array")
        return hash(self.item())

    def __copy__(self) -> Array:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (convert(self, np.array),)

    def __repr__(self) -> str:
        text = noted(self, repr(self._printed_value()))
        return text if self._may_be_a_key() else f"Traced({text})"

    def __str__(self) -> str:
        return noted(self, str(self._printed_value()))

    def __format__(self, spec: str) -> str:
        return noted(self, format(self._printed_value(), spec))

    def _may_be_a_key(self) -> bool:
        """Whether this is one integer, whose text may steer the program, as in `p[f"w{i}"]`."""
        return (
            self.dtype.kind in "biu" and not np.ndim(raw_value(self)) and not self._owner.finished
        )

    def _printed_value(self) -> Array:
        if self._may_be_a_key():
            self.item()  # so that `jit` guards on it
        return raw_value(self)


def noted(x: Array, text: str) -> str:
    """Tell `jit` the text of a value that it records, unless a guard has fixed that value."""
    for trace in traces_of(x):
        if isinstance(trace, RecordingTrace) and not x._may_be_a_key():
            trace.note_text(text)
    return text
