"""grad, jvp, vjp, jacobian, hessian and hvp, against closed forms."""

import collections
import dataclasses
import functools
import itertools
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg


def reverse(f):
    return mg.grad(f)


def forward(f):
    return lambda x: mg.jvp(f, (x,), (1.0,))[1]


MODES = [forward, reverse]
PAIRS = list(itertools.product(MODES, repeat=2))


class Point(NamedTuple):
    x: float
    y: np.ndarray


@dataclasses.dataclass(frozen=True)
class Layer:
    weights: np.ndarray
    name: str = "layer"

    def __post_init__(self):
        if np.any(self.weights < 0):
            raise ValueError("weights must be positive")
        object.__setattr__(self, "width", len(self.weights))


def cube(x):
    """The third power."""
    return x**3


@mg.grad
def decorated(x):
    return x**3


@pytest.mark.parametrize(("outer", "inner"), PAIRS)
class TestNesting:
    def test_second_derivative(self, outer, inner):
        want = (2 - 0.7**2) * np.sin(0.7) + 4 * 0.7 * np.cos(0.7)
        assert_allclose(outer(inner(lambda x: x**2 * np.sin(x)))(0.7), want)

    def test_closure_is_a_constant_to_the_inner_derivative(self, outer, inner):
        assert outer(lambda x: x * inner(lambda y: x + y)(1.0))(1.0) == 1.0

    def test_closure_is_a_variable_to_the_outer_derivative(self, outer, inner):
        assert outer(lambda x: x * inner(lambda y: x * y * y)(x))(2.0) == 24.0

    def test_inner_function_returns_the_outer_value(self, outer, inner):
        assert outer(lambda x: x + inner(lambda y: x)(x))(2.0) == 1.0

    def test_under_jit_and_vmap(self, outer, inner):
        second = mg.jit(mg.vmap(outer(inner(cube))))
        second(np.ones(2))
        assert_allclose(second(np.array([2.0, 3.0])), [12.0, 18.0])


@pytest.mark.parametrize("modes", list(itertools.product(MODES, repeat=4)))
def test_fourth_derivative(modes):
    f = functools.reduce(lambda f, mode: mode(f), modes, lambda x: np.exp(2 * x))
    assert_allclose(f(0.3), 16 * np.exp(0.6))


def test_gradient_has_the_structure_of_its_argument():
    def f(p):
        return p["point"].x * np.sum(p["point"].y) - np.sum(p["layers"][0].weights)

    params = {"point": Point(2.0, np.ones(2, np.float32)), "layers": [Layer(np.ones(3))]}
    g = mg.grad(f)(params | {"other": (None, True, "text", len)})
    assert type(g["point"]) is Point
    assert g["point"].x == 2.0
    assert_array_equal(g["point"].y, np.full(2, 2, np.float32), strict=True)
    assert_array_equal(g["layers"][0].weights, -np.ones(3))
    assert g["layers"][0].name is mg.DoesNotExist()
    assert g["other"] == (mg.DoesNotExist(),) * 4


def test_dataclass_keeps_settings_made_after_init():
    g = mg.grad(lambda layer: layer.width * np.sum(layer.weights))(Layer(np.ones(3)))
    assert_array_equal(g.weights, [3.0, 3.0, 3.0])


@pytest.mark.parametrize(
    "make", [collections.OrderedDict, lambda **items: collections.defaultdict(list, items)]
)
def test_dict_subclasses(make):
    g = mg.grad(lambda d: d["a"] * d["b"])(make(b=2.0, a=3.0))
    assert type(g) is type(make())
    assert list(g.items()) == [("b", 3.0), ("a", 2.0)]


def test_tangent_dicts_match_by_key():
    _, dy = mg.jvp(lambda d: d["a"] - d["b"], ({"a": 1.0, "b": 1.0},), ({"b": 1.0, "a": 5.0},))
    assert dy == 4.0


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        (2.0, np.float64),
        (np.float32(2), np.float32),
        (np.float16(2), np.float16),
        (np.array(2.0), np.ndarray),
    ],
)
def test_scalars_keep_their_type(x, kind):
    for transform in (mg.grad, mg.jacobian, lambda f: mg.jit(mg.grad(f))):
        g = transform(lambda x: x * np.float64(3))(x)
        assert type(g) is kind
        assert g == 3


def test_complex_convention():
    assert_allclose(mg.grad(lambda z: abs(z) ** 2)(3 + 4j), 6 + 8j)


def test_argnums_keywords_and_aux():
    def f(a, b, *, scale):
        return scale * a * b, {"sum": a + b, "note": "hi"}

    (y, aux), g = mg.value_and_grad(f, (1, 0), has_aux=True)(2.0, 3.0, scale=10)
    assert (y, aux, g) == (60.0, {"sum": 5.0, "note": "hi"}, (20.0, 30.0))
    assert type(aux["sum"]) is np.float64
    assert mg.grad(f, -1, has_aux=True)(2.0, 3.0, scale=1)[0] == 2.0
    assert mg.grad(f, has_aux=True)(b=3.0, a=2.0, scale=1)[0] == 3.0
    assert mg.vjp(functools.partial(f, scale=1), 2.0, 3.0, has_aux=True)[2]["sum"] == 5.0
    assert mg.jvp(lambda a: f(a, 3.0, scale=1), (2.0,), (1.0,), has_aux=True)[2]["sum"] == 5.0


def test_aux_is_differentiable_from_outside():
    assert mg.grad(lambda x: mg.grad(lambda y: (y, y**2), has_aux=True)(x)[1])(3.0) == 6.0


def test_allow_int():
    g = mg.grad(lambda p: p[0] ** p[1], allow_int=True)((2.0, 3))
    assert g == (12.0, mg.DoesNotExist())


@pytest.mark.parametrize("mode", MODES)
def test_python_control_flow(mode):
    def power(x, n):
        return 1.0 if n == 0 else x * power(x, n - 1)

    def f(x):
        while x > 2:
            x = x / 2
        try:
            raise KeyError(x)
        except KeyError:
            return power(x, 3) if x > 0 else 0

    assert mode(f)(6.0) == 3 * 1.5**2 / 4
    assert mode(lambda x: f(x) + 0.0)(-1.0) == 0.0


def test_comparisons_are_plain():
    seen = []
    mg.grad(lambda x: seen.extend([x > 0, np.argmax(x), x.astype(int)]) or np.sum(x))(np.ones(2))
    assert [type(value) for value in seen] == [np.ndarray, np.intp, np.ndarray]


def test_results_are_fresh_and_writable():
    x, dy = np.ones(3), np.ones(3)
    y, pullback = mg.vjp(lambda a, b: a + b, x, x)
    arrays = [x, dy, y, *pullback(dy), *pullback(dy), *mg.jvp(lambda a: a, (x,), (dy,))]
    arrays += mg.grad(lambda a, b: np.sum(a + b), (0, 1))(np.ones(10**4), np.ones(10**4))
    assert all(a.flags.writeable for a in arrays)
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2))


@pytest.mark.parametrize("size", [3, 300, 30_000])
def test_later_writes_do_not_change_a_pullback(size):
    x, c = np.full(size, 0.5), np.full(size, 2.0)
    y, pullback = mg.vjp(lambda x: np.exp(x * x * c), x)
    want = pullback(np.ones(size))[0]
    assert_allclose(want, 2 * np.exp(0.5))
    x[:], c[:], y[:] = 7.0, 8.0, 9.0
    assert_array_equal(pullback(np.ones(size))[0], want)


@pytest.mark.parametrize("size", [3, 300, 30_000])
def test_a_reused_buffer_counts_with_each_of_its_values(size):
    def f(x):
        scratch, total = np.zeros(size), 0.0
        for value in (1.0, 1.0, 2.0, 4.0):
            scratch[-1] = value
            total = total + np.sum(scratch * x)
        return total

    assert mg.grad(f)(np.ones(size))[-1] == 8.0


def test_a_write_into_an_argument_stays_inside():
    def f(x):
        x *= 2
        return np.sum(x)

    x = np.ones(2)
    assert_array_equal(mg.grad(f)(x), [2.0, 2.0])
    assert_array_equal(x, [1.0, 1.0])


def test_a_long_tape_needs_no_recursion():
    steps = 20 * sys.getrecursionlimit()
    f = lambda x: functools.reduce(lambda y, _: y * 1.0001, range(steps), x)  # noqa: E731
    assert_allclose(mg.grad(f)(1.0), 1.0001**steps)


@pytest.mark.parametrize("mode", ["forward", "reverse", "auto"])
class TestJacobian:
    def test_shape_is_output_then_input(self, mode):
        a, x = np.arange(6.0).reshape(2, 3), np.ones((3, 4))
        want = np.einsum("ik,jl->ijkl", a, np.eye(4))
        assert_array_equal(mg.jacobian(lambda x: a @ x, mode=mode)(x), want, strict=True)

    def test_trees(self, mode):
        f = lambda p, s: {"u": p["a"] * s, "v": np.sum(p["b"])}  # noqa: E731
        got = mg.jacobian(f, (0, 1), mode=mode)({"a": 2.0, "b": np.ones(2)}, 3.0)
        assert (got["u"][0]["a"], got["u"][1], got["v"][1]) == (3.0, 2.0, 0.0)
        assert_array_equal(got["u"][0]["b"], [0.0, 0.0])
        assert_array_equal(got["v"][0]["b"], [1.0, 1.0])

    def test_aux(self, mode):
        assert mg.jacobian(lambda x: (x**2, x + 1), mode=mode, has_aux=True)(3.0) == (6.0, 4.0)

    def test_complex(self, mode):
        z = np.array([1 + 2j, 3 - 1j])
        assert_allclose(mg.jacobian(lambda x: np.exp(1j * x), mode=mode)(0.3), 1j * np.exp(0.3j))
        assert_allclose(mg.jacobian(lambda z: abs(z) ** 2, mode=mode)(z), np.diag(2 * z))
        assert_allclose(mg.jacobian(lambda z: z**2, mode=mode)(z), np.diag(2 * z))
        with pytest.raises(mg.InputError, match="not holomorphic"):
            mg.jacobian(np.conj, mode=mode)(z)

    def test_empty(self, mode):
        assert mg.jacobian(lambda x: x * np.ones((2, 1)), mode=mode)(np.ones(0)).shape == (2, 0, 0)

    def test_more_columns_than_one_batch_holds(self, mode, monkeypatch):
        monkeypatch.setattr("minigrad.transforms.basis.BUDGET", 400)
        x = np.arange(15.0)
        assert_array_equal(mg.jacobian(lambda x: x**2, mode=mode)(x), np.diag(2 * x))

    def test_a_rule_that_cannot_be_batched(self, mode):
        double, rules = mg.primitive(lambda x: 2 * x), mg.RuleSet()
        apply = lambda t: np.array([2 * float(entry) for entry in t])  # noqa: E731
        rules.frule(double)(lambda tangents, x: (double(x), apply(tangents[0])))
        rules.rrule(double)(lambda x: (double(x), lambda dy: (apply(dy),)))
        with mg.using(rules):
            assert_array_equal(mg.jacobian(double, mode=mode)(np.ones(3)), 2 * np.eye(3))


@pytest.mark.parametrize("hook", ["frule", "rrule"])
def test_auto_hessian_and_hvp_take_the_mode_that_has_a_rule(hook):
    square, rules = mg.primitive(lambda x: x * x), mg.RuleSet()
    if hook == "frule":
        rules.frule(square)(lambda tangents, x: (square(x), 2 * x * tangents[0]))
    else:
        rules.rrule(square)(lambda x: (square(x), lambda dy: (2 * x * dy,)))
    x = np.array([1.0, 2.0])
    total = lambda x: np.sum(square(x))  # noqa: E731
    with mg.using(rules):
        assert_array_equal(mg.jacobian(total)(x), 2 * x)
        assert_array_equal(mg.jacobian(lambda s: square(s * x))(1.0), 2 * x**2)
        assert_array_equal(mg.hessian(total)(x), 2 * np.eye(2))
        assert_array_equal(mg.hvp(total, x, x), 2 * x)


def test_hessian_of_several_arguments():
    assert mg.hessian(lambda a, b: a**2 * b, (0, 1))(2.0, 3.0) == ((6.0, 4.0), (4.0, 0.0))


def test_hvp_over_trees_and_with_more_arguments():
    f = lambda p, scale: scale * p["a"] ** 2 * p["b"]  # noqa: E731
    x, v = {"a": 2.0, "b": 3.0}, {"a": 1.0, "b": 0.0}
    assert mg.hvp(f, x, v, 2) == mg.hvp(f)(x, v, 2) == {"a": 12.0, "b": 8.0}


@pytest.mark.parametrize(
    "transform", [mg.grad, mg.value_and_grad, mg.jacobian, mg.hessian, mg.jit, mg.primitive]
)
def test_transformed_functions_keep_their_name_and_pickle(transform):
    g = transform(cube)
    assert (g.__name__, g.__doc__) == ("cube", "The third power.")
    assert pickle.loads(pickle.dumps(g))(2.0) == g(2.0)


def test_a_decorated_function_pickles_by_name():
    assert decorated.__reduce__() == "decorated"


def test_as_a_method():
    class Model:
        scale = 3.0

        def energy(self, x):
            return self.scale * x**2

        force = mg.grad(energy, argnums=1)

    assert Model().force(2.0) == mg.grad(Model().energy)(2.0) == 12.0


def test_threads():
    second = mg.grad(mg.grad(cube))
    _, pullback = mg.vjp(lambda x: x[::-1] * x, np.arange(3.0))

    def shared_trace(x):
        with ThreadPoolExecutor(4) as inner:
            return sum(inner.map(lambda k: k * x, range(100)))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(second, np.arange(200.0))) == list(6 * np.arange(200.0))
        pulled = pool.map(lambda k: pullback(np.full(3, k))[0][0], range(200))
        assert list(pulled) == list(4 * np.arange(200))
    assert mg.grad(shared_trace)(1.0) == 4950


class TestCheckGrads:
    @staticmethod
    def with_slopes(forward_slope, reverse_slope):
        f, rules = mg.primitive(lambda x: np.sin(x)), mg.RuleSet()
        rules.frule(f)(lambda tangents, x: (f(x), tangents[0] * forward_slope(x)))
        rules.rrule(f)(lambda x: (f(x), lambda dy: (dy * reverse_slope(x),)))
        return f, rules

    @pytest.mark.parametrize(
        "fault", [lambda x: 1.001 * np.cos(x), lambda x: np.nan * x, lambda x: 0 * x]
    )
    @pytest.mark.parametrize("mode", ["forward", "reverse"])
    def test_catches_a_wrong_mode(self, mode, fault):
        f, rules = self.with_slopes(*((fault, np.cos) if mode == "forward" else (np.cos, fault)))
        with mg.using(rules), pytest.raises(AssertionError, match=f"{mode}-mode.*argument 0"):
            mg.check_grads(f, np.array([0.3, 0.9]), order=1)

    @pytest.mark.parametrize("mode", ["forward", "reverse"])
    @pytest.mark.parametrize(
        ("x", "fault"),
        [
            (np.linspace(0, 1, 10_000, dtype=np.float32), lambda x: 1.1 * np.cos(x)),
            (np.array([0.0, np.pi / 2 - 1e-7]), lambda x: np.cos(x) * (x < 1)),
        ],
    )
    def test_a_fault_is_not_lost_among_other_entries(self, mode, x, fault):
        f, rules = self.with_slopes(*((fault, np.cos) if mode == "forward" else (np.cos, fault)))
        with mg.using(rules), pytest.raises(AssertionError, match=f"{mode}-mode"):
            mg.check_grads(f, x, order=1)

    def test_catches_a_wrong_second_order(self):
        f, rules = self.with_slopes(np.cos, lambda x: np.cos(mg.stop_gradient(x)))
        with mg.using(rules):
            mg.check_grads(f, 0.3, order=1)
            with pytest.raises(AssertionError, match="of the vjp of"):
                mg.check_grads(f, 0.3)

    def test_accepts_a_slope_of_exactly_zero(self):
        assert mg.check_grads(lambda x: x[0] * x[1] * x[2], np.array([0.5, 0.0, 0.0])) is None
        assert mg.check_grads(lambda x: x**3, 0.0) is None

    @pytest.mark.parametrize("x", [1e-6, 1.0, 1e9, np.float32(0.7), 2 + 1j])
    def test_accepts_right_rules_at_any_scale(self, x):
        assert mg.check_grads(lambda x: np.log(x) * x, x) is None


@pytest.mark.parametrize(
    "view",
    [lambda c: c, lambda c: c[::-1], lambda c: c[None], lambda c: np.broadcast_to(c, (2, c.size))],
)
def test_a_constant_that_is_used_many_times_is_stored_once(view):
    constant = np.linspace(0.9, 1.1, 10_000)
    tracemalloc.start()
    _, pullback = mg.vjp(lambda x: sum(np.sum(x * view(constant)) for _ in range(100)), 1.0)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 10 * constant.nbytes
    assert_allclose(pullback(1.0), 100 * view(constant).sum())
