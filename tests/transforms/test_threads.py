"""Threads that the function starts give the right derivative, or an error."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minigrad as mg
import minigrad.numpy as mnp

W = np.linspace(0.5, 2.0, 24)
SLOPES = {
    "grad": mg.grad,
    "jvp": lambda f: lambda w: mg.vmap(lambda v: mg.jvp(f, (w,), (v,))[1])(np.eye(len(w))),
    "vmap": lambda f: lambda w: mg.vmap(mg.grad(f))(np.stack([w, w]))[1],
    "checkpoint": lambda f: mg.grad(mg.checkpoint(f)),
}
every_transform = pytest.mark.parametrize("slope", SLOPES.values(), ids=SLOPES)


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def in_threads(task, items):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(task, items))


def in_a_thread(task):
    return in_threads(lambda _: task(), [None])[0]


def entries(out, w, i):
    out[i] = w[i] ** 2


def through_a_view(out, w, i):
    row = out.reshape(6, 4).T[i % 4]
    row[i // 4] += w[i] * w[i]


def scattered(out, w, i):
    np.add.at(out, i % 2, w[i] ** 2)


@every_transform
@pytest.mark.parametrize("task", [entries, through_a_view, scattered])
def test_threads_fill_one_array(slope, task):
    def f(w):
        out = np.zeros_like(w)
        out[:] = 0.0
        in_threads(lambda i: task(out, w, i), range(len(w)))
        out /= 2
        return out.sum()

    assert_allclose(slope(f)(W), W)


@every_transform
def test_two_threads_may_not_update_one_entry(slope):
    def f(w):
        total, both = np.zeros_like(w), threading.Barrier(2, timeout=60)

        def add():
            with suppress(mg.TracedWriteError):  # as a bare thread would only print it
                total[0] += w[0]
            both.wait()

        in_threads(lambda _: add(), range(2))
        return total.sum()

    with pytest.raises(mg.TracedWriteError, match="two threads"):
        slope(f)(W)


@every_transform
def test_a_thread_that_has_the_context_has_everything(slope):
    def part(w):
        out = mnp.zeros(len(w))
        out[:] = mg.checkpoint(np.square)(w)
        return out.sum()

    def f(w):
        tasks = [(copy_context(), half) for half in np.split(w, 2)]
        return sum(in_threads(lambda task: task[0].run(part, task[1]), tasks))

    assert_allclose(slope(f)(W), 2 * W)


@every_transform
def test_ignore_around_a_thread_is_refused_and_its_advice_works(slope):
    def around(w):
        with mg.ignore():
            scale = in_a_thread(lambda: w * w)
        return np.sum(scale * w)

    def as_a_call(w):
        return np.sum(mg.ignore(lambda: in_a_thread(lambda: w * w)) * w)

    def inside(w):
        return sum(in_threads(lambda x: mg.ignore()(lambda: x * x)() * x, list(w)))

    with pytest.raises(mg.InputError, match="cannot tell"):
        slope(around)(W)
    for f in (as_a_call, inside):
        assert_allclose(slope(f)(W), W * W)


def appended(w, task):
    squares = []
    mg.ignore(lambda: in_threads(task(lambda i: squares.append(w[i] ** 2)), range(len(w))))
    return sum(squares) * w.sum()


def written(w, task):
    squares = np.zeros_like(w)
    mg.ignore(lambda: in_threads(task(lambda i: entries(squares, w, i)), range(len(w))))
    return squares.sum() * w.sum()


@every_transform
@pytest.mark.parametrize("f", [appended, written])
def test_what_threads_store_during_a_call_of_ignore_is_not_silently_differentiated(slope, f):
    with pytest.warns(mg.DerivativeWarning, match="inside the function that the thread runs"):
        slope(lambda w: f(w, lambda task: task))(W)


@every_transform
@pytest.mark.parametrize("f", [appended, written])
def test_ignore_inside_each_task_cuts_what_it_stores(slope, f):
    assert_allclose(slope(lambda w: f(w, mg.ignore()))(W), W @ W)


def test_float_works_in_a_task_that_opens_the_block():
    def f(w):
        return np.dot(in_threads(mg.ignore()(lambda i: float(w[i])), range(len(w))), w)

    assert_allclose(mg.grad(f)(W), W)


def test_threads_whose_results_ignore_returns_are_quiet_at_second_order():
    def f(w):
        tail = w[1:]
        for _ in range(3):
            scale = mg.ignore(lambda: in_a_thread(lambda: np.real(w) @ w + tail.sum()))
        return scale * (w @ w) + tail.sum()

    w = np.array([1.0, 2.0])
    for second in (mg.hessian(f), mg.jacobian(mg.grad(f), mode="reverse")):
        assert_allclose(second(w), 14 * np.eye(2))


@every_transform
@np.errstate(all="ignore")
def test_strong_zeros_and_debug_nans_in_and_around_a_thread(slope):
    @np.errstate(all="ignore")
    def masked(w):
        return np.sum(np.where(w > 1, np.sqrt(w - 1), 0.0))

    def inside(block):
        return lambda w: in_a_thread(lambda: block()(masked)(w))

    def around(block):
        return block()(lambda w: in_a_thread(lambda: masked(w)))

    for place in (inside, around):
        assert slope(place(mg.strong_zeros))(np.array([0.0, 5.0])).tolist() == [0, 0.25]
        with pytest.raises(mg.NaNError):
            slope(place(mg.debug_nans))(np.array([0.0, 5.0]))


@np.errstate(all="ignore")
def test_a_block_in_one_thread_leaves_the_others_alone():
    opened, done = threading.Event(), threading.Event()

    def hold():
        with mg.strong_zeros(), mg.ignore():
            opened.set()
            done.wait()

    def f(x):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(hold)
            opened.wait()
            try:
                return np.sqrt(x) * 0.0
            finally:
                done.set()

    assert np.isnan(mg.grad(f)(0.0))


@every_transform
def test_a_thread_makes_an_array_of_its_own(slope):
    def part(w):
        out = np.zeros_like(w)
        out[::2] = w[::2] ** 2
        out[1::2] += w[1::2] ** 2
        return out.sum()

    assert_allclose(slope(lambda w: sum(in_threads(part, np.split(w, 4))))(W), 2 * W)


def test_ignore_leaves_a_thread_alone_that_has_no_traced_value():
    def f(x):
        with mg.ignore():
            scale = in_a_thread(lambda: mg.primitive(np.square)(2.0) + mg.grad(np.sin)(0.0))
        return scale * x

    assert mg.grad(f)(1.0) == 5


def test_a_thread_cuts_what_a_non_differentiable_function_closes_over():
    assert mg.grad(lambda x: x * in_a_thread(mg.non_differentiable(lambda: x * x)))(3.0) == 9


def test_a_thread_follows_the_rules_of_the_transform():
    rules = mg.RuleSet()
    rules.scalar_rule(np.sin, lambda y, x: 5.0)
    with mg.using(rules):
        assert mg.grad(lambda x: in_a_thread(lambda: np.sin(x)))(0.0) == 5


def test_a_gradient_taken_in_a_thread_keeps_the_curvature_of_a_squared_abs():
    assert mg.grad(lambda x: in_a_thread(lambda: mg.grad(lambda y: abs(y) ** 2)(x)))(0.0) == 2
