"""The contract between the engine and a rule, and how plugins come and go."""

import asyncio
import gc
import math
import operator
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg

ZERO, NONE = mg.Zero(), mg.DoesNotExist()
X = np.array([1.0, 2.0])


def forward(f):
    return lambda x: mg.jvp(f, (x,), (np.ones_like(x),))[1]


both_modes = pytest.mark.parametrize("derivative", [forward, mg.grad])


@pytest.fixture
def rules():
    rules = mg.RuleSet("mine")
    with mg.using(rules):
        yield rules


def slope_of(func, slope):
    rules = mg.RuleSet()
    rules.scalar_rule(func, lambda y, x: slope)
    return rules


class TestWhatARuleGets:
    @pytest.mark.parametrize(
        "call",
        [
            lambda f, x: f(x, 2.0, 3.0),
            lambda f, x: f(x, b=2.0, c=3.0),
            lambda f, x: f(x, c=3.0, b=2.0),
        ],
    )
    def test_one_spelling(self, rules, call):
        f, seen = mg.primitive(lambda a, /, b, c=1.0: a * b * c), []

        @rules.rrule(f)
        def rule(*args, **kwargs):
            seen.append((args, kwargs))
            return f(*args, **kwargs), lambda dy: (6 * dy, ZERO)

        assert mg.grad(lambda x: call(f, x))(1.0) == 6.0
        assert seen == [((1.0, 2.0), {"c": 3.0})]

    def test_numpy_calls_have_one_spelling_too(self, rules):
        seen = []
        for func in (np.sum, np.multiply, operator.getitem):
            rules.rrule(func)(lambda *args, **kwargs: seen.append((len(args), kwargs)))
        mg.grad(lambda x: (x.sum(0) + np.sum(x, 0) + np.sum(a=x, axis=0)) * x[0])(X)
        assert seen == [(1, {"axis": 0})] * 3 + [(2, {})] * 2

    def test_tangents_follow_the_type_of_each_argument(self, rules):
        f, seen = mg.primitive(lambda x, *rest: x), []
        rules.frule(f)(lambda tangents, x, *rest: (x, seen.extend(tangents) or tangents[0]))
        forward(lambda x: f(x, 2.0, X, 3, "a", None, np.arange(2), (0, 1), {"k": [x, 1.0, 1]}))(1.0)
        assert seen == [1.0, ZERO, ZERO, *[NONE] * 5, {"k": [1.0, ZERO, NONE]}]

    def test_every_output_has_an_entry(self, rules):
        f, seen = mg.primitive(lambda x: (x, 2 * x, 3)), []
        rules.rrule(f)(lambda x: (f(x), lambda dy: (seen.append(dy) or dy[0] + 2 * dy[1],)))
        assert mg.grad(lambda x: f(x)[1])(1.0) == 2.0
        assert mg.grad(lambda x: f(x) and x)(1.0) == 1.0
        assert seen == [(ZERO, 1.0, ZERO)]

    def test_tree_arguments(self, rules):
        f = mg.primitive(lambda p: p["a"] * p["b"])
        rules.rrule(f)(lambda p: (f(p), lambda dy: ({"b": dy * p["a"], "a": dy * p["b"]},)))
        assert mg.grad(lambda x: f({"a": x, "b": 5.0}))(2.0) == 5.0

    def test_thunks_run_only_for_traced_arguments(self, rules):
        f = mg.primitive(lambda a, b: a * b)
        rules.rrule(f)(
            lambda a, b: (a * b, lambda dy: (mg.Thunk(lambda: dy * b), mg.Thunk(lambda: 1 / 0)))
        )
        assert mg.grad(lambda x: f(f(x, 2.0), 3.0))(1.0) == 6.0

    @both_modes
    def test_a_rule_may_write_into_its_derivative(self, rules, derivative):
        triple = mg.primitive(lambda x: 3 * x)
        rules.frule(triple)(lambda tangents, x: (3 * x, operator.imul(tangents[0], 3)))
        rules.rrule(triple)(lambda x: (3 * x, lambda dy: (operator.imul(dy, 3),)))
        got = derivative(lambda x: np.sum(2 * (triple(x) + x + triple(x))))(X)
        assert np.sum(got) == 28.0

    @both_modes
    def test_a_write_into_a_primal_is_loud(self, rules, derivative):
        double = mg.primitive(lambda x: operator.imul(x, 2))
        rules.scalar_rule(double, lambda y, x: 2)
        with pytest.raises(ValueError, match="read-only") as caught:
            derivative(lambda x: np.sum(x * x + double(x)))(X)
        assert "plugin 'mine'" in caught.value.__notes__[0]

    def test_a_rule_may_return_a_scratch_buffer(self, rules):
        scratch = np.zeros(2)
        f = mg.primitive(lambda x: np.multiply(x, 2, out=scratch))
        rules.rrule(f)(lambda x: (f(x), lambda dy: (np.multiply(dy, 2, out=scratch),)))
        assert_array_equal(mg.grad(lambda x: np.sum(f(x) * f(x + 1)))(X), 8 * X + 4)

    @both_modes
    def test_a_traced_keyword_needs_a_decomposition(self, rules, derivative):
        f = mg.primitive(lambda x, scale=1.0: scale * x)
        assert derivative(lambda s: f(2.0, scale=s))(1.0) == 2.0  # no rule: the body
        rules.scalar_rule(f, lambda y, x, scale=1.0: scale)
        with pytest.raises(mg.MissingRuleError, match="traced value for the keyword scale"):
            derivative(lambda s: f(s, s))(1.0)
        rules.decompose(f)(lambda x, scale=1.0: x * scale)
        assert derivative(lambda s: f(s, s))(3.0) == 6.0


class TestWhatTheEngineRestores:
    def test_broadcasting_and_dtype(self, rules):
        f = mg.primitive(lambda a, b: a + 2 * b)
        rules.scalar_rule(f, lambda y, a, b: 1, lambda y, a, b: np.float64(2))
        a, b = np.ones((3, 1), np.float32), np.ones(2, np.float32)
        da, db = mg.grad(lambda a, b: np.sum(f(a, b)), (0, 1))(a, b)
        assert_array_equal(da, 2 * a, strict=True)
        assert_array_equal(db, 6 * b, strict=True)
        assert_array_equal(mg.jvp(f, (a, b), (ZERO, b))[1], np.full((3, 2), 2, "f"), strict=True)

    def test_linear_rule(self, rules):
        rotate = mg.primitive(lambda x, n: 1j * np.concatenate([x[n:], x[:n]]))
        rules.linear_rule(rotate, lambda dy, n: -rotate(dy, -n))
        assert mg.check_grads(lambda x: rotate(x, 1) ** 2, np.array([1.0, 2j, 3.0])) is None

    @both_modes
    def test_linear_rule_refuses_a_second_traced_argument(self, rules, derivative):
        f = mg.primitive(lambda x, s: x * s)
        rules.linear_rule(f, f)
        with pytest.raises(mg.MissingRuleError, match="first argument only"):
            derivative(lambda x: f(x, x))(1.0)

    @pytest.mark.parametrize(
        ("rule", "fault"),
        [
            (lambda x: (x, lambda dy: (dy, dy)), "2 cotangents for 1 positional"),
            (lambda x: (x, lambda dy: dy), "no tuple"),
            (lambda x: (x, lambda dy: (dy[:1],)), r"shape \(1,\) for an argument of shape \(2,\)"),
            (lambda x: (x, lambda dy: (np.ones((3, 2)),)), r"shape \(3, 2\)"),
            (lambda x: (x, lambda dy: (None,)), "NoneType"),
            (lambda x: (x, x), "no pullback"),
            (lambda x: x, r"did not return \(y, pullback\)"),
        ],
    )
    def test_a_wrong_rrule_is_named(self, rules, rule, fault):
        @mg.primitive
        def same(x):
            return x

        rules.rrule(same)(rule)
        with pytest.raises(mg.RuleError, match=f"rrule rule for same from plugin 'mine'.*{fault}"):
            mg.grad(lambda x: np.sum(same(x)))(X)

    @pytest.mark.parametrize(
        "rule",
        [
            lambda t, x: (x, 1.0),
            lambda t, x: (x, None),
            lambda t, x: x,
            lambda t, x: ((x, x), t[0]),
        ],
    )
    def test_a_wrong_frule_is_named(self, rules, rule):
        same = mg.primitive(lambda x: x)
        rules.frule(same)(rule)
        with pytest.raises(mg.RuleError, match="plugin 'mine'"):
            forward(same)(X)

    @pytest.mark.parametrize("where", ["primal", "derivative"])
    @both_modes
    def test_a_rule_may_not_close_over_a_traced_value(self, rules, derivative, where):
        def f(x):
            g = mg.primitive(lambda y: y * x if where == "primal" else y)
            rules.frule(g)(lambda tangents, y: (g(y), tangents[0] * x))
            rules.rrule(g)(lambda y: (g(y), lambda dy: (dy * x,)))
            return g(x)

        with pytest.raises(mg.RuleError, match=r"closes over(.|\n)*mg\.primitive"):
            derivative(f)(2.0)

    @pytest.mark.parametrize("pure", [False, True])
    def test_a_selective_rule_must_return_every_cotangent(self, pure):
        f, rules = mg.primitive(lambda a, b: a * b), mg.RuleSet(pure=pure)
        rules.rrule(f, selective=True)(lambda wanted, a, b: (a * b, lambda dy: (dy * b,)))
        with mg.using(rules), pytest.raises(mg.RuleError, match="1 cotangents for 2 positional"):
            mg.grad(f, (0, 1))(2.0, 3.0)

    def test_a_pullback_may_not_return_a_traced_closure(self, rules):
        def f(x):
            g = mg.primitive(lambda y: y)
            rules.rrule(g)(lambda y: (y, lambda dy: (x,)))
            return g(x)

        with pytest.raises(mg.RuleError, match="closes over"):
            mg.grad(f)(2.0)


class TestPrecedence:
    @both_modes
    def test_later_plugins_win_and_may_decline(self, derivative):
        picky = mg.RuleSet()
        picky.frule(np.sin)(lambda t, x: (np.sin(x), 9 * t[0]) if x > 0 else None)
        picky.rrule(np.sin)(lambda x: (np.sin(x), lambda dy: (9 * dy,)) if x > 0 else None)
        with mg.using(slope_of(np.sin, 5.0)), mg.using(picky):
            assert (derivative(np.sin)(1.0), derivative(np.sin)(-1.0)) == (9.0, 5.0)
        assert derivative(np.sin)(0.0) == 1.0

    def test_overriding_one_mode_leaves_the_other(self, rules):
        rules.rrule(np.sin)(lambda x: (np.sin(x), lambda dy: (5 * dy,)))
        assert (mg.grad(np.sin)(0.0), forward(np.sin)(0.0)) == (5.0, 1.0)

    @both_modes
    def test_a_later_decomposition_beats_an_earlier_rule(self, rules, derivative):
        rules.decompose(np.sin)(lambda x: 7 * x)
        assert derivative(np.sin)(0.0) == 7.0

    def test_a_primitive_with_one_mode(self, rules):
        f = mg.primitive(lambda x: x * x)
        assert mg.grad(f)(3.0) == forward(f)(3.0) == 6.0
        rules.rrule(f)(lambda x: None)
        assert mg.grad(f)(3.0) == 6.0
        with pytest.raises(mg.MissingRuleError, match="no forward-mode rule"):
            forward(f)(3.0)

    def test_vmap_and_jit_do_not_open_a_function_with_rules(self, rules):
        f = mg.primitive(lambda x: math.sin(x))
        rules.rrule(f)(lambda x: (f(x), lambda dy: (5 * dy,)))
        assert_array_equal(mg.grad(lambda x: np.sum(mg.vmap(f)(x)))(X), [5.0, 5.0])
        compiled = mg.jit(mg.value_and_grad(f))
        assert [compiled(x) for x in (1.0, 2.0)] == [(math.sin(1), 5.0), (math.sin(2), 5.0)]

    def test_a_decomposition_gives_every_transform(self, rules):
        f = mg.primitive(lambda x: math.exp(x))
        rules.decompose(f)(np.exp)
        assert_allclose(mg.jit(mg.vmap(mg.hessian(f)))(X), np.exp(X))
        assert_allclose(mg.vmap(f)(X), np.exp(X))


class TestSnapshots:
    def test_register_and_unregister(self):
        rules, compiled = slope_of(np.sin, 5.0), mg.jit(mg.grad(np.sin))
        assert compiled(0.0) == 1.0
        mg.register(rules)
        try:
            assert compiled(0.0) == 5.0
            rules.scalar_rule(np.sin, lambda y, x: 6.0)
            assert compiled(0.0) == 6.0
        finally:
            mg.unregister(rules)
        assert compiled(0.0) == 1.0

    def test_a_running_transform_keeps_its_snapshot(self):
        def f(x):
            with mg.using(slope_of(np.sin, 5.0)):
                return np.sin(x)

        assert mg.grad(f)(0.0) == 1.0

    def test_a_pullback_keeps_its_snapshot(self):
        f, rules = mg.primitive(lambda x: x), slope_of(np.sin, 5.0)
        rules.rrule(f)(lambda x: (x, lambda dy: (dy * mg.grad(np.sin)(x),)))
        with mg.using(rules):
            _, pullback = mg.vjp(f, 0.0)
        assert pullback(1.0) == (5.0,)

    def test_using_is_for_this_thread_or_task(self):
        async def task(slope):
            with mg.using(slope_of(np.sin, slope)):
                await asyncio.sleep(0)
                return mg.grad(np.sin)(0.0)

        async def both():
            return await asyncio.gather(task(2.0), task(3.0))

        assert asyncio.run(both()) == [2.0, 3.0]
        with ThreadPoolExecutor(1) as pool:
            pool.submit(int).result()
            with mg.using(slope_of(np.sin, 5.0)):
                assert pool.submit(mg.grad(np.sin), 0.0).result() == 1.0

    def test_hooks_are_asked_once_for_each_function(self):
        class Plugin:
            def __init__(self):
                self.asked = []

            @mg.hookimpl
            def rrule(self, func):
                self.asked.append(func)
                return (lambda x: (x, lambda dy: (5 * dy,))) if func is np.sin else None

        with mg.using(plugin := Plugin()):
            for _ in range(3):
                assert mg.grad(lambda x: np.sin(np.sin(x)) * 2)(0.0) == 50.0
        assert plugin.asked == [np.sin, np.multiply]

    @pytest.mark.parametrize("make", [mg.primitive, mg.non_differentiable])
    def test_a_primitive_made_in_a_loop_is_freed(self, make):
        data = np.ones(2)
        alive = weakref.ref(data)
        mg.grad(make(lambda x, data=data: x * data[0]))(1.0)
        del data
        gc.collect()
        assert alive() is None

    def test_what_is_not_a_plugin(self):
        class Misspelled:
            @mg.hookimpl
            def rule(self, func): ...

        class WrongArgument:
            @mg.hookimpl
            def rrule(self, function): ...

        faults = {"unknown hook": Misspelled(), "invalid hook": WrongArgument()}
        for fault, plugin in (faults | {"no hook": object(), "is a class": Misspelled}).items():
            with pytest.raises(mg.PluginError, match=fault):
                mg.register(plugin)
        assert mg.grad(np.sin)(0.0) == 1.0

    @pytest.mark.parametrize("func", [math.sin, lambda x: x, np.array, operator.mul])
    def test_a_function_that_cannot_be_intercepted(self, func):
        with pytest.raises(mg.RuleError, match=r"mg\.primitive"):
            mg.RuleSet().rrule(func)


class TestDirectCalls:
    def test_rules_and_decompositions(self):
        y, pullback = mg.rrule(np.multiply, X, 3)
        assert_array_equal(y, 3 * X)
        dx, dn = pullback(np.ones(2))
        assert_array_equal(dx, [3.0, 3.0])
        assert dn is NONE
        assert pullback(ZERO) == (ZERO, NONE)
        assert_array_equal(mg.rrule(np.dot, X, 2 * X)[1](1.0), [2 * X, X])
        assert mg.frule((X, ZERO), np.dot, X, X) == (5.0, 5.0)
        assert mg.frule((X,), np.sum, X, axis=0) == (3.0, 3.0)
        assert_array_equal(mg.rrule(operator.getitem, X, 1)[1](2.0)[0], [0.0, 2.0])

    @pytest.mark.parametrize("func", [np.spacing, math.sin, mg.primitive(lambda x: x)])
    def test_none_if_there_is_none(self, func):
        assert mg.rrule(func, 1.0) is mg.frule((1.0,), func, 1.0) is None

    def test_a_rule_can_build_on_another(self, rules):
        f = mg.primitive(lambda x: np.tanh(x))
        rules.frule(f)(lambda tangents, x: mg.frule(tangents, np.tanh, x))
        rules.rrule(f)(lambda x: mg.rrule(np.tanh, x))
        assert mg.check_grads(f, X) is None
