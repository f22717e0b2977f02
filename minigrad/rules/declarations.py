"""The plugin that answers for functions decorated with `mg.non_differentiable`."""

from minigrad.registry.declared import NoDerivative
from minigrad.registry.hookspecs import hookimpl
from minigrad.registry.primitive import NonDifferentiable
from minigrad.typing import Function


class Declarations:
    @hookimpl
    def frule(self, func: Function) -> NoDerivative | None:
        return NoDerivative(func, "frule") if isinstance(func, NonDifferentiable) else None

    @hookimpl
    def rrule(self, func: Function) -> NoDerivative | None:
        return NoDerivative(func, "rrule") if isinstance(func, NonDifferentiable) else None


rules = Declarations()
