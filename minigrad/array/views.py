"""The NumPy functions that return views, and how each result is tied to its argument."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.array.memory import Buffer, Window, layout_of
from minigrad.core.differentiation import is_paused
from minigrad.core.tracing import Tracer, bind, freeze, trace_of
from minigrad.core.values import read_only
from minigrad.operands import is_scalar
from minigrad.typing import Args, Array, Function, Kwargs


def layout(x: Tracer) -> Array:
    """A plain array with the strides that `x` would have in NumPy."""
    memory: Buffer | Window | None = getattr(x, "memory", None)
    return layout_of(x) if memory is None else memory.layout()


def is_in_order(x: Array, order: Any) -> bool:
    if order not in ("C", "F"):
        return True
    return bool((layout(x) if isinstance(x, Tracer) else x).flags[order])


def _present(x: Array) -> Array:
    """`x` as it is now. Unlike `freeze`, this keeps a constant's handle."""
    if not isinstance(x, Tracer):
        return x
    trace = trace_of(x)
    return trace.wrap(trace, x.value, x.link)


def _can_alias(x: Array) -> bool:
    return isinstance(x, Tracer) and not is_scalar(x)


def _view(func: Function, args: Args, kwargs: Kwargs, writable: bool = True) -> Array:
    """The result, or each of the results, is a view of the first argument."""
    x, *rest = args
    result = bind(func, (_present(x), *rest), kwargs)
    if not _can_alias(x):
        return result if isinstance(x, Tracer) else tree.map_leaves(freeze, result)
    rest, kwargs = tree.map_leaves(_kept, (rest, kwargs))

    def select(base: Array) -> Array:
        return func(base, *rest, **kwargs)

    if not isinstance(result, (tuple, list)):
        return x.alias(result, select, writable=writable)
    return type(result)(
        piece if is_scalar(piece) else x.alias(piece, lambda base, i=i: select(base)[i])
        for i, piece in enumerate(result)
    )


def _kept(x: Array) -> Array:
    return x.copy() if isinstance(x, np.ndarray) else freeze(x)


def _read_only_view(func: Function, args: Args, kwargs: Kwargs) -> Array:
    return _view(func, args, kwargs, writable=False)


def _diag(func: Function, args: Args, kwargs: Kwargs) -> Array:
    return (_read_only_view if np.ndim(args[0]) == 2 else bind)(func, args, kwargs)


def _reshape(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """A view if the layout allows one, as in NumPy."""
    x = args[0]
    if not _can_alias(x):
        return bind(func, args, kwargs)
    model, order, copy = layout(x), kwargs.pop("order", "C"), kwargs.pop("copy", None)
    if order in ("A", "K") and model.flags.f_contiguous and not model.flags.c_contiguous:
        order = "F"
    elif order == "K" and func is np.ravel and not model.flags.c_contiguous:
        axes = sorted(range(x.ndim), key=lambda axis: -abs(model.strides[axis]))
        return np.ravel(np.transpose(x, axes))
    elif order == "A" or (order == "K" and func is np.ravel):
        order = "C"
    if order != "C":
        kwargs["order"] = order
    if model.flags.f_contiguous if order == "F" else model.flags.c_contiguous:
        is_view = True
    else:
        is_view = np.may_share_memory(func(model, *args[1:], **kwargs), model)
    if is_view and not copy:
        return _view(func, args, kwargs)
    if copy is False:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return _unaliased(bind(func, (_present(x), *args[1:]), kwargs))


def _unaliased(result: Array) -> Array:
    return _present(result) if isinstance(result, Tracer) else result.copy()


def _itself(x: Array) -> Array:
    return read_only(freeze(x)) if is_paused(trace_of(x)) else x


def _part(func: Function, args: Args, kwargs: Kwargs) -> Array:
    (x,) = args
    if x.dtype.kind != "c":
        return _itself(x) if func is np.real else bind(func, args, kwargs)
    result = bind(func, (_present(x),), kwargs)
    return x.alias(result, func, part=func) if _can_alias(x) else result


def _astype(func: Function, args: Args, kwargs: Kwargs) -> Array:
    x, dtype = args[0], np.dtype(args[1])
    if not kwargs.pop("copy", True) and x.dtype == dtype:
        return _itself(x)
    return bind(func, (x, dtype), kwargs)


def _each(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """`np.atleast_1d` and its kin treat each argument by itself."""
    if len(args) == 1 and isinstance(args[0], Tracer):
        return _view(func, args, kwargs)
    return func(args[0]) if len(args) == 1 else tuple(map(func, args))


def _broadcast_arrays(func: Function, args: Args, kwargs: Kwargs) -> Array:
    shape = np.broadcast_shapes(*map(np.shape, args))
    return tuple(
        _itself(x) if isinstance(x, Tracer) and x.shape == shape else np.broadcast_to(x, shape)
        for x in args
    )


def _einsum(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """With one operand and nothing to sum, as in `ii->i`, the result is a view."""
    result = bind(func, [_present(arg) for arg in args], kwargs)
    operands = [i for i, arg in enumerate(args) if hasattr(arg, "shape")]
    if len(operands) != 1 or not _can_alias(x := args[operands[0]]) or is_scalar(result):
        return result

    def select(base: Array) -> Array:
        return func(*[base if arg is x else arg for arg in args])

    model = layout(x)
    is_view = "dtype" not in kwargs and np.may_share_memory(select(model), model)
    return x.alias(result, select) if is_view else result


def _named(module: Any, names: str) -> list[Function]:
    return [getattr(module, name) for name in names.split() if hasattr(module, name)]


VIEWS: dict[Function, Callable[[Function, Args, Kwargs], Array]] = {
    **dict.fromkeys(
        _named(np, "transpose matrix_transpose swapaxes moveaxis rollaxis squeeze expand_dims")
        + _named(np, "flip fliplr flipud rot90 split array_split hsplit vsplit dsplit unstack")
        + [np.linalg.matrix_transpose],
        _view,
    ),
    **dict.fromkeys(
        [
            np.broadcast_to,
            np.diagonal,
            np.linalg.diagonal,
            np.lib.stride_tricks.sliding_window_view,
        ],
        _read_only_view,
    ),
    **dict.fromkeys([np.atleast_1d, np.atleast_2d, np.atleast_3d], _each),
    **dict.fromkeys([np.reshape, np.ravel], _reshape),
    **dict.fromkeys([np.real, np.imag], _part),
    np.astype: _astype,
    np.broadcast_arrays: _broadcast_arrays,
    np.diag: _diag,
    np.einsum: _einsum,
}
