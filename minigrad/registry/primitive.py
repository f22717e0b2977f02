"""Primitives: a user's own functions, made visible to `bind` so that rules can target them."""

import operator
from collections.abc import Callable
from typing import Any, ParamSpec, TypeGuard, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from minigrad import tree
from minigrad.core.differentiation import Differentiation, is_paused
from minigrad.core.tracing import bind, innermost, running
from minigrad.operands.conversion import is_object_array, packed
from minigrad.registry.signatures import Signature
from minigrad.registry.wrapper import Wrapper
from minigrad.typing import Args, Function, Kwargs, Transformed

P = ParamSpec("P")
R = TypeVar("R")


class Primitive(Wrapper):
    """A function that traces see as one operation."""

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.signature = Signature(function)
        self.notes: WeakKeyDictionary[object, dict[Any, Any]] = WeakKeyDictionary()  # by snapshot

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        traces = running.get()
        if traces and any(map(is_object_array, tree.leaves((args, kwargs)))):
            args, kwargs = tree.map_leaves(packed, (args, kwargs))
        if innermost((*args, *kwargs.values())) is not None:
            return bind(self, *self.signature(args, kwargs))
        for trace in reversed(traces):
            if isinstance(trace, Differentiation) and not is_paused(trace):
                return self._call_inside(trace, args, kwargs)
        return self.function(*args, **kwargs)

    def _call_inside(self, trace: Differentiation, args: Args, kwargs: Kwargs) -> Any:
        """No argument is traced, yet a non-differentiable call must cut what it closes over."""
        for rule in trace.rules[self]:
            if rule.kind != "non_differentiable":
                break
            args, kwargs = self.signature(args, kwargs)
            if rule.writes and rule.call(*args, **kwargs):
                return trace.call_as_constant(rule, args, kwargs)
        return self.function(*args, **kwargs)


class Builtin(Primitive):
    """One of minigrad's own primitives: pure, quick to call, and written in plain NumPy.

    Callers use the one spelling already. A compiler may reorder, merge or open up its calls.
    """

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if innermost(args) is None:
            return self.function(*args, **kwargs)
        return bind(self, args, kwargs)


class ClosedBuiltin(Builtin):
    """A `Builtin` whose body takes only plain arrays, so a compiler must not open it up."""


class Effect(Primitive):
    """A primitive that `jit` must call every time, even if nothing uses its result."""


class NonDifferentiable(Primitive):
    """A primitive that a built-in plugin declares non-differentiable."""


def primitive(f: Callable[P, R]) -> Transformed[P, R]:
    """Make your own function one that rules can target.

    Until it has a rule, or when its rules all decline, its body is differentiated.

    >>> @mg.primitive
    ... def softplus(x):
    ...     return np.logaddexp(0.0, x)
    >>> rules = mg.RuleSet()
    >>> rules.scalar_rule(softplus, lambda y, x: np.exp(x - y))
    >>> with mg.using(rules):
    ...     print(mg.grad(softplus)(0.0))
    0.5
    """
    return Primitive(f)


def is_users(func: object) -> TypeGuard[Primitive]:
    """Whether `func` is a primitive with code that minigrad knows nothing about."""
    return isinstance(func, Primitive) and not isinstance(func, Builtin)


def is_interceptable(func: object) -> bool:
    """Whether a call of `func` on a traced value reaches `bind`."""
    return (
        isinstance(func, (Primitive, np.ufunc, type(np.sum)))
        or isinstance(getattr(func, "__self__", None), np.ufunc)
        or func is operator.getitem
    )
