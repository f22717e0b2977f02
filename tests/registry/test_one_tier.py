"""A stranger's rules and primitives can say all that ours can, and are treated the same."""

import collections
import importlib
import pickle
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import extend
from minigrad.registry.plugins import current_snapshot

X = np.array([0.5, -1.0, 2.0])


def compiled_code(calls):
    """A body that takes only plain arrays, and counts its calls."""

    def cube(x):
        x = np.frombuffer(x.tobytes()).reshape(x.shape)
        calls.append(1)
        return x**3

    return cube


@mg.primitive(pure=True, elementwise=True)
def doubled(x):
    return 2 * x


class TestPrimitiveOptions:
    def replayed(self, f, calls):
        compiled = mg.jit(f)
        compiled(X)
        calls.clear()
        return compiled(X + 1)

    @pytest.mark.parametrize(("pure", "count"), [(True, 1), (False, 2)])
    def test_equal_calls_of_a_pure_one_are_merged(self, pure, count):
        cube = mg.primitive(compiled_code(calls := []), pure=pure, inline=pure)
        assert_allclose(self.replayed(lambda x: cube(x) + cube(x), calls), 2 * (X + 1) ** 3)
        assert len(calls) == count

    @pytest.mark.parametrize("declared_by", ["option", "rule"])
    def test_an_unused_call_of_a_pure_elementwise_one_is_dropped(self, declared_by):
        body, rules = compiled_code(calls := []), mg.RuleSet()
        cube = mg.primitive(body, pure=True, elementwise=declared_by == "option")
        if declared_by == "rule":
            rules.scalar_rule(cube, lambda y, x: 3 * x**2)
        with mg.using(rules):
            assert_array_equal(self.replayed(lambda x: [cube(x), -x][1], calls), -(X + 1))
        assert not calls

    @pytest.mark.parametrize("inline", [True, False])
    def test_a_pure_body_is_inlined_unless_it_says_not(self, inline):
        softplus, rules = (
            mg.primitive(pure=True, inline=inline)(lambda x: np.logaddexp(0, x)),
            mg.RuleSet(),
        )
        rules.scalar_rule(softplus, lambda y, x: np.exp(x - y))
        with mg.using(rules):
            assert ("np.logaddexp" in mg.jit(softplus).source(X)) == inline
            assert_allclose(mg.jit(mg.grad(lambda x: softplus(x) @ X))(X), X / (1 + np.exp(-X)))

    def test_the_shape_of_a_pure_result_may_depend_on_the_numbers(self):
        positive = mg.primitive(lambda x: x[x > 0], pure=True)
        count = mg.jit(lambda x: x * len(positive(x)))
        for x in (X, -X, X):
            assert_array_equal(count(x), x * np.sum(x > 0))

    @pytest.mark.parametrize("inline", [True, False])
    def test_a_pure_one_that_closes_over_a_recorded_value_is_still_right(self, inline):
        f = mg.jit(lambda x, k: mg.primitive(lambda x: x * k, pure=True, inline=inline)(x))
        for k in (X, 2 * X):
            assert_array_equal(f(X, k), X * k)

    def test_no_pass_writes_into_an_array_that_a_pure_one_returns(self):
        table = np.arange(5000.0)
        look_up = mg.primitive(lambda x: table, pure=True, elementwise=True, inline=False)
        f = mg.jit(lambda x: (look_up(x) + x, look_up(x)))
        for _ in range(3):
            f(np.ones(5000))[1][...] = -1
        assert_array_equal(table, np.arange(5000.0))

    def test_an_elementwise_one_is_batched_in_one_call(self):
        cube = mg.primitive(compiled_code(calls := []), elementwise=True)
        assert_allclose(mg.vmap(cube)(np.outer(X, X)), np.outer(X, X) ** 3)
        assert len(calls) == 1

    def test_an_effect_happens_on_every_call_in_order_even_on_constants(self):
        log = []
        note = mg.primitive(lambda x: log.append(float(x)), effect=True)

        def f(x):
            note(7.0)
            note(x)
            return x if x > 0 else -x

        compiled = mg.jit(f)
        assert [compiled(x) for x in (1.0, 2.0, -3.0, 4.0)] == [1, 2, 3, 4]
        assert log == [7, 1, 7, 2, 7, -3, 7, 4]

    def test_an_effect_inside_another_primitive_happens_once(self):
        log = []
        note = mg.primitive(lambda: log.append(1), effect=True)
        compiled = mg.jit(mg.primitive(lambda x: (note(), x)[1], inline=False))
        for count in (1, 2, 3):
            compiled(X)
            assert len(log) == count

    def test_an_effect_whose_body_is_differentiated_keeps_jit_eager(self):
        log = []
        noted = mg.primitive(lambda x: (log.append(1), x * x)[1], effect=True)
        slope = mg.jit(mg.grad(noted))
        with pytest.warns(mg.JitWarning, match="has an effect"):
            assert [slope(1.0), slope(2.0)] == [2, 4]
        assert len(log) == 2

    def test_an_effect_is_not_pure(self):
        with pytest.raises(mg.InputError, match="not pure"):
            mg.primitive(pure=True, effect=True)

    def test_the_options_survive_pickling(self):
        assert pickle.loads(pickle.dumps(doubled)) is doubled
        copy = pickle.loads(pickle.dumps(mg.primitive(np.sin, pure=True, inline=False)))
        assert "f_" in mg.jit(copy).source(X)


@pytest.mark.parametrize("pure", [True, False])
class TestPurityChangesNoResult:
    @pytest.mark.parametrize("pure_primitive", [True, False])
    @pytest.mark.parametrize("argument", [lambda x: x, lambda x: 1.0])
    def test_a_non_differentiable_call_cuts_its_closure(self, pure, pure_primitive, argument):
        def f(x):
            scaled, rules = mg.primitive(lambda a: a * x, pure=pure_primitive), holder
            rules.non_differentiable(scaled)
            return x * scaled(argument(x))

        with mg.using(holder := mg.RuleSet(pure=pure)):
            assert mg.grad(f)(3.0) == argument(3.0) * 3.0

    def test_a_pullback_that_closes_over_a_traced_value_is_blamed(self, pure):
        def f(x):
            rules.rrule(same)(lambda a: (a, lambda dy: (dy * x,)))
            return same(x)

        rules, same = mg.RuleSet("theirs", pure=pure), mg.primitive(lambda a: a)
        with mg.using(rules), pytest.raises(mg.RuleError, match="'theirs' closes over"):
            mg.grad(f)(1.0)

    @pytest.mark.parametrize("selective", [True, False])
    @pytest.mark.parametrize("watch", [np.errstate, mg.debug_nans, mg.strong_zeros])
    @pytest.mark.parametrize(
        ("result", "message"),
        [
            (lambda x: x, r"did not return \(y, pullback\)"),
            (lambda x: (x, x), "no pullback"),
            (lambda x: (x, lambda dy: dy), "no tuple of cotangents"),
            (lambda x: (x, lambda dy: (dy, dy)), "2 cotangents for 1 positional argument"),
        ],
    )
    def test_every_rule_is_checked(self, pure, selective, watch, result, message):
        rules = mg.RuleSet("theirs", pure=pure)
        rule = lambda *args: result(args[-1])  # noqa: E731
        rule.__module__ = "minigrad.rules.elementwise"
        rules.rrule(np.sin, selective=selective)(rule)
        with mg.using(rules), watch(), pytest.raises(mg.RuleError, match=f"'theirs'.*{message}"):
            mg.grad(lambda x: np.sum(np.sin(x)))(np.ones(2))


def test_a_hook_that_closes_over_a_traced_value_is_not_taken_for_a_rule():
    with pytest.raises(mg.EscapedTracerError, match=r"(?s)a hook used.*stop_gradient"):
        mg.grad(lambda x: mg.hook(lambda g: g * x, x))(1.0)


def test_what_a_set_answers_to_a_hook_can_be_called_as_a_rule():
    rules = mg.RuleSet()
    rules.scalar_rule(np.abs, lambda y, x: np.sign(x))
    rules.non_differentiable(np.abs, int)
    rrule, frule = rules.lookup("rrule", np.abs), rules.lookup("frule", np.abs)
    assert (rrule(-2.0)[1](3.0), rrule(-2)[1](3.0)) == ((-3.0,), (mg.DoesNotExist(),))
    assert (frule((3.0,), -2.0), frule((3.0,), -2)) == ((2.0, -3.0), (2, mg.Zero()))


def test_the_engine_calls_a_pure_rule_with_nothing_in_between():
    rules = mg.RuleSet(pure=True)
    rule = rules.rrule(np.add)(lambda a, b: (a + b, lambda dy: (dy, dy)))
    with mg.using(rules):
        assert current_snapshot().reverse[np.add][0].call is rule


class TestIncrement:
    def rules_for(self, pick, shape=None):
        rules, self.whole_arrays = mg.RuleSet(pure=True), 0

        @rules.rrule(pick)
        def pick_rrule(x, *, at):
            def pullback(dy):
                def add_into(total):
                    return extend.accumulate(total, at, dy, inplace=True)

                def compute():
                    self.whole_arrays += 1
                    return add_into(extend.zeros(shape or x.shape, dy.dtype, dy))

                return (extend.Increment(compute, add_into),)

            return pick(x, at=at), pullback

        return rules

    def test_a_strangers_gather_makes_one_array_and_differentiates_again(self):
        pick = mg.primitive(lambda x, *, at: x[at], pure=True)
        slope = mg.grad(lambda x: sum(pick(x, at=i % 3) ** 2 for i in range(30)))
        with mg.using(self.rules_for(pick)):
            assert_allclose(slope(X), 20 * X)
            assert self.whole_arrays == 1
            assert_allclose(mg.grad(lambda x: slope(x) @ x)(X), 40 * X)

    def test_its_shape_is_checked(self):
        pick = mg.primitive(lambda x, *, at: x[at])
        with mg.using(self.rules_for(pick, (5,))), pytest.raises(mg.RuleError, match=r"\(5,\)"):
            mg.grad(pick)(X, at=0)


class TestProtocols:
    @staticmethod
    def plugin(answer):
        class Library:
            @mg.hookimpl
            def protocols(self):
                return {"__their_protocol__": lambda traced, n: (answer, traced.shape, n)}

        return Library()

    @staticmethod
    def ask():
        found = []

        def f(x):
            assert hasattr(type(x), "__their_protocol__") == hasattr(x, "__their_protocol__")
            found.append(getattr(x, "__their_protocol__", lambda n: None)(1))
            return np.sum(x)

        mg.grad(f)(X)
        return found[0]

    def test_the_later_plugin_wins_and_none_outlives_its_block(self):
        with mg.using(self.plugin("first")):
            assert self.ask() == ("first", (3,), 1)
            with mg.using(self.plugin("second")):
                assert self.ask() == ("second", (3,), 1)
            assert self.ask() == ("first", (3,), 1)
        assert self.ask() is None


class TestTheUsersLine:
    @pytest.fixture
    def stranger(self, tmp_path, monkeypatch):
        source = """
            import math
            import numpy as np
            import minigrad as mg

            def helper(x):
                return math.sin(x)

            rules = mg.RuleSet()
            rules.decompose(np.sin)(lambda x: helper(x))
            rules.scalar_rule(np.cos, lambda y, x: np.mean(mg.Zero()))
            rules.rrule(np.tan)(lambda x: (np.tan(x), lambda dy: (np.mean(mg.Zero()),)))
        """
        (tmp_path / "a_stranger.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path)
        yield importlib.import_module("a_stranger")
        del sys.modules["a_stranger"]

    @pytest.mark.parametrize("func", [np.sin, np.cos, np.tan])
    def test_an_error_in_a_strangers_rule_names_the_caller(self, stranger, func):
        with mg.using(stranger.rules), pytest.raises(mg.MinigradError) as caught:
            mg.grad(lambda x: func(x))(1.0)
        assert "test_one_tier.py:" in str(caught.value)
        assert "func(x)" in str(caught.value)

    def test_the_users_other_module_is_still_the_users(self, stranger):
        for f in (stranger.helper, mg.primitive(stranger.helper)):
            with mg.using(stranger.rules), pytest.raises(mg.MinigradError, match=r"math\.sin\(x\)"):
                mg.grad(lambda x, f=f: f(x))(1.0)

    def test_so_is_a_rule_beside_the_function(self):
        rules = mg.RuleSet()
        rules.decompose(np.sin)(lambda x: float(x) + 0.125)
        with mg.using(rules), pytest.raises(mg.MinigradError, match=r"0\.125"):
            mg.grad(lambda x: np.sin(x))(1.0)


@pytest.mark.parametrize("number", [2.5, 2])
def test_as_array_gives_a_number_the_same_dtype_under_jit(number):
    def f(k):
        k = extend.as_array(k)
        return k * np.ones(2, np.float32), ~(k > 0)

    compiled = mg.jit(f)
    for _ in range(2):
        product, flag = compiled(number)
        assert (product.dtype, flag) == (np.float64, False)


def test_as_array_takes_any_sequence():
    assert_array_equal(
        extend.as_array(collections.deque([1.0, 2.0])), np.array([1.0, 2.0]), strict=True
    )


def test_cast_takes_any_spelling_of_a_dtype():
    assert extend.cast(np.array([1 + 2j]), np.float32).dtype == np.float32


def test_sum_to_shape_refuses_a_shape_that_does_not_broadcast():
    with pytest.raises(ValueError, match="does not broadcast"):
        extend.sum_to_shape(np.ones((2, 3)), (2,))
