"""Derivatives that the textbook formula loses to cancellation, or to a singular neighbour."""

import numpy as np
import pytest
from numpy import linalg as la
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg


def derivatives(f, x, order=1):
    """In every mixture of the two modes."""
    found = [f]
    for _ in range(order):
        found = [mg.jacobian(g, mode=mode) for g in found for mode in ("forward", "reverse")]
    return [g(np.array(x)) for g in found]


@pytest.mark.parametrize("gap", [0.0, 1.0, 40.0, 300.0])
@pytest.mark.parametrize("f", [np.logaddexp.reduce, lambda x: np.logaddexp.accumulate(x)[1]])
def test_the_hessian_of_logaddexp_keeps_its_smallest_entries(f, gap):
    curvature = 0.25 / np.cosh(gap / 2) ** 2
    for got in derivatives(f, [0.0, -gap], 2):
        assert_allclose(got, curvature * np.array([[1, -1], [-1, 1]]), rtol=1e-13)


@pytest.mark.parametrize(("a", "b"), [(1e6, 1.0), (1.0, -1e12), (3.0, 4.0)])
def test_the_hessian_of_hypot_keeps_its_smallest_entries(a, b):
    want = np.array([[b * b, -a * b], [-a * b, a * a]]) / np.hypot(a, b) ** 3
    for got in derivatives(lambda x: np.hypot(*x), [a, b], 2):
        assert_allclose(got, want, rtol=1e-13)


@pytest.mark.parametrize(
    ("f", "x", "want"),
    [
        (np.arctan2, [1.0, np.inf], [0, 0]),
        (np.arctan2, [-np.inf, 1.0], [0, 0]),
        (np.hypot, [-np.inf, 1.0], [-1, 0]),
    ],
)
def test_slopes_at_infinity(f, x, want):
    for got in derivatives(lambda x: f(*x), x):
        assert_array_equal(got, want)
    for got in derivatives(lambda x: f(*x), x, 2):
        assert_array_equal(got, np.zeros((2, 2)))


def test_the_hessian_of_pinv_is_that_of_inv_when_nothing_is_dropped():
    want = mg.hessian(lambda a: la.inv(a)[0, 0])(np.eye(2))
    for f in (
        lambda a: la.pinv(a, rcond=1e-10)[0, 0],
        lambda a: la.pinv(a, rcond=np.array(0.1))[0, 0],
        lambda a: la.lstsq(a, np.array([1.0, 0.0]), rcond=1e-3)[0][0],
    ):
        for got in derivatives(f, np.eye(2), 2):
            assert_allclose(got, want, atol=1e-14)


@pytest.mark.parametrize("values", [[2, 2, 0], [2, 0, 0], [2, 2, 2], [2, 1, 0.01], [2j, 2, 0]])
def test_the_hessian_of_pinv_follows_what_is_dropped(values):
    a = np.eye(4, 3) * values
    mg.check_grads(lambda a: la.pinv(a, rcond=0.1), a, order=2)


def test_the_third_derivative_of_pinv_at_a_lower_rank_is_not_guessed():
    def f(t):
        return la.pinv(np.diag([1.0, 0.0]) + t, rcond=0.1)[0, 1]

    assert np.isnan(derivatives(f, 0.0, 3)).all()


def test_a_singular_matrix_leaves_the_rest_of_a_stack_alone():
    stack = np.array([[[2.0, 1.0], [0.0, 4.0]], [[1.0, 1.0], [1.0, 1.0]]])
    for got in derivatives(lambda a: la.slogdet(a)[1][0], stack):
        assert_allclose(got, [la.inv(stack[0]).T, np.zeros((2, 2))])
    for got in derivatives(lambda a: la.slogdet(a)[1][1], stack):
        assert np.isnan(got[1]).all()


def test_qr_is_differentiable_up_to_the_first_dependent_column():
    a = np.array([[3.0, 0.0], [4.0, 0.0]])
    for got in derivatives(lambda a: la.qr(a)[1][0, 0] ** 2, a):
        assert_allclose(got, [[6, 0], [8, 0]], atol=1e-14)
    b = np.array([[3.0, 6.0, 1.0], [4.0, 8.0, 2.0], [1.0, 2.0, 7.0], [2.0, 4.0, 1.0]])
    mg.check_grads(lambda a: (la.qr(a)[0][:, 0], la.qr(a)[1][0]), b, order=1)
    for arbitrary in (lambda a: la.qr(a)[0][0, 1], lambda a: la.qr(a)[1][2, 2]):
        assert np.isnan(derivatives(arbitrary, b)).all()


@pytest.mark.parametrize("f", [lambda w: 2 * w, np.square])
def test_eigenvalues_of_a_defective_matrix_have_no_slope(f):
    # Both send back the cotangent [2, 2], yet their gradients are 2I and 2Aᵀ.
    for got in derivatives(lambda a: np.sum(f(la.eigvals(a))).real, [[1.0, 1.0], [0.0, 1.0]]):
        assert np.isnan(got).all()
