"""What the rules and the namespaces share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

import minigrad as mg
from minigrad.typing import Array, Function
from minigrad_scipy import _special as special
from minigrad_scipy._forwarding import NAMESPACES
from minigrad_scipy._rules import rules


def mirror(original: Function, traced: Function, name: str) -> Function:
    """A function that is `original` on plain arguments, and `traced` on any others.

    `name` is where it is published, such as "stats.norm.pdf", so that it pickles by reference.
    """
    primitive: Function = mg.primitive(original)
    namespace = max((n for n in NAMESPACES if name.startswith(f"{n}.")), key=len)
    primitive.__qualname__ = name.removeprefix(f"{namespace}.")
    primitive.__module__ = f"minigrad_scipy.{namespace}"

    @rules.decompose(primitive)
    @functools.wraps(traced)
    def decomposition(*args: Any, **kwargs: Any) -> Any:
        return traced(*map(_as_read, args), **{key: _as_read(x) for key, x in kwargs.items()})

    return primitive


def _as_read(x: Any) -> Any:
    """SciPy reads an `np.matrix`, a deque or an `array.array` as a plain array."""
    if type(x) is tuple:  # such as the factors that cho_solve takes
        return tuple(map(_as_read, x))
    if isinstance(x, np.ndarray):
        return x if hasattr(x, "mask") else np.asarray(x)
    is_unusual = isinstance(x, Sequence) and not isinstance(x, (list, tuple, range, str, bytes))
    return np.asarray(x) if is_unusual else x


def mirrors(original: Function) -> Callable[[Function], Function]:
    """`mirror` as a decorator, for a function of the same name as SciPy's."""
    return lambda f: mirror(original, f, ".".join([*f.__module__.split(".")[1:-1], f.__name__]))


def log(x: Array) -> Array:
    """The logarithm without NumPy's warning at 0, since SciPy's functions give none."""
    return special.xlogy(1.0, x)


def magnitude(x: Array, axis: Any) -> Array:
    """A constant power of two near the largest entry along `axis`, or 1 if there is none.

    Dividing by it rounds nothing, and leaves entries whose squares neither overflow nor underflow.
    """
    largest = np.max(np.abs(mg.stop_gradient(x)), axis=axis, keepdims=True, initial=0)
    largest = np.where((largest > 0) & np.isfinite(largest), largest, 1)
    return np.exp2(np.floor(np.log2(largest / 2 + np.finfo(largest.dtype).tiny)))


def unsupported(what: str, fix: str) -> NoReturn:
    raise mg.MissingRuleError(f"minigrad-scipy cannot differentiate {what}.", fix)


def missing(name: str, argument: str) -> Function:
    """A partial that raises. It runs only if its argument is being differentiated."""
    return lambda *args, **options: unsupported(
        f"{name} by {argument}",
        "Pass that argument through mg.stop_gradient if you want it constant, or give the\n"
        "function a rule of your own with RuleSet.scalar_rule.",
    )


def require_real(name: str, x: Array) -> None:
    if np.iscomplexobj(x):
        unsupported(f"{name} at a complex argument", "Pass a real one, or write a rule for it.")


@mg.primitive
def checked(x: Array, valid: Array, *, message: str, error: type[Exception] = ValueError) -> Array:
    """`x`, or SciPy's ValueError. It is not pure, so that `jit` makes every call, with no guard."""
    if not np.all(valid):
        raise error(message)
    return np.array(np.broadcast_arrays(x, valid)[0])[()]


rules.scalar_rule(checked, lambda y, x, valid, **options: 1.0, None)
