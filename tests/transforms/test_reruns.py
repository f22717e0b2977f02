"""A transform that runs the function again raises if the runs differ, and bounds its memory."""

import itertools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minigrad as mg
from minigrad.transforms import basis

ORIGIN = {"a": np.zeros(3), "b": np.zeros(3)}
RERUNS = {
    "forward": lambda f: mg.jacobian(f, mode="forward"),
    "auto": lambda f: mg.jacobian(lambda p: f(p) * np.ones(10)),
    "hessian": mg.hessian,
    "checkpoint": lambda f: mg.grad(mg.checkpoint(f)),
    "jit": lambda f: mg.jit(mg.hessian(f)),
}
every_rerun = pytest.mark.parametrize("transform", RERUNS.values(), ids=RERUNS)
LARGE = np.random.default_rng(0).normal(size=(3000, 3))
MASKED = np.where(LARGE > 2, -np.inf, LARGE)


def swapped(a):
    a = a.copy()
    a[[1001, 1002]] = a[[1002, 1001]]
    return a


# The two runs of each have equal outputs at the origin.
CHANGES = {
    "number": lambda a, b, first: (-1.0 if first else -2.0) * a * b,
    "integer": lambda a, b, first: (-1 if first else -2) * a * b,
    "array": lambda a, b, first: np.roll([1.0, 2.0, 3.0], first) * a * b,
    "function": lambda a, b, first: np.sin(a) * b if first else -np.sin(a) * b,
    "operand": lambda a, b, first: a * b + (a if first else b) * a,
    "index": lambda a, b, first: a[int(first)] * b,
    "slice": lambda a, b, first: a[first : first + 2] * b[0],
    "mask": lambda a, b, first: np.where([first, not first, True], a, 0) * b,
    "keyword": lambda a, b, first: np.sum(np.outer(a, b), axis=int(first))[0],
    "moved entries": lambda a, b, first: ((LARGE if first else swapped(LARGE)) * a * b)[1001],
    "moved among infinities": lambda a, b, first: (
        np.exp((MASKED if first else swapped(MASKED)) + a)[1001] * b
    ),
}


@every_rerun
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_runs_that_differ_are_refused_though_their_outputs_agree(transform, change):
    runs = itertools.count()

    def f(p):
        return np.sum(change(p["a"], p["b"], next(runs) == 0))

    with pytest.raises(mg.RuleError, match="other c"):
        transform(f)(ORIGIN)


def test_the_advice_for_a_function_that_draws():
    rng, x = np.random.default_rng(0), np.ones(20)

    def f(x, noise=None):
        return (rng.normal() if noise is None else noise) * np.sum(x) ** 2

    with pytest.raises(mg.RuleError, match=r"(?s)f gave other outputs.*reverse"):
        mg.hessian(f)(x)
    assert_allclose(mg.hessian(f)(x, 3.0), np.full((20, 20), 6.0))
    once = mg.jacobian(mg.grad(f), mode="reverse")(x)
    assert_allclose(once, np.full((20, 20), once[0, 0]))


@every_rerun
def test_what_does_not_reach_the_output_may_differ(transform):
    runs = itertools.count()

    def f(p, noise=0.0):
        if (run := next(runs)) == 0:
            np.linalg.norm(p["a"] + 1)
        scale = LARGE * (1 + run % 2 * 2e-16)  # as if summed in another order
        return np.sum(mg.primitive(lambda x: x * x)(scale @ p["a"])) + np.sum(p["b"] * p["a"])

    if transform is RERUNS["jit"]:
        transform = mg.hessian
    got = transform(f)(ORIGIN)
    want = transform(lambda p: np.sum((LARGE @ p["a"]) ** 2) + p["b"] @ p["a"])(ORIGIN)
    assert_allclose(mg.tree.leaves(got), mg.tree.leaves(want))


def test_a_call_that_is_constant_only_where_its_argument_moves():
    jacobian = mg.jacobian(lambda a, b: 2 * np.sign(a) * b, (0, 1), mode="forward")
    assert jacobian(-3.0, 1.0) == (0, -2)


def test_a_checkpoint_sees_a_python_number_both_times():
    assert mg.grad(mg.checkpoint(lambda b: ((b > 0) + (b > 1)) * b))(2.0) == 2


def test_threads_may_take_their_turns_in_any_order():
    rng = np.random.default_rng(0)

    def f(x):
        out = np.zeros_like(x, shape=20)
        with ThreadPoolExecutor(1) as pool:
            list(pool.map(lambda i: out.__setitem__(i, LARGE[i] @ x), rng.permutation(20)))
        return out

    assert_allclose(mg.jacobian(f)(np.ones(3)), LARGE[:20])


def peak_of(f, x):
    tracemalloc.start()
    try:
        return f(x), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_batches_go_by_the_memory_of_the_whole_pass(mode, monkeypatch):
    monkeypatch.setattr(basis, "BUDGET", 2**21)
    x = np.linspace(0, 1, 100)  # each step of the pass holds 80 kB, and all columns of it 8 MB
    slopes = mg.grad(lambda x: np.sum(np.exp(-((x[:, None] - x) ** 2))))
    hessian, peak = peak_of(mg.jacobian(slopes, mode=mode), x)
    gap = x[:, None] - x
    pairs = (4 - 8 * gap**2) * np.exp(-(gap**2))
    assert_allclose(hessian, pairs - np.diag(pairs.sum(axis=1)), atol=1e-10)
    assert peak < 4e6


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_large_result_is_held_once(mode, monkeypatch):
    monkeypatch.setattr(basis, "BUDGET", 2**19)
    jacobian, peak = peak_of(mg.jacobian(np.cumsum, mode=mode), np.ones(800))
    assert (jacobian == np.tri(800)).all() and jacobian.flags.writeable
    assert peak < 1.3 * jacobian.nbytes


def test_a_long_loop_of_small_steps_takes_few_runs():
    runs = []

    def f(x):
        runs.append(1)
        for _ in range(200):
            x = 0.5 * x + 1
        return x

    assert_allclose(mg.jacobian(f, mode="forward")(np.ones(200)), 0.5**200 * np.eye(200))
    assert len(runs) == 2


@pytest.mark.parametrize("outer", [mg.jit, lambda f: lambda x: mg.jvp(f, (x,), (x,))[0]])
def test_batches_are_joined_inside_another_transform(outer, monkeypatch):
    monkeypatch.setattr(basis, "BUDGET", 1000)
    x = np.arange(11.0)
    assert_allclose(outer(mg.hessian(lambda x: np.sum(x**3)))(x), np.diag(6 * x))
