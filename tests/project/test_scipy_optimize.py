"""scipy.optimize.minimize takes minigrad's derivatives as they are."""

import functools

import numpy as np
import pytest

import minigrad as mg

optimize = pytest.importorskip("scipy.optimize")

START = np.array([-1.2, 1.0])
ARGS = (1.5, 10)  # an integer among them is not differentiated
MINIMUM = [1.5, 2.25]

eager_and_compiled = pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "jit"])


def rosenbrock(x, a, b):
    return (a - x[0]) ** 2 + b * (x[1] - x[0] ** 2) ** 2


def minimize(wrap, method, **derivatives):
    objective = wrap(mg.value_and_grad(rosenbrock))
    result = optimize.minimize(objective, START, ARGS, method, jac=True, **derivatives)
    assert result.success
    np.testing.assert_allclose(result.x, MINIMUM, rtol=1e-3)
    return result


@eager_and_compiled
@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "CG", "SLSQP", "TNC"])
def test_value_and_grad_is_jac_true(wrap, method):
    minimize(wrap, method)


@eager_and_compiled
@pytest.mark.parametrize("method", ["Newton-CG", "trust-exact", "trust-constr"])
def test_hessian_is_hess(wrap, method):
    assert minimize(wrap, method, hess=wrap(mg.hessian(rosenbrock))).nhev > 0


@eager_and_compiled
@pytest.mark.parametrize("method", ["Newton-CG", "trust-ncg", "trust-krylov", "trust-constr"])
@pytest.mark.parametrize(
    "hessp", [mg.hvp(rosenbrock), functools.partial(mg.hvp, rosenbrock)], ids=["curried", "partial"]
)
def test_hvp_is_hessp(wrap, method, hessp):
    assert minimize(wrap, method, hessp=wrap(hessp)).nhev > 0


def test_derivatives_match_scipys_closed_forms():
    def f(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    x, v = np.random.default_rng(0).normal(size=(2, 5))
    np.testing.assert_allclose(mg.grad(f)(x), optimize.rosen_der(x))
    np.testing.assert_allclose(mg.hessian(f)(x), optimize.rosen_hess(x))
    np.testing.assert_allclose(mg.hvp(f)(x, v), optimize.rosen_hess_prod(x, v))
