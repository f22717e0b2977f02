"""What forward and reverse mode share: find a rule for each call, and guard the derivative."""

import operator
from typing import Any, ClassVar

from minigrad.core.observer import observed
from minigrad.core.pausing import generator_blocks, is_paused, paused_below
from minigrad.core.rule import DECLINED, Rule, Rules, first_result
from minigrad.core.tracing import Trace, Tracer, Wrap, innermost
from minigrad.core.unwrapping import convert
from minigrad.core.values import as_value
from minigrad.errors import messages
from minigrad.typing import Args, Array, Function, Kwargs


class Differentiation(Trace):
    """A trace that carries out each call by a rule. A subclass says how to apply one."""

    differentiates = True
    hook: ClassVar[str]  # the kind of rule that it applies: "frule" or "rrule"

    def __init__(self, wrap: Wrap, rules: Rules) -> None:
        super().__init__(wrap)
        self.rules = rules

    def process(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        if self.level < paused_below.get() or (generator_blocks and is_paused(self)):
            rules: tuple[Rule, ...] = (self.rules.while_paused(func),)
        elif kwargs and innermost(kwargs.values()) is self:
            # An frule or an rrule has derivatives for positional arguments only.
            rules = tuple(rule for rule in self.rules[func] if rule.traced_keywords)
        else:
            rules = self.rules[func]
        run = observed(self.run, self.observers) if self.observers else self.run
        result = first_result(rules, args, kwargs, run)
        if result is DECLINED:
            traced = [name for name, value in kwargs.items() if innermost([value]) is self]
            raise messages.missing_rule(func, self.hook, bool(self.rules[func]), kwargs, traced)
        return result

    def run(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        """Carry out a call by one rule. Return `None` if the rule declines."""
        raise NotImplementedError

    def keep(self, constant: Array) -> Array:
        """What a rule gets for a constant. Override it to copy what the user might change."""
        return constant

    def checked_result(self, rule: Rule, y: Array) -> Array:
        """A rule works on the values beneath this trace, so it cannot return a tracer of ours."""
        if isinstance(y, Tracer) and y._owner.level >= self.level:
            raise messages.closes_over_tracer(rule)
        return as_value(y)

    def convert(self, tracer: Tracer, to: Function) -> Any:
        # A truth value or an integer has no derivative to lose, so `if x > 0:` works.
        if to not in (bool, int, operator.index) and not is_paused(self):
            raise messages.lossy_conversion(to)
        return convert(tracer._value, to)
