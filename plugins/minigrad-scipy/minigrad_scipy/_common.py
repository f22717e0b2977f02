"""What the rules and the namespaces share."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

import minigrad as mg
from minigrad.typing import Array
from minigrad_scipy import _special as special
from minigrad_scipy._forwarding import NAMESPACES
from minigrad_scipy._plugin import Function, rules


def mirror(original: Function, traced: Function, name: str) -> Function:
    """A function that is `original` on plain arguments, and `traced` on any others.

    `name` is where it is published, such as "stats.norm.pdf", so that it pickles by reference.
    """
    primitive: Function = mg.primitive(original)
    namespace = max((n for n in NAMESPACES if name.startswith(f"{n}.")), key=len)
    primitive.__qualname__ = name.removeprefix(f"{namespace}.")
    primitive.__module__ = f"minigrad_scipy.{namespace}"
    rules.decompose(primitive)(traced)
    return primitive


def mirrors(original: Function) -> Callable[[Function], Function]:
    """`mirror` as a decorator, for a function of the same name as SciPy's."""
    return lambda f: mirror(original, f, ".".join([*f.__module__.split(".")[1:-1], f.__name__]))


def as_array(x: Array) -> Array:
    """`np.asarray`, which leaves a traced value alone and stacks a list of them."""
    if isinstance(x, (list, tuple)) and not all(map(np.isscalar, x)):
        return np.stack([as_array(item) for item in x])
    if isinstance(x, np.ndarray) and hasattr(x, "mask"):
        raise mg.InputError(
            "a masked array has arithmetic of its own, which minigrad cannot follow.",
            "Use a.filled(0.0), and np.where(a.mask, ...) for the mask.",
        )
    dispatches = hasattr(type(x), "__array_function__") and not isinstance(x, np.ndarray)
    return x if dispatches else np.asarray(x)


def as_inexact(x: Array, at_least: type[np.floating[Any]] = np.float16) -> Array:
    """`as_array`, with integers made float64 and narrow floats widened."""
    x = as_array(x)
    dtype = np.promote_types(x.dtype, at_least if x.dtype.kind in "fc" else np.float64)
    return x if x.dtype == dtype else x.astype(dtype)


def conj(x: Array) -> Array:
    return np.conjugate(x) if np.iscomplexobj(x) else x


def log(x: Array) -> Array:
    """The logarithm without NumPy's warning at 0, since SciPy's functions give none."""
    return special.xlogy(1.0, x)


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
    """`x`, or SciPy's ValueError. As a primitive it runs on every call of `jit`, with no guard."""
    if not np.all(valid):
        raise error(message)
    return np.array(np.broadcast_arrays(x, valid)[0])[()]


rules.scalar_rule(checked, lambda y, x, valid, **options: 1.0, None)
