"""Call a rule the way the engine does, but without its guards, and inspect what comes back.

This checks the form of a rule's results. rule_checks.py checks their numbers.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, NoReturn

import numpy as np

from minigrad import tree
from minigrad.core.forward import ForwardTrace
from minigrad.core.reverse import new_node
from minigrad.core.rule import DECLINED, Rule, first_result
from minigrad.core.sweep import fit
from minigrad.core.tangents import DOES_NOT_EXIST, ZERO, AbstractZero, force
from minigrad.core.tracing import Tracer
from minigrad.core.trees import zero_tangent
from minigrad.core.values import as_value, is_perturbable, is_value
from minigrad.errors import MissingRuleError, RuleError, name_of
from minigrad.operands.copies import private_copy
from minigrad.registry.adapt import Guard
from minigrad.registry.derived import scalar_rules
from minigrad.registry.plugins import current_snapshot
from minigrad.registry.primitive import is_interceptable
from minigrad.testing.finite_differences import floats_of
from minigrad.transforms import direct
from minigrad.transforms.boundary import describe
from minigrad.typing import Args, Array, Function, Kwargs

Mode = Literal["frule", "rrule"]


class NoRule(AssertionError):
    """No rule takes this call, with these arguments being differentiated."""


def copies(values: tree.Tree) -> tree.Tree:
    return tree.map_leaves(private_copy, values)


def close(a: Array, b: Array, tolerance: float = 0.0) -> bool:
    """Whether two leaves agree, to within `tolerance` of their largest entry."""
    a, b = as_value(a), as_value(b)
    if not (is_value(a) and is_value(b)):
        return a is b or (type(a) is type(b) and bool(a == b))
    if a.shape != b.shape or not (is_perturbable(a) and is_perturbable(b)):
        return bool(np.array_equal(a, b))
    size = np.max(np.abs(b), where=np.isfinite(b), initial=0)
    return bool(np.allclose(a, b, rtol=0, atol=tolerance * size, equal_nan=True))


class RuleCall:
    """One call of `func` in one mode. Arguments and outputs are numbered by leaf."""

    def __init__(self, mode: Mode, func: Function, args: Args, kwargs: Kwargs) -> None:
        self.mode, self.func = mode, func
        self.title = f"the {mode} of {name_of(func)}"
        if not is_interceptable(func):
            raise NoRule(f"{name_of(func)} cannot have a rule: wrap it in mg.primitive.")
        self.args, self.kwargs = direct.as_rules_get_it(func, args, kwargs)
        self.leaves, self.structure = tree.flatten(self.args)
        self.names = [
            name
            for position, child in enumerate(self.structure.children)
            for name in tree.paths(child, f"argument {position}")
        ]
        self.outputs, self.output_structure = tree.flatten(self.at({}))
        self.output_names = tree.paths(self.output_structure, "output")
        self.floats = [k for k, y in enumerate(self.outputs) if is_perturbable(y)]
        self.float_names = [self.output_names[k] for k in self.floats]
        dtypes = [as_value(x).dtype for x in (*self.leaves, *self.outputs) if is_perturbable(x)]
        self.tolerance = max((float(np.finfo(d).eps) for d in dtypes), default=0.0) ** 0.6
        self.rule: Rule  # the one that took the latest call

    def fail(self, check: str, detail: str) -> NoReturn:
        raise AssertionError(f"{self.title} fails the check of {check}: {detail}.")

    @contextmanager
    def checking(self, check: str, doing: str) -> Iterator[None]:
        """Report an exception from the rule as a failure of `check`."""
        try:
            yield
        except (AssertionError, MissingRuleError):
            raise
        except Exception as error:
            raise AssertionError(
                f"{self.title} fails the check of {check}: {doing} raised "
                f"{type(error).__name__}: {error}"
            ) from error

    def arguments(self, moved: Mapping[int, Array]) -> tuple[Any, ...]:
        leaves = [moved.get(i, x) for i, x in enumerate(self.leaves)]
        arguments: tuple[Any, ...] = copies(tree.unflatten(self.structure, leaves))
        return arguments

    def at(self, moved: Mapping[int, Array]) -> tree.Tree:
        """The function itself, with some leaves replaced."""
        return self.func(*self.arguments(moved), **copies(self.kwargs))

    def push(self, tangents: Mapping[int, Array]) -> list[Array]:
        """Run the frule. The result has a tangent for each floating-point output."""
        leaves = [tangents.get(i, zero_tangent(x)) for i, x in enumerate(self.leaves)]
        per_argument = zip(tree.unflatten(self.structure, leaves), self.args, strict=True)
        original = tuple(dx if floats_of(x) else DOES_NOT_EXIST for dx, x in per_argument)
        given = copies(original)
        dy = self._run(tangents, given)
        names = tree.paths(tree.flatten(original)[1], "tangents")
        self._demand_unchanged("unchanged tangents", names, original, given)
        found = self._leaves(self.output_structure, dy, "the tangent")
        for name, y, dy in zip(self.output_names, self.outputs, found, strict=True):
            if not (is_perturbable(y) or isinstance(dy, AbstractZero)) and self._is_strict:
                self.fail("DoesNotExist", f"{name} is {describe(y)}, yet it has a tangent")
        return [self._fitted(found[k], self.outputs[k], self.output_names[k]) for k in self.floats]

    def pull(self, moving: Collection[int], cotangents: Sequence[Array]) -> dict[int, Array]:
        """Run the rrule, and its pullback on a cotangent for each floating-point output."""
        flags = tree.unflatten(self.structure, [i in moving for i in range(len(self.leaves))])
        pullback = self._run(moving, [any(tree.leaves(flag)) for flag in flags])
        if not callable(pullback):
            self.fail("its form", f"it returned {describe(pullback)} in place of a pullback")
        if not self.floats:  # the engine would never call the pullback
            return dict.fromkeys(moving, ZERO)
        by_leaf = dict(zip(self.floats, cotangents, strict=True))
        dy = [by_leaf.get(k, ZERO) for k in range(len(self.outputs))]
        first, second = (self._pull_once(pullback, dy, moving) for _ in range(2))
        for i in moving:
            if not close(first[i], second[i], self.tolerance):
                detail = f"a second call of it gives another cotangent for {self.names[i]}"
                self.fail("a reusable pullback", detail)
        return first

    def _pull_once(
        self, pullback: Function, leaves: list[Array], moving: Collection[int]
    ) -> dict[int, Array]:
        dy = tree.unflatten(self.output_structure, copies(leaves))
        result = pullback(dy)
        if not isinstance(result, (tuple, list)) or len(result) != len(self.args):
            got = len(result) if isinstance(result, (tuple, list)) else "no tuple of"
            self.fail("count", f"{got} cotangents for {len(self.args)} positional arguments")
        cotangents: dict[int, Array] = {}
        numbers = tree.unflatten(self.structure, range(len(self.leaves)))
        for position, entry in enumerate(result):
            mine, arg = tree.leaves(numbers[position]), self.args[position]
            # The engine evaluates a thunk only if it needs that entry.
            if any(i in moving for i in mine) or (self._is_strict and not floats_of(arg)):
                found = self._leaves(tree.flatten(arg)[1], entry, f"argument {position}")
                cotangents.update(zip(mine, found, strict=True))
                if self._is_strict and not (force(entry) is ZERO and floats_of(arg)):
                    self._demand_no_cotangents(mine, found)
        fitted = {i: self._fitted(cotangents[i], self.leaves[i], self.names[i]) for i in moving}
        self._demand_unchanged_inputs()
        if not self.rule.writes:
            names = tree.paths(self.output_structure, "dy")
            self._demand_unchanged("unchanged dy", names, leaves, dy)
        return fitted

    def _demand_no_cotangents(self, numbers: list[int], cotangents: list[Array]) -> None:
        for i, cotangent in zip(numbers, cotangents, strict=True):
            if not is_perturbable(self.leaves[i]) and cotangent is not DOES_NOT_EXIST:
                got = "Zero()" if cotangent is ZERO else describe(cotangent)
                detail = f"{self.names[i]} cannot be perturbed, yet its cotangent is {got}"
                self.fail("DoesNotExist", detail)

    def _run(self, moving: Collection[int], first: Sequence[Any]) -> Any:
        """Call the winning rule, and check its primal. Return its tangent or its pullback.

        `first` is the tangents for an frule, or which cotangents are wanted for an rrule.
        """
        moved = {i: as_value(self.leaves[i]) for i in moving}
        args, kwargs = self.arguments(moved), copies(self.kwargs)
        self._given = args, kwargs  # the pullback may write into them too
        result = self._ask_rules(first, args, kwargs)
        self.title = f"the {self.mode} of {name_of(self.func)} from plugin {self.rule.plugin!r}"
        if not (isinstance(result, (tuple, list)) and len(result) == 2):
            self.fail("its form", f"it returned {describe(result)}, not a pair")
        self._demand_unchanged_inputs()
        found = self._leaves(self.output_structure, result[0], "its result", "the primal")
        expected = tree.leaves(self.at(moved))
        for name, y, wanted in zip(self.output_names, found, expected, strict=True):
            same_kind = describe(as_value(y)) == describe(as_value(wanted))
            if not (same_kind and close(y, wanted, self.tolerance)):
                self.fail("the primal", f"{name} is {y!r}, but the function gives {wanted!r}")
        return result[1]

    def _ask_rules(self, first: Sequence[Any], args: Args, kwargs: Kwargs) -> Any:
        def run(rule: Rule, args: Args, kwargs: Kwargs) -> Any:
            self.rule = rule.call.rule if isinstance(rule.call, Guard) else rule
            # A pure or selective rule may leave the entries that nobody reads to the engine.
            self._is_strict = self.rule is not rule and not self.rule.selective
            if rule.kind == self.mode:
                leading = (first,) if self.mode == "frule" or self.rule.selective else ()
                return self.rule.call(*leading, *args, **kwargs)
            if self.mode == "frule":  # the engine makes these rules, so it has nothing to hide
                return direct.frule(first, self.func, *args, **kwargs)
            return direct.rrule(self.func, *args, **kwargs)

        rules = current_snapshot().rulebook(self.func).to_try[self.mode]
        result = first_result([rule for rule in rules if rule.kind != "body"], args, kwargs, run)
        if result is DECLINED:
            raise NoRule(
                f"no {self.mode} for {name_of(self.func)} takes this call. "
                "Turn its plugin on with mg.using or mg.register."
            )
        return result

    def is_scalar_rule(self) -> bool:
        return getattr(self.rule.call, "__module__", None) == scalar_rules.__module__

    def _leaves(
        self, structure: tree.Structure, values: tree.Tree, what: str, check: str = "count"
    ) -> list[Array]:
        try:
            forced = tree.map_leaves(force, force(values))
            return tree.leaves_like(structure, forced, AbstractZero)
        except tree.Mismatch as mismatch:
            self.fail(check, f"for {what}, {mismatch}")

    def _fitted(self, tangent: Array, primal: Array, name: str) -> Array:
        """Broadcast and cast a tangent or a cotangent as the engine does, or fail for its shape."""
        if isinstance(tangent, AbstractZero):
            return tangent
        tangent, primal = as_value(tangent), as_value(primal)
        if is_value(tangent):
            with suppress(RuleError):
                if self.mode == "rrule":
                    return private_copy(fit(tangent, new_node(primal), self.rule))
                trace = ForwardTrace(Tracer, current_snapshot().forward)
                return private_copy(trace.join(self.rule, primal, tangent)._payload)
        kind = "tangent" if self.mode == "frule" else "cotangent"
        self.fail("shape", f"{name} has shape {primal.shape}; its {kind} is {describe(tangent)}")

    def _demand_unchanged_inputs(self) -> None:
        names = self.names + tree.paths(tree.flatten(self.kwargs)[1], "keywords")
        self._demand_unchanged("unchanged inputs", names, (self.args, self.kwargs), self._given)

    def _demand_unchanged(
        self, check: str, names: list[str], before: tree.Tree, after: tree.Tree
    ) -> None:
        old, new = tree.leaves(before), tree.leaves(after)
        if len(old) != len(new):
            self.fail(check, "it changed a container that it was given")
        for name, a, b in zip(names, old, new, strict=True):
            if not close(a, b):
                self.fail(check, f"it wrote into {name}")
