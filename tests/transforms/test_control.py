"""Declaring that something has no derivative, cutting paths, and hooks."""

import math
import operator
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import minigrad as mg
from minigrad.transforms.boundary import Inputs
from minigrad.transforms.reverse import ForwardPass

ZERO, NONE = mg.Zero(), mg.DoesNotExist()
X = np.array([1.0, 2.0])


def forward(f, argnums=0):
    return mg.jacobian(f, argnums, mode="forward")


def replayed(f, argnums=0):
    compiled = mg.jit(mg.grad(f, argnums))
    return lambda *args: (compiled(*[1.5 * x for x in args]), compiled(*args))[1]


every_route = pytest.mark.parametrize("derivative", [forward, mg.grad, replayed])


def tape_length(f, x):
    return len(ForwardPass(f, Inputs([x], [0], False), False).trace.tape)


@mg.non_differentiable
def norm(x, *more, scale=1.0):
    return scale * math.hypot(*np.ravel(x), *more)


class TestNonDifferentiable:
    def test_its_rules(self):
        assert mg.frule((1.0, 1.0), norm, 3.0, 4.0, scale=2) == (10.0, ZERO)
        y, pullback = mg.rrule(norm, 3.0, 4.0, 0.0, scale=2)
        assert (y, pullback(1.0)) == (10.0, (NONE, NONE, NONE))

    @every_route
    def test_is_a_constant(self, derivative):
        assert derivative(lambda x: x * norm(x, 4.0, scale=x))(3.0) == 15.0

    def test_gets_plain_values_and_the_callers_own_containers(self):
        note, log = mg.non_differentiable(lambda log, x: log.append(type(x))), []
        assert mg.grad(mg.grad(lambda x: note(log, x) or x**3))(2.0) == 12.0
        assert log == [np.float64]

    def test_cannot_write_into_a_traced_array(self):
        with pytest.raises(ValueError, match="read-only"):
            mg.grad(lambda x: mg.non_differentiable(lambda y: y.fill(0))(x) or np.sum(x))(X)

    def test_a_signature_covers_parameters_with_defaults(self):
        rounded, rules = mg.primitive(lambda x, how=None: 2 * x), mg.RuleSet()
        rules.non_differentiable(rounded, float, str)
        slope = mg.grad(rounded, disconnected="symbolic")
        with mg.using(rules):
            assert (slope(1.0, "up"), slope(1.0, how="up"), slope(1.0)) == (ZERO, ZERO, 2.0)

    @every_route
    @pytest.mark.filterwarnings("error::minigrad.JitWarning")
    def test_cuts_closures_and_returned_values(self, derivative):
        def f(x):
            return x * mg.non_differentiable(lambda: x)() * mg.non_differentiable(lambda: 2 * x)()

        assert derivative(f)(3.0) == 18.0

    def test_closure_beside_an_argument_under_jit_and_vmap(self):
        def f(x):
            return x * mg.non_differentiable(lambda y: x * y)(x)

        assert_array_equal(mg.vmap(mg.grad(f))(X), X**2)
        assert_array_equal(mg.grad(lambda x: np.sum(mg.vmap(f)(x)))(X), X**2)
        assert replayed(f)(3.0) == 9.0

    def test_a_declared_primitive_cuts_its_closure(self):
        def f(x):
            rules.non_differentiable(raw_value := mg.primitive(lambda: x))
            return x * raw_value()

        with mg.using(rules := mg.RuleSet()):
            assert mg.grad(f)(3.0) == 3.0

    def test_one_signature(self):
        scale = mg.primitive(lambda how, x, *rest: 2 * x)
        rules = mg.RuleSet()
        rules.non_differentiable(scale, str, ...)
        rules.non_differentiable(scale, int, np.ndarray)

        def slope(how, x, *rest):
            return mg.grad(lambda x: np.sum(scale(how, x, *rest)), disconnected="symbolic")(x)

        with mg.using(rules):
            assert slope("a", 1.0) is slope("a", 1.0, 5) is slope(0, X) is ZERO
            assert slope(0, 1.0) == slope(None, 1.0) == slope(0, X, 5)[0] == 2.0
            assert_array_equal(mg.vmap(lambda x: slope(0, x))(X), [2.0, 2.0])

    def test_a_later_plugin_adds_a_reparameterised_form(self):
        @mg.non_differentiable
        def sample(family, mean, noise):
            return mean + noise

        rules = mg.RuleSet()

        @rules.rrule(sample)
        def normal(family, mean, noise):
            return (mean + noise, lambda dy: (NONE, dy, dy)) if family == "normal" else None

        slope = mg.grad(sample, 1, disconnected="symbolic")
        with mg.using(rules):
            assert (slope("normal", 1.0, 0.5), slope("poisson", 1.0, 0.5)) == (1.0, ZERO)

    @pytest.mark.parametrize(
        "use",
        [
            norm,
            mg.vmap(norm),
            mg.vmap(norm, in_axes=1),
            mg.vmap(mg.vmap(norm), in_axes=1),
            lambda x: np.apply_along_axis(norm, 0, x),
        ],
    )
    def test_tapes_nothing(self, use):
        assert tape_length(use, np.ones((3, 4))) == 0
        assert tape_length(np.sin, np.ones((3, 4))) == 1

    def test_map_costs_no_pullback_calls(self):
        calls, spy = [], mg.RuleSet()
        spy.rrule(operator.getitem)(
            lambda x, i: (x[i], lambda dy: calls.append(i) or (dy * np.eye(2)[i], NONE))
        )
        with mg.using(spy):
            assert_array_equal(mg.grad(lambda x: sum(map(norm, x)) * np.sum(x))(X), [3.0, 3.0])
            assert calls == []
            mg.grad(lambda x: sum(map(np.sin, x)))(X)
            assert calls == [1, 0]


class TestCutting:
    @every_route
    def test_stop_gradient(self, derivative):
        assert derivative(lambda a, b: mg.stop_gradient(a) * b, (0, 1))(2.0, 3.0) == (0.0, 2.0)

    @pytest.mark.parametrize("cut", [mg.stop_gradient, lambda x: mg.ignore(lambda: x)])
    @pytest.mark.parametrize("inner", [forward, mg.grad])
    @every_route
    def test_every_enclosing_differentiation_is_cut(self, derivative, inner, cut):
        assert derivative(inner(lambda x: x * x * cut({"x": x})["x"]))(3.0) == 6.0

    @pytest.mark.parametrize(
        "cut", [mg.stop_gradient, lambda x: mg.ignore(lambda: x), lambda x: mg.hook(abs, x)]
    )
    @pytest.mark.parametrize(
        "hide", [lambda x: SimpleNamespace(w=[x]), lambda x: deque([x]), lambda x: iter([x])]
    )
    def test_a_traced_value_inside_another_object_is_refused(self, cut, hide):
        with pytest.raises(mg.InputError, match="holds a traced value"):
            mg.grad(lambda x: cut(hide(x)) and x)(1.0)
        assert mg.grad(lambda x: cut(hide(2.0)) and x)(1.0) == 1.0

    def test_a_stopped_value_is_a_copy(self):
        def f(x):
            y = np.exp(x)
            mg.stop_gradient(y)[:] = 0
            return np.sum(y)

        assert_array_equal(mg.grad(f)(X), np.exp(X))

    def test_batches_stay_batched(self):
        f = mg.vmap(lambda x: x * mg.stop_gradient(x) * mg.ignore(lambda: x + 0))
        assert_array_equal(mg.grad(lambda x: np.sum(f(x)))(X), X**2)

    @every_route
    def test_ignore_block(self, derivative):
        def f(x):
            with mg.ignore():
                plain, doubled, slope = float(x[1]), 2 * x, mg.grad(lambda y: y * y * x[0])(x[1])
                same = [x.real, x.T, x[:], x.astype(float, copy=False), np.atleast_1d(x)]
            return np.sum(x * (plain + doubled + slope + sum(same)))

        assert_array_equal(derivative(f)(X), 2 + 2 * X + 4 + 5 * X)

    @pytest.mark.parametrize("write", [lambda x: x.fill(0), lambda x: x[1:].fill(0)])
    def test_a_write_inside_ignore_raises(self, write):
        with pytest.raises(ValueError, match=r"differentiation is off|read-only"):
            mg.grad(lambda x: mg.ignore(lambda: write(x)) or np.sum(x))(X)

    def test_a_view_that_is_refreshed_inside_ignore_keeps_its_derivative(self):
        def f(x):
            tail = x[1:]
            x *= 3
            mg.ignore(lambda: tail + 1)
            return np.sum(tail)

        assert_array_equal(mg.grad(f)(X), [0.0, 3.0])


class TestHooks:
    @every_route
    def test_replaces_the_derivative(self, derivative):
        assert derivative(lambda a, b: mg.hook(np.negative, a) * b, (0, 1))(2.0, 3.0) == (-3, 2)

    def test_fires_once_with_the_total_and_never_on_zero(self):
        seen = []

        def f(x):
            y, _ = mg.hook(seen.append, x), mg.hook(seen.append, x)
            return y * y + y

        assert mg.grad(f)(3.0) == 7.0
        assert mg.jvp(lambda x: mg.hook(seen.append, x), (1.0,), (ZERO,)) == (1.0, 0.0)
        assert seen == [7.0]

    @pytest.mark.parametrize("outer", [forward, mg.grad])
    def test_only_for_the_innermost_differentiation(self, outer):
        f = lambda x: mg.hook(lambda g: 10 * g, x) ** 2  # noqa: E731
        assert outer(mg.grad(f))(3.0) == 20.0

    def test_on_a_tree(self):
        def clipped(g):
            length = np.hypot(g["a"], g["b"])
            return {key: value / length for key, value in g.items()}

        def f(p):
            p = mg.hook(clipped, p)
            return 3 * p["a"] + 4 * p["b"]

        assert mg.grad(f)({"a": 1.0, "b": 1.0, "c": 1.0}) == {"a": 0.6, "b": 0.8, "c": 0.0}

    def test_sees_one_example_under_vmap(self):
        f = lambda x: mg.hook(lambda g: min(float(g), 3.0), x) ** 2  # noqa: E731
        assert_array_equal(mg.vmap(mg.grad(f))(X), [2.0, 3.0])
        assert_array_equal(mg.grad(lambda x: np.sum(mg.vmap(f)(x)))(X), [2.0, 3.0])

    @pytest.mark.parametrize("transform", [mg.grad, forward])
    def test_showgrad_prints_on_every_compiled_call(self, transform, capsys):
        def f(x):
            y = mg.showgrad(x, "x")
            return y if x > 0 else -y

        compiled = mg.jit(transform(f))
        assert [compiled(x) for x in (1.0, 2.0, -1.0, 3.0)] == [1.0, 1.0, -1.0, 1.0]
        third = "-1.0" if transform is mg.grad else "1.0"
        assert capsys.readouterr().out == f"x: 1.0\nx: 1.0\nx: {third}\nx: 1.0\n"

    def test_a_differentiated_hook_still_fires_under_jit(self):
        seen = []
        compiled = mg.jit(mg.grad(mg.grad(lambda x: mg.hook(lambda g: seen.append(1), x) ** 3)))
        with pytest.warns(mg.JitWarning, match="hook"):
            assert [compiled(1.0), compiled(2.0)] == [6.0, 12.0]
        assert len(seen) == 2

    def test_outside_differentiation_it_is_the_identity(self):
        assert mg.hook(np.negative, X) is mg.showgrad(X) is X
