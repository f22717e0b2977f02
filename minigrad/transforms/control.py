"""Cutting differentiation: `stop_gradient` and `non_differentiable`."""

import gc
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import ParamSpec, TypeVar

from minigrad.core.tracing import Tracer
from minigrad.core.values import is_value
from minigrad.errors import InputError
from minigrad.operands.conversion import packed
from minigrad.operands.copies import without_derivatives
from minigrad.registry.plugins import current_snapshot
from minigrad.registry.primitive import NonDifferentiable, is_interceptable
from minigrad.registry.wrapper import Wrapper
from minigrad.tree import map_leaves
from minigrad.typing import Array, Function, Transformed

P = ParamSpec("P")
T = TypeVar("T")

_CODE = (type, ModuleType, FunctionType, BuiltinFunctionType, CodeType, Wrapper)
_MOST_OBJECTS = 1000


def stop_gradient(tree: T) -> T:
    """The same values, as constants to every enclosing differentiation.

    >>> mg.grad(lambda a, b: mg.stop_gradient(a) * b, argnums=(0, 1))(2.0, 3.0)
    (np.float64(0.0), np.float64(2.0))
    """
    constants: T = without_derivatives(map_leaves(checked_leaf, tree))
    return constants


def checked_leaf(leaf: Array) -> Array:
    """The leaf, packed if it is an object array. Raise if another object hides a tracer in it."""
    leaf = packed(leaf)
    inside, seen = [leaf] if not is_value(leaf) else [], set[int]()
    while inside and len(seen) < _MOST_OBJECTS:
        if isinstance(item := inside.pop(0), Tracer):
            if item._owner.differentiates and not item._owner.finished:
                raise InputError(
                    f"a {type(leaf).__name__} holds a traced value where minigrad cannot reach it.",
                    "Pass the values themselves, in a tuple, list, dict, namedtuple or dataclass.",
                )
        elif id(item) not in seen and not isinstance(item, _CODE):
            seen.add(id(item))
            inside += gc.get_referents(item)[:_MOST_OBJECTS]
    return leaf


def non_differentiable(f: Callable[P, T]) -> Transformed[P, T]:
    """Declare that your function has no derivative. It gets plain values, and nothing is taped.

    The result is a primitive, so a plugin can still give some of its calls a rule.

    >>> import math
    >>> @mg.non_differentiable
    ... def magnitude(x):
    ...     return 10.0 ** math.floor(math.log10(x))
    >>> print(mg.grad(lambda x: x / magnitude(x))(250.0))
    0.01
    """
    return NonDifferentiable(f)


def is_non_differentiable(func: Function, *args: object) -> bool:
    """Whether `func` is declared to have no derivative: for these arguments, or else for all.

    A transform of such a function has none either.
    """
    while isinstance(func, Wrapper) and not is_interceptable(func):
        func, args = func.function, ()
    if not is_interceptable(func):
        return False
    for rule in current_snapshot().rulebook(func).supplied:
        if rule.kind in ("frule", "rrule", "decompose"):
            return False
        if rule.kind == "non_differentiable" and rule.takes(args, {}):
            return True
    return False
