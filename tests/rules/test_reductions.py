"""Reductions, scans and their kin at awkward points, against closed forms."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recordings import Runs

import minigrad as mg
from minigrad.errors import BatchingError, InputError

NAN, INF = np.nan, np.inf


def assert_jacobian(f, x, expected):
    """In both modes, eager, compiled and batched."""
    x = np.array(x, float)
    for mode in ("forward", "reverse"):
        jacobian = mg.jacobian(f, mode=mode)
        for got in (jacobian(x), mg.jit(jacobian)(x), mg.vmap(jacobian)(x[None])[0]):
            assert_allclose(got, expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("x", [[2, 0, 3, 5], [0, 2, 0, 5], [0, 0, 0, 5], [0, 0, 0, 0]])
def test_products_are_right_at_zeros_to_third_order(x):
    x = np.array(x, float)

    def derivative(order, length):
        expected = np.zeros((4,) * order)
        for taken in itertools.permutations(range(length), order):
            expected[taken] = math.prod(x[i] for i in range(length) if i not in taken)
        return expected

    for f, lengths in ((np.prod, [4]), (lambda x: np.cumprod(x).sum(), [1, 2, 3, 4])):
        for order, mode in enumerate(("reverse", "forward", "reverse"), start=1):
            f = mg.jacobian(f, mode=mode)
            assert_allclose(f(x), sum(derivative(order, n) for n in lengths))


@pytest.mark.parametrize("f", [np.prod, np.cumprod, np.sort, np.median, np.maximum.accumulate])
def test_a_compiled_gradient_has_no_branch_on_data(f):
    recordings = Runs()

    def loss(x):
        recordings.note.write(".")
        return np.sum(f(x) ** 2)

    compiled = mg.jit(mg.grad(loss))
    for x in np.array([[1.0, 2, 3], [3, 0, -1], [0, 5, 0]]):
        assert_allclose(compiled(x), mg.grad(lambda x: np.sum(f(x) ** 2))(x))
    assert len(recordings) == 1


@pytest.mark.parametrize("f", [np.max, np.amax, np.nanmax, np.maximum.reduce, np.fmax.reduce])
def test_ties_share_equally(f):
    assert_jacobian(f, [3, 1, 3, 3], [1 / 3, 0, 1 / 3, 1 / 3])
    where = [True, False, True]
    assert_jacobian(lambda x: f(x, initial=3, where=where), [3, 3, 1], [1 / 2, 0, 0])


def test_ties_of_a_running_extreme_share_equally():
    hits = np.array([[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [1, 1, 0, 0, 0], [1, 1, 0, 1, 0]])
    expected = [*(hits / hits.sum(1, keepdims=True)), [0, 0, 0, 0, 1]]
    assert_jacobian(np.minimum.accumulate, [2, 2, 5, 2, 1], expected)


def test_nans_are_skipped_where_numpy_skips_them():
    x = [NAN, 1, 4, NAN, 2]
    assert_jacobian(np.nanmax, x, [0, 0, 1, 0, 0])
    assert_jacobian(np.nanmedian, x, [0, 0, 0, 0, 1])
    assert_jacobian(np.nanprod, x, [0, 8, 2, 0, 4])
    assert_jacobian(np.nanvar, x, np.array([0, -4, 5, 0, -1]) * 2 / 9)
    assert_jacobian(lambda x: np.fmax.accumulate(x)[1:], x, np.eye(5)[[1, 2, 2, 2]])


@pytest.mark.parametrize(
    "f", [np.max, np.ptp, np.median, np.std, np.maximum.accumulate, lambda x: np.quantile(x, 0.1)]
)
def test_a_nan_result_has_a_nan_derivative(f):
    x = np.array([1.0, NAN, 2.0, 3.0])
    with np.errstate(invalid="ignore"):
        assert np.isnan(mg.grad(lambda x: np.sum(f(x)))(x)).any()
        assert np.isnan(mg.jvp(f, (x,), (np.ones(4),))[1]).any()


def test_an_infinite_tangent_of_a_loser_does_not_reach_the_maximum():
    assert mg.jvp(np.max, (np.array([0.0, 1.0]),), (np.array([INF, 2.0]),))[1] == 2


@pytest.mark.parametrize("f", [np.std, np.nanstd])
@pytest.mark.parametrize("value", [2.0, 0.1])
def test_std_has_slope_zero_at_zero(f, value):
    assert_jacobian(f, [value] * 3, [0, 0, 0])


def test_hypot_has_slope_zero_at_zero():
    assert_jacobian(np.hypot.reduce, [0, 0], [0, 0])


@pytest.mark.parametrize("top", [1e3, -1e3, 1e300])
def test_logaddexp_is_stable(top):
    x = [top, -INF, top]
    assert_jacobian(np.logaddexp.reduce, x, [0.5, 0, 0.5])
    assert_jacobian(np.logaddexp.accumulate, x, [[1, 0, 0], [1, 0, 0], [0.5, 0, 0.5]])


def test_logaddexp_recovers_from_leading_infinities():
    assert_jacobian(lambda x: np.logaddexp.accumulate(x)[-1], [-INF, -INF, 0], [0, 0, 1])


@pytest.mark.parametrize("f", [np.mean, np.max, np.nanmean, lambda x: np.var(x, mean=0) / 2])
def test_float16_counts_past_its_own_range(f):
    g = mg.grad(f)(np.ones(2**17, np.float16))
    assert g.dtype == np.float16
    assert_allclose(g, 2.0**-17)


@pytest.mark.parametrize(
    "f",
    [
        *(np.sum, np.prod, np.cumsum, np.cumprod, np.sort, np.nansum, np.diff, np.unique),
        *(np.logaddexp.reduce, np.hypot.accumulate, np.maximum.accumulate, np.power.accumulate),
        lambda x: np.max(x, initial=1.0),
    ],
)
@pytest.mark.parametrize("shape", [(0,), (0, 2), (2, 0)])
def test_empty_arrays(f, shape):
    x = np.zeros(shape)
    y, pullback = mg.vjp(f, x)
    np.testing.assert_array_equal(y, f(x), strict=True)
    assert pullback(np.ones_like(y))[0].shape == shape
    np.testing.assert_array_equal(mg.jvp(f, (x,), (x,))[1], np.zeros_like(y), strict=True)


def test_quantile_slope_in_q_is_one_sided_at_the_ends():
    data = np.array([1.0, 7.0, 3.0])
    assert_jacobian(lambda q: np.quantile(data, q), [0, 0.25, 1], np.diag([4, 4, 8]))


def test_median_beside_infinities():
    assert mg.value_and_grad(np.median)(np.array([1.0, INF, -INF]))[0] == 1


def test_interp_at_and_beyond_its_knots():
    xp, fp = [0.0, 1.0, 3.0], [0.0, 2.0, 3.0]
    x = [-INF, 0, 1, 3, 4]
    assert_jacobian(lambda x: np.interp(x, xp, fp), x, np.diag([0, 2, 0.5, 0.5, 0]))
    assert_jacobian(
        lambda f: np.interp([1.0, 2.0], [0, 1, 1, 2, 2], f), range(5), np.eye(5)[[2, 4]]
    )


def test_partition_of_a_long_row_is_numpys_own():
    x, dy = np.random.default_rng(0).normal(size=(2, 2000))
    y, pullback = mg.vjp(lambda x: np.partition(x, 700), x)
    np.testing.assert_array_equal(y, np.partition(x, 700))
    np.testing.assert_array_equal(pullback(dy)[0][np.argsort(x)], dy[np.argsort(y)])


def test_convolve_needs_linear_memory():
    gradient = mg.grad(lambda a, v: np.sum(np.convolve(a, v) ** 2), argnums=(0, 1))
    gradient(np.ones(2), np.ones(2))
    x = np.ones(2000)
    tracemalloc.start()
    gradient(x, x)
    mg.vmap(gradient, in_axes=(0, None))(np.stack([x, x]), x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * x.nbytes


def test_corrcoef_keeps_its_curvature_at_perfect_correlation():
    x = np.array([0.1, 0.7, 0.2, 0.9])
    centred = x - x.mean()
    across = np.eye(4) - 1 / 4 - np.outer(centred, centred) / (centred @ centred)
    hessian = mg.hessian(lambda y: np.corrcoef(x, y)[0, 1])(x)
    assert_allclose(hessian, -across / (centred @ centred), atol=1e-12)


@pytest.mark.parametrize("f", [np.roots, lambda p: np.polymul(p, [1.0, 2.0])])
def test_a_leading_zero_is_not_dropped_with_its_derivative(f):
    with pytest.raises(InputError, match="drop its derivative"):
        mg.jacobian(f)(np.array([0.0, 1.0, 2.0]))


def test_bincount_of_batched_labels_needs_a_length():
    def slopes(minlength):
        gradient = mg.grad(lambda w, labels: np.bincount(labels, w, minlength)[1])
        return mg.vmap(gradient)(np.ones((2, 2)), np.array([[0, 1], [1, 2]]))

    assert_allclose(slopes(3), [[0, 1], [1, 0]])
    with pytest.raises(BatchingError, match="minlength"):
        slopes(0)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.max(x, where=x > 0),
        lambda x: np.max(x[:0]),
        lambda x: np.sum(x, axis=1),
        lambda x: np.cumprod(x, axis=1),
        lambda x: np.add.accumulate(x[None], axis=None),
        lambda x: np.subtract.reduce(x[None], axis=None),
        lambda x: np.add.reduceat(x, [0, 3]),
        lambda x: np.var(x, ddof=1, correction=1),
        lambda x: np.average(x, weights=x - 2),
        lambda x: np.average(x, weights=[1, 2]),
        lambda x: np.cov(x, aweights=-x),
        lambda x: np.cov(x, fweights=x / 2),
        lambda x: np.quantile(x, x[1]),
        lambda x: np.quantile(x, 0.5, method="best"),
        lambda x: np.quantile(x, 0.5, weights=x),
        lambda x: np.sort(x, kind="best"),
        lambda x: np.bincount([0, -1, 1], x),
        lambda x: np.histogram(x, [2, 1]),
        lambda x: np.gradient(x, [0, 1]),
        lambda x: np.convolve(x, x, "best"),
        lambda x: np.convolve(x, []),
        lambda x: np.interp(x, x, x[1:]),
        lambda x: np.interp(x, x, x, period=0),
    ],
)
def test_what_numpy_refuses_is_refused_alike(f):
    x = np.array([1.0, 2.0, 3.0])
    with pytest.raises(Exception) as refusal:
        f(x)
    with pytest.raises(refusal.type):
        mg.vjp(f, x)
    with pytest.raises(refusal.type):
        mg.vmap(f)(x[None])
