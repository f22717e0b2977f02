"""`grad` and `value_and_grad`: one sweep, seeded with 1."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, ParamSpec, TypeVar, overload

import numpy as np

from minigrad import tree
from minigrad.core.tangents import Zero
from minigrad.core.values import as_value, is_value
from minigrad.errors import InputError
from minigrad.operands.conversion import raw_value
from minigrad.operands.creation import zeros
from minigrad.registry.wrapper import Wrapper
from minigrad.transforms import boundary
from minigrad.transforms.boundary import Argnums, Inputs
from minigrad.transforms.reverse import ForwardPass
from minigrad.typing import Array, Disconnected, Function, TakesFirst, Transformed

P = ParamSpec("P")
X = TypeVar("X")  # the first parameter
R = TypeVar("R")  # the result
A = TypeVar("A")  # its auxiliary part
Dense = Literal["zeros", "warn", "raise"]


def seed_of(forward_pass: ForwardPass) -> Array:
    """The cotangent that starts a gradient: 1, for an output that must be a real scalar."""
    output = tree.unflatten(forward_pass.structure, forward_pass.outputs)
    y = as_value(tree.bare(output))
    if not (is_value(y) and y.shape == () and y.dtype.kind in "biuf"):
        raise InputError(
            f"grad needs a real scalar output, but the function returned {boundary.describe(y)}.",
            "Reduce it (np.sum, np.real), use mg.jacobian or mg.vjp, or pass has_aux=True if it\n"
            "returns (loss, extras).",
        )
    plain = raw_value(y)
    if isinstance(plain, (np.generic, np.ndarray, float)):
        return y.dtype.type(1)
    return zeros((), y.dtype, plain) + 1  # on the output's device


class ValueAndGrad(Wrapper):
    def __init__(
        self,
        f: Function,
        argnums: Argnums,
        has_aux: bool,
        disconnected: Disconnected,
        allow_int: bool,
    ) -> None:
        super().__init__(f, argnums, has_aux, disconnected, allow_int)
        boundary.check_option("disconnected", disconnected, Disconnected)
        self.argnums = boundary.check_argnums(argnums)
        self.several = isinstance(argnums, Sequence)
        self.has_aux, self.disconnected, self.allow_int = has_aux, disconnected, allow_int

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        f, positions, chosen = boundary.choose_arguments(self.function, self.argnums, args, kwargs)
        forward_pass = ForwardPass(f, Inputs(chosen, positions, self.allow_int), self.has_aux)
        found = forward_pass.pull([seed_of(forward_pass)], last_time=True)
        gradients = forward_pass.gradients(found, self.disconnected)
        return self.result(forward_pass, gradients if self.several else gradients[0])

    def result(self, forward_pass: ForwardPass, gradient: tree.Tree) -> Any:
        y = forward_pass.value()
        return ((y, forward_pass.aux) if self.has_aux else y), gradient


class Grad(ValueAndGrad):
    def result(self, forward_pass: ForwardPass, gradient: tree.Tree) -> Any:
        return (gradient, forward_pass.aux) if self.has_aux else gradient


@overload
def grad(
    f: TakesFirst[P, X, object],
    argnums: Literal[0] = ...,
    *,
    has_aux: Literal[False] = ...,
    disconnected: Dense = ...,
    allow_int: bool = ...,
) -> Transformed[P, X]: ...
@overload
def grad(
    f: TakesFirst[P, X, tuple[object, A]],
    argnums: Literal[0] = ...,
    *,
    has_aux: Literal[True],
    disconnected: Dense = ...,
    allow_int: bool = ...,
) -> Transformed[P, tuple[X, A]]: ...
@overload
def grad(
    f: TakesFirst[P, X, object],
    argnums: Literal[0] = ...,
    *,
    has_aux: Literal[False] = ...,
    disconnected: Disconnected = ...,
    allow_int: bool = ...,
) -> Transformed[P, X | Zero]: ...
@overload
def grad(
    f: Callable[P, tuple[object, A]],
    argnums: Argnums = ...,
    *,
    has_aux: Literal[True],
    disconnected: Disconnected = ...,
    allow_int: bool = ...,
) -> Transformed[P, tuple[Any, A]]: ...
@overload
def grad(
    f: Callable[P, object],
    argnums: Argnums = ...,
    *,
    has_aux: bool = ...,
    disconnected: Disconnected = ...,
    allow_int: bool = ...,
) -> Transformed[P, Any]: ...
def grad(
    f: Function,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    disconnected: Disconnected = "zeros",
    allow_int: bool = False,
) -> Function:
    """The gradient of a function with a real scalar output.

    It has the structure, shape and dtype of the argument at `argnums`; a tuple of positions gives
    a tuple of gradients. With `has_aux`, `f` returns `(y, aux)` and the result is `(g, aux)`.
    `disconnected` says what an input with no path to the output gets. With `allow_int`, an integer
    gets `DoesNotExist()` instead of an error.

    >>> mg.grad(lambda x: np.sum(x**2))(np.array([1.0, 2.0]))
    array([2., 4.])
    """
    return Grad(f, argnums, has_aux, disconnected, allow_int)


@overload
def value_and_grad(
    f: TakesFirst[P, X, R],
    argnums: Literal[0] = ...,
    *,
    has_aux: bool = ...,
    disconnected: Dense = ...,
    allow_int: bool = ...,
) -> Transformed[P, tuple[R, X]]: ...
@overload
def value_and_grad(
    f: TakesFirst[P, X, R],
    argnums: Literal[0] = ...,
    *,
    has_aux: bool = ...,
    disconnected: Disconnected = ...,
    allow_int: bool = ...,
) -> Transformed[P, tuple[R, X | Zero]]: ...
@overload
def value_and_grad(
    f: Callable[P, R],
    argnums: Argnums = ...,
    *,
    has_aux: bool = ...,
    disconnected: Disconnected = ...,
    allow_int: bool = ...,
) -> Transformed[P, tuple[R, Any]]: ...
def value_and_grad(
    f: Function,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    disconnected: Disconnected = "zeros",
    allow_int: bool = False,
) -> Function:
    """Like `grad`, but the result is `(y, g)`; with `has_aux`, `((y, aux), g)`.

    >>> mg.value_and_grad(lambda x: x**2)(3.0)
    (np.float64(9.0), np.float64(6.0))
    """
    return ValueAndGrad(f, argnums, has_aux, disconnected, allow_int)
