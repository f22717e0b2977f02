"""A rule as the engine sees it. The registry builds these from what plugins supply."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from minigrad.errors import RuleError, name_of
from minigrad.typing import Function, Kwargs


@dataclass(frozen=True, slots=True)
class Rule:
    """One plugin's way to handle calls of `func`. `call` returns `None` to decline one.

    kind                call
    frule               (tangents, *args, **kwargs) -> (y, dy)
    rrule               (wanted, *args, **kwargs) -> (y, pullback); `wanted[i]` is false
                        if the cotangent of argument i will not be used
    batch               (batched, *args, **kwargs) -> y
    decompose           (*args, **kwargs) -> y, in other NumPy calls
    body                a primitive's own code; it never declines
    non_differentiable  (*args, **kwargs) -> whether this call has no derivative
    """

    func: Function
    kind: Literal["frule", "rrule", "batch", "decompose", "body", "non_differentiable"]
    call: Function
    plugin: str
    keywords: frozenset[str] | None = None  # those that it takes; None for any
    traced_keywords: bool = False  # whether a keyword's value may carry a derivative
    elementwise: bool = False  # whether the engine handles broadcasting for it
    writes: bool = False  # whether it may write into what it is given
    source: object = None  # the rule as its plugin gave it, without the guards around `call`

    def accepts(self, kwargs: Kwargs) -> bool:
        return self.keywords is None or self.keywords.issuperset(kwargs)

    def error(self, fault: str, fix: str) -> RuleError:
        return RuleError(f"{self} {fault}.", fix)

    def closure_error(self) -> RuleError:
        return self.error(
            "closes over a value that the same transform is tracing",
            "Pass that value as an argument of the mg.primitive, and give its derivative.",
        )

    def __str__(self) -> str:
        return f"the {self.kind} rule for {name_of(self.func)} from plugin {self.plugin!r}"


Rules: TypeAlias = Mapping[Function, tuple[Rule, ...]]
"""For each function, the rules to try in turn."""
