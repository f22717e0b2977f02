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
