"""The NumPy functions that return views, and how each result is tied to its argument."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.array.buffer import is_ignored
from minigrad.array.layouts import (
    einsum_laid_out_by_numpy,
    laid_out_by_numpy,
    layout,
    reading_order,
    resolved,
)
from minigrad.core.rule import DECLINED
from minigrad.core.tracing import IMMUTABLE, Tracer, bind, innermost
from minigrad.core.values import NUMBERS, is_array
from minigrad.operands.conversion import is_scalar, raw_value
from minigrad.operands.copies import current_value, private_copy, read_only
from minigrad.registry.plugins import current_snapshot
from minigrad.typing import Args, Array, Function, Kwargs

_ASTYPE_TAKES_SCALARS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


def unwritable(x: Array) -> Array:
    """`x` made read-only. It stands for a view whose writes could not reach its base."""
    x = current_value(x)
    if not isinstance(x, Tracer) or is_scalar(x):
        return read_only(x)
    array: Array = x
    array._shared_memory().writable = False
    return array


def _can_alias(x: Array) -> bool:
    return isinstance(x, Tracer) and not is_scalar(x)


def _selector(func: Function, args: Args, kwargs: Kwargs, position: int = 0) -> Function:
    """The call as a function of the array at `position`. Later arguments stay as they are now."""
    before, after = args[:position], args[position + 1 :]
    after = [arg if type(arg) in IMMUTABLE else tree.map_leaves(private_copy, arg) for arg in after]
    kwargs = kwargs and tree.map_leaves(private_copy, kwargs)
    return lambda base: bind(func, (*before, base, *after), kwargs)


def view(func: Function, args: Args, kwargs: Kwargs, **options: Any) -> Array:
    """The result is a view of the first argument."""
    if not _can_alias(args[0]):
        return bind(func, args, kwargs)
    return args[0]._alias(_selector(func, args, kwargs), **options)


_read_only_view = partial(view, writable=False)


def _pieces(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """Each result is a slice along one axis, or an entry of it."""
    x = args[0]
    if not _can_alias(x):
        return bind(func, args, kwargs)
    pieces = bind(func, (x._shared_memory().read(), *args[1:]), kwargs)
    default_axis = {np.hsplit: min(1, x.ndim - 1), np.dsplit: 2}.get(func, 0)
    axis = kwargs.get("axis", default_axis) % x.ndim
    # To learn which slice each piece is, split the numbers 0, 1, 2, ... in the same way.
    numbers = np.arange(x.shape[axis]).reshape([-1 if a == axis else 1 for a in range(x.ndim)])
    runs = func(numbers, *map(np.asarray, args[1:]), **kwargs)
    views = []
    for piece, run in zip(pieces, runs, strict=True):
        start = run.item(0) if run.size else 0
        along = slice(start, start + run.size) if run.ndim == x.ndim else start
        index = (slice(None),) * axis + (along,)
        views.append(x._alias(None, index, value=piece) if piece.shape else piece)
    return type(pieces)(views)


def _diag(func: Function, args: Args, kwargs: Kwargs) -> Array:
    return (_read_only_view if np.ndim(args[0]) == 2 else bind)(func, args, kwargs)


def _reshape(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """A view if the layout allows one, as in NumPy."""
    x, copy = args[0], kwargs.pop("copy", None)
    order: Any = kwargs.pop("order", None) or "C"
    plain = layout(x) if _can_alias(x) else np.empty(())
    if order == "K" and func is np.reshape:
        raise ValueError("order 'K' is not permitted for reshaping")
    if order == "K" and plain.ndim > 1:
        if (axes := reading_order(x)) != sorted(axes):
            return np.ravel(np.transpose(x, axes))
    flags = plain.flags
    if order in ("A", "K"):
        order = "F" if order == "A" and flags.f_contiguous and not flags.c_contiguous else "C"
    if order != "C":
        kwargs["order"] = order
    if flags.f_contiguous if order == "F" else flags.c_contiguous:
        is_view = True
    else:  # np.ravel copies, and np.reshape may not have to: try it on the layout
        is_view = func is np.reshape and np.may_share_memory(
            plain.reshape(args[1], order=order), plain
        )
    if is_view and not copy:
        return view(func, args, kwargs)
    if copy is False:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return bind(func, (np.copy(x, order=order), *args[1:]), kwargs)


def _itself(x: Array) -> Array:
    """For a call that returns its very argument. Inside `mg.ignore` that is read-only."""
    return unwritable(x) if is_ignored(x) else x


def _identity_if(name: str, neutral: Any) -> Callable[[Function, Args, Kwargs], Array]:
    """For a function that returns its very argument if the parameter `name` is `neutral`."""

    def call(func: Function, args: Args, kwargs: Kwargs) -> Array:
        result = bind(func, args, kwargs)
        given = args[1] if len(args) > 1 else kwargs.get(name)
        is_neutral = isinstance(given, (int, np.integer, tuple)) and np.array_equal(given, neutral)
        return _itself(args[0]) if is_neutral and _can_alias(args[0]) else result

    return call


def _made_of_views(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """Its decomposition returns views, so that must run on the caller's arrays in any trace."""
    trace = innermost(args)
    if trace is not None and not trace.differentiates:
        if (result := current_snapshot().rulebook(func).expand(args, kwargs)) is not DECLINED:
            return result
    return bind(func, args, kwargs)


def _part(func: Function, args: Args, kwargs: Kwargs) -> Array:
    (x,) = args
    if x.dtype.kind == "c":
        return view(func, args, kwargs, part=func)
    return _itself(x) if func is np.real else unwritable(bind(func, args, kwargs))


def _astype(func: Function, args: Args, kwargs: Kwargs) -> Array:
    x, dtype = args[0], np.dtype(args[1])
    if not kwargs.pop("copy", True) and x.dtype == dtype:
        return _itself(x)
    if not is_scalar(x):
        return _new_array(func, (x, dtype), kwargs)
    if _ASTYPE_TAKES_SCALARS and type(raw_value(x)) not in NUMBERS:
        return bind(func, (x, dtype), kwargs)
    return bind(func, (np.copy(x), dtype), kwargs)[()]


def _new_array(func: Function, args: Args, kwargs: Kwargs) -> Array:
    result = bind(func, args, kwargs)
    if isinstance(result, Tracer) and not result.shape and is_array(raw_value(result)):
        result._shared_memory()  # type: ignore[attr-defined]  # or `vmap` would take it for a scalar
    return result


def _copy(func: Function, args: Args, kwargs: Kwargs) -> Array:
    if kwargs.get("order") == "A":  # a batch rule cannot tell what that means for one example
        kwargs["order"] = resolved("A", args[0])
    return _new_array(func, args, kwargs)


def _at_least(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """`np.atleast_1d` and its kin treat each argument by itself."""
    if len(args) != 1:
        return tuple(map(func, args))
    (x,) = args
    if not isinstance(x, Tracer):
        return func(x)
    return _itself(x) if len(x.shape) >= func(0).ndim else view(func, args, kwargs)


def _broadcast_arrays(func: Function, args: Args, kwargs: Kwargs) -> Array:
    shape = np.broadcast_shapes(*map(np.shape, args))
    return tuple(
        _itself(x) if np.shape(x) == shape and hasattr(x, "shape") else np.broadcast_to(x, shape)
        for x in args
    )


def _einsum(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """With one operand and nothing to sum, as in `ii->i`, the result is a view."""
    operands = [arg for arg in args if hasattr(arg, "shape")]
    if len(operands) == 1 and _can_alias(x := operands[0]) and "dtype" not in kwargs:
        select = _selector(func, args, {}, position=0 if args[0] is x else 1)
        plain = np.broadcast_to(False, x.shape)
        if np.may_share_memory(select(plain), plain):
            return x._alias(select)
    return einsum_laid_out_by_numpy(args, kwargs)


def _is_export(plain: Array, x: Array) -> bool:
    """Whether `plain` came from `np.asarray(x)`, which in NumPy is `x`."""
    exports = x._memory.buffer.exports if _can_alias(x) and x._is_aliased else ()
    return any(export() is plain for export in exports)


def shares_memory(func: Function, a: Array, b: Array) -> bool:
    if not (_can_alias(a) and _can_alias(b)):
        return _is_export(a, b) or _is_export(b, a)
    a, b = a._shared_memory(), b._shared_memory()
    are_interleaved = {a.part, b.part} == {np.real, np.imag}
    if a.buffer is not b.buffer or (func is np.shares_memory and are_interleaved):
        return False
    return bool(func(np.asarray(a.positions()), np.asarray(b.positions())))


def _in_numpy(names: str) -> list[Function]:
    """The functions of these names that this version of NumPy has."""
    return [getattr(np, name) for name in names.split() if hasattr(np, name)]


# The rules of these can give a result whose axes lie in another order than NumPy's.
_REORDERED: list[Function] = [
    *_in_numpy("cross delete gradient insert interp pad polyval repeat roll round around select"),
    *_in_numpy("sort sort_complex vander median nanmedian polyadd polysub"),
    *_in_numpy("nanpercentile nanquantile"),
    *(np.fft.fftshift, np.fft.ifftshift, np.linalg.cholesky, np.linalg.cross),
]

VIEWS: dict[Function, Callable[[Function, Args, Kwargs], Array]] = {
    **dict.fromkeys(_in_numpy("transpose swapaxes moveaxis rollaxis squeeze expand_dims"), view),
    **dict.fromkeys([np.matrix_transpose, np.linalg.matrix_transpose], view),
    **dict.fromkeys([np.flip, np.fliplr, np.flipud, np.rot90], view),
    **dict.fromkeys([np.diagonal, np.linalg.diagonal], _read_only_view),
    **dict.fromkeys([np.broadcast_to, np.lib.stride_tricks.sliding_window_view], _read_only_view),
    **dict.fromkeys(_in_numpy("split array_split hsplit vsplit dsplit unstack"), _pieces),
    **dict.fromkeys([np.atleast_1d, np.atleast_2d, np.atleast_3d], _at_least),
    **dict.fromkeys([np.reshape, np.ravel], _reshape),
    **dict.fromkeys([np.real, np.imag], _part),
    **dict.fromkeys(_REORDERED, laid_out_by_numpy),
    **dict.fromkeys([np.polyder, np.polyint], _identity_if("m", 0)),
    **dict.fromkeys(
        [np.real_if_close, np.trim_zeros, np.meshgrid, np.ix_, np.apply_over_axes], _made_of_views
    ),
    **dict.fromkeys([np.fft.fftn, np.fft.ifftn], _identity_if("axes", ())),
    np.diff: _identity_if("n", 0),
    np.linalg.matrix_power: _identity_if("n", 1),
    np.astype: _astype,
    np.copy: _copy,
    np.broadcast_arrays: _broadcast_arrays,
    np.diag: _diag,
    np.einsum: _einsum,
}
