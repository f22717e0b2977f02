"""`__array_function__`: give a call its one spelling, and its effects on memory.

Rules compute values. That `np.transpose` returns a view, that `out=` writes, and that
`np.zeros_like` needs only a shape, is known here and not to them.
"""

from typing import Any

import numpy as np

from minigrad import tree
from minigrad.array import creation, views, writers
from minigrad.array.ufuncs import write_out
from minigrad.core.tracing import Tracer, bind, convert, peek
from minigrad.core.values import is_array
from minigrad.operands import as_operand, holds_tracers, is_scalar
from minigrad.registry.signatures import spelling_of
from minigrad.typing import Args, Array, Function, Kwargs

# NumPy's names for parameters that take an array, so a list there is one and not a shape.
_ARRAY_PARAMETERS = frozenset(
    "a A a_max a_min append arr array ary aweights b B c condition dst f fill_value fp fweights m "
    "mask max mean min p prepend q src start stop to_begin to_end v val vals values w weights "
    "where x x1 x2 xp y z".split()
)
# These take several arrays, so a list there stays a list.
_SEQUENCE_PARAMETERS = frozenset("arrays choicelist choices condlist keys tup".split())
_NO_VALUE = np._NoValue


def dispatch(func: Function, args: Args, kwargs: Kwargs, like: Tracer | None = None) -> Array:
    if func in _LIKE_KEYWORD and like is not None:
        return creation.with_like_keyword(func, like, *args, **kwargs)
    if func in _METADATA:
        return func(*map(_stand_in, args), **{k: _stand_in(v) for k, v in kwargs.items()})
    spelling = spelling_of(func)
    args, kwargs = spelling(args, kwargs)
    names = spelling.names
    if func is np.block:  # its nested lists are a layout
        return bind(func, tree.map_leaves(as_operand, args), kwargs)
    args = [_prepared(arg, names[i] if i < len(names) else "*") for i, arg in enumerate(args)]
    if kwargs:
        kwargs = {
            name: value if name == "out" else _prepared(value, name)
            for name, value in kwargs.items()
            if not (
                value is _NO_VALUE or (value is None and spelling.defaults.get(name, 0) is None)
            )
        }
    if func in _CREATORS:
        return creation.like_another(func, *args, **kwargs)
    if func in writers.WRITERS:
        return writers.WRITERS[func](*args, **kwargs)
    out = kwargs.pop("out", None)
    result = (
        views.VIEWS[func](func, args, kwargs) if func in views.VIEWS else bind(func, args, kwargs)
    )
    return result if out is None else write_out(out, result)


def _prepared(arg: Any, name: str) -> Any:
    if name in _SIZES:
        return tree.map_leaves(lambda n: convert(n, _listed) if isinstance(n, Tracer) else n, arg)
    if isinstance(arg, Tracer):
        return arg
    if not isinstance(arg, (list, tuple, range)):
        return arg if callable(arg) or isinstance(arg, np.dtype) else as_operand(arg)
    if name in _SEQUENCE_PARAMETERS:
        return [as_operand(item) for item in arg]
    return as_operand(arg) if name in _ARRAY_PARAMETERS or holds_tracers(arg) else arg


def _listed(sizes: Array) -> Any:
    return np.asarray(sizes).tolist()


# These decide a shape, so under `jit` a recorded integer there becomes a guard.
_SIZES = frozenset("axis axes axis1 axis2 shape source destination reps offset k n N num".split())
_METADATA: set[Function] = {
    *(np.shape, np.ndim, np.size, np.result_type, np.common_type, np.can_cast),
    *(np.iscomplexobj, np.isrealobj, np.tril_indices_from, np.triu_indices_from),
    *(np.diag_indices_from, np.einsum_path),
}
_CREATORS: set[Function] = {np.zeros_like, np.ones_like, np.empty_like, np.full_like}
_LIKE_KEYWORD: set[Function] = {
    *(np.zeros, np.ones, np.empty, np.full, np.eye, np.identity, np.tri, np.arange),
    *(np.array, np.asarray, np.asanyarray),
}


def _stand_in(x: Any) -> Any:
    """A plain value with the shape and dtype of `x`, and none of its numbers."""
    if not isinstance(x, Tracer):
        return x
    if is_scalar(x):
        return x.dtype.type(0) if is_array(value := peek(x)) else value
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)
