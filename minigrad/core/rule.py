"""A rule as the engine sees it, and how one is chosen. Plugins supply the rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

from minigrad.errors import name_of
from minigrad.typing import Args, Array, Function, Kwargs

Kind = Literal["frule", "rrule", "batch", "decompose", "body", "non_differentiable", "ignored"]


@dataclass(frozen=True, slots=True)
class Rule:
    """One way to carry out calls of `func`. What `call` takes and returns depends on the kind:

    frule               forward: (tangents, *args) -> (y, dy)
    rrule               reverse: (*args) -> (y, pullback); pullback(dy) gives each arg's cotangent
    batch               (batched, *args) -> y, for `vmap`
    decompose           (*args) -> y, written in other NumPy calls, which are traced in their turn

    Each of those may return `None` to decline a call. The others take (*args) and never decline:

    body                the code of a user's function, traced like a decomposition
    non_differentiable  the call on plain values, because it has no derivative
    ignored             the same, because differentiation is off
    """

    func: Function
    kind: Kind
    call: Function
    plugin: str
    keywords: frozenset[str] | None = None  # those that it takes; None for any
    condition: Function | None = None  # if given, the rule is only for arguments that satisfy it
    traced_keywords: bool = True  # whether a keyword's value may carry a derivative
    elementwise: bool = False  # whether the engine handles broadcasting for it
    selective: bool = False  # whether an rrule is first told which cotangents are wanted
    writes: bool = False  # whether its pullback may overwrite `dy`

    def __str__(self) -> str:
        return f"the {self.kind} rule for {name_of(self.func)} from plugin {self.plugin!r}"

    def takes(self, args: Args, kwargs: Kwargs) -> bool:
        if self.keywords is not None and not self.keywords.issuperset(kwargs):
            return False
        return self.condition is None or bool(self.condition(*args, **kwargs))


class Rules(Protocol):
    def __getitem__(self, func: Function) -> tuple[Rule, ...]:
        """The rules to try in turn."""

    def while_paused(self, func: Function) -> Rule:
        """The one to use while differentiation is off."""


Run: TypeAlias = Callable[[Rule, Args, Kwargs], Array]  # a way to run a rule on a call

DECLINED: Any = object()


def first_result(rules: Iterable[Rule], args: Args, kwargs: Kwargs, run: Run) -> Array:
    """Run the rules in turn until one takes the call. If none does, return `DECLINED`."""
    for rule in rules:
        if (kwargs or rule.condition) and not rule.takes(args, kwargs):
            continue
        result = run(rule, args, kwargs)
        if result is not None or rule.kind in ("body", "non_differentiable", "ignored"):
            return result
    return DECLINED
