"""The rule checkers must catch each kind of wrong rule, and pass the right ones."""

import operator

import numpy as np
import pytest

import minigrad as mg
from minigrad.testing import check_frule, check_rrule

X = np.array([0.3, -0.7, 1.1])
W = np.array([1.5, 0.4, -0.9])
A = np.array([[2.0, 0.3, -0.1], [0.2, 1.5, 0.4], [0.1, -0.6, 3.0]])
NONE, ZERO = mg.DoesNotExist(), mg.Zero()
both_checks = pytest.mark.parametrize("check", [check_frule, check_rrule])


@mg.primitive
def pair(x, w, n, *, scale=1.0):
    return scale * w * x**n, np.sin(x)


def frule(tangents, x, w, n, *, scale=1.0):
    dx, dw, _ = tangents
    return pair(x, w, n, scale=scale), (
        scale * (n * w * x ** (n - 1) * dx + x**n * dw),
        np.cos(x) * dx,
    )


def cotangents(dy, x, w, n, scale=1.0):
    dx = scale * n * w * x ** (n - 1) * dy[0] + np.cos(x) * dy[1]
    return dx, mg.Thunk(lambda: scale * x**n * dy[0]), NONE


def rrule(x, w, n, *, scale=1.0):
    return pair(x, w, n, scale=scale), lambda dy: cotangents(dy, x, w, n, scale)


def plugin(func, forward=None, reverse=None):
    rules = mg.RuleSet("suspect")
    for register, rule in ((rules.frule, forward), (rules.rrule, reverse)):
        if rule:
            register(func)(rule)
    return mg.using(rules)


def with_pullback(pullback):
    return lambda x, w, n: (pair(x, w, n), lambda dy: pullback(dy, x, w, n))


def with_entry(i, change):
    def pullback(*call):
        return tuple(change(c) if k == i else c for k, c in enumerate(cotangents(*call)))

    return with_pullback(pullback)


def after(action):
    def pullback(dy, x, w, n):
        dx, dw, dn = cotangents(dy, x, w, n)
        result = dx, dw.compute(), dn
        action(dy, x, w)
        return result

    return with_pullback(pullback)


def overwrite(x):
    if isinstance(x, np.ndarray):
        x[0] = 0


def spends_its_slope(x, w, n):
    slope = np.ones(3)

    def pullback(dy):
        dx, dw, dn = cotangents(dy, x, w, n)
        dx, slope[:] = dx * slope, 2
        return dx, dw, dn

    return pair(x, w, n), pullback


WRONG_RRULES = {
    "the primal: output.1.": lambda x, w, n: ((w * x**n, np.cos(x)), rrule(x, w, n)[1]),
    "the primal: for its result": lambda x, w, n: (w * x**n, rrule(x, w, n)[1]),
    "its form: .* not a pair": lambda x, w, n: x,
    "its form: .* in place of a pullback": lambda x, w, n: (pair(x, w, n), x),
    "its form: .*ZeroDivisionError": with_entry(0, lambda dx: 1 / 0),
    "count: 2 cotangents for 3": with_pullback(lambda *call: cotangents(*call)[:2]),
    "count: no tuple": with_pullback(lambda *call: cotangents(*call)[0]),
    "shape: argument 0": with_entry(0, lambda dx: dx[None]),
    "shape: argument 1": with_entry(1, lambda dw: None),
    "finite differences: by argument 0": with_entry(0, lambda dx: 1.001 * dx),
    "finite differences: by argument 0,": with_entry(0, lambda dx: dx * np.nan),
    "finite differences: by argument 1": with_entry(1, lambda dw: ZERO),
    "finite differences: by argument 1,": with_entry(1, lambda dw: NONE),
    "DoesNotExist: argument 2 .* Zero": with_entry(2, lambda dn: ZERO),
    "DoesNotExist: argument 2 .* float": with_entry(2, lambda dn: 0.0),
    r"Zero\(\): Zero\(\) for output.1. raised": after(lambda dy, x, w: dy[1].shape),
    r"Zero\(\): .* not taken as zeros": with_pullback(
        lambda dy, *args: (ZERO, ZERO, NONE) if dy[0] is ZERO else cotangents(dy, *args)
    ),
    "unchanged dy: it wrote into dy.0.": after(lambda dy, x, w: overwrite(dy[0])),
    "unchanged inputs: it wrote into argument 1": after(lambda dy, x, w: overwrite(w)),
    "a reusable pullback: .* argument 0": spends_its_slope,
    "second order: by argument 0": with_pullback(
        lambda dy, x, w, n: cotangents(dy, mg.stop_gradient(x), w, n)
    ),
    "second order: by the cotangent of output": with_pullback(
        lambda dy, *args: cotangents(mg.stop_gradient(dy), *args)
    ),
    "second order: .*TracedConversionError": after(lambda dy, x, w: float(x[0])),
}


def with_tangent(change):
    def rule(tangents, *args):
        y, dy = frule(tangents, *args)
        return y, change(dy, tangents, *args)

    return rule


WRONG_FRULES = {
    "the primal: output.0.": lambda t, x, w, n: frule(t, x, w + 1, n),
    "count": with_tangent(lambda dy, *_: dy[0]),
    "shape: output.0.": with_tangent(lambda dy, *_: (np.sum(dy[0]), dy[1])),
    "finite differences: by argument 1": lambda t, *args: frule((t[0], -t[1], t[2]), *args),
    "its form: .*argument 0 alone": with_tangent(lambda dy, t, *_: t[1].shape and dy),
    "linearity": lambda t, *args: frule(t if t[0] is ZERO else (t[0], ZERO, NONE), *args),
    "unchanged tangents": with_tangent(lambda dy, t, *_: overwrite(t[0]) or dy),
    "unchanged inputs: .* argument 0": with_tangent(lambda dy, t, x, *_: overwrite(x) or dy),
    "second order: by argument 1": lambda t, x, w, n: frule(t, x, mg.stop_gradient(w), n),
}


@pytest.mark.parametrize("message", WRONG_RRULES)
def test_a_wrong_rrule_is_caught(message):
    x, w = X.copy(), W.copy()
    with (
        plugin(pair, reverse=WRONG_RRULES[message]),
        pytest.raises(AssertionError, match=f"fails the check of {message}"),
    ):
        check_rrule(pair, x, w, 3)
    assert (x == X).all() and (w == W).all()


@pytest.mark.parametrize("message", WRONG_FRULES)
def test_a_wrong_frule_is_caught(message):
    with (
        plugin(pair, forward=WRONG_FRULES[message]),
        pytest.raises(AssertionError, match=f"fails the check of {message}"),
    ):
        check_frule(pair, X, W, 3)


@both_checks
def test_modes_that_differ_by_less_than_finite_differences_can_see(check):
    with (
        plugin(pair, frule, with_entry(0, lambda dx: (1 + 1e-7) * dx)),
        pytest.raises(AssertionError, match=r"adjoint modes: .* argument 0"),
    ):
        check(pair, X, W, 3)


def test_a_forgotten_conjugate_and_a_forgotten_transpose():
    with plugin(np.exp, reverse=lambda x: (np.exp(x), lambda dy: (dy * np.exp(x),))):
        check_rrule(np.exp, X)
        with pytest.raises(AssertionError, match="finite differences"):
            check_rrule(np.exp, X + 1j * W)
    product, rules = mg.primitive(lambda x: A @ x), mg.RuleSet()
    rules.linear_rule(product, lambda dy: A @ dy)
    with mg.using(rules), pytest.raises(AssertionError, match="finite differences"):
        check_rrule(product, X)


@both_checks
def test_a_function_with_no_rule_does_not_pass(check):
    with pytest.raises(AssertionError, match="takes this call"):
        check(pair, X, W, 3)
    with pytest.raises(AssertionError, match=r"mg\.primitive"):
        check(lambda x: x, X)
    with pytest.raises(mg.InputError, match=r"3\.0"):
        check(np.sin, 3)


@both_checks
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_right_rules_pass(check, dtype):
    with plugin(pair, frule, rrule):
        check(pair, X.astype(dtype), W.astype(dtype), n=3, scale=2.0)
        check(pair, 0.5, 2.0, 2)


def test_a_rule_for_one_mode_passes_alone():
    with plugin(pair, forward=frule):
        check_frule(pair, X, W, 3)
    with plugin(pair, reverse=rrule):
        check_rrule(pair, X, W, 3)


def test_a_tree_argument():
    f = mg.primitive(lambda p: p["x"] ** p["n"])

    def rule(n_cotangent):
        return lambda p: (
            f(p),
            lambda dy: ({"x": p["n"] * p["x"] ** (p["n"] - 1) * dy, "n": n_cotangent},),
        )

    with plugin(f, reverse=rule(NONE)):
        check_rrule(f, {"x": X, "n": 3})
    with plugin(f, reverse=rule(0)), pytest.raises(AssertionError, match=r"argument 0\['n'\]"):
        check_rrule(f, {"x": X, "n": 3})


@both_checks
def test_declared_gaps_pass(check):
    scaled, product, rules = (
        mg.primitive(lambda x, c: c * x),
        mg.primitive(lambda x, a: a @ x),
        mg.RuleSet(),
    )
    rules.scalar_rule(scaled, lambda y, x, c: c, None)
    rules.linear_rule(product, lambda dy, a: a.T @ dy)
    with mg.using(rules):
        check(scaled, X, 2.0)
        check(product, X, A)
    check(mg.non_differentiable(lambda x, *rest: 2 * x), X, "label", 3)
    check(mg.non_differentiable(lambda n: np.ones(n)), 3)


@both_checks
def test_a_subgraph_with_its_own_pullback(check):
    check(mg.subgraph(np.sin, lambda xs, ys, dys: (np.cos(xs[0]) * dys[0],)), X)
    with pytest.raises(AssertionError, match="finite differences"):
        check(mg.subgraph(np.sin, lambda xs, ys, dys: dys), X)


@both_checks
@pytest.mark.parametrize(
    ("func", "args", "kwargs"),
    [
        (np.multiply, (A, X), {}),
        (np.multiply, (X + 1j * W, 2.0), {}),
        (np.tanh, (X.astype(np.float32),), {}),
        (np.power, (X, 3), {}),
        (np.abs, (X + 1j * W,), {}),
        (np.sum, (A, 0), {"keepdims": True}),
        (np.mean, (A,), {"axis": 1}),
        (np.concatenate, ([X, W],), {}),
        (np.where, (X > 0, X, W), {}),
        (operator.getitem, (A, (slice(1, None), np.array([0, 0]))), {}),
        (np.linalg.solve, (A, X), {}),
        (np.linalg.slogdet, (A,), {}),
        (np.linalg.eigh, (A,), {}),
        (np.argmax, (X,), {}),
        (np.floor, (X,), {}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_built_in_rules_pass(check, func, args, kwargs):
    check(func, *args, **kwargs)
