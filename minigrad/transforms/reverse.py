"""`vjp`: one forward pass onto a tape, then sweeps of it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeVar, TypeVarTuple, overload

from minigrad import tree
from minigrad.array.accumulation import InPlaceSweep
from minigrad.core.tangents import ZERO, AbstractZero
from minigrad.core.values import PLAIN, as_value, is_perturbable
from minigrad.devices.placement import beside_argument
from minigrad.errors import DisconnectedInputError, DisconnectedInputWarning, warn
from minigrad.registry.plugins import current_snapshot, pinned
from minigrad.transforms import boundary
from minigrad.transforms.boundary import Inputs
from minigrad.transforms.nans import NAN_WATCH, check_gradients
from minigrad.transforms.traces import TapeTrace, consuming, pull_back
from minigrad.transforms.unwinding import unwinding
from minigrad.typing import Array, Disconnected, Function

Xs = TypeVarTuple("Xs")
R = TypeVar("R")
A = TypeVar("A")
WithZeros = AbstractZero | tuple[object, ...] | Mapping[Any, object]  # in place of some cotangents


class ForwardPass:
    """A finished forward pass of `f`, ready to pull cotangents back to its inputs."""

    @unwinding
    def __init__(self, f: Function, inputs: Inputs, has_aux: bool) -> None:
        self.inputs = inputs
        self.snapshot = current_snapshot()
        with TapeTrace(self.snapshot) as trace:
            tracers = [None if x is None else trace.new_tracer(x) for x in inputs.values]
            self.nodes = [None if tracer is None else tracer._payload for tracer in tracers]
            result = boundary.call_traced(trace, f, inputs.arguments(tracers), {})
        trace.constants.verify()
        output, aux = boundary.split_aux(result, has_aux)
        self.trace, self.tape = trace, trace.tape
        self.outputs, self.structure = tree.flatten(output)
        boundary.check_outputs(self.outputs)
        self.aux = tree.map_whole(partial(boundary.unwrapped, trace), aux) if has_aux else None

    def value(self) -> tree.Tree:
        values = [boundary.unwrapped(self.trace, leaf) for leaf in self.outputs]
        return tree.unflatten(self.structure, values)

    def admit(self, dy: tree.Tree) -> list[Array]:
        """Check the caller's cotangent, and return one for each output."""
        given = boundary.tangent_leaves(self.structure, dy, "cotangents")
        names = tree.paths(self.structure, "the cotangent dy")
        return [
            boundary.admit_tangent(cotangent, as_value(y), name) if is_perturbable(y) else ZERO
            for cotangent, y, name in zip(given, self.outputs, names, strict=True)
        ]

    def pull(
        self,
        cotangents: Sequence[Array],
        last_time: bool = False,
        sweep: InPlaceSweep | None = None,
    ) -> list[Array]:
        """For each input: a new array, `Zero()` if no path was found, or `DoesNotExist()`."""
        sweep = sweep or InPlaceSweep()
        pairs = zip(self.outputs, cotangents, strict=True)
        seeds = [(y._payload, dy) for y, dy in pairs if self.trace.owns(y)]
        backwards = consuming(self.tape) if last_time else reversed(self.tape)
        found = pull_back(sweep, backwards, seeds, self.nodes)
        for i, total in enumerate(found):
            if not isinstance(total, AbstractZero):
                fresh = self.nodes[i] in sweep.owned
                found[i] = boundary.shaped_like(total, self.inputs.values[i], fresh)
        if NAN_WATCH in self.snapshot.observers:
            check_gradients(found, self.inputs.names())
        return found

    @unwinding
    def pull_later(self, cotangents: list[Array], disconnected: Disconnected) -> tuple[Any, ...]:
        """The gradients, by the plugins of the forward pass."""
        with pinned(self.snapshot):
            return self.gradients(self.pull(cotangents), disconnected)

    def gradients(self, found: list[Array], disconnected: Disconnected) -> tuple[Any, ...]:
        leaves = []
        for i, cotangent in enumerate(found):
            if cotangent is ZERO:
                cotangent = disconnected_value(disconnected, self.inputs, i)
            if type(cotangent) not in PLAIN:
                cotangent = beside_argument(self.inputs.given[i], cotangent)
            leaves.append(cotangent)
        gradients: tuple[Any, ...] = tree.unflatten(self.inputs.structure, leaves)
        return gradients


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


@overload
def vjp(
    f: Callable[[*Xs], R],
    *primals: *Xs,
    has_aux: Literal[False] = ...,
    disconnected: Disconnected = ...,
    allow_int: bool = ...,
) -> tuple[R, Callable[[R | WithZeros], tuple[*Xs]]]: ...
@overload
def vjp(
    f: Callable[[*Xs], tuple[R, A]],
    *primals: *Xs,
    has_aux: Literal[True],
    disconnected: Disconnected = ...,
    allow_int: bool = ...,
) -> tuple[R, Callable[[R | WithZeros], tuple[*Xs]], A]: ...
def vjp(  # type: ignore[misc]  # mypy cannot match *Xs with *Any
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
    forward_pass = ForwardPass(f, Inputs(primals, range(len(primals)), allow_int), has_aux)

    def pullback(dy: tree.Tree) -> tuple[Any, ...]:
        return forward_pass.pull_later(forward_pass.admit(dy), disconnected)

    y = forward_pass.value()
    return (y, pullback, forward_pass.aux) if has_aux else (y, pullback)
