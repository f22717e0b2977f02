"""Writes and views that the generated programs do not reach, and an ndarray's attributes."""

import numpy as np
import pytest
from recordings import Runs
from rule_checks import assert_same

import minigrad as mg
from minigrad.extend import accumulate

X = np.cos(np.arange(6.0) ** 2).reshape(2, 3)

WRITES = [
    "y.sort(axis=1)",
    "y.fill(x[0, 0])",
    "y.shape = (3, 2); y[0] *= x[1, 1]",
    "y[:, :2] @= x[:, 1:]",
    "y[y > 0] = x[0, 1]",
    "c = y[:, 1]; c[c < 0.6] = x[0, 1] ** 2",
    "c = y.T[1:]; c[c < 0] = 0",
    "c = y.T; c[x[0] > 0] = x[0, 1]",
    "c = y.reshape(-1); c[c < 0] = x[0, 0]",
    "np.cumsum(x, axis=1, out=y)",
    "np.sum(x, axis=0, out=y[1])",
    "np.dot(x.T, x[:, 0], out=y[0])",
    "np.exp(np.ones(3), out=y[0])",
    "np.place(y, x > 0, x[0, :2] ** 2)",
    "np.putmask(y, x > 0, x[0, :2] ** 2)",
    "np.put(y, [7, -9], x[0, :2] ** 2, mode='wrap')",
    "np.put_along_axis(y, np.argmax(x, axis=1, keepdims=True), x[0, 0] ** 2, axis=1)",
    "np.put_along_axis(y, np.array([5, 0]), x[0, 1:], axis=None)",
    "np.maximum.at(y, ([0, 0, 1], [2, 2, 0]), 2 + x[1])",
    "np.negative.at(y, [0, 0, 1])",
    "np.copyto(y[0], x[None, 1] ** 2)",
    "a, b = np.hsplit(y, [1]); b *= a",
    "a, b = y; a *= b; b += a",
    "y.flat = x[0, :2] ** 2",
    "y.flat[[-1, 2]] = x[0, :2] ** 2",
    "y.T.reshape(-1)[1] = 0",
    "y.T.ravel('K')[1] = 0",
    "y.astype(float, copy=False)[0] = 0",
    "y.astype(float)[0] = 0",
    "np.diff(y, 0)[0] = 0",
    "np.diff(y, 1)[0] = 0",
    "np.polyder(y[0], 0)[1] = 0",
    "np.polyint(y[0], m=0)[1] = 0",
    "np.linalg.matrix_power(y[:, 1:], 1)[0] = 0",
    "np.real_if_close(y)[0] = 0",
    "np.meshgrid(y[0], y[1], sparse=True, copy=False)[1][1] = 0",
    "y[0], y[1] = y[1], y[0]",
    "z = y + 1j; z.imag[0] = x[1] ** 2; z.real[:, 1] = 3; y = abs(z)",
    "z = np.repeat(y, 2, axis=1); z.reshape(-1)[1] = 0; y = z",
    "z = np.take(y, [0, 2], axis=1); z.ravel()[1] = 0; y = z",
    "np.take(y, 0, axis=0)[0] = 0",
    "y[np.array(0)][0] = 0",
    "first = y[0, 0]; first += 1",
    "first = y[0, 0, ...]; first += x[1, 1]",
    "total = np.copy(x[0, 0]); same = total; total *= x[1, 1]; y += same",
    "index = np.array([1]); y[index] *= x[0]; index[0] = 0",
]


@pytest.mark.filterwarnings("ignore:Setting the shape on a NumPy array")
@pytest.mark.parametrize("statements", WRITES)
def test_write(statements):
    def f(x):
        scope = {"np": np, "x": x, "y": np.sin(x)}
        exec(statements, scope)
        return scope["y"]

    assert_same(mg.vjp(f, X)[0], f(X))
    mg.check_grads(f, X)
    compiled = mg.jit(f)
    compiled(X)
    assert_same(compiled(X + 0.01), f(X + 0.01))
    assert_same(mg.vmap(f, 1)(np.stack([X, X + 0.01], 1)), np.stack([f(X), f(X + 0.01)]))


@pytest.mark.parametrize("extreme", [np.inf, -np.inf, np.nan])
def test_a_write_into_one_part_leaves_the_other_alone(extreme):
    def f(x):
        z = x + 1j
        z.imag[0] = extreme
        z.real[0, 1] = x[1, 1]
        z.imag[1, 0] = x[0, 0] + extreme
        return np.stack([z.real, z.imag])

    for got in (mg.vjp(f, X)[0], mg.jit(f)(X), mg.vmap(f)(X[None])[0]):
        np.testing.assert_array_equal(got, f(X))
    np.testing.assert_array_equal(mg.grad(lambda x: f(x).sum())(X), [[2, 0, 1], [1, 2, 1]])


def test_a_masked_write_through_a_view_is_recorded_once():
    calls = Runs()

    def f(x):
        calls.note.write(".")
        column = x[:, 0]
        column[column < 0] = 0
        return x

    compiled = mg.jit(f)
    for signs in ([1.0, 1], [-1.0, 1], [-1.0, -1]):
        assert compiled(np.array(signs)[:, None]).ravel().tolist() == [s > 0 for s in signs]
    assert len(calls) == 1


def test_trim_zeros_gives_a_view():
    def f(x):
        np.trim_zeros(x)[0] = 5
        return x

    for transformed in (mg.jit(f), lambda x: mg.vjp(f, x)[0]):
        assert transformed(np.array([0.0, 1, 2])).tolist() == [0, 5, 2]


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_a_generator_shuffles_entries_and_refuses_to_lose_rows(generator):
    def f(x):
        generator(3).shuffle(x)
        return x

    assert_same(mg.vjp(f, X.ravel())[0], f(X.flatten()))
    with pytest.raises(mg.TracedWriteError, match=r"(?s)shuffle.*rng.permutation"):
        mg.vjp(f, X.reshape(6, 1))


def locked(x):
    x.flags.writeable = False
    return x.T


def made_in_ignore(x):
    with mg.ignore():
        return x[1:]


@pytest.mark.parametrize("view", [np.diagonal, np.diag, np.imag, locked, made_in_ignore])
def test_a_write_into_a_read_only_view_raises(view):
    def f(x):
        view(x)[0] += 1

    for transformed in (mg.grad(f), mg.jit(mg.grad(f))):
        with pytest.raises(ValueError, match="read-only"):
            transformed(X)


def test_a_write_into_an_argument_stays_inside_the_call():
    def f(x):
        x[0] *= x[1]
        return x.sum()

    x = X.copy()
    assert_same(mg.grad(f)(x), np.stack([X[1], X[0] + 1]))
    assert_same(x, X)


def test_a_write_through_a_long_chain_of_views():
    def f(x):
        rest = x
        while len(rest) > 1:
            rest = rest[1:]
        rest *= x[0]
        return x[-1]

    gradient = mg.grad(f)(np.arange(2.0, 2002.0))
    assert_same(gradient[[0, 1, -1]], np.array([2001.0, 0.0, 2.0]))


def test_a_view_first_read_inside_a_checkpoint_keeps_its_derivative():
    def f(x):
        y = np.sin(x)
        y[0, 0] = x[1, 1]
        row = y[0]
        return mg.checkpoint(lambda t: t * row)(x[0, 0]) + row

    mg.check_grads(f, X)


def test_where_keeps_float32_beside_a_python_number_under_jit():
    x = X.astype(np.float32)
    scaled = mg.jit(lambda x, s: np.multiply(x, s, out=None, where=x > 0))
    assert_same(scaled(x, 2.0), 2 * np.maximum(x, 0))


def test_a_write_inside_ignore_raises_under_vmap_too():
    def f(row):
        with mg.ignore():
            row[0] = 0.0
        return row.sum()

    with pytest.raises(mg.TracedWriteError, match="differentiation is off"):
        mg.grad(lambda x: mg.vmap(f)(x).sum())(X)


def test_a_view_first_read_inside_ignore_keeps_its_derivative():
    def f(x):
        row = x[0]
        x *= x
        mg.ignore(lambda: row + 1)
        return row.sum()

    assert_same(mg.grad(f)(X), 2 * X * [[1], [0]])


def test_a_write_into_an_outer_transforms_array_raises():
    def outer(x):
        buffer = np.zeros_like(x)
        return mg.grad(lambda y: buffer.fill(y) or y)(1.0)

    with pytest.raises(mg.TracedWriteError, match="outer transform"):
        mg.grad(outer)(X)


def test_a_complex_result_is_not_stored_in_a_real_array():
    with pytest.raises(mg.InputError, match="complex128 cannot be stored"):
        mg.grad(lambda x: x.__imul__(1j).sum())(X)


@pytest.mark.parametrize("written", [False, True])
def test_attributes_are_numpys(written):
    def described(x):
        if written:
            x[0, 0] = 1.0
        views = [x, x.T, x[:, ::2], x[1]]
        flags = [(v.flags.c_contiguous, v.flags["F"], v.flags.writeable) for v in views]
        sizes = [(v.strides, v.nbytes, v.size, v.ndim, v.device, len(v)) for v in views]
        pairs = [(x, x.T), (x[0], x[1]), (x, x + 1), (x[:, 0], x[:, 1]), (x, X)]
        return flags, sizes, [np.shares_memory(*pair) for pair in pairs]

    seen = []
    mg.grad(lambda x: seen.append(described(x)) or x.sum())(X)
    assert seen == [described(X.copy())]


def test_every_attribute_of_an_ndarray_works_or_says_why_not():
    def f(x):
        for name in dir(np.ndarray):
            if name[0] != "_" and hasattr(X, name) and name != "tostring" and not hasattr(x, name):
                with pytest.raises(mg.TracedConversionError, match=f"has no .{name}"):
                    getattr(x, name)
        return x.trace()

    assert_same(mg.grad(f)(X), np.eye(2, 3))


def test_apply_along_axis_tapes_nothing_for_a_non_differentiable_function():
    seen = []

    @mg.non_differentiable
    def spread(row):
        seen.append(type(row))
        return float(row.max() - row.min())

    def f(x):
        result = np.apply_along_axis(spread, 1, x)
        seen.append(type(result))
        return result.sum()

    assert mg.grad(f, disconnected="symbolic")(X) is mg.Zero()
    assert seen == [np.ndarray] * 3


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.take(x, [6]),
        lambda x: np.take(x, np.array([0.5])),
        lambda x: np.take(x, 0, mode="other"),
        lambda x: np.choose([0, -1, 0], x),
        lambda x: np.put(x, [6], 1.0),
        lambda x: np.take_along_axis(x, np.array([0]), 0),
        lambda x: x.__setitem__(0, np.ones(2)),
        lambda x: x.T.__setitem__(3, 1.0),
        lambda x: x[0].__iadd__(x),
        lambda x: x.flat[6],
    ],
)
def test_what_numpy_refuses_is_refused(call):
    with pytest.raises((IndexError, TypeError, ValueError)) as expected:
        call(X.copy())
    with pytest.raises(expected.type):
        mg.vjp(lambda x: [call(x), x][1], X)


@pytest.mark.parametrize("index", [[0, 0], ([0, 0],), ((0, 0),), np.array([0, 0])], ids=repr)
def test_accumulate_counts_each_repeat_of_an_index(index):
    def f(x):
        return accumulate(np.zeros(2), index, x)

    assert f(np.array([1.0, 2.0])).tolist() == [3.0, 0.0]
    assert mg.jacobian(f)(np.ones(2)).tolist() == [[1.0, 1.0], [0.0, 0.0]]
