"""An ndarray's operators and methods, each as a call of the NumPy function that it stands for."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad.core.tracing import Tracer, bind, convert, freeze, peek
from minigrad.core.values import is_value
from minigrad.errors import TracedConversionError
from minigrad.operands import as_operand, is_scalar
from minigrad.typing import Array, Function, Kwargs

_NO_KEYWORDS: Kwargs = {}


def _unary(ufunc: np.ufunc) -> Function:
    return lambda self: bind(ufunc, (self,), _NO_KEYWORDS)


def _binary(ufunc: np.ufunc, reflected: bool = False) -> Function:
    def method(self: Tracer, other: Array) -> Array:
        if not (isinstance(other, Tracer) or type(other) is float):
            other = as_operand(other)
            if not (is_value(other) or isinstance(other, (int, float, complex))):
                return NotImplemented
        return bind(ufunc, (other, self) if reflected else (self, other), _NO_KEYWORDS)

    return method


def _in_place(ufunc: np.ufunc) -> Function:
    def method(self: Tracer, other: Array) -> Array:
        if is_scalar(self):
            return NotImplemented  # Python then rebinds the name, as for any number
        return ufunc(self, other, out=self)

    return method


def _arithmetic(ufunc: np.ufunc) -> tuple[Function, Function, Function]:
    return _binary(ufunc), _binary(ufunc, reflected=True), _in_place(ufunc)


def _method(func: Function) -> Function:
    return lambda self, *args, **kwargs: func(self, *args, **kwargs)


def _one_or_many(sizes: tuple[Any, ...]) -> Any:
    return sizes[0] if len(sizes) == 1 else sizes


class Flat:
    """`x.flat`: the entries in C order, to read, write or iterate."""

    def __init__(self, array: Array) -> None:
        self.base = array

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Array]:
        return (self.base[index] for index in np.ndindex(self.base.shape))

    def _place(self, index: Any) -> Any:
        size = len(self)
        flat = range(size)[index] if isinstance(index, int) else np.arange(size)[index]
        return np.unravel_index(flat, self.base.shape or (1,))

    def __getitem__(self, index: Any) -> Array:
        return np.atleast_1d(self.base)[self._place(index)]

    def __setitem__(self, index: Any, values: Array) -> None:
        place, values = self._place(index), as_operand(values)
        if np.ndim(values):  # NumPy repeats them as needed
            order = np.arange(np.size(place[0])).reshape(np.shape(place[0]))
            values = np.ravel(values)[order % np.size(values)]
        np.atleast_1d(self.base)[place] = values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self.base.ravel(), dtype)


class ArrayMethods(Tracer):
    """Everything here goes through NumPy's protocols or `bind`, and holds no state."""

    __slots__ = ()
    __array_priority__ = 1000.0  # so that masked arrays, pandas and CuPy let us go first
    __pandas_priority__ = 5000

    __add__, __radd__, __iadd__ = _arithmetic(np.add)
    __sub__, __rsub__, __isub__ = _arithmetic(np.subtract)
    __mul__, __rmul__, __imul__ = _arithmetic(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic(np.floor_divide)
    __mod__, __rmod__, __imod__ = _arithmetic(np.remainder)
    __pow__, __rpow__, __ipow__ = _arithmetic(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic(np.matmul)
    __and__, __rand__, __iand__ = _arithmetic(np.bitwise_and)
    __or__, __ror__, __ior__ = _arithmetic(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _arithmetic(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _arithmetic(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _arithmetic(np.right_shift)
    __divmod__, __rdivmod__, _ = _arithmetic(np.divmod)
    __lt__, __le__ = _binary(np.less), _binary(np.less_equal)
    __gt__, __ge__ = _binary(np.greater), _binary(np.greater_equal)
    __eq__, __ne__ = _binary(np.equal), _binary(np.not_equal)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    all, any, nonzero = _method(np.all), _method(np.any), _method(np.nonzero)
    argmax, argmin, argsort = _method(np.argmax), _method(np.argmin), _method(np.argsort)
    argpartition, searchsorted = _method(np.argpartition), _method(np.searchsorted)
    sum, prod, mean = _method(np.sum), _method(np.prod), _method(np.mean)
    max, min, std, var = _method(np.max), _method(np.min), _method(np.std), _method(np.var)
    cumsum, cumprod, round = _method(np.cumsum), _method(np.cumprod), _method(np.round)
    ravel, squeeze, swapaxes = _method(np.ravel), _method(np.squeeze), _method(np.swapaxes)
    diagonal, repeat, take = _method(np.diagonal), _method(np.repeat), _method(np.take)
    dot, choose, put = _method(np.dot), _method(np.choose), _method(np.put)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        size = 1
        for length in self.shape:
            size *= length
        return size

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> object:
        return getattr(peek(self), "device", "cpu")

    @property
    def T(self) -> Array:
        return self.transpose()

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
        return np.reshape(self, _one_or_many(shape), **options)

    def transpose(self: Array, *axes: Any) -> Array:
        return np.transpose(self, _one_or_many(axes) if axes else None)

    def flatten(self: Array, order: Any = "C") -> Array:
        return np.ravel(self, order).copy()

    def copy(self: Array, order: Any = "C") -> Array:
        return freeze(self) if is_scalar(self) else np.copy(self, order=order)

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
        result = self.__array_function__(np.astype, (), (self, dtype), {"copy": copy})
        return result if order == "K" else result.copy(order)

    def conjugate(self: Array) -> Array:
        return np.conjugate(self) if self.dtype.kind == "c" else np.real(self)

    conj = conjugate

    def clip(self: Array, min: Array = None, max: Array = None, **options: Any) -> Array:
        return np.clip(self, min, max, **options)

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
        entry = self.flat[index[0]] if len(index) == 1 else self[index] if index else self
        number = {"b": bool, "f": float, "c": complex}.get(self.dtype.kind, int)
        return convert(entry.reshape(()), number)

    def tolist(self: Array) -> Any:
        if self.ndim:
            return [row.tolist() for row in self]
        return self[()] if self.dtype.kind in "fc" else self.item()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self: Array) -> Iterator[Array]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return (self[i] for i in range(len(self)))

    def __contains__(self: Array, value: Array) -> bool:
        return bool(np.any(self == value))

    def __bool__(self) -> bool:
        return bool(convert(self, bool))

    def __int__(self) -> int:
        return int(convert(self, int))

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("only integer scalars can be converted to an index")
        return int(convert(self, operator.index))

    def __float__(self) -> float:
        return float(convert(self, float))

    def __complex__(self) -> complex:
        return complex(convert(self, complex))

    def __round__(self: Array, digits: int | None = None) -> Array:
        return int(np.rint(self)) if digits is None else np.round(self, digits)

    def __trunc__(self) -> int:
        return int(self)

    def __floor__(self: Array) -> int:
        return int(np.floor(self))

    def __ceil__(self: Array) -> int:
        return int(np.ceil(self))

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
        return f"Traced({peek(self)!r})"

    def __str__(self) -> str:
        return str(peek(self))

    def __format__(self, spec: str) -> str:
        return format(peek(self), spec)
