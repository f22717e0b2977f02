"""`vjp`, `grad` and `value_and_grad`: one forward pass onto a tape, then sweeps of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.array.traced import TracedArray
from minigrad.core.reverse import Entry, ReverseTrace
from minigrad.core.sweep import Sweep
from minigrad.core.tangents import DOES_NOT_EXIST, ZERO, AbstractZero
from minigrad.core.values import as_value, is_perturbable, is_value, zeros
from minigrad.errors import (
    DisconnectedInputError,
    DisconnectedInputWarning,
    EscapedTracerError,
    InputError,
    warn,
)
from minigrad.registry.plugins import current_snapshot, pinned
from minigrad.transforms import boundary
from minigrad.transforms.boundary import Argnums, Inputs
from minigrad.transforms.nans import check_gradients
from minigrad.typing import Array, Disconnected, Function
from minigrad.wrapper import Wrapper


class Linearization:
    """A finished forward pass of `f`, ready to pull cotangents back to its inputs."""

    def __init__(
        self, f: Function, inputs: Inputs, has_aux: bool, kind: type[ReverseTrace] = ReverseTrace
    ) -> None:
        self.inputs = inputs
        self.snapshot = current_snapshot()
        with kind(TracedArray, self.snapshot.reverse) as trace:
            tracers = [None if x is None else trace.new_tracer(x) for x in inputs.values]
            self.nodes = [None if tracer is None else tracer.link for tracer in tracers]
            result = boundary.call_traced(trace, f, inputs.arguments(tracers), {})
        output, aux = boundary.split_aux(result, has_aux)
        self.trace, self.tape = trace, trace.tape
        self.outputs, self.structure = tree.flatten(output)
        boundary.check_outputs(self.outputs)
        self.aux = tree.map_leaves(lambda leaf: boundary.unwrapped(trace, leaf), aux)

    def value(self) -> tree.Tree:
        values = [boundary.unwrapped(self.trace, leaf) for leaf in self.outputs]
        return tree.unflatten(self.structure, values)

    def pull(self, cotangents: Sequence[Array], last_time: bool = False) -> list[Array]:
        """For each input: a new array, `Zero()` if no path was found, or `DoesNotExist()`."""
        sweep, tape = Sweep(), self.tape
        for output, cotangent in zip(self.outputs, cotangents, strict=True):
            if self.trace.owns(output) and not isinstance(cotangent, AbstractZero):
                sweep.add(output.link, cotangent)
        sweep.run(_consuming(tape) if last_time else reversed(tape))
        found: list[Array] = []
        for node, primal in zip(self.nodes, self.inputs.values, strict=True):
            if node is None or node not in sweep.totals:
                found.append(DOES_NOT_EXIST if node is None else ZERO)
            else:
                total = sweep.totals.pop(node)
                found.append(boundary.shaped_like(total, primal, fresh=node in sweep.owned))
        if sweep.totals:  # only a subgraph takes entries off the tape
            raise EscapedTracerError(
                "a value that was computed inside a subgraph or checkpoint was used outside it.",
                "Return it from that function, instead of storing it or writing it into an outer "
                "array.",
            )
        if self.snapshot.watches_values:
            check_gradients(found, self.inputs.names())
        return found

    def gradients(self, found: list[Array], disconnected: Disconnected) -> tuple[Any, ...]:
        leaves = [
            disconnected_value(disconnected, self.inputs, i) if cotangent is ZERO else cotangent
            for i, cotangent in enumerate(found)
        ]
        gradients: tuple[Any, ...] = tree.unflatten(self.inputs.structure, leaves)
        return gradients


def _consuming(tape: list[Entry]) -> Iterator[Entry]:
    """Walk the tape backwards, freeing each entry's arrays on the way."""
    while tape:
        yield tape.pop()


def report_disconnected(disconnected: Disconnected, name: str) -> None:
    cause = f"{name} is disconnected: no differentiable path leads from it to the output."
    fix = 'Use it in the function, or pass disconnected="zeros" or "symbolic".'
    if disconnected == "raise":
        raise DisconnectedInputError(cause, fix)
    if disconnected == "warn":
        warn(DisconnectedInputWarning(f"{cause} {fix}"))


def disconnected_value(disconnected: Disconnected, inputs: Inputs, i: int) -> Array:
    if disconnected in ("raise", "warn"):
        report_disconnected(disconnected, inputs.names()[i])
    return ZERO if disconnected == "symbolic" else boundary.zeros_like(inputs.values[i])


def vjp(
    f: Function,
    *primals: Any,
    has_aux: bool = False,
    disconnected: Disconnected = "zeros",
    allow_int: bool = False,
) -> Any:
    """Run `f(*primals)`, and return `(y, pullback)`; with `has_aux`, `(y, pullback, aux)`.

    `pullback(dy)` gives one cotangent for each primal, and can be called many times. `dy` has the
    structure of `y`, and `mg.Zero()` may stand for any part of it.

    >>> y, pullback = mg.vjp(np.sin, np.array([0.0, np.pi]))
    >>> pullback(np.array([1.0, 2.0]))
    (array([ 1., -2.]),)
    """
    boundary.check_option("disconnected", disconnected, Disconnected)
    forward_pass = Linearization(f, Inputs(primals, range(len(primals)), allow_int), has_aux)
    names = tree.paths(forward_pass.structure, "the cotangent dy")

    def pullback(dy: tree.Tree) -> tuple[Any, ...]:
        given = boundary.tangent_leaves(forward_pass.structure, dy, "cotangents")
        cotangents = [
            boundary.admit_tangent(cotangent, as_value(y), name) if is_perturbable(y) else ZERO
            for cotangent, y, name in zip(given, forward_pass.outputs, names, strict=True)
        ]
        with pinned(forward_pass.snapshot):
            return forward_pass.gradients(forward_pass.pull(cotangents), disconnected)

    y = forward_pass.value()
    return (y, pullback, forward_pass.aux) if has_aux else (y, pullback)


def seed_of(forward_pass: Linearization) -> Array:
    """The cotangent that starts a gradient: 1, for an output that must be a real scalar."""
    output = tree.unflatten(forward_pass.structure, forward_pass.outputs)
    y = as_value(output)
    if not (is_value(y) and y.shape == () and y.dtype.kind in "biuf"):
        raise InputError(
            f"grad needs a real scalar output, but the function returned {boundary.describe(y)}.",
            "Reduce it (np.sum, np.real), use mg.jacobian or mg.vjp, or pass has_aux=True if it\n"
            "returns (loss, extras).",
        )
    one = zeros((), y.dtype, y)
    return y.dtype.type(1) if type(one) is np.ndarray else one + 1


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
        forward_pass = Linearization(f, Inputs(chosen, positions, self.allow_int), self.has_aux)
        found = forward_pass.pull([seed_of(forward_pass)], last_time=True)
        gradients = forward_pass.gradients(found, self.disconnected)
        return self.result(forward_pass, gradients if self.several else gradients[0])

    def result(self, forward_pass: Linearization, gradient: tree.Tree) -> Any:
        y = forward_pass.value()
        return ((y, forward_pass.aux) if self.has_aux else y), gradient


class Grad(ValueAndGrad):
    def result(self, forward_pass: Linearization, gradient: tree.Tree) -> Any:
        return (gradient, forward_pass.aux) if self.has_aux else gradient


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
