"""V f(w) Vᵀ where values repeat: the derivative is right, or NaN, or comes with a warning."""

import warnings

import numpy as np
import pytest
from numpy import linalg

import minigrad as mg

SHEAR = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.5], [0.0, 0.5, 0.0]])
ROTATION = linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q
REPEATED = np.diag([1.0, 1.0, 3.0])


def by_eigh(f, a):
    w, v = linalg.eigh(a)
    return (v * f(w)) @ v.T


def by_eig(f, a):
    w, v = linalg.eig(a)
    return np.real((v * f(w)) @ linalg.inv(v))


def by_svd(f, a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return (u * f(s)) @ vh


def is_right_or_loud(derivative, f):
    want = (f(1e-5) - f(-1e-5)) / 2e-5
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", mg.DerivativeWarning)
        got = derivative(0.0)
    return bool(caught) or np.isnan(got) or np.isclose(got, want, atol=1e-6)


@pytest.mark.parametrize("build", [by_eigh, by_eig, by_svd])
@pytest.mark.parametrize("scalar", [np.log, np.exp, lambda w: w - 1])
@pytest.mark.parametrize("a", [np.eye(3), REPEATED, ROTATION @ REPEATED @ ROTATION.T])
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_matrix_function_at_repeated_values(build, scalar, a, mode):
    def f(t):
        return build(scalar, a + t * SHEAR)[0, 1]

    assert is_right_or_loud(mg.jacobian(f, mode=mode), f)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("transpose", [False, True])
def test_a_matrix_function_at_a_singular_value_of_zero(mode, transpose):
    def f(t):
        a = np.array([[2.0, 0.0], [0.0, 0.0], [0.0, 0.0]]) + t * np.eye(3, 2, -1)
        return by_svd(np.sin, a.T)[1, 2] if transpose else by_svd(np.sin, a)[2, 1]

    assert is_right_or_loud(mg.jacobian(f, mode=mode), f)


def shear_of_log(t):
    return by_eigh(np.log, np.eye(3) + t * SHEAR)[0, 1]


def test_the_warning_comes_under_vmap_and_on_every_compiled_call():
    with pytest.warns(mg.DerivativeWarning, match="exactly equal"):
        mg.vmap(mg.grad(shear_of_log))(np.array([0.1, 0.0]))
    compiled = mg.jit(mg.grad(shear_of_log))
    compiled(0.1)
    for _ in range(2):
        with pytest.warns(mg.DerivativeWarning, match="exactly equal"):
            compiled(0.0)


def test_forward_mode_tells_unused_vectors_from_a_matrix_function():
    def top(t):
        w, v = linalg.eigh(REPEATED + t * SHEAR)
        return w[2] * v[1, 2] * v[2, 2]

    with pytest.warns(mg.DerivativeWarning, match="right if they are unused"):
        assert np.isclose(mg.grad(top)(0.0), 0.75)
    assert np.isclose(mg.jvp(top, (0.0,), (1.0,))[1], 0.75)
    assert np.isnan(mg.jvp(shear_of_log, (0.0,), (1.0,))[1])


def test_the_plugins_logarithm_is_right_there():
    logm = pytest.importorskip("minigrad_scipy.linalg").logm
    assert np.isclose(mg.grad(lambda t: logm(np.eye(3) + t * SHEAR)[0, 1])(0.0), 1)
