"""A smooth function of `abs` or of a 2-norm has its true curvature where they are 0."""

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg

FIT = np.array([1.0, 2.0, -0.5])
SIGMA = np.array([0.5, 2.0, 4.0])
A = np.array([[1.0, 2.0, 0.0], [0.5, -1.0, 3.0]])


def forward(f, argnums=0):
    return mg.jacobian(f, argnums, mode="forward")


def reverse(f, argnums=0):
    return mg.jacobian(f, argnums, mode="reverse")


def squares(r, **options):
    return np.sum(np.real(r * np.conj(r)), **options)


def rows(r):
    """Three vectors, of which the last does not vanish with `r`."""
    return np.stack([r[:2], 3 * r[1:], r[::2] + 1])


def written(r):
    lengths = np.zeros_like(r)
    for i in range(3):
        lengths[i] = norm(rows(r)[i])
    lengths /= SIGMA
    return np.sum(lengths[:2] ** 2)


def named(root, use):
    return lambda r: use(root(r))


def matern(d):
    return (1 + np.sqrt(3) * d) * np.exp(-np.sqrt(3) * d)


# Each function of a residual, and one without a kink that equals it to second order at 0.
SPELLINGS = {
    "power": (lambda r: norm(r) ** 2, squares),
    "float power": (lambda r: np.power(norm(A @ r), 2.0), lambda r: squares(A @ r)),
    "square": (lambda r: np.square(np.abs(r)).sum(), squares),
    "fabs": (lambda r: np.mean(np.fabs(r) ** 2), lambda r: squares(r) / 3),
    "complex": (lambda r: np.sum(np.abs(np.fft.fft(r)) ** 2), lambda r: 3 * squares(r)),
    "complex norm": (lambda r: norm(r * (1 + 2j)) ** 2, lambda r: 5 * squares(r)),
    "product": (named(norm, lambda n: 3 * n * n), lambda r: 3 * squares(r)),
    "two calls": (lambda r: np.sum(abs(r) * abs(r)), squares),
    "matmul": (named(abs, lambda a: a @ (SIGMA * a)), lambda r: r @ (SIGMA * r)),
    "einsum": (named(abs, lambda a: np.einsum("i,i,i", a, SIGMA, a)), lambda r: r @ (SIGMA * r)),
    "scaled": (lambda r: (norm(r) / (2 + r[0])) ** 2, lambda r: squares(r) / 4),
    "axis": (
        lambda r: np.sum((norm(rows(r), axis=1) / SIGMA) ** 2),
        lambda r: np.sum(squares(rows(r), axis=1) / SIGMA**2),
    ),
    "indexed": (
        lambda r: np.linalg.vector_norm(rows(r), axis=1, keepdims=True).T[0, 1] ** 2,
        lambda r: 9 * squares(r[1:]),
    ),
    "written": (written, lambda r: 4 * squares(r[:2]) + squares(1.5 * r[1:])),
    "frobenius": (lambda r: np.linalg.matrix_norm(A * r) ** 2, lambda r: squares(A * r)),
    "hypot": (lambda r: np.hypot(np.hypot(r[0], r[1]), r[2]) ** 2, squares),
    "hypot.reduce": (lambda r: np.hypot.reduce(rows(r), 1)[0] ** 2, lambda r: squares(r[:2])),
    "norm of abs": (lambda r: norm(np.abs(r)) ** 2, squares),
    "std": (lambda r: np.std(r, ddof=1) ** 2, lambda r: np.var(r, ddof=1)),
    "vmap inside": (
        lambda r: np.sum(mg.vmap(lambda v: norm(v) ** 2 + np.std(v) ** 2)(rows(r))),
        lambda r: squares(rows(r)) + np.sum(np.var(rows(r), axis=1)),
    ),
    "huber": (
        named(abs, lambda a: np.sum(np.where(a < 1, a**2 / 2, a - 0.5))),
        lambda r: squares(r) / 2,
    ),
    "clipped": (lambda r: np.clip(norm(r), 0, None) ** 2 + np.maximum(-norm(r), 0) ** 2, squares),
    "log cosh": (lambda r: np.log(np.cosh(norm(r))), lambda r: squares(r) / 2),
    "matern": (lambda r: matern(norm(r)), lambda r: 1 - 1.5 * squares(r)),
    "softplus": (
        lambda r: np.sum(np.maximum(r, 0) + np.log1p(np.exp(-abs(r)))),
        lambda r: np.sum(np.logaddexp(0, r)),
    ),
    "fourth power": (lambda r: norm(r) ** 4, lambda r: squares(r) ** 2),
    "checkpoint": (lambda r: mg.checkpoint(lambda v: norm(v) ** 2)(r), squares),
    "into a checkpoint": (lambda r: mg.checkpoint(np.square)(norm(r)), squares),
}
each_spelling = pytest.mark.parametrize(("f", "smooth"), SPELLINGS.values(), ids=SPELLINGS)


@each_spelling
def test_every_nesting_of_modes(f, smooth):
    zero = np.zeros(3)
    want = mg.hessian(smooth)(zero)
    for outer in (forward, reverse):
        for inner in (forward, reverse):
            assert_allclose(outer(inner(f))(zero), want, atol=1e-12)


@each_spelling
def test_the_value_and_the_slope_are_left_alone(f, smooth):
    zero = np.zeros(3)
    (y, slope), _ = mg.jvp(mg.value_and_grad(f), (zero,), (FIT,))
    assert y == f(zero)
    assert_array_equal(slope, mg.grad(f)(zero))


@pytest.mark.parametrize("name", ["power", "complex", "matmul", "axis", "std"])
def test_under_vmap_and_jit(name):
    f, smooth = SPELLINGS[name]
    points = np.array([FIT, np.zeros(3), [0.0, 0.0, 1.0]])
    want = [mg.hessian(smooth)(x) for x in points]
    assert_allclose(mg.vmap(mg.hessian(f))(points), want, atol=1e-12)
    compiled = mg.jit(mg.hessian(f))
    assert_allclose([compiled(x) for x in [*points, *points]], want * 2, atol=1e-12)
    assert_allclose(mg.hessian(mg.jit(f))(points[1]), want[1], atol=1e-12)


def test_the_fisher_matrix_at_an_exact_fit():
    def loss(x):
        return norm(A @ x - A @ FIT) ** 2

    assert_allclose(mg.hessian(loss)(FIT), 2 * A.T @ A)
    assert_allclose(mg.hvp(loss, FIT, SIGMA), 2 * A.T @ A @ SIGMA)


def test_float32_stays_float32():
    hessian = mg.hessian(lambda x: norm(x) ** 2 + np.hypot(x[0], 0) ** 2)(np.zeros(2, np.float32))
    assert hessian.dtype == np.float32
    assert_array_equal(hessian, [[4, 0], [0, 2]])


@pytest.mark.parametrize("third", [forward, reverse])
def test_the_curvature_has_a_derivative_of_its_own(third):
    def trace_of_fisher(sigma):
        return np.trace(mg.hessian(lambda x: (norm(x - FIT) / sigma) ** 2)(FIT))

    assert_allclose(third(trace_of_fisher)(2.0), -12 / 2.0**3)
    cubic = third(mg.hessian(lambda x: abs(x) * x * abs(x)))
    assert_allclose(cubic(0.0), 6)


@pytest.mark.parametrize(
    "f",
    [norm, lambda x: abs(x).sum(), lambda x: norm(x, 1) ** 2, lambda x: abs(x[0]) * (x[1] + 1)],
)
def test_a_true_kink_keeps_its_convention(f):
    assert_array_equal(mg.hessian(f)(np.zeros(2)), np.zeros((2, 2)))


@pytest.mark.parametrize("power", [1.5, 2.5, 3.5])
def test_a_power_with_infinite_derivatives_keeps_its_slope(power):
    with np.errstate(all="ignore"):
        (y, slope), _ = mg.jvp(mg.value_and_grad(lambda x: abs(x) ** power), (0.0,), (1.0,))
    assert (y, slope) == (0, 0)


def test_distances_of_points_to_themselves_do_no_harm():
    def log_determinant(scales):
        points = A.T / scales
        kernel = np.exp(-norm(points[:, None] - points, axis=-1))
        return np.linalg.slogdet(kernel)[1] + FIT @ np.linalg.solve(kernel, FIT)

    mg.check_grads(log_determinant, np.array([1.0, 2.0]))


def test_a_product_of_roots_that_may_differ_warns():
    with pytest.warns(mg.DerivativeWarning, match="compute it once"):
        hessian = mg.hessian(lambda x: norm(x - FIT) * norm(x - FIT))(FIT)
    assert_allclose(hessian, 2 * np.eye(3))


def test_a_root_that_leaves_a_checkpoint_warns():
    with pytest.warns(mg.DerivativeWarning, match="Square it inside"):
        mg.hessian(lambda x: mg.checkpoint(norm)(x) ** 2)(np.zeros(2))


def test_a_hook_on_a_root_fires_once():
    seen = []
    assert mg.grad(mg.grad(lambda x: mg.hook(seen.append, abs(x)) ** 2))(0.0) == 2
    assert len(seen) == 1
