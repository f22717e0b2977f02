"""`strong_zeros` and `debug_nans`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

X = np.array([-4.0, 4.0])


def forward(f):
    return mg.jacobian(f, mode="forward")


def reverse(f):
    return mg.jacobian(f, mode="reverse")


def masked_root(x, root=np.sqrt):
    return np.sum(np.where(x > 0, root(x), 0.0))


def test_by_default_zero_times_nan_is_nan():
    assert_array_equal(mg.grad(masked_root)(X), [np.nan, 0.25])


@pytest.mark.parametrize("inner", [forward, reverse])
@pytest.mark.parametrize("outer", [forward, reverse])
class TestStrongZeros:
    def test_masks_to_second_order(self, outer, inner):
        with mg.strong_zeros():
            assert_array_equal(inner(masked_root)(X), [0.0, 0.25])
            assert_array_equal(outer(inner(masked_root))(X), [[0, 0], [0, -1 / 32]])

    def test_a_zero_factor_still_has_a_derivative(self, outer, inner):
        with mg.strong_zeros():
            assert outer(inner(lambda x: np.sin(x) ** 2))(0.0) == 2.0


@pytest.mark.parametrize("derivative", [forward, reverse])
def test_strong_zeros_reach_a_plugins_rules(derivative):
    root, rules = mg.primitive(lambda x: np.sqrt(x)), mg.RuleSet()
    rules.scalar_rule(root, lambda y, x: 0.5 / y)
    rules.frule(np.sqrt)(lambda tangents, x: (np.sqrt(x), tangents[0] / (2 * np.sqrt(x))))
    rules.rrule(np.sqrt)(lambda x: (np.sqrt(x), lambda dy: (dy / (2 * np.sqrt(x)),)))
    with mg.using(rules), mg.strong_zeros():
        assert_array_equal(derivative(lambda x: masked_root(x, root) + masked_root(x))(X), [0, 0.5])


def test_strong_zeros_change_no_finite_derivative():
    def f(a, z):
        return np.abs(z * a) / np.exp(a) + np.modf(a)[0] * z**2

    args = np.array([[0.3], [1.2]]), np.array([1 + 2j, 0.5 - 1j])
    with mg.strong_zeros():
        assert mg.check_grads(f, *args) is None


@pytest.mark.parametrize(
    ("f", "x", "want"),
    [
        (lambda x: np.log(1 / (1 + np.exp(-x))), -400.0, 1.0),
        (lambda x: np.log(1 / x), 1e-170, -1e170),
    ],
)
def test_strong_zeros_keep_a_rules_order_of_operations(f, x, want):
    with mg.strong_zeros():
        assert_allclose(mg.grad(f)(x), want)


def test_strong_zeros_are_part_of_what_jit_compiles():
    compiled = mg.jit(mg.grad(masked_root))
    for _ in range(2):
        assert np.isnan(compiled(X)[0])
        with mg.strong_zeros():
            assert_allclose(compiled(X), [0.0, 0.25])


def test_strong_zeros_inside_the_function():
    def f(x):
        with mg.strong_zeros():
            return masked_root(x)

    assert_array_equal(mg.grad(f)(X), [0.0, 0.25])


@pytest.mark.parametrize("derivative", [forward, mg.grad, lambda f: mg.jit(mg.grad(f))])
class TestDebugNans:
    def test_forward_pass(self, derivative):
        def f(x):
            y = np.log(x)
            return np.sum(y)

        slope = derivative(f)
        slope(X)
        with mg.debug_nans(), pytest.raises(mg.NaNError, match=r"numpy.log(.|\n)*y = np.log\(x\)"):
            slope(X)

    def test_derivative(self, derivative):
        def f(x):
            root = np.sqrt(np.maximum(x, 0.0) * 0)
            return np.sum(root)

        with mg.debug_nans(), pytest.raises(mg.NaNError, match=r"root = np.sqrt"):
            derivative(f)(X)

    def test_infinities_that_cancel(self, derivative):
        with mg.debug_nans(), pytest.raises(mg.NaNError):
            derivative(lambda x: np.sqrt(x) - np.sqrt(x))(0.0)

    def test_a_nan_in_the_data_is_not_made_by_anything(self, derivative):
        data = np.array([np.nan, 1.0])
        with mg.debug_nans():
            got = derivative(lambda x: np.sum(np.where(np.isnan(data), 0, x + data)))(X)
        assert_array_equal(got, [0.0, 1.0])


PRODUCTS = [
    np.matmul,
    np.dot,
    lambda a, x: x @ a.T,
    lambda a, x: np.einsum("ij,j->i", a, x),
    lambda a, x: np.tensordot(a, x, 1),
    lambda a, x: np.vecdot(a, x),
    lambda a, x: (a[None, None] @ np.stack([x, x])[:, None, :, None])[0, 0, :, 0],
    lambda a, x: mg.vmap(np.dot, (0, None))(a, x),
]


@pytest.mark.parametrize("product", PRODUCTS)
@pytest.mark.parametrize("inner", [forward, reverse])
def test_strong_zeros_in_a_matrix_product(product, inner):
    data = np.array([[1.0, 2.0], [np.nan, np.inf], [3.0, -1.0]])
    complete, x = data[[0, 2]], np.array([1.0, 3.0])  # the last residual is 0, yet has curvature

    def loss(x):
        return np.sum(np.where([True, False, True], product(data, x) ** 2, 0.0))

    with mg.strong_zeros():
        assert_allclose(inner(loss)(x), 2 * complete.T @ complete @ x)
        assert_allclose(mg.jit(inner(loss))(x), 2 * complete.T @ complete @ x)
        for outer in (forward, reverse):
            assert_allclose(outer(inner(loss))(x), 2 * complete.T @ complete)
    assert np.isnan(mg.grad(loss)(x)).all()


@pytest.mark.parametrize("derivative", [forward, reverse])
def test_a_zero_entry_of_a_matrix_beats_an_infinite_slope(derivative):
    a = np.array([[0.0, 2.0], [1.0, 1.0], [-1.0, 0.0]])
    with mg.strong_zeros():
        got = derivative(lambda x: a @ np.sqrt(x))(np.array([0.0, 1.0]))
    assert_array_equal(got, [[0, 1], [np.inf, 0.5], [-np.inf, 0]])


def test_strong_zeros_keep_the_nans_that_no_zero_meets():
    a = np.array([[np.inf, np.inf, 1.0], [np.inf, -np.inf, 1.0], [np.nan, 1.0, 1.0]])
    with mg.strong_zeros():
        _, dy = mg.jvp(lambda x: a @ x, (np.ones(3),), (np.array([1.0, 2.0, 0.0]),))
    assert_array_equal(dy, [np.inf, np.nan, np.nan])


def test_strong_zeros_change_no_finite_product():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 1, 2, 3)) + 1j, rng.normal(size=(2, 3, 1)) * (1 - 2j)
    with mg.strong_zeros():
        mg.check_grads(lambda a, b: np.einsum("...ij,...jk", a, b) * (a @ b), a, b)
