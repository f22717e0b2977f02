"""The NumPy functions that return views, and how each result is tied to its argument."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.array.buffer import is_off, layout_of, outermost_first
from minigrad.core.pausing import read_only
from minigrad.core.rule import DECLINED
from minigrad.core.tracing import IMMUTABLE, Tracer, bind, innermost
from minigrad.core.unwrapping import raw_value
from minigrad.core.values import NUMBERS, is_array
from minigrad.operands.conversion import is_scalar
from minigrad.operands.copies import current_value, private_copy
from minigrad.registry.plugins import current_snapshot
from minigrad.typing import Args, Array, Function, Kwargs

_ASTYPE_TAKES_SCALARS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


def layout(x: Array) -> Array:
    """A plain array that is contiguous, and has its axes ordered, as `x` would in NumPy."""
    if not isinstance(x, Tracer):
        return x
    array: Array = x
    return array.memory.layout() if array.is_aliased else layout_of(x)


def is_in_order(x: Array, order: Any) -> bool:
    return order not in ("C", "F") or is_scalar(x) or bool(layout(x).flags[f"{order}_CONTIGUOUS"])


def unwritable(x: Array) -> Array:
    """For what NumPy would make a view of a traced array, where we cannot."""
    x = current_value(x)
    if not isinstance(x, Tracer) or is_scalar(x):
        return read_only(x)
    array: Array = x
    array.shared_memory().writable = False
    return array


def _can_alias(x: Array) -> bool:
    return isinstance(x, Tracer) and not is_scalar(x)


def _selector(func: Function, args: Args, kwargs: Kwargs) -> Function:
    """The call as a function of its first argument. It keeps the others as they are now."""
    rest = [
        arg if type(arg) in IMMUTABLE else tree.map_leaves(private_copy, arg) for arg in args[1:]
    ]
    kwargs = kwargs and tree.map_leaves(private_copy, kwargs)
    return lambda base: bind(func, (base, *rest), kwargs)


def view(func: Function, args: Args, kwargs: Kwargs, **options: Any) -> Array:
    """The result is a view of the first argument."""
    if not _can_alias(args[0]):
        return bind(func, args, kwargs)
    return args[0].alias(_selector(func, args, kwargs), **options)


def _read_only_view(func: Function, args: Args, kwargs: Kwargs) -> Array:
    return view(func, args, kwargs, writable=False)


def _pieces(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """Each result is a slice along one axis, or an entry of it."""
    x = args[0]
    if not _can_alias(x):
        return bind(func, args, kwargs)
    pieces = bind(func, (x.shared_memory().read(), *args[1:]), kwargs)
    axis = kwargs.get("axis", {np.hsplit: min(1, x.ndim - 1), np.dsplit: 2}.get(func, 0)) % x.ndim
    counting = np.arange(x.shape[axis]).reshape([-1 if a == axis else 1 for a in range(x.ndim)])
    tied = []
    for piece, counted in zip(
        pieces, func(counting, *map(np.asarray, args[1:]), **kwargs), strict=True
    ):
        start = counted.item(0) if counted.size else 0
        along = slice(start, start + counted.size) if counted.ndim == x.ndim else start
        index = (*[slice(None)] * axis, along)
        tied.append(x.alias(None, index, value=piece) if piece.shape else piece)
    return type(pieces)(tied)


def _diag(func: Function, args: Args, kwargs: Kwargs) -> Array:
    return (_read_only_view if np.ndim(args[0]) == 2 else bind)(func, args, kwargs)


def _reshape(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """A view if the layout allows one, as in NumPy."""
    x, copy = args[0], kwargs.pop("copy", None)
    order: Any = kwargs.pop("order", None) or "C"
    model = layout(x) if _can_alias(x) else np.empty(())
    flags = model.flags
    if order in ("A", "K") and flags.f_contiguous and not flags.c_contiguous:
        order = "F"
    elif order == "K" and func is np.ravel and not flags.c_contiguous:
        return np.ravel(np.transpose(x, outermost_first(model.strides)))
    elif order == "A" or (order == "K" and func is np.ravel):
        order = "C"
    if order != "C":
        kwargs["order"] = order
    if flags.f_contiguous if order == "F" else flags.c_contiguous:
        is_view = True
    else:
        is_view = func is np.reshape and np.may_share_memory(
            model.reshape(args[1], order=order), model
        )
    if is_view and not copy:
        return view(func, args, kwargs)
    if copy is False:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return bind(func, (np.copy(x, order=order), *args[1:]), kwargs)


def itself(x: Array) -> Array:
    return unwritable(x) if is_off(x) else x


def _unless_idle(name: str, idle: Any) -> Callable[[Function, Args, Kwargs], Array]:
    """With this value for that parameter, the function returns its very argument."""

    def call(func: Function, args: Args, kwargs: Kwargs) -> Array:
        result, given = bind(func, args, kwargs), args[1] if args[1:] else kwargs.get(name)
        is_idle = isinstance(given, (int, np.integer, tuple)) and np.array_equal(given, idle)
        return itself(args[0]) if is_idle and _can_alias(args[0]) else result

    return call


def _made_of_views(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """The decomposition takes the views, so it must get the caller's arrays, under `jit` too."""
    trace = innermost(args)
    if trace is not None and not trace.differentiates:
        if (result := current_snapshot().rulebook(func).expand(args, kwargs)) is not DECLINED:
            return result
    return bind(func, args, kwargs)


def _part(func: Function, args: Args, kwargs: Kwargs) -> Array:
    (x,) = args
    if x.dtype.kind == "c":
        return view(func, args, kwargs, part=func)
    return itself(x) if func is np.real else unwritable(bind(func, args, kwargs))


def _astype(func: Function, args: Args, kwargs: Kwargs) -> Array:
    x, dtype = args[0], np.dtype(args[1])
    if not kwargs.pop("copy", True) and x.dtype == dtype:
        return itself(x)
    if not is_scalar(x):
        return _new_array(func, (x, dtype), kwargs)
    if _ASTYPE_TAKES_SCALARS and type(raw_value(x)) not in NUMBERS:
        return bind(func, (x, dtype), kwargs)
    return bind(func, (np.copy(x), dtype), kwargs)[()]


def _new_array(func: Function, args: Args, kwargs: Kwargs) -> Array:
    result = bind(func, args, kwargs)
    if isinstance(result, Tracer) and not result.shape and is_array(raw_value(result)):
        result.shared_memory()  # type: ignore[attr-defined]  # or `vmap` would take it for a scalar
    return result


def _in_c_order(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """NumPy keeps C order here and the rules may not. It decides whether a reshape is a view."""
    result = bind(func, args, kwargs)
    is_matrix = isinstance(result, Tracer) and len(result.shape) > 1
    if is_matrix and not is_in_order(result, "C") and is_in_order(args[0], "C"):
        return result.copy()
    return result


def _at_least(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """`np.atleast_1d` and its kin treat each argument by itself."""
    if len(args) != 1:
        return tuple(map(func, args))
    (x,) = args
    if not isinstance(x, Tracer):
        return func(x)
    return itself(x) if len(x.shape) >= func(0).ndim else view(func, args, kwargs)


def _broadcast_arrays(func: Function, args: Args, kwargs: Kwargs) -> Array:
    shape = np.broadcast_shapes(*map(np.shape, args))
    return tuple(
        itself(x) if np.shape(x) == shape and hasattr(x, "shape") else np.broadcast_to(x, shape)
        for x in args
    )


def _einsum(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """With one operand and nothing to sum, as in `ii->i`, the result is a view."""
    operands = [arg for arg in args if hasattr(arg, "shape")]
    if len(operands) == 1 and _can_alias(x := operands[0]) and "dtype" not in kwargs:
        place = 0 if args[0] is x else 1
        before, after = args[:place], tree.map_leaves(private_copy, args[place + 1 :])

        def select(base: Array) -> Array:
            return bind(func, (*before, base, *after), {})

        model = np.broadcast_to(False, x.shape)
        if np.may_share_memory(select(model), model):
            return x.alias(select)
    return bind(func, args, kwargs)


def _is_export(plain: Array, x: Array) -> bool:
    """Whether `plain` came from `np.asarray(x)`, which in NumPy is `x`."""
    exports = x.memory.buffer.exports if _can_alias(x) and x.is_aliased else ()
    return any(export() is plain for export in exports)


def shares_memory(func: Function, a: Array, b: Array) -> bool:
    if not (_can_alias(a) and _can_alias(b)):
        return _is_export(a, b) or _is_export(b, a)
    a, b = a.shared_memory(), b.shared_memory()
    if a.buffer is not b.buffer or (func is np.shares_memory and {a.part, b.part} == _BOTH_PARTS):
        return False
    return bool(func(np.asarray(a.positions()), np.asarray(b.positions())))


_BOTH_PARTS = {np.real, np.imag}


def _named(module: Any, names: str) -> list[Function]:
    return [getattr(module, name) for name in names.split() if hasattr(module, name)]


VIEWS: dict[Function, Callable[[Function, Args, Kwargs], Array]] = {
    **dict.fromkeys(
        _named(np, "transpose matrix_transpose swapaxes moveaxis rollaxis squeeze expand_dims")
        + _named(np, "flip fliplr flipud rot90")
        + [np.linalg.matrix_transpose],
        view,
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
    **dict.fromkeys(_named(np, "split array_split hsplit vsplit dsplit unstack"), _pieces),
    **dict.fromkeys([np.atleast_1d, np.atleast_2d, np.atleast_3d], _at_least),
    **dict.fromkeys([np.reshape, np.ravel], _reshape),
    **dict.fromkeys([np.real, np.imag], _part),
    **dict.fromkeys(
        [np.delete, np.gradient, np.repeat, np.vander, np.linalg.cholesky], _in_c_order
    ),
    **dict.fromkeys([np.polyder, np.polyint], _unless_idle("m", 0)),
    **dict.fromkeys(
        [np.real_if_close, np.trim_zeros, np.meshgrid, np.ix_, np.apply_over_axes], _made_of_views
    ),
    **dict.fromkeys([np.fft.fftn, np.fft.ifftn], _unless_idle("axes", ())),
    np.diff: _unless_idle("n", 0),
    np.linalg.matrix_power: _unless_idle("n", 1),
    np.astype: _astype,
    np.copy: _new_array,
    np.broadcast_arrays: _broadcast_arrays,
    np.diag: _diag,
    np.einsum: _einsum,
}
