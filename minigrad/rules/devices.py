"""Moving a value between the host and a device. The adjoint is the way back."""

from minigrad.core.tangents import DOES_NOT_EXIST
from minigrad.devices.placement import device_marker, moved
from minigrad.registry.ruleset import RuleSet
from minigrad.rules.common import Batched, Wanted
from minigrad.typing import Array, Pullback, Tangents

rules = RuleSet(pure=True)


@rules.frule(moved)
def moved_frule(tangents: Tangents, x: Array, like: Array) -> tuple[Array, Array]:
    return moved(x, like), moved(tangents[0], like)


@rules.rrule(moved, selective=True)
def moved_rrule(wanted: Wanted, x: Array, like: Array) -> tuple[Array, Pullback]:
    origin = device_marker(x)
    return moved(x, like), lambda dy: (moved(dy, origin), DOES_NOT_EXIST)


@rules.batch(moved)
def moved_batch(batched: Batched, x: Array, like: Array) -> Array:
    return moved(x, like)
