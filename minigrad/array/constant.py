"""Arrays that hold no traced value yet, but can be written with one, like `np.zeros_like(x)`."""

from typing import Any

import numpy as np

from minigrad import tree
from minigrad.core.tracing import Trace, Tracer, next_level, running, running_anywhere
from minigrad.core.unwrapping import CONSTANT_LEVEL
from minigrad.core.values import is_array
from minigrad.operands.copies import private_copy
from minigrad.registry.primitive import is_impure
from minigrad.typing import Args, Array, Function, Kwargs


class ConstantTrace(Trace):
    """The trace beneath all others, which never ends. A payload is the level at creation."""

    def __init__(self) -> None:
        super().__init__(Tracer)  # traced.py imports this module, and sets `wrap` at its end
        self.level = CONSTANT_LEVEL

    def new_handle(self, x: Array) -> Tracer:
        return self.wrap(self, x, next_level())

    def as_writable(self, x: Array) -> Array:
        """A handle for a new plain array, if a running transform could write a tracer into it."""
        if not is_array(x):
            return x
        # A thread that the function starts has no running traces of its own.
        traces = running.get() or tuple(running_anywhere)
        is_subclass = isinstance(x, np.ndarray) and type(x) is not np.ndarray
        if x.dtype.kind in "fc" and traces and not is_subclass:
            return self.new_handle(x)
        if x.dtype.kind in "biu" and not all(trace.differentiates for trace in traces):
            return self.new_handle(x)  # only `vmap` and `jit` trace integers
        return x

    def process(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        if is_impure(func):
            # The user's code may write into its arguments, or return an array that it keeps.
            args, kwargs = tree.map_leaves(self._copied, (args, kwargs))
            return tree.map_leaves(
                lambda y: self.as_writable(private_copy(y)), func(*args, **kwargs)
            )
        args = [tree.map_leaves(self._plain, arg) for arg in args]
        kwargs = kwargs and tree.map_leaves(self._plain, kwargs)
        return tree.map_leaves(self.as_writable, func(*args, **kwargs))

    def convert(self, tracer: Tracer, to: Function) -> Any:
        return to(tracer._value)

    def _plain(self, x: Array) -> Array:
        return x._value if self.owns(x) else x

    def _copied(self, x: Array) -> Array:
        return private_copy(x) if self.owns(x) else x


def new_as_writable(results: tree.Tree, arguments: tree.Tree) -> tree.Tree:
    """`as_writable` for each result of a plain call, unless it shares memory with an argument."""

    def writable(y: Array) -> Array:
        if type(y) is not np.ndarray or not y.flags.writeable:
            return y
        given = (x for x in tree.leaves(arguments) if not isinstance(x, (Tracer, int, float)))
        is_shared = any(x is y or (y.base is not None and _may_be_base_of(x, y)) for x in given)
        return y if is_shared else CONSTANTS.as_writable(y)

    if isinstance(results, (tuple, list)):
        return tree.map_leaves(writable, results)
    return writable(results)


def _may_be_base_of(x: object, view: Array) -> bool:
    if isinstance(x, np.ndarray):
        return bool(np.may_share_memory(x, view))
    return hasattr(x, "__len__") and not isinstance(x, (str, range))  # a Series, or a buffer


CONSTANTS = ConstantTrace()
