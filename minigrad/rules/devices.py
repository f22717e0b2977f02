"""Moving a value between the host and a device. The adjoint is the way back."""

from minigrad.core.tangents import DOES_NOT_EXIST
from minigrad.registry.devices import model_of, moved
from minigrad.registry.ruleset import RuleSet
from minigrad.rules.common import Batched, Wanted
from minigrad.typing import Array, Pullback, Tangents

rules = RuleSet(pure=True)


@rules.frule(moved)
def moved_frule(tangents: Tangents, x: Array, model: Array) -> tuple[Array, Array]:
    return moved(x, model), moved(tangents[0], model)


@rules.rrule(moved, selective=True)
def moved_rrule(wanted: Wanted, x: Array, model: Array) -> tuple[Array, Pullback]:
    origin = model_of(x)
    return moved(x, model), lambda dy: (moved(dy, origin), DOES_NOT_EXIST)


@rules.batch(moved)
def moved_batch(batched: Batched, x: Array, model: Array) -> Array:
    return moved(x, model)
