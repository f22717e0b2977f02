"""Huge, tiny, singular and invalid inputs: a traced call is as careful as SciPy's own."""

import mpmath
import numpy as np
import pytest
import scipy.special
import scipy.stats
from minigrad_scipy import integrate, linalg, special, stats
from minigrad_scipy.spatial import distance
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg

SCALES = [np.float32(1e25), np.float32(1e-25), np.float64(1e200), np.float64(1e-200)]


def traced_value(f, *args):
    return mg.vjp(f, *args)[0]


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("unit", [1, 1j])
def test_the_norm_of_a_huge_or_tiny_vector(scale, unit):
    x, slope = scale * np.float32([3, 4]) * unit, np.array([0.6, 0.8]) * unit
    fast = mg.jit(mg.value_and_grad(linalg.norm))
    fast(np.ones_like(x))
    for y, gradient in (mg.value_and_grad(linalg.norm)(x), fast(x)):
        assert y.dtype == scale.dtype and gradient.dtype == x.dtype
        assert_allclose([y / scale, *gradient], [5, *slope], rtol=1e-6)
    assert_allclose(mg.jvp(linalg.norm, (x,), (x,))[1], 5 * scale, rtol=1e-6)
    assert_allclose(mg.vjp(linalg.norm, x)[1](scale)[0], scale * slope, rtol=1e-6)


@pytest.mark.parametrize("scale", SCALES)
def test_the_curvature_of_a_huge_or_tiny_norm(scale):
    hessian = mg.hessian(linalg.norm)(scale * np.float32([3, 4]))
    assert_allclose(hessian * scale, np.array([[16, -12], [-12, 9]]) / 125, rtol=1e-5)


def test_norms_of_rows_and_matrices_of_every_size():
    sizes = np.array([1e200, 1.0, 0.0, 1e-200])
    x = np.outer(sizes, [3, 4])
    for f in (mg.vmap(linalg.norm), lambda x: linalg.norm(x.T, 2, axis=0, keepdims=True)[0]):
        y, pullback = mg.vjp(f, x)
        assert_allclose(y, 5 * sizes)
        assert_allclose(pullback(np.ones(4))[0], np.outer(sizes > 0, [0.6, 0.8]))
    assert_allclose(traced_value(lambda x: linalg.norm(x, "fro"), x), 5e200)


def test_a_logarithm_of_a_sum_near_one():
    x, small = np.array([0.0, -40.0]), np.exp(-40.0)
    for f, want in [
        (special.logsumexp, small),
        (lambda x: special.logsumexp(x.astype(np.float32)), small),
        (lambda x: special.logsumexp(x + 0j), small),
        (lambda x: special.logsumexp(np.stack([x, x[::-1]]), axis=1), [small, small]),
        (lambda x: special.logsumexp(x, b=[1, -3]), -3 * small),
        (lambda x: special.logsumexp(x[[0, 0, 1]], b=[0.5, 0.5, 1]), small),
        (lambda x: special.logsumexp(x, b=[-1, 2], return_sign=True), [-2 * small, -1]),
        (special.log_softmax, [-small, -40]),
    ]:
        assert_allclose(traced_value(f, x), want, rtol=1e-6)
    assert_allclose(mg.grad(special.logsumexp)(x), [1, small], rtol=1e-14)


def rank_two(seed):
    a = np.random.default_rng(seed).normal(size=(3, 2))
    return a @ a.T


NORMAL_USES = [
    lambda cov: stats.multivariate_normal.logpdf(np.ones(3), None, cov),
    lambda cov: stats.multivariate_normal(cov=cov).pdf(np.ones(3)),
    lambda cov: stats.multivariate_normal(cov=cov).entropy(),
]


@pytest.mark.parametrize("f", NORMAL_USES)
def test_a_covariance_that_scipy_refuses(f):
    fast = mg.jit(mg.grad(f))
    fast(np.eye(3))
    for cov in (*map(rank_two, range(8)), np.diag([1, 1, 2e-10]), np.diag([1, 1, -1.0])):
        with pytest.raises(ValueError):
            scipy.stats.multivariate_normal(cov=cov)
        for g in (f, mg.grad(f), fast, lambda cov: mg.vmap(f)(np.stack([np.eye(3), cov]))):
            with pytest.raises(ValueError, match=r"singular|definite"):
                g(cov)
    for cov in (np.diag([1, 1, 3e-10]), rank_two(0) + 1e-3 * np.eye(3)):  # the latter as advised
        assert_allclose(traced_value(f, cov), f(cov), rtol=1e-10)


def test_a_singular_covariance_that_scipy_allows_has_no_derivative():
    normal, cov = stats.multivariate_normal, rank_two(0)
    factored = stats.Covariance.from_eigendecomposition((np.arange(3.0), np.linalg.eigh(cov)[1]))
    assert np.isfinite(normal(cov=cov, allow_singular=True).logpdf(np.zeros(3)))
    for f in (
        lambda t: normal.entropy(cov=t * cov),
        lambda t: normal(cov=t * cov, allow_singular=True).logpdf(np.zeros(3)),
        lambda t: normal.logpdf(np.zeros(3), t, factored),
    ):
        with pytest.raises(mg.MissingRuleError, match="singular"):
            mg.grad(f)(1.0)


def test_a_factored_covariance_keeps_its_digits():
    factor = np.array([[1.0, 0.0], [1.0, 1e-9]])
    cov, x = stats.Covariance.from_cholesky(factor), np.array([0.0, 2e-9])
    y, gradient = mg.value_and_grad(stats.multivariate_normal.logpdf)(x, None, cov)
    assert_allclose([y, *gradient], [-2 - np.log(2e-9 * np.pi), 2e9, -2e9])


def test_a_dirichlet_takes_what_scipy_takes():
    with pytest.raises(ValueError, match="greater than 0"):
        stats.dirichlet([1.0, -1.0])
    x = np.float32([0.1, 0.9])  # their sum is 1 in float32 only
    assert_allclose(traced_value(lambda a: stats.dirichlet.pdf(x, a), np.ones(2)), 1.0)


@pytest.mark.parametrize("assume_a", [None, "sym", "pos", "upper triangular"])
def test_an_ill_conditioned_system_warns(assume_a):
    a = np.array([[1.0, 1e-20], [1e-20, 1e-18]])
    with pytest.warns(linalg.LinAlgWarning):
        mg.grad(lambda a: linalg.solve(a, np.ones(2), assume_a=assume_a)[0])(a)


def test_lyapunov_equations_are_checked():
    with pytest.warns(RuntimeWarning, match="eigenvalue pair"):
        mg.vjp(linalg.solve_continuous_lyapunov, np.diag([1.0, -1.0]), np.eye(2))
    with pytest.raises(ValueError, match="infs or NaNs"):
        mg.vjp(linalg.solve_discrete_lyapunov, np.eye(2) / 2, np.full((2, 2), np.nan))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("f", "power"),
    [
        (stats.skew, 0),
        (stats.kurtosis, 0),
        (lambda x: stats.zscore(x)[0], 0),
        (lambda x: distance.pdist(x.reshape(2, 2), "cosine")[0], 0),
        (lambda x: integrate.simpson(np.float32([1, 3, 2, 5]), x=x), 1),
    ],
)
def test_a_change_of_units_changes_nothing(f, power, scale):
    x = np.array([1, 2, 4, 9], scale.dtype)
    y, gradient = mg.value_and_grad(f)(scale * x)
    assert_allclose(y, f(x) * scale**power, rtol=1e-4)
    assert_allclose(gradient, mg.grad(f)(x) * scale ** (power - 1), rtol=1e-4)


def test_a_cosine_distance_is_never_negative():
    x = np.random.default_rng(0).normal(size=(30, 3))
    assert traced_value(lambda x: distance.cdist(x, x, "cosine"), x).min() == 0


def voigt(x, sigma):
    z = (x + 0.5j) / (sigma * mpmath.sqrt(2))
    return mpmath.re(mpmath.exp(-z * z) * mpmath.erfc(-1j * z)) / sigma / mpmath.sqrt(2 * mpmath.pi)


@pytest.mark.parametrize(
    ("f", "exact", "points"),
    [
        (special.spence, lambda x: mpmath.polylog(2, 1 - x), [1e-18, 1e30]),
        (special.ellipk, mpmath.ellipk, [-1e30, 0.5]),
        (special.ellipe, mpmath.ellipe, [-1e30, 1 - 1e-15]),
        (special.digamma, mpmath.digamma, [-1500.3]),
        (lambda s: special.voigt_profile(2.0, s, 0.5), lambda s: voigt(2, s), [1e-9, 0.05, 0.06]),
        (lambda x: special.voigt_profile(x, 1.0, 0.5), lambda x: voigt(x, 1), [1e5]),
        (lambda x: scipy.special.lambertw(x).real, mpmath.lambertw, [-0.3, 1e-20, 1.0, 1e100]),
        (lambda x: scipy.special.lambertw(x, -1).real, lambda x: mpmath.lambertw(x, -1), [-0.1]),
        (lambda q: scipy.special.zeta(3.0, q), lambda q: mpmath.zeta(3, q), [2.5]),
    ],
)
def test_two_derivatives_far_out(f, exact, points):
    for x in points:
        with mpmath.workdps(80):
            step = mpmath.mpf(10) ** -25 * abs(x)
            want = [float(mpmath.re(mpmath.diff(exact, x, n, h=step))) for n in (1, 2)]
        assert_allclose([mg.grad(f)(x), mg.grad(mg.grad(f))(x)], want, rtol=1e-8)


def test_the_slope_of_digamma_far_left_takes_no_walk_from_zero():
    assert_allclose(mg.grad(special.digamma)(-1e15 - 0.5), np.pi**2)


def test_scipys_own_lambertw_under_vmap_and_jit():
    w = np.array([0.0, 0.5, 3.0])
    slopes = mg.jit(mg.vmap(mg.grad(lambda x: scipy.special.lambertw(x).real)))
    slopes(np.ones(3))
    assert_allclose(slopes(w * np.exp(w)), np.exp(-w) / (1 + w))


def test_a_nan_location_has_no_variance():
    assert_array_equal(traced_value(stats.norm.var, np.nan), np.nan)


FORM = np.array([[2.0, 1.0], [0.0, 3.0]])


@pytest.mark.parametrize(
    ("f", "form"),
    [
        (linalg.norm, np.eye(2)),
        (lambda r: linalg.norm(np.stack([r, [3e200, 4e200]]), axis=1)[0], np.eye(2)),
        (lambda r: distance.cdist(r[None], [[0, 0]])[0, 0], np.eye(2)),
        (lambda r: distance.pdist([r, -r], "minkowski", p=2, w=[0, 3])[0], np.diag([0, 12])),
        (lambda r: distance.pdist([r, 0 * r], "seuclidean", V=[2, 4])[0], np.diag([0.5, 0.25])),
        (lambda r: distance.pdist([r, 0 * r], "mahalanobis", VI=FORM)[0], FORM),
    ],
)
def test_a_squared_length_has_its_curvature_at_zero(f, form):
    assert_array_equal(mg.grad(f)(np.zeros(2)), 0)
    assert_allclose(mg.hessian(lambda r: f(r) ** 2)(np.zeros(2)), form + form.T, atol=1e-14)
