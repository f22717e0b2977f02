"""What the generated calls do not reach: methods, views, overflow, and the derivatives."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rule_checks import assert_same

import minigrad as mg
import minigrad.numpy as mnp

GRID = np.array([[1.0, 2.5, 3.0], [4.5, 5.0, 6.5]])
MASK = np.array([True, False, True])


def assert_traced_as_plain(f, x, rtol=1e-10):
    compiled = mg.jit(f)
    compiled(x / 2)
    for got in (
        mg.vjp(f, x)[0],
        mg.jvp(f, (x,), (x,))[0],
        mg.vmap(f)(np.stack([x, x]))[0],
        compiled(x),
    ):
        assert_same(got, f(x), rtol)


def write_through_ravel(y):
    y.ravel()[1] = 0.0  # this reaches y only if y is in C order
    return y


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x.flatten("f"),
        lambda x: x.flatten(b"F"),
        lambda x: x.T.flatten("a"),
        lambda x: x.T.reshape(2, 3, order="a"),
        lambda x: x.T.copy("a").ravel("k"),
        lambda x: x.astype(float, order="f").ravel("K"),
        lambda x: (x * np.ones((2, 2, 3))).swapaxes(0, 1).astype(float, order="A").ravel("K"),
        lambda x: mnp.asarray(x, order="f").ravel("A"),
        lambda x: x.T[::2].ravel("A"),
        lambda x: x.T[::-1].ravel("K"),
        lambda x: np.broadcast_to(x, (2, 2, 3)).ravel("K"),
        lambda x: np.einsum("ij,kj->ki", x, x + 1).ravel("K"),
        lambda x: np.einsum("ij,kj,l->lki", x.T, x.T, x[0]).ravel("K"),
        lambda x: np.delete(x, [1], axis=1).ravel("K"),
        lambda x: write_through_ravel(np.add(x, 1, order="F")),
        lambda x: write_through_ravel(np.sort(x.T, axis=0)),
        lambda x: write_through_ravel(np.cross(x, x[::-1])),
        lambda x: x.clip(2, where=MASK, out=x * 3),
        lambda x: np.clip(GRID + 0.2, 2, x, where=MASK, out=x * 3),
        lambda x: np.add.outer(x[0], x[1], where=MASK, out=x.T @ x),
        lambda x: np.add(GRID, 1, where=x > 2, out=x * 3),
        lambda x: np.abs(x * (1 + 2j), dtype=float),
        lambda x: np.add(x, 1, dtype=np.dtypes.Float64DType),
    ],
)
def test_values_and_derivatives(f):
    assert_traced_as_plain(f, GRID)
    mg.check_grads(f, GRID, order=1)


@pytest.mark.parametrize("call", [lambda x: x.ravel("Z"), lambda x: x.T.reshape(6, order="K")])
def test_an_order_that_numpy_refuses(call):
    with pytest.raises(ValueError, match="order"):
        mg.vjp(call, GRID)


@pytest.mark.parametrize(
    ("reduce", "shape"),
    [
        *((func, ()) for func in (np.sum, np.nansum, np.prod, np.add.reduce, np.hypot.reduce)),
        *((func, (3,)) for func in (np.cumsum, np.cumprod, np.add.accumulate)),
        (lambda x, out: np.add.reduceat(x, [0], out=out), (1,)),
        (lambda x, out: np.trace(np.diag(x), out=out), ()),
        (lambda x, out: np.einsum("i,i", x, x, out=out), ()),
        (lambda x, out: np.ptp(np.stack([x, -x]), out=out), ()),
    ],
)
def test_a_reduction_accumulates_in_the_dtype_of_out(reduce, shape):
    def f(x):
        return reduce(x, out=np.zeros_like(x, np.float64, shape=shape))

    x = np.full(3, 60_000, np.float16)
    assert np.isfinite(f(x)).all()
    assert_same(mg.vjp(f, x)[0], f(x))
    assert_same(mg.vmap(f)(x[None])[0], f(x))
    assert_same(mg.jit(f)(x), f(x))


@pytest.mark.parametrize(
    "knots", list(itertools.combinations_with_replacement([-np.inf, 0.0, 1.0, np.inf], 3))
)
def test_interpolation_between_infinite_knots(knots):
    x = np.array([-np.inf, -1, 0, 0.5, 1, 2, np.inf, np.nan])
    for values in ([1.0, 2.0, 4.0], [1.0, 1.0, 4.0]):
        got = mg.vjp(lambda x, values: np.interp(x, knots, values), x, np.array(values))[0]
        assert_allclose(got, np.interp(x, knots, values))


def test_the_slopes_beside_an_infinite_knot():
    def f(x, knots, values):
        return np.interp(x, np.concatenate([[-np.inf], knots, [np.inf]]), values)

    mg.check_grads(f, np.array([-1, 0.3, 2]), np.array([0.0, 1.0]), np.array([5.0, 1.0, 3.0, 9.0]))


@pytest.mark.parametrize(
    "f",
    [
        *(np.emath.sqrt, np.emath.log, np.emath.arcsin),
        lambda x: np.emath.power(x, 0.5),
        lambda x: np.emath.logn(2, x),
        lambda x: np.real_if_close(x + 1j * (x < 0)),
    ],
)
@pytest.mark.parametrize("batch", [np.array([0.5, 0.2]), np.array([0.5, -2.0])])
def test_one_complex_example_makes_the_batch_complex(f, batch):
    assert_same(mg.vmap(f)(batch), np.stack([f(x) for x in batch]))
    slope = mg.grad(lambda x: np.abs(f(x)))
    assert_same(mg.vmap(slope)(batch), np.stack([slope(x) for x in batch]))


@pytest.mark.parametrize(
    "f",
    [
        lambda table, i: table[i],
        lambda table, i: table[i, i + 1],
        lambda table, i: table[:, i],
        lambda table, i: table[1][i],
        lambda table, i: np.exp(table).T[i],
        lambda table, i: mnp.array(np.concatenate([table, table]))[i],
        lambda table, i: np.take(table, i, axis=1) + table.take(i),
        lambda table, i: mg.grad(lambda t: np.sum(t[i] ** 2))(table),
        lambda table, i: mg.vmap(lambda t, j: t[i, j], (None, 0))(table, np.arange(3)),
    ],
)
def test_a_shared_argument_takes_a_batched_index(f):
    rows, batched = np.array([1, 0, 1]), mg.vmap(f, (None, 0))
    want = np.stack([f(GRID, i) for i in rows])
    assert type(batched(GRID, rows)) is np.ndarray
    assert_same(batched(GRID, rows), want)
    assert_same(mg.jit(batched)(GRID, rows), want)


def test_a_shared_argument_is_still_the_callers_array():
    def f(table, x):
        assert isinstance(table, np.ndarray) and repr(table) == repr(GRID)
        assert type(table.max()) is type(table.sum()) is type(table[0] @ table[1]) is np.float64
        assert type(pickle.loads(pickle.dumps(table))) is np.ndarray
        assert np.negative(table, out=table) is table
        return x, table

    table = GRID.copy()
    _, returned = mg.vmap(f, (None, 0), (0, None))(table, np.ones(2))
    assert type(returned) is np.ndarray
    assert_array_equal(table, -GRID)


def test_a_table_in_a_closure_is_refused_and_the_advice_works():
    rows = np.array([1, 0])
    with pytest.raises(mg.BatchingError, match="with None in in_axes"):
        mg.vmap(lambda i: GRID[i])(rows)
    assert_array_equal(mg.vmap(lambda table, i: table[i], (None, 0))(GRID, rows), GRID[rows])
