"""Cutting differentiation: `stop_gradient` and `non_differentiable`."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from minigrad.array.labels import Labelled, axes_of, labelled
from minigrad.core.tracing import IMMUTABLE, Tracer
from minigrad.errors import InputError
from minigrad.operands.conversion import packed, traces_of
from minigrad.operands.copies import without_derivatives
from minigrad.operands.hidden import held_by
from minigrad.registry.plugins import current_snapshot
from minigrad.registry.primitive import NonDifferentiable, is_interceptable
from minigrad.registry.wrapper import Wrapper
from minigrad.tree import Structure, flatten_whole, unflatten
from minigrad.tree.structure import Extra
from minigrad.typing import Array, Function, Transformed

P = ParamSpec("P")
T = TypeVar("T")


def stop_gradient(tree: T) -> T:
    """The same values, as constants to every enclosing differentiation.

    >>> mg.grad(lambda a, b: mg.stop_gradient(a) * b, argnums=(0, 1))(2.0, 3.0)
    (np.float64(0.0), np.float64(2.0))
    """
    found, structure = flatten_whole(tree)
    _refuse_hidden_in_static(structure)
    constants: T = unflatten(structure, [_as_constant(x) for x in found])
    return constants


def _as_constant(leaf: Array) -> Array:
    constant = without_derivatives(checked_leaf(leaf))
    return labelled(constant, axes_of(leaf)) if isinstance(leaf, Labelled) else constant


def checked_leaf(leaf: Array) -> Array:
    """The leaf, packed if it is an object array. Raise if another object hides a tracer in it."""
    leaf = packed(leaf)
    if not (isinstance(leaf, Tracer) or type(leaf) in IMMUTABLE):
        _refuse_hidden_tracers(leaf, type(leaf))
    return leaf


def _refuse_hidden_in_static(structure: Structure) -> None:
    if isinstance(structure.extra, Extra):
        _refuse_hidden_tracers(structure.extra.static.value, structure.kind)
    for child in structure.children:
        _refuse_hidden_in_static(child)


def _refuse_hidden_tracers(holder: object, kind: type) -> None:
    traces = (trace for item in held_by(holder, (Wrapper,)) for trace in traces_of(item))
    if any(trace.differentiates and not trace.finished for trace in traces):
        raise InputError(
            f"a {kind.__name__} holds a traced value where minigrad cannot reach it.",
            "Pass the values themselves, in a tuple, list, dict, namedtuple or dataclass, or make\n"
            "them the children of their class with mg.tree.register.",
        )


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
