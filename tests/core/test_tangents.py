"""The algebra of `Zero` and `DoesNotExist`, and what an input with no path gets."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import minigrad as mg

ZERO, NONE = mg.Zero(), mg.DoesNotExist()


def check_algebra(z, x):
    assert all(y is x for y in (z + x, x + z, x - z, np.add(z, x), np.add(x, z), np.subtract(x, z)))
    for y in (z - x, np.subtract(z, x)):
        assert_array_equal(mg.stop_gradient(y), mg.stop_gradient(-x))
    products = [z * x, x * z, z @ x, z / x, np.multiply(x, z), np.matmul(x, z), np.divide(z, x)]
    assert all(y is z for y in products)


@pytest.mark.parametrize("z", [ZERO, NONE])
class TestEither:
    @pytest.mark.parametrize("x", [2.0, np.nan, np.float32(2), np.array([1.0, np.nan]), 1j])
    def test_with_plain_values(self, z, x):
        check_algebra(z, x)

    def test_with_traced_values(self, z):
        def f(x):
            check_algebra(z, x)
            x += z
            return np.sum(x @ z + x)

        assert_array_equal(mg.grad(f)(np.ones(2)), [1.0, 1.0])

    def test_linear_operations_keep_it(self, z):
        methods = [-z, z[0], z[:, None], z.T, z.reshape(2, 3), z.conj(), z.sum(axis=0)]
        functions = [np.transpose(z), np.reshape(z, (2,)), np.conj(z), np.sum(z, axis=1)]
        assert all(y is z for y in methods + functions)

    def test_added_in_place(self, z):
        total = alias = np.ones(2)
        total += z
        assert total is alias
        assert_array_equal(total, [1.0, 1.0])

    @pytest.mark.parametrize(
        "use",
        [
            np.exp,
            np.asarray,
            np.mean,
            np.shape,
            list,
            lambda z: np.ones(2) / z,
            lambda z: 1 / z,
            float,
        ],
    )
    def test_has_no_shape(self, z, use):
        with pytest.raises(TypeError, match=r"mg\.materialize"):
            use(z)

    def test_is_an_immutable_singleton(self, z):
        assert type(z)() is copy.deepcopy(z) is pickle.loads(pickle.dumps(z)) is z
        with pytest.raises(AttributeError):
            z.shape = ()

    def test_materialize(self, z):
        like = {"a": np.ones(2, np.float32), "b": 1.0}
        got = mg.materialize(z, like)
        assert_array_equal(got["a"], np.zeros(2, np.float32), strict=True)
        assert mg.materialize({"a": z, "b": 5.0}, like)["b"] == 5.0


def test_between_the_two():
    assert ZERO + NONE is NONE + ZERO is np.add(ZERO, NONE) is NONE - ZERO is ZERO - NONE is NONE
    assert ZERO * NONE is NONE * ZERO is np.multiply(NONE, ZERO) is ZERO + ZERO is ZERO


def test_three_facts_stay_apart():
    def f(p):
        return 0 * p["flat"] + np.floor(p["stepped"])

    p = {"flat": 1.0, "stepped": 1.0, "unused": 1.0, "label": "a"}
    g = mg.grad(f, disconnected="symbolic")(p)
    assert type(g["flat"]) is np.float64
    assert g == {"flat": 0.0, "stepped": ZERO, "unused": ZERO, "label": NONE}


def streams(x, y):
    return x**2, y**3


@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit])
@pytest.mark.parametrize(
    "transform",
    [
        mg.grad,
        lambda f, argnums, **options: mg.jacobian(f, argnums, mode="forward", **options),
        lambda f, argnums, **options: mg.jacobian(f, argnums, mode="reverse", **options),
    ],
)
def test_disconnected(transform, wrap):
    def run(setting):
        return wrap(transform(lambda x, y: streams(x, y)[0], (0, 1), disconnected=setting))(
            2.0, 2.0
        )

    assert run("zeros") == (4.0, 0.0)
    assert run("symbolic") == (4.0, ZERO)
    with pytest.warns(mg.DisconnectedInputWarning, match="argument 1") as caught:
        assert run("warn") == (4.0, 0.0)
    assert caught[0].filename == __file__
    with pytest.raises(mg.DisconnectedInputError, match="argument 1"):
        run("raise")


def test_disconnection_is_decided_at_each_call():
    _, pullback = mg.vjp(streams, 2.0, 2.0, disconnected="symbolic")
    assert pullback((1.0, ZERO)) == (4.0, ZERO)
    assert pullback((ZERO, 1.0)) == (ZERO, 12.0)
    assert pullback((0.0, 1.0)) == (0.0, 12.0)
    assert pullback(ZERO) == (ZERO, ZERO)


def test_jvp_gives_zeros_for_no_path_and_none_for_an_integer():
    _, dy = mg.jvp(lambda x, n: (np.ones(2), np.argmax(x), x * n), (X := np.ones(2), 3), (X, NONE))
    assert_array_equal(dy[0], [0.0, 0.0])
    assert dy[1] is NONE
    assert_array_equal(dy[2], [3.0, 3.0])
