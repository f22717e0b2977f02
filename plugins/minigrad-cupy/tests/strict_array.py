"""A test double for `cupy.ndarray`: it computes with NumPy, and refuses what CuPy refuses.

It logs each call that it is sent, so that test_wheel.py can send the same to the real CuPy, and it
counts the reads that would make the host wait for a GPU.
"""

import contextlib
import inspect
import operator
from typing import NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from minigrad.registry.spelling import spelling_of

MISSING_FUNCTIONS = set(
    """block einsum_path geomspace histogram_bin_edges insert nanpercentile nanquantile polyder
    polydiv polyint unstack linalg.diagonal linalg.matrix_norm linalg.multi_dot linalg.outer
    linalg.svdvals linalg.trace linalg.vecdot linalg.vector_norm matvec vecdot vecmat spacing
    isnat""".split()
)
MISSING_MODULES = ("numpy.lib.scimath", "numpy.polynomial", "numpy.lib.stride_tricks")
MISSING_EVERYWHERE = {"where", "initial", "mean", "correction", "stable", "hermitian", "device"}
MISSING_KEYWORDS = {
    "argpartition": "kind order",
    "argsort": "order",
    "astype": "casting",
    "broadcast_arrays": "subok",
    "broadcast_to": "subok",
    "clip": "min max",
    "copy": "subok",
    "count_nonzero": "keepdims",
    "isin": "kind",
    "lexsort": "axis",
    "linalg.cholesky": "upper",
    "linalg.matrix_rank": "rtol",
    "linalg.pinv": "rtol",
    "partition": "kind order",
    "percentile": "weights",
    "quantile": "weights",
    "sort": "order",
    "take": "mode",
    "trim_zeros": "axis",
    "unique": "sorted",
}
UFUNC_METHODS = {
    "reduce": {np.add, np.multiply},
    "accumulate": {np.add, np.multiply},
    "reduceat": {np.add},
    "at": {np.add, np.maximum, np.minimum},
}
SCATTER_DTYPES = {np.add: "efdiIlL", np.maximum: "fdiIL", np.minimum: "fdiIL"}
METHODS = """all any argmax argmin argsort astype clip conj conjugate copy cumprod cumsum diagonal
    dot flatten max mean min nonzero prod ravel repeat reshape round squeeze std sum swapaxes take
    trace transpose var view"""
# The shape of the result depends on the numbers, or the result is a Python value.
SYNCHRONISING = set(
    """nonzero flatnonzero argwhere unique unique_all unique_counts unique_inverse unique_values
    compress extract trim_zeros bincount histogram linalg.lstsq roots""".split()
)
METADATA = {np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj}
JOINING = {np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack}
TAKES_HOST_ARRAYS = {np.asarray, np.array}
FIRST_MAY_BE_A_NUMBER = {np.linspace, np.logspace, np.arange, np.zeros, np.empty, np.identity}
NUMBERS = (bool, int, float, complex, np.generic)


class Spec(NamedTuple):
    """An array in the log."""

    shape: tuple
    dtype: np.dtype


class Log:
    def __init__(self):
        self.reads = 0
        self.calls = {}  # an example of each kind of call: (function, args, kwargs)

    def note(self, func, args, kwargs):
        key = (func, *map(_kind, args), *kwargs, *map(_kind, kwargs.values()))
        if key not in self.calls:
            self.calls[key] = (func, *mapped(_spec, (args, kwargs)))


LOG = Log()


def _kind(x):
    if type(x) is StrictArray:
        return min(x.ndim, 3), x.dtype.kind
    return x if type(x) in (str, bool) else type(x)


def _spec(x):
    return Spec(x.shape, x.dtype) if type(x) is StrictArray else x


def mapped(f, x):
    if isinstance(x, (tuple, list)) and not isinstance(x, Spec):
        items = [mapped(f, item) for item in x]
        return type(x)(*items) if hasattr(x, "_fields") else type(x)(items)
    return {key: mapped(f, item) for key, item in x.items()} if type(x) is dict else f(x)


def name_of(func):
    return f"{getattr(func, '__module__', 'numpy')}.{func.__name__}".removeprefix("numpy.")


def _operand(x):
    if type(x) is StrictArray:
        return x._numbers
    if hasattr(x, "__array_ufunc__"):  # a NumPy array, a 0-d one too, or a traced value
        raise TypeError(f"Unsupported type {type(x)}")
    return x


def _result(y):
    """Even a reduction gives an array."""
    return StrictArray(np.asarray(y)) if isinstance(y, (np.ndarray, np.generic)) else y


def _run(func, args, kwargs):
    args, kwargs = mapped(_operand, (args, kwargs))
    with np.errstate(all="ignore"):  # a GPU reports no floating-point errors
        return mapped(_result, func(*args, **kwargs))


def missing_keywords(name):
    return MISSING_EVERYWHERE | set(MISSING_KEYWORDS.get(name, "").split())


def with_cupys_parameters(func):
    """A function that has the parameters of CuPy's, and does nothing."""

    def stub(*args, **kwargs):
        raise NotImplementedError

    with contextlib.suppress(TypeError, ValueError, AttributeError):
        parameters, missing = inspect.signature(func).parameters, missing_keywords(name_of(func))
        kept = [p for name, p in parameters.items() if name not in missing]
        stub.__signature__ = inspect.Signature(kept)
    return stub


def _check_keywords(name, kwargs):
    for keyword in missing_keywords(name).intersection(kwargs):
        raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
    if "sort" in name and kwargs.get("kind") not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")


def _index(index):
    """Index arrays may come from the host. A mask makes the host wait for its count."""
    entries = index if type(index) is tuple else (index,)
    plain = tuple(x._numbers if type(x) is StrictArray else x for x in entries)
    for entry in plain:
        if type(entry) is slice:
            [x is None or operator.index(x) for x in (entry.start, entry.stop, entry.step)]
        elif not isinstance(entry, np.ndarray):
            _operand(entry)
        elif entry.dtype.kind == "b":
            LOG.reads += 1
    return plain


def scatter(ufunc, x, index, value):
    """CuPy's own `ufunc.at`."""
    if x.dtype.char not in SCATTER_DTYPES[ufunc]:
        raise TypeError(f"{ufunc.__name__}.at does not support {x.dtype}")
    ufunc.at(_operand(x), _index(index), _operand(value))
    LOG.note(ufunc.at, (x, index, value), {})


def _read(convert):
    def method(self, *args):
        LOG.reads += 1
        return convert(self._numbers, *args)

    return method


class Card:
    """One of several GPUs. As in CuPy, a new array is on the current one, even a copy."""

    entered = []  # noqa: RUF012

    def __enter__(self):
        self.entered.append(self)

    def __exit__(self, *exception):
        self.entered.pop()


Card().__enter__()


class StrictArray(NDArrayOperatorsMixin):
    __array_priority__ = 100

    def __init__(self, numbers):
        self._numbers = numbers
        self.device = Card.entered[-1]

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        # Indices count too: a tuple or a list can go only to CuPy's own `add.at`.
        known = all(isinstance(x, (StrictArray, np.ndarray, *NUMBERS)) for x in args)
        if not known or ufunc.__name__ in MISSING_FUNCTIONS:
            return NotImplemented
        if method in UFUNC_METHODS and ufunc not in UFUNC_METHODS[method]:
            raise NotImplementedError(f"`{ufunc.__name__}.{method}` is not supported yet")
        _check_keywords(ufunc.__name__, kwargs)
        if method == "at":
            return scatter(ufunc, *args)
        func = ufunc if method == "__call__" else getattr(ufunc, method)
        if ufunc.types[0] == "??->?" and ufunc.__name__.endswith(("equal", "less", "greater")):
            args = [x[()] if type(x) is np.ndarray and not x.ndim else x for x in args]
        result = _run(func, args, kwargs)
        LOG.note(func, args, kwargs)
        return kwargs["out"][0] if "out" in kwargs else result

    def __array_function__(self, func, types, args, kwargs):
        name = name_of(func)
        if not set(types) <= {StrictArray, np.ndarray} or name in MISSING_FUNCTIONS:
            return NotImplemented
        if func.__module__.startswith(MISSING_MODULES) and "sliding" not in name:
            return NotImplemented
        if func in METADATA:
            return func(*mapped(lambda x: getattr(x, "_numbers", x), args), **kwargs)
        named = dict(zip(spelling_of(func).names, args, strict=False)) | kwargs
        _check_keywords(name, named)
        if func in TAKES_HOST_ARRAYS:
            source = args[0] if type(args[0]) is np.ndarray else _operand(args[0])
            result = _result(np.array(source, *args[1:], **kwargs))
        else:
            _check_operands(func, args)
            result = _run(func, args, kwargs)
        if name.startswith("linalg."):
            result = mapped(_result, _by_other_conventions(func, mapped(_operand, result)))
        if func is np.fft.irfft:  # at some lengths cuFFT does not ignore this imaginary part
            constant = np.take(args[0]._numbers, [0], named.get("axis", -1))
            result = _result(result._numbers + constant.imag)
        LOG.reads += name in SYNCHRONISING or (func is np.where and len(args) == 1)
        LOG.note(func, args, kwargs)
        return result

    def __getitem__(self, index):
        index = _index(index)
        names_one = len(index) == self.ndim and all(type(entry) is int for entry in index)
        result = _result(self._numbers[(*index, ...) if names_one else index])  # always a view
        if not any(isinstance(entry, np.ndarray) for entry in index):
            result.device = self.device
        return result

    def __setitem__(self, index, value):
        index, value = _index(index), _operand(value)
        if not any(isinstance(entry, np.ndarray) for entry in index):
            self._numbers[index] = value
            return
        # Of two writes to one entry either may stand on a GPU. Here it is not NumPy's, the last.
        places = np.arange(self.size).reshape(self.shape)[index]
        values = np.empty(places.shape, self.dtype)
        values[...] = value
        self._numbers.flat[places.ravel()[::-1]] = values.ravel()[::-1]

    def __len__(self):
        return len(self._numbers)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __repr__(self):
        return f"strict({self._numbers!r})"

    __hash__ = None
    __bool__, __int__, __float__ = _read(bool), _read(int), _read(float)
    __complex__, __format__, __str__ = _read(complex), _read(format), _read(str)
    item, tolist, get = _read(np.ndarray.item), _read(np.ndarray.tolist), _read(np.array)


def _turns(count, dtype):
    angles = np.arange(1, count + 1)
    return (np.exp(1j * angles) if dtype.kind == "c" else (-1) ** angles).astype(dtype)


def _by_other_conventions(func, y):
    """cuSOLVER need not choose LAPACK's signs, phases and order. CuPy's tuples have no names."""
    if func is np.linalg.eigvals:
        return y[..., ::-1] + 0j  # complex, whatever the numbers
    if func is np.linalg.eig:
        w, v = (part[..., ::-1] + 0j for part in y)
        return w, -v
    if func is np.linalg.eigh:
        w, v = y
        return w, v * _turns(v.shape[-1], v.dtype)
    if func is np.linalg.svd and isinstance(y, tuple):
        u, s, vh = y
        left, right = _turns(u.shape[-1], u.dtype), _turns(vh.shape[-2], u.dtype)
        return u * left, s, vh * right.conj()[:, None]
    return tuple(y) if isinstance(y, tuple) else y


def _check_operands(func, args):
    if func is np.linalg.solve and np.ndim(args[1]) > 1:
        if args[0].shape[:-1] != args[1].shape[:-1]:
            raise ValueError("CuPy's solve does not broadcast stacks of matrices")
    if func in JOINING and not all(type(x) is StrictArray for x in args[0]):
        raise TypeError("Only cupy arrays can be concatenated")
    if args and isinstance(args[0], NUMBERS) and func not in FIRST_MAY_BE_A_NUMBER:
        if not (func is np.where and isinstance(args[0], np.generic)):
            raise TypeError(f"{func.__name__} needs an array, not {type(args[0])}")
    if func is np.broadcast_arrays and not all(type(x) is StrictArray for x in args):
        raise TypeError("broadcast_arrays needs arrays")
    if func in (np.searchsorted, np.take_along_axis) and type(args[1]) is not StrictArray:
        raise TypeError(f"{func.__name__} needs an array, not {type(args[1])}")


def _method(name):
    def method(self, *args, **kwargs):
        _check_keywords(name, kwargs)
        result = _run(getattr(np.ndarray, name), (self, *args), kwargs)
        LOG.note(name, (self, *args), kwargs)
        return result

    return method


for _name in METHODS.split():
    setattr(StrictArray, _name, _method(_name))
for _name in "shape dtype ndim size strides itemsize nbytes flags T mT real imag".split():
    setattr(StrictArray, _name, property(lambda x, n=_name: _result(getattr(x._numbers, n))))
