"""`vmap` against a Python loop. test_rules.py covers each function's batch rule."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg

A = np.random.default_rng(0).normal(size=(3, 4))
B = np.random.default_rng(1).normal(size=(4, 3))


def test_axes():
    f = lambda a, b: a * b + np.sum(a)  # noqa: E731
    want = np.stack([f(a, b) for a, b in zip(A, B.T, strict=True)])
    assert_allclose(mg.vmap(f, (0, 1))(A, B), want)
    assert_allclose(mg.vmap(f, [-2, -1], out_axes=-1)(A, B), want.T)
    assert_allclose(mg.vmap(f, (0, None))(A, 2.0), [f(a, 2.0) for a in A])
    assert_allclose(mg.vmap(f)(A, b=B.T), want)


def test_trees():
    def f(p, label):
        return {"y": p["a"] @ p["b"], "shared": p["b"], "one": 1.0, "label": label}

    out_axes = {"y": 0, "shared": None, "one": 0, "label": 0}
    got = mg.vmap(f, ({"a": 0, "b": None}, 0), out_axes)({"a": A, "b": B}, "text")
    assert_allclose(got["y"], A @ B)
    assert_array_equal(got["shared"], B)
    assert_array_equal(got["one"], np.ones(3))
    assert got["label"] == "text"


def test_nests_with_closures():
    outer = mg.vmap(lambda a: mg.vmap(lambda b: a - b)(B[0]))(A[0])
    assert_array_equal(outer, A[0][:, None] - B[0])


def test_composes_with_every_transform():
    loss = lambda w, x: np.tanh(w @ x)  # noqa: E731
    w = B[:, 0]
    slopes = (1 - np.tanh(A @ w) ** 2)[:, None] * A
    assert_allclose(mg.vmap(mg.grad(loss), (None, 0))(w, A), slopes)
    assert_allclose(mg.jacobian(mg.vmap(loss, (None, 0)))(w, A), slopes)
    assert_allclose(mg.jvp(lambda w: mg.vmap(loss, (None, 0))(w, A), (w,), (w,))[1], slopes @ w)
    assert_allclose(
        mg.vmap(mg.jit(mg.hessian(loss)), (None, 0))(w, A)[1], mg.hessian(loss)(w, A[1])
    )


def test_runs_the_function_once_and_returns_new_arrays():
    calls = []
    got = mg.vmap(lambda x: calls.append(x.shape) or x)(A)
    assert calls == [(4,)]
    assert not np.shares_memory(got, A)


def test_comparisons_and_indices_stay_batched():
    got = mg.vmap(lambda x: x[np.argmax(x)] + np.sum(x > 0))(A)
    assert_array_equal(got, A.max(1) + (A > 0).sum(1))


def test_writes():
    def f(x):
        out = np.zeros_like(x)
        out[1:] = x[:-1]
        out[np.argmin(x)] = 5.0
        out[out < 0] = 0.0
        return out

    assert_array_equal(mg.vmap(f)(A), [f(x) for x in A])


def test_an_empty_batch():
    assert mg.vmap(mg.grad(lambda x: np.sum(x.reshape(-1, 2) ** 2)))(np.ones((0, 4))).shape == (
        0,
        4,
    )


def test_a_function_with_no_batch_rule_is_looped_over_and_one_with_is_not():
    calls, rules = [], mg.RuleSet()
    f = mg.primitive(lambda x: calls.append(x.shape) or math.fsum(x))
    rules.rrule(f)(lambda x: (f(x), lambda dy: (dy * np.ones(x.shape),)))
    with mg.using(rules):
        assert_allclose(mg.vmap(f)(A), A.sum(1))
        assert calls == [(4,)] * 3
        rules.batch(f)(lambda batched, x: x.sum(1))
        assert_allclose(mg.vmap(f)(A), A.sum(1))
        assert len(calls) == 3
        rules.batch(f)(lambda batched, x: x.sum(0))
        with pytest.raises(mg.RuleError, match="batch axis first"):
            mg.vmap(f)(A)


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: mg.vmap(np.add)(A, B), "argument 0 has 3, argument 1 has 4"),
        (lambda: mg.vmap(len)({"a": A, "b": 1.0}), r"argument 0\['b'\] is a float"),
        (lambda: mg.vmap(np.sin, 2)(A), "no axis 2"),
        (lambda: mg.vmap(np.sin, None)(A), "nothing to batch"),
        (lambda: mg.vmap(np.sin, (0, 0))(A), "in_axes"),
        (lambda: mg.vmap(np.sin, out_axes=None)(A), "differs between examples"),
        (lambda: mg.vmap(np.sin, out_axes=2)(A), "out of range"),
        (lambda: mg.vmap(lambda x: x if x > 0 else -x)(A[0]), r"np\.where"),
        (lambda: mg.vmap(mg.grad(lambda x: x if x > 0 else -x))(A[0]), r"np\.where"),
        (lambda: mg.vmap(lambda x: x[x > 0])(A), r"np\.where"),
        (lambda: mg.vmap(np.nonzero)(np.tri(2)), "differ between examples"),
    ],
)
def test_errors(call, pattern):
    with pytest.raises(mg.BatchingError, match=pattern):
        call()
