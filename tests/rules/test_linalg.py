"""`np.linalg` at its awkward points, against closed forms, and on generated stacks."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes
from numpy import linalg
from rule_checks import assert_same, check_all, check_values, seeded
from table import case, complex_, real

import minigrad as mg

ROTATION = linalg.qr(real(3, 3)).Q
REPEATED = np.diag([2.0, 2.0, 7.0])
ROUNDED = ROTATION @ REPEATED @ ROTATION.T  # repeated but for rounding


def gradients(f, x):
    """In each mode, eager and compiled."""
    jacobians = [mg.jacobian(f, mode=mode) for mode in ("forward", "reverse")]
    return [g(x) for jacobian in jacobians for g in (jacobian, mg.jit(jacobian))]


def assert_gradient(f, x, want):
    for got in gradients(f, x):
        np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12, equal_nan=False)


def assert_nan(f, x):
    assert all(np.isnan(got).any() for got in gradients(f, x))


def symmetric(a):
    return (a + a.T) / 2


def leibniz(a):
    """The determinant as a polynomial."""
    total = 0.0
    for order in itertools.permutations(range(len(a))):
        swaps = sum(i > j for i, j in itertools.combinations(order, 2))
        term = (-1.0) ** swaps
        for row, column in enumerate(order):
            term = term * a[row, column]
        total = total + term
    return total


@pytest.mark.parametrize(("size", "rank"), [(n, r) for n in range(1, 5) for r in range(n + 1)])
def test_det_to_second_order_at_any_rank(size, rank):
    a = real(size, rank) @ real(rank, size, seed=1)
    assert_gradient(linalg.det, a, mg.grad(leibniz)(a))
    assert_gradient(mg.grad(linalg.det), a, mg.hessian(leibniz)(a))


def test_det_of_a_singular_complex_matrix():
    mg.check_grads(linalg.det, complex_(4, 3) @ complex_(3, 4), order=2)


def test_det_of_a_stack_with_a_singular_and_a_broken_matrix():
    stack = np.stack([np.eye(4), np.diag([1.0, 2.0, 3.0, 0.0]), np.full((4, 4), np.nan)])
    with np.errstate(invalid="ignore"):
        got = mg.vmap(mg.grad(linalg.det))(stack)
    assert_same(got, np.stack([np.eye(4), np.diag([0.0, 0.0, 0.0, 6.0]), stack[2]]))


def test_det_of_badly_scaled_rows():
    a, scales = real(4, 4), np.array([[1e-12], [1.0], [1e12], [1.0]])
    assert_gradient(linalg.det, a * scales, mg.grad(leibniz)(a) / scales)


@pytest.mark.parametrize("order", [None, 1, 3, 0.5, -2, np.inf, -np.inf])
def test_vector_norms_are_flat_at_zero(order):
    with np.errstate(divide="ignore"):
        assert_gradient(lambda x: linalg.norm(x, order), np.zeros(3), 0)


@pytest.mark.parametrize("order", ["fro", "nuc", 1, 2, -2, np.inf])
def test_matrix_norms_are_flat_at_zero(order):
    assert_gradient(lambda x: linalg.norm(x, order), np.zeros((3, 2)), 0)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("order", [2, 3, -2])
def test_the_slope_of_a_norm_does_not_overflow(scale, order):
    x = np.array([3.0, -4.0])
    want = np.sign(x) * (np.abs(x) / linalg.norm(x, order)) ** (order - 1)
    with np.errstate(over="ignore", divide="ignore"):  # NumPy's own value does
        assert_gradient(lambda x: linalg.norm(x, order), x * scale, want)


def test_a_norm_beside_a_zero_entry():
    for order in (0.5, 1, 1.5, 2, 3):
        assert_gradient(lambda x, p=order: linalg.norm(x, p), np.array([0.0, -2.0]), [0, -1])


def test_the_order_of_a_norm_can_be_traced():
    mg.check_grads(lambda x, p: linalg.norm(x, p), real(3), 2.0)


def test_spectral_norms_at_ties_and_at_low_rank():
    assert_gradient(lambda a: linalg.norm(a, 2), ROTATION, ROTATION / 3)
    assert_gradient(lambda a: linalg.norm(a, "nuc"), ROTATION, ROTATION)
    assert_gradient(lambda a: linalg.norm(a, "nuc"), np.ones((3, 3)), np.ones((3, 3)) / 3)


@pytest.mark.parametrize("a", [REPEATED, ROUNDED, np.zeros((3, 3))])
@pytest.mark.parametrize("values", [linalg.eigvalsh, linalg.eigvals, linalg.svdvals])
def test_symmetric_functions_of_repeated_values(values, a):
    assert_gradient(lambda a: np.real(np.sum(values(symmetric(a)) ** 2)), a, 2 * a)


def test_repeated_values_share_and_tiny_ones_do_not():
    assert_gradient(lambda a: linalg.eigvalsh(a)[0], REPEATED, np.diag([0.5, 0.5, 0]))
    w = np.array([1e-20, 1e-18, 1.0])
    assert_gradient(lambda a: np.sum(np.log(linalg.eigvalsh(a))), np.diag(w), np.diag(1 / w))


@pytest.mark.parametrize("a", [REPEATED, ROUNDED])
def test_a_simple_vector_beside_repeated_ones(a):
    top = linalg.eigh(a).eigenvectors[:, 2]
    others = (np.eye(3) - np.outer(top, top)) / (7 - 2)
    want = symmetric(2 * top[0] * np.outer(others[0], top))
    assert_gradient(lambda a: linalg.eigh(symmetric(a))[1][0, 2] ** 2, a, want)
    assert_gradient(lambda a: linalg.svd(symmetric(a))[0][0, 0] ** 2, a, want)


@pytest.mark.parametrize("a", [REPEATED, ROUNDED])
def test_the_vectors_of_repeated_values_give_nan(a):
    def logarithm(a):
        w, v = linalg.eigh(a)
        return ((v * np.log(w)) @ v.T)[1, 0]

    assert_nan(logarithm, a)
    assert_nan(lambda a: linalg.eigh(a)[1][0, 0], a)
    assert_nan(lambda a: np.abs(linalg.eig(a)[1]).sum(), a)
    assert_nan(lambda a: linalg.svd(a)[2][2, 1], a)


@pytest.mark.parametrize("values", [linalg.eigvalsh, linalg.eigvals, linalg.svdvals])
@pytest.mark.parametrize("inner", ["forward", "reverse"])
def test_no_false_second_derivative_where_the_first_vanishes(values, inner):
    def f(t):
        return np.sum((values(2 * np.eye(2) + t * (1 - np.eye(2))) - 2) ** 2)  # 2 t²

    for got in gradients(mg.jacobian(f, mode=inner), 0.0):
        assert np.isnan(got) or got == pytest.approx(4)


def test_second_derivative_of_a_simple_value_beside_repeated_ones():
    def f(t):
        return linalg.eigvalsh(REPEATED + t * np.ones((3, 3)))[2]

    assert_gradient(mg.grad(f), 0.0, 2 * 2 / (7 - 2))


@pytest.mark.parametrize("a", [[[1.0, 1.0], [0.0, 1.0]], [[1.0, 1.0], [-1.0, 3.0]], np.eye(3, k=1)])
def test_a_defective_matrix_gives_no_false_number(a):
    a = np.array(a)
    for got in gradients(lambda a: np.real(np.sum(linalg.eigvals(a) ** 2)), a):
        assert np.isnan(got).any() or np.allclose(got, 2 * a.T, atol=1e-6)


def test_a_complex_phase_that_jumps():
    def vector(t):
        return linalg.eigh(np.diag([1.0, 3.0]) + t * np.array([[0, 1j], [-1j, 0]]))[1][:, 1]

    assert_gradient(lambda t: np.imag(vector(t)[0] * np.conj(vector(t)[1])), 0.0, 0.5)
    assert np.isnan(mg.grad(lambda t: np.imag(vector(t)[1]))(0.0))


def test_the_null_space_of_a_full_svd():
    def projector(a):
        null = linalg.svd(a).Vh[2:]
        return (null.T @ null)[0, 1]

    a = real(2, 4)
    assert_same(mg.grad(projector)(a), mg.grad(lambda a: -(linalg.pinv(a) @ a)[0, 1])(a))
    assert_nan(lambda a: linalg.svd(a).Vh[3, 0], a)
    mg.check_grads(lambda a: linalg.svd(a).Vh[:2], a)


def test_the_null_vector_of_a_tall_matrix():
    a = real(5, 2) @ real(2, 3)
    mg.check_grads(lambda a: linalg.svd(a).Vh[-1] ** 2, a, order=1)
    assert_nan(lambda a: linalg.svd(a).U[0, 2], a)


def test_svd_gives_no_false_number_at_a_zero_value():
    def rebuilt(a):
        u, s, vh = linalg.svd(a)
        return ((u * s) @ vh)[1, 1]

    assert_nan(rebuilt, np.diag([1.0, 0.0]))


@pytest.mark.parametrize("p", [None, 1, "fro"])
def test_cond_of_a_singular_matrix_is_infinite(p):
    stack = np.stack([np.eye(2), np.diag([1.0, 0.0]), np.zeros((2, 2))])
    assert_same(mg.vmap(lambda a: linalg.cond(a, p))(stack), linalg.cond(stack, p))


def test_qr_of_dependent_columns_gives_nan():
    assert_nan(lambda a: linalg.qr(a).Q[0, 1], np.ones((3, 2)))


@pytest.mark.parametrize("shape", [(4, 3), (3, 3), (3, 5)])
def test_least_squares_at_a_lower_rank(shape):
    def f(left, right, b):
        x, residuals, rank, _ = linalg.lstsq(left @ right, b)
        assert residuals.shape == (0,) and rank == 2
        return x, linalg.pinv(left @ right, 1e-13)

    mg.check_grads(f, real(shape[0], 2), real(2, shape[1]), real(shape[0]), order=2)


def test_lstsq_of_a_batch_with_mixed_ranks():
    stack, b = np.stack([real(4, 2), np.ones((4, 2))]), real(4)
    x, residuals, rank, _ = mg.vmap(lambda a: linalg.lstsq(a, b))(stack)
    assert_same(list(x), [linalg.lstsq(a, b)[0] for a in stack])
    assert rank.tolist() == [2, 1] and np.isnan(residuals[:, 0]).tolist() == [False, True]


@pytest.mark.parametrize("func", [linalg.cholesky, linalg.eigvalsh])
def test_the_upper_triangle_is_not_read(func):
    assert not np.triu(mg.grad(lambda a: np.sum(func(a) ** 3))(ROUNDED), 1).any()


@pytest.mark.parametrize("func", [linalg.eig, linalg.eigh, linalg.qr, linalg.svd, linalg.slogdet])
def test_results_keep_their_names(func):
    a = real(3, 3)
    results = mg.vjp(func, a)[0], mg.jvp(func, (a,), (a,))[0], mg.vmap(func)(a[None])
    assert {type(y) for y in results} == {type(func(a))}


SQUARE = [linalg.inv, linalg.det, linalg.slogdet, linalg.cholesky, linalg.eigh, linalg.eig]
RECTANGULAR = [linalg.qr, linalg.pinv, linalg.svdvals, linalg.matrix_norm, linalg.cond]


@pytest.mark.parametrize("shape", [(0, 0), (0, 2, 2)])
@pytest.mark.parametrize("func", [*SQUARE, *RECTANGULAR[:-1], linalg.svd])
def test_empty_matrices(func, shape):
    check_values(case(func, np.ones(shape)))
    y, pullback = mg.vjp(func, np.ones(shape))
    assert pullback(y)[0].shape == shape


def test_vmap_does_not_take_a_batch_of_vectors_for_a_matrix():
    with pytest.raises(linalg.LinAlgError):
        mg.vmap(linalg.inv)(np.eye(2))


@seeded
@given(
    st.sampled_from(SQUARE + RECTANGULAR),
    array_shapes(min_dims=0, max_dims=2, max_side=2),
    array_shapes(min_dims=2, max_dims=2, max_side=4),
    st.sampled_from([real, complex_]),
)
def test_stacks_of_matrices(func, stack, shape, make):
    shape = (shape[0], shape[0]) if func in SQUARE else shape
    check_all(case(func, make(*stack, *shape) + 4 * np.eye(*shape)))


@settings(seeded, max_examples=25)
@given(
    mutually_broadcastable_shapes(num_shapes=2, max_dims=2, max_side=3),
    st.integers(1, 3),
    st.integers(0, 3),
)
def test_solve_broadcasts(stacks, size, columns):
    a, b = stacks.input_shapes
    right = complex_(*b, size, columns) if columns else real(size)
    check_all(case(linalg.solve, real(*a, size, size) + 4 * np.eye(size), right))
