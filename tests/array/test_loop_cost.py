"""A loop over entries allocates a whole array a fixed number of times, not once for each entry."""

import sys
import tracemalloc

import numpy as np
import pytest

import minigrad as mg
import minigrad.numpy

X = np.full((2000, 10), 0.5)


def whole_arrays_made(run):
    """Between any two calls or returns, see whether memory rose by the size of `X`."""
    count = floor = 0

    def sample(*event):
        nonlocal count, floor
        now, peak = tracemalloc.get_traced_memory()
        count += peak - floor > X.nbytes // 2
        floor = now
        tracemalloc.reset_peak()

    tracemalloc.start()
    sys.setprofile(sample)
    try:
        run()
    finally:
        sys.setprofile(None)
        tracemalloc.stop()
    return count


def fill(x, out, kept, i):
    out[i, 0] = out[i - 1, 0] * x[i, 1] + x[i, 2]


def update_rows(x, out, kept, i):
    out[i] += out[i - 1] * x[i]


def scatter(x, out, kept, i):
    np.add.at(out, ([i, i], [0, 0]), x[i, :2] ** 2)


def through_a_kept_view(x, out, kept, i):
    kept[1, i] += kept[1, i - 1] * x[i][0]


def through_new_views(x, out, kept, i):
    out.T[0, i] = out.reshape(-1)[i] * x.T[1, i]
    out.flat[i] = x[1:][i].sum() * x.flat[i]


ROUTES = {
    "reverse": lambda f: mg.grad(f)(X),
    "forward": lambda f: mg.jvp(f, (X,), (X,)),
    "forward over reverse": lambda f: mg.jvp(mg.grad(f), (X,), (X,)),
    "reverse over reverse": lambda f: mg.grad(lambda x: mg.grad(f)(x).sum())(X),
    "batched": lambda f: mg.vmap(mg.grad(f))(X[None]),
}


def loop(step, count):
    def f(x):
        out = minigrad.numpy.ones(x.shape)
        kept = out[::-1].T
        for i in range(1, count + 1):
            step(x, out, kept, i)
        return np.sum(out * out)

    return f


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "step", [fill, update_rows, scatter, through_a_kept_view, through_new_views]
)
def test_more_steps_make_no_more_copies(step, route):
    ROUTES[route](loop(step, 2))  # loads the rules
    short, long = (whole_arrays_made(lambda n=n: ROUTES[route](loop(step, n))) for n in (3, 5))
    assert 0 < long <= short


def test_the_count_sees_a_loop_that_does_copy():
    def step(x, out, kept, i):
        out[i, 0] = np.sum(out)

    short, long = (whole_arrays_made(lambda n=n: mg.grad(loop(step, n))(X)) for n in (3, 5))
    assert long > short


@pytest.mark.parametrize("step", [through_a_kept_view, through_new_views])
def test_views_of_a_large_array_give_the_right_slope(step):
    x, v = np.random.default_rng(0).uniform(size=(2, *X.shape))
    f = loop(step, 12)
    slope = (f(x + 1e-5 * v) - f(x - 1e-5 * v)) / 2e-5
    np.testing.assert_allclose([np.sum(mg.grad(f)(x) * v), mg.jvp(f, (x,), (v,))[1]], slope, 1e-6)
