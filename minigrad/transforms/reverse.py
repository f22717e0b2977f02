"""`vjp`: one forward pass onto a tape, then sweeps of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeVar, TypeVarTuple, overload

from minigrad import tree
from minigrad.array.traced import TracedArray
from minigrad.core.reverse import ReverseTrace, TapeEntry
from minigrad.core.sweep import Sweep
from minigrad.core.tangents import DOES_NOT_EXIST, ZERO, AbstractZero
from minigrad.core.values import as_value, is_perturbable
from minigrad.devices.constants import TapeConstants
from minigrad.devices.placement import explained_by_plugins
from minigrad.errors import (
    DisconnectedInputError,
    DisconnectedInputWarning,
    EscapedTracerError,
    warn,
)
from minigrad.registry.plugins import current_snapshot, pinned
from minigrad.transforms import boundary
from minigrad.transforms.boundary import Inputs
from minigrad.transforms.nans import check_gradients
from minigrad.typing import Array, Disconnected, Function

Xs = TypeVarTuple("Xs")
R = TypeVar("R")
A = TypeVar("A")
WithZeros = AbstractZero | tuple[object, ...] | Mapping[Any, object]  # in place of some cotangents


class ForwardPass:
    """A finished forward pass of `f`, ready to pull cotangents back to its inputs."""

    def __init__(
        self, f: Function, inputs: Inputs, has_aux: bool, kind: type[ReverseTrace] = ReverseTrace
    ) -> None:
        self.inputs = inputs
        self.snapshot = current_snapshot()
        with kind(TracedArray, self.snapshot.reverse) as trace:
            trace.constants = constants = TapeConstants()
            tracers = [None if x is None else trace.new_tracer(x) for x in inputs.values]
            self.nodes = [None if tracer is None else tracer.payload for tracer in tracers]
            result = boundary.call_traced(trace, f, inputs.arguments(tracers), {})
        constants.verify()
        output, aux = boundary.split_aux(result, has_aux)
        self.trace, self.tape = trace, trace.tape
        self.outputs, self.structure = tree.flatten(output)
        boundary.check_outputs(self.outputs)
        self.aux = has_aux and tree.map_leaves(lambda leaf: boundary.unwrapped(trace, leaf), aux)

    def value(self) -> tree.Tree:
        values = [boundary.unwrapped(self.trace, leaf) for leaf in self.outputs]
        return tree.unflatten(self.structure, values)

    def pull(self, cotangents: Sequence[Array], last_time: bool = False) -> list[Array]:
        """For each input: a new array, `Zero()` if no path was found, or `DoesNotExist()`."""
        sweep, tape = Sweep(), self.tape
        for output, cotangent in zip(self.outputs, cotangents, strict=True):
            if self.trace.owns(output) and not isinstance(cotangent, AbstractZero):
                sweep.add(output.payload, cotangent)
        try:
            sweep.run(_consuming(tape) if last_time else reversed(tape))
        except TypeError as error:
            raise explained_by_plugins(error)  # noqa: B904 (it has its cause)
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


def _consuming(tape: list[TapeEntry]) -> Iterator[TapeEntry]:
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
