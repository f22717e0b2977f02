"""The numerical checks of a rule, behind `check_frule` and `check_rrule`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from minigrad.core.tangents import DOES_NOT_EXIST, ZERO
from minigrad.core.values import as_value, is_perturbable
from minigrad.errors import InputError, MissingRuleError
from minigrad.testing.finite_differences import FiniteDifferences, floats_of, inner, random_like
from minigrad.testing.rule_call import Mode, NoRule, RuleCall, close
from minigrad.transforms.direct import materialize
from minigrad.transforms.forward import jvp
from minigrad.transforms.reverse import vjp
from minigrad.typing import Args, Array, Function, Kwargs


class _Checks:
    """The numerical checks of one rule, along one random direction for each argument."""

    def __init__(self, mode: Mode, func: Function, args: Args, kwargs: Kwargs) -> None:
        self.call = call = RuleCall(mode, func, args, kwargs)
        self.rng = np.random.default_rng(0)
        self.xs = {i: as_value(x) for i, x in enumerate(call.leaves) if is_perturbable(x)}
        self.ys = floats_of(call.outputs)
        self.directions = {i: random_like(x, self.rng) for i, x in self.xs.items()}
        self.weights = [random_like(y, self.rng) for y in self.ys]

    def run(self) -> None:
        call = self.call
        if not self.xs:
            with call.checking("its form", "calling it"):
                self.derivative(call, [])
            if call.rule.kind != "non_differentiable":
                cause = f"{call.title} has no floating-point positional argument to be checked by."
                raise InputError(cause, "Write 3.0 instead of 3.")
            return
        claims = self.claims_one_by_one()
        if claims and self.ys:
            for i, claim in claims.items():
                self.finite_differences(i, claim)
            self.all_at_once(claims)
            self.symbolic_zeros(list(claims))
            self.adjoint(claims)
            self.second_order(list(claims))

    def derivative(self, call: RuleCall, moving: Sequence[int]) -> list[Array]:
        """The outputs' tangents, or the cotangents of the `moving` arguments."""
        if call.mode == "frule":
            return call.push({i: self.directions[i] for i in moving})
        return list(call.pull(moving, self.weights).values())

    def claims_one_by_one(self) -> dict[int, list[Array]]:
        """The derivative by each argument that the rule covers, while the others stand still."""
        call, claims, refusals = self.call, {}, []
        for i in self.xs:
            try:
                with call.checking("its form", f"differentiating by {call.names[i]} alone"):
                    claim = self.derivative(call, [i])
            except (MissingRuleError, NoRule) as refusal:  # a gap raises in use too
                refusals.append(refusal)
                continue
            # This is how `scalar_rule` answers for a partial of `None`.
            no_partial = call.is_scalar_rule() and all(d is DOES_NOT_EXIST for d in claim)
            if not (no_partial or call.rule.kind == "non_differentiable"):
                claims[i] = claim
        if len(refusals) == len(self.xs):
            raise AssertionError(str(refusals[0])) from None
        return claims

    def function_of(self, moving: Sequence[int]) -> Function:
        """The call as a function from the `moving` arguments to its floating-point outputs."""
        return lambda *xs: floats_of(self.call.at(dict(zip(moving, xs, strict=True))))

    def finite_differences(self, i: int, claim: list[Array]) -> None:
        def pullback(weights: list[Array]) -> list[Array]:
            return [materialize(self.call.pull([i], weights)[i], self.xs[i])]

        differences = FiniteDifferences(self.function_of([i]), [self.xs[i]], 0, self.directions[i])
        if self.call.mode == "frule":
            fault = differences.tangent_fault(materialize(claim, self.ys))
        else:
            fault = differences.pullback_fault(pullback, self.weights)
        if fault:
            self.call.fail("finite differences", f"by {self.call.names[i]}, {fault}")

    def inner_product(self, call: RuleCall, i: int, claim: list[Array]) -> float:
        """<w, J v>, which both modes can give."""
        others = self.weights if call.mode == "frule" else [self.directions[i]]
        return inner(materialize(claim, others), others)

    def all_at_once(self, claims: dict[int, list[Array]]) -> None:
        call, moving = self.call, list(claims)
        if len(moving) < 2:
            return
        with call.checking("linearity", "differentiating by every argument at once"):
            together = self.derivative(call, moving)
        if call.mode == "frule":
            apart = [sum(parts, ZERO) for parts in zip(*claims.values(), strict=True)]
            likes, names = self.ys, call.float_names
        else:
            apart = [claim[0] for claim in claims.values()]
            likes, names = [self.xs[i] for i in moving], [call.names[i] for i in moving]
        parts = [d for claim in claims.values() for d in floats_of(claim)]
        noise = call.tolerance * max((np.max(np.abs(d), initial=0) for d in parts), default=0)
        for name, a, b, like in zip(names, together, apart, likes, strict=True):
            if not np.all(np.abs(materialize(a, like) - materialize(b, like)) <= noise):
                detail = f"at {name}, the arguments give more or less together than apart"
                call.fail("linearity", detail)

    def symbolic_zeros(self, moving: list[int]) -> None:
        """A pullback must take `Zero()` as it takes zeros. It never gets only `Zero()`."""
        call, count = self.call, len(self.ys)
        if call.mode == "frule" or count < 2:
            return
        # The outputs that get `Zero()`: each one alone, and then all but one.
        choices = [[k] for k in range(count)]
        if count > 2:
            choices += [[j for j in range(count) if j != k] for k in range(count)]
        for unused in choices:
            dy = [ZERO if k in unused else w for k, w in enumerate(self.weights)]
            given = f"Zero() for {', '.join(call.float_names[k] for k in unused)}"
            with call.checking("Zero()", given):
                found = call.pull(moving, dy)
            expected = call.pull(moving, materialize(dy, self.ys))
            for i in moving:
                a, b = (materialize(cotangents[i], self.xs[i]) for cotangents in (found, expected))
                if not close(a, b, call.tolerance):
                    call.fail("Zero()", f"{given} is not taken as zeros, at {call.names[i]}")

    def adjoint(self, claims: dict[int, list[Array]]) -> None:
        call = self.call
        other_mode: Mode = "rrule" if call.mode == "frule" else "frule"
        other = RuleCall(other_mode, call.func, call.args, call.kwargs)
        for i, claim in claims.items():
            with suppress(MissingRuleError, NoRule):
                with call.checking("adjoint modes", f"the {other.mode}"):
                    counterclaim = self.derivative(other, [i])
                ours = self.inner_product(call, i, claim)
                theirs = self.inner_product(other, i, counterclaim)
                size = sum(np.sum(np.abs(d)) for d in floats_of([claim, counterclaim]))
                if not abs(ours - theirs) <= call.tolerance * (size + call.tolerance):
                    detail = f"<w, J v> by {call.names[i]} is {ours}, but {theirs} by {other.title}"
                    call.fail("adjoint modes", detail)

    def second_order(self, moving: list[int]) -> None:
        """Differentiate the rule itself, by its arguments and by its tangents or `dy`."""
        call, f, count = self.call, self.function_of(moving), len(moving)
        names = [call.names[i] for i in moving]
        if call.mode == "frule":
            seeds = [self.directions[i] for i in moving]
            names += [f"the tangent of {name}" for name in names]
        else:
            seeds = self.weights
            names += [f"the cotangent of {name}" for name in call.float_names]

        def first_derivative(*values: Array) -> list[Array]:
            xs, seeds = values[:count], list(values[count:])
            return list(jvp(f, xs, seeds)[1] if call.mode == "frule" else vjp(f, *xs)[1](seeds))

        values = [*(self.xs[i] for i in moving), *seeds]
        for k, name in enumerate(names):
            with call.checking("second order", f"differentiating it by {name}"):
                fault = self.fault_of(first_derivative, values, k)
            if fault:
                call.fail("second order", f"by {name}, {fault}")

    def fault_of(self, f: Function, values: list[Array], k: int) -> str | None:
        """Compare the derivative of `f` by `values[k]`, in each mode that has the rules for it."""
        x, direction = values[k], random_like(values[k], self.rng)
        differences = FiniteDifferences(f, values, k, direction)

        def forward() -> str | None:
            return differences.tangent_fault(jvp(differences.f, (x,), (direction,))[1])

        def reverse() -> str | None:
            ys, pullback = vjp(differences.f, x)
            return differences.pullback_fault(pullback, [random_like(y, self.rng) for y in ys])

        missing = []
        for check in (forward, reverse):
            try:
                if fault := check():
                    return fault
            except MissingRuleError as error:
                missing.append(error)
        return f"neither mode can differentiate it: {missing[0]}" if len(missing) == 2 else None


def check_frule(f: Function, /, *args: Any, **kwargs: Any) -> None:
    """Check the forward-mode rule that takes the call `f(*args, **kwargs)`.

    It checks the primal; the structure and shape of the tangent; finite differences, by each
    argument with `Zero()` for the others and by all at once; that the rrule, if there is one, is
    its adjoint; second order; and that arguments and tangents are left unchanged. A failure is an
    `AssertionError` that names the property and the argument. Choose a point away from any kink.

    >>> check_frule(np.sum, np.ones((2, 3)), axis=0)
    """
    _Checks("frule", f, args, kwargs).run()


def check_rrule(f: Function, /, *args: Any, **kwargs: Any) -> None:
    """Check the reverse-mode rule that takes the call `f(*args, **kwargs)`.

    It checks the primal; the count and shapes of the cotangents; `DoesNotExist()` for what cannot
    be perturbed; finite differences; `Zero()` for each of several outputs; that the frule, if there
    is one, is its adjoint; second order; that the pullback can be called twice; and that arguments
    and `dy` are left unchanged. A failure is an `AssertionError` that names the property and the
    argument. Choose a point away from any kink.

    >>> rules = mg.RuleSet("mine")
    >>> rules.scalar_rule(np.cos, lambda y, x: np.sin(x))
    >>> with mg.using(rules):
    ...     check_rrule(np.cos, 1.0)
    Traceback (most recent call last):
    AssertionError: the rrule of numpy.cos from plugin 'mine' fails the check of finite...
    """
    _Checks("rrule", f, args, kwargs).run()
