"""Making arrays that hold traced values, or that can be written with them later.

These replace the NumPy functions of the same names. NumPy itself sends `np.zeros_like(x)` and
`np.array(..., like=x)` here; `minigrad.numpy` also sends the calls that have no `like`.
"""

import math
from typing import Any

import numpy as np

from minigrad.array import layouts
from minigrad.array.constant import CONSTANTS, new_as_writable
from minigrad.core.tracing import Tracer
from minigrad.core.unwrapping import convert
from minigrad.devices.placement import is_on_device
from minigrad.operands.conversion import as_operand, is_scalar, is_traced, raw_value
from minigrad.operands.copies import current_value
from minigrad.typing import Array, Function


def array(
    object: Array,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    ndmin: int = 0,
    **options: Any,
) -> Array:
    if not is_traced(object) or (dtype is not None and np.dtype(dtype).kind not in "biufc"):
        made = np.array(object, dtype, copy=copy, order=order, ndmin=ndmin, **options)
        return new_as_writable(made, object)
    made, order = as_operand(object), layouts.as_order(order)
    if dtype is not None:
        made = made.astype(dtype, copy=False)
    if is_scalar(made) or not layouts.is_in_order(made, order) or (copy and made is object):
        made = np.copy(made, order=order or "K")
    if copy is False and made is not object:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return made[(None,) * (ndmin - made.ndim)] if ndmin > made.ndim else made


def asarray(
    a: Array, dtype: Any = None, order: Any = None, *, device: Any = None, **options: Any
) -> Array:
    np.empty(0, device=device)  # refuses any but the CPU
    return array(a, dtype, copy=options.pop("copy", None), order=order, **options)


def asanyarray(a: Array, dtype: Any = None, order: Any = None, **options: Any) -> Array:
    return asarray(a, dtype, order, subok=True, **options)


def empty(*args: Any, **options: Any) -> Array:
    return CONSTANTS.as_writable(np.zeros(*args, **options))  # no leftover NaN may reach a rule


def full(shape: Any, fill_value: Array, dtype: Any = None, *args: Any, **options: Any) -> Array:
    if not is_traced(fill_value):
        return CONSTANTS.as_writable(np.full(shape, fill_value, dtype, *args, **options))
    value = as_operand(fill_value)
    dtype = value.dtype if dtype is None else dtype
    return _filled(np.zeros(shape, dtype, *args, **options), value)


def _filled(zeros: Array, value: Array) -> Array:
    made: Array = CONSTANTS.new_handle(zeros)
    made[...] = value
    return made


def arange(*args: Any, dtype: Any = None, **options: Any) -> Array:
    """With traced float bounds, the count is a constant and the entries move with them."""
    names = ("start", "stop", "step")
    is_only_a_stop = len(args) == 1 and "stop" not in options
    bounds = {"stop": args[0]} if is_only_a_stop else dict(zip(names, args, strict=False))
    bounds |= {name: options[name] for name in names if name in options}
    if not any(isinstance(x, Tracer) and x.dtype.kind == "f" for x in bounds.values()):
        args = tuple(convert(x, int) if isinstance(x, Tracer) else x for x in args)
        if dtype is not None:
            options["dtype"] = dtype
        return CONSTANTS.as_writable(np.arange(*args, **options))
    start, step = bounds.get("start", 0), bounds.get("step", 1)
    count = math.ceil((bounds["stop"] - start) / step)
    entries = start + step * np.arange(float(count))
    dtype = args[3] if len(args) > 3 else dtype
    return CONSTANTS.as_writable(entries if dtype is None else entries.astype(dtype))


def like_another(func: Function, like: Array, *fill: Array, **options: Any) -> Array:
    """`np.zeros_like` and its kin need only the shape, the dtype and the layout of `like`."""
    options.setdefault("shape", np.shape(like))
    options.setdefault("dtype", np.result_type(like))
    layout = raw_value(like) if is_on_device(like) else layouts.layout(like)
    if any(isinstance(value, Tracer) for value in fill):
        return _filled(np.zeros_like(layout, **options), *fill)
    creator = np.zeros_like if func is np.empty_like else func
    return CONSTANTS.as_writable(creator(layout, *fill, **options))


def with_like_keyword(func: Function, like: Tracer, *args: Any, **options: Any) -> Array:
    """`np.zeros(n, like=x)` and its kin."""
    made = CREATORS[func](*args, **options) if func in CREATORS else func(*args, **options)
    if is_on_device(like) and not is_traced(args):
        return CONSTANTS.as_writable(np.asarray(current_value(made), like=raw_value(like)))
    return new_as_writable(made, args)


CREATORS: dict[Function, Function] = {
    getattr(np, new.__name__): new for new in (array, asarray, asanyarray, empty, full, arange)
}
TAKE_LIKE: set[Function] = {*CREATORS, np.zeros, np.ones, np.eye, np.identity, np.tri}
