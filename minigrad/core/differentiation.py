"""What forward and reverse mode share: choosing a rule, and turning differentiation off."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar

import numpy as np

from minigrad import tree
from minigrad.core.rule import Rule, Rules
from minigrad.core.tracing import (
    Trace,
    Tracer,
    Wrap,
    bind,
    convert,
    current_value,
    drop_derivative,
    innermost,
    next_level,
)
from minigrad.core.values import as_value, private_copy, read_only
from minigrad.errors import InputError, MissingRuleError, TracedConversionError, name_of
from minigrad.typing import Args, Array, Function, Kwargs

# Differentiations whose level is below this number are off.
paused_below: ContextVar[int] = ContextVar("paused_below", default=0)


@contextmanager
def paused(below: int | None = None) -> Iterator[None]:
    """Turn off every differentiation begun so far. One that begins later works as usual."""
    token = paused_below.set(next_level() if below is None else below)
    try:
        yield
    finally:
        paused_below.reset(token)


def is_paused(trace: Trace) -> bool:
    return trace.differentiates and trace.level < paused_below.get()


def without_derivatives(values: tree.Tree) -> tree.Tree:
    return tree.map_leaves(lambda x: private_copy(drop_derivative(x)), values)


def call_on_plain_values(func: Function, args: Args, kwargs: Kwargs) -> Array:
    """Lend the values read-only, as a write would not reach the traced array but spoil the tape."""

    def lend(arg: tree.Tree) -> tree.Tree:
        if innermost([arg]) is None:
            return arg  # the caller's own list or dict, which the function may change
        return tree.map_leaves(
            lambda x: read_only(drop_derivative(x)) if isinstance(x, Tracer) else x, arg
        )

    return bind(func, [lend(arg) for arg in args], {key: lend(x) for key, x in kwargs.items()})


class Differentiation(Trace):
    """A trace that asks each rule for a function in turn, until one takes the call."""

    differentiates = True
    mode: ClassVar[str]
    hook: ClassVar[str]

    def __init__(self, wrap: Wrap, rules: Rules) -> None:
        super().__init__(wrap)
        self.rules = rules

    def apply(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        """Run an frule or an rrule. Return `None` if it declines."""
        raise NotImplementedError

    def process(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        if self.level < paused_below.get():
            return call_on_plain_values(func, args, kwargs)
        for rule in self.rules[func]:
            if kwargs and not self._can_pass(kwargs, rule):
                continue
            if rule.kind == self.hook:
                result = self.apply(rule, args, kwargs)
            elif rule.kind != "non_differentiable":
                result = self.expand(rule, args, kwargs)
            elif rule.call(*args, **kwargs):
                return self.call_as_constant(rule, args, kwargs)
            else:
                continue
            if result is not None or rule.kind == "body":
                return result
        raise self._missing_rule(func, kwargs)

    def expand(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        """Run a decomposition or a body. Its own calls come back to this trace."""
        return rule.call(*args, **kwargs)

    def call_as_constant(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        """Make a non-differentiable call: on plain values, and leaving no record."""
        if not rule.writes:
            args = [tree.map_leaves(drop_derivative, arg) for arg in args]
            return bind(rule.func, args, kwargs and tree.map_leaves(drop_derivative, kwargs))
        with paused():  # the function may close over traced values, too
            return without_derivatives(call_on_plain_values(rule.func, args, kwargs))

    def result_of(self, rule: Rule, y: Array) -> Array:
        """Check one result of a rule. Rules work beneath this trace, so it cannot be ours."""
        if isinstance(y, Tracer) and y.owner.level >= self.level:
            raise rule.closure_error()
        if isinstance(y, np.ndarray) and y.dtype.hasobject:
            raise InputError(
                f"{name_of(rule.func)} mixed a traced value with objects that are not numbers.",
                "Use numbers only: np.nan can stand for None.",
            )
        return as_value(current_value(y))

    def drop_derivative(self, tracer: Tracer) -> Array:
        return drop_derivative(tracer.value)

    def current_value(self, tracer: Tracer) -> Array:
        return drop_derivative(tracer) if is_paused(self) else super().current_value(tracer)

    def convert(self, tracer: Tracer, to: Function) -> Any:
        if to in (bool, int, operator.index) or is_paused(self):
            return convert(tracer.value, to)
        raise TracedConversionError(
            f"a traced value was converted to {to.__name__}, which would drop its derivative.",
            "Use np.sin and the like instead of math.sin or float(), or mg.stop_gradient(x) if\n"
            "you want a constant. To store it in an array, make the array with np.zeros_like(x),\n"
            "or `import minigrad.numpy as np`.",
        )

    def _can_pass(self, kwargs: Kwargs, rule: Rule) -> bool:
        return rule.accepts(kwargs) and (
            rule.traced_keywords or innermost(kwargs.values()) is not self
        )

    def _missing_rule(self, func: Function, kwargs: Kwargs) -> MissingRuleError:
        name = name_of(func)
        cause = f"no {self.mode}-mode rule for {name}"
        if traced := [key for key, value in kwargs.items() if innermost([value]) is self]:
            cause += f" takes a traced value for the keyword {', '.join(traced)}"
        elif self.rules[func]:
            cause += f" takes this call (keywords: {', '.join(kwargs) or 'none'})"
        return MissingRuleError(
            f"{cause}.",
            "Pass mg.stop_gradient(x) if you want a constant, or write the rule:\n"
            f"    rules = mg.RuleSet()\n    @rules.{self.hook}({name})\n"
            + (
                "    def rule(tangents, x):\n        return y, dy\n"
                if self.mode == "forward"
                else "    def rule(x):\n        return y, lambda dy: (dx,)\n"
            )
            + "    mg.register(rules)",
        )
