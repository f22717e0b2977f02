"""The keywords that every ufunc shares are dealt with here, once.

A rule for a ufunc therefore never sees `out`, `where`, `order`, `dtype` or `signature`.
"""

from typing import Any

import numpy as np

from minigrad.array import layouts, objects
from minigrad.array.buffer import as_handle
from minigrad.array.items import accumulate, get_items, unravel
from minigrad.core.tracing import Tracer, bind, innermost
from minigrad.core.unwrapping import convert, drop_derivative
from minigrad.core.values import NUMBERS, as_value, broadcasts_to, is_array
from minigrad.devices.placement import is_on_device, on_device_of, on_one_device, read_on_host
from minigrad.errors import InputError, TracedConversionError
from minigrad.operands.conversion import (
    as_array,
    as_operand,
    is_object_array,
    is_scalar,
    raw_value,
)
from minigrad.operands.copies import current_value
from minigrad.operands.indices import as_index
from minigrad.typing import Args, Array, Function, Kwargs

_LOGICAL = (np.logical_and, np.logical_or, np.logical_xor)  # these always work on truth values


def call_with_keywords(ufunc: np.ufunc, method: str, operands: Args, kwargs: Kwargs) -> Array:
    """Any call of a ufunc or of one of its methods, except `at`."""
    outs = kwargs.pop("out", None) or (None,) * ufunc.nout
    if kwargs.get("dtype") is None:
        kwargs.pop("dtype", None)
    if method == "outer" and (kwargs or outs[0] is not None):
        a, b = map(as_array, operands)
        method, operands = "__call__", [a.reshape(a.shape + (1,) * b.ndim), b]
    if method != "__call__":
        return _call_method(getattr(ufunc, method), operands, kwargs, outs[0])

    kwargs.pop("subok", None)
    casting = kwargs.pop("casting", "same_kind")
    order = layouts.resolved(kwargs.pop("order", None), *operands)
    mask = as_operand(kwargs.pop("where", True))
    if "dtype" in kwargs:
        kwargs["signature"] = (None,) * ufunc.nin + (kwargs.pop("dtype"),) * ufunc.nout
    if (signature := kwargs.pop("signature", None)) is not None:
        operands = _cast_for_loop(ufunc, operands, signature, casting)
    if mask is not True:
        operands = [_masked(x, mask, operands) for x in operands]
    with np.errstate(all=None if mask is True else "ignore"):
        results = bind(ufunc, operands, kwargs)
    stored = []
    for out, result in zip(outs, results if ufunc.nout > 1 else (results,), strict=True):
        if mask is not True:
            elsewhere = result.dtype.type(0) if out is None else as_operand(out)
            result = np.where(mask, result, elsewhere)
        if out is None:
            stored.append(layouts.in_order(result, order))
        else:
            stored.append(write_out(out, result, casting))
    return tuple(stored) if ufunc.nout > 1 else stored[0]


def _call_method(method: Function, operands: Args, kwargs: Kwargs, out: Array) -> Array:
    if "where" in kwargs:
        kwargs["where"] = as_operand(kwargs["where"])
    if out is not None:
        if method.__self__ not in _LOGICAL:  # type: ignore[attr-defined]
            kwargs = result_dtype_for(out, operands[:1]) | kwargs
        return write_out(out, bind(method, operands, kwargs), "unsafe")
    if method.__name__ == "outer":
        return bind(method, operands, kwargs)
    return layouts.laid_out_by_numpy(method, operands, kwargs)


def result_dtype_for(out: Array, operands: Args) -> Kwargs:
    """The `dtype=` that `out=` implies: a reduction into a wider float accumulates in it."""
    if out.dtype.kind not in "fc":
        return {}
    own = np.result_type(*operands)
    wide = np.result_type(own, np.finfo(out.dtype).dtype)
    return {} if wide == own else {"dtype": wide}


def _masked(x: Array, mask: Array, operands: Args) -> Array:
    """Put 1 where the mask is false. It often hides a 1 / 0, which would make a NaN slope."""
    if np.isscalar(x):
        return x
    is_number = type(raw_value(x)) in NUMBERS  # as under jit; it must not widen float32
    dtype = np.result_type(*operands) if is_number else x.dtype
    return np.where(mask, x, dtype.type(1))


def _cast_for_loop(ufunc: np.ufunc, operands: Args, signature: Any, casting: Any) -> list[Array]:
    """The operands in the dtypes of the loop that NumPy picks for a signature."""
    given = [_dtype_or_number_type(x) for x in operands] + [None] * ufunc.nout
    loop = ufunc.resolve_dtypes(tuple(given), signature=signature, casting=casting)
    return [
        x.astype(dtype, copy=False) if hasattr(x, "astype") else dtype.type(x)
        for x, dtype in zip(operands, loop[: ufunc.nin], strict=True)
    ]


def _dtype_or_number_type(x: Array) -> Any:
    kind = type(raw_value(x))
    return kind if kind in (int, float, complex) else np.result_type(x)


def write_out(out: Array, result: Array, casting: Any = "same_kind") -> Array:
    """Store a result in the array that the caller passed as `out`, and return that array."""
    result = as_value(result)
    if not broadcasts_to(result.shape, out.shape):
        raise ValueError(
            f"non-broadcastable output operand with shape {out.shape} doesn't match the "
            f"broadcast shape {result.shape}"
        )
    if result.dtype != out.dtype and not np.can_cast(result.dtype, out.dtype, casting):
        raise InputError(
            f"a result of dtype {result.dtype} cannot be stored in an array of {out.dtype}.",
            "Make that array with a wider dtype, or write `a = a + b` instead of `a += b`.",
        )
    write(out, ..., result)
    return out


def write(target: Array, index: Any, value: Array) -> None:
    """`target[index] = value`, where either may be traced."""
    if isinstance(target, Tracer) or not isinstance(value, Tracer):
        target[index] = value
    elif is_object_array(target):
        target[index] = np.array(value)
    elif objects.is_differentiated(value) and target.dtype.kind in "fc":
        raise TracedConversionError(
            "a traced value was written into a plain array, which would drop its derivative.",
            "Write `a = a + b` instead of `a += b`, make the array with np.zeros_like(x), or\n"
            "`import minigrad.numpy as np`.",
        )
    else:
        target[index] = convert(drop_derivative(value), _plain_array)


def _plain_array(value: Array) -> Array:
    return value.copy() if is_array(value) else value


def at(ufunc: np.ufunc, target: Array, index: Any, *others: Array) -> None:
    """`ufunc.at`: an update in place that counts an entry each time that the index names it."""
    index, others = as_index(index), tuple(current_value(as_operand(other)) for other in others)
    if is_scalar(target):
        raise TypeError("first operand must be array")
    if innermost([target]) is None:
        updated = as_handle(as_operand(target.copy()))
        at(ufunc, updated, index, *others)
        write(target, ..., updated)
    elif ufunc in (np.add, np.subtract):
        target._write(index, others[0] if ufunc is np.add else -others[0], accumulate)
    else:
        _at_in_rounds(ufunc, target, index, others)


def _at_in_rounds(ufunc: np.ufunc, target: Array, index: Any, others: Args) -> None:
    """Round k carries out the k-th update of every entry, so no round names an entry twice."""
    places = get_items(on_device_of(target, np.arange(target.size).reshape(target.shape)), index)
    places = convert(places, read_on_host) if is_on_device(places) else np.asarray(places)
    others = on_one_device([target, *others])[1:]
    values = [np.ravel(np.broadcast_to(other, places.shape)) for other in others]
    order = np.argsort(places, axis=None, kind="stable")
    places = places.ravel()[order]
    turns = np.arange(places.size) - np.searchsorted(places, places)  # earlier updates of each
    entries = np.atleast_1d(target)
    for turn in range(turns.max(initial=-1) + 1):
        now = turns == turn
        where = unravel(places[now], target.shape)
        entries[where] = ufunc(entries[where], *(value[order[now]] for value in values))
