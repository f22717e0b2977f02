"""What reaches a rule otherwise than as an argument, and arguments that change after the call."""

import functools
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import minigrad as mg

X = np.array([1.0, 2.0])
SHIFT = 0.0


@mg.primitive
def root(f, p):
    """Bisection, whose own derivative is 0."""
    low, high = 0.0, 10.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if f(middle, p) < 0 else (low, middle)
    return low


@mg.primitive
def product(x, a):
    return a @ x


@mg.primitive(pure=True)
def pure_product(x, a):
    return a @ x


@pytest.fixture(autouse=True, params=[False, True], ids=["guarded", "pure"])
def rules(request):
    rules = mg.RuleSet(pure=request.param)

    def slope(f, x, p):
        by_x, by_p = mg.grad(lambda x, p: f(x, p), (0, 1))(x, p)
        return -by_p / by_x

    @rules.rrule(root)
    def root_rrule(f, p):
        x = root(f, p)
        return x, lambda dx: (mg.DoesNotExist(), dx * slope(f, x, p))

    @rules.frule(root)
    def root_frule(tangents, f, p):
        x = root(f, p)
        return x, tangents[1] * slope(f, x, p)

    rules.linear_rule(product, lambda dy, a: product(dy, a.T))
    rules.linear_rule(pure_product, lambda dy, a: pure_product(dy, a.T))
    with mg.using(rules):
        yield rules


class Residual:
    def __init__(self, a):
        self.a = a

    def __call__(self, x, p):
        return x * x - self.a - p


def through_a_global(a):
    globals()["SHIFT"] = a
    return lambda x, p: x * x - SHIFT - p


DOORS = {
    "closure": lambda a: lambda x, p: x * x - a - p,
    "default": lambda a: lambda x, p, a=a: x * x - a - p,
    "partial": lambda a: functools.partial(lambda a, x, p: x * x - a - p, a),
    "object": Residual,
    "method": lambda a: Residual(a).__call__,
    "global": through_a_global,
    "comparison": lambda a: lambda x, p: (1.0 if x > a else -1.0) + 0 * x,
}
TRANSFORMS = {
    "grad": lambda f: mg.grad(f)(2.0),
    "jvp": lambda f: mg.jvp(f, (2.0,), (1.0,))[1],
    "jit": lambda f: mg.jit(mg.grad(f))(2.0),
    "vmap": lambda f: mg.vmap(mg.grad(f))(X),
    "hessian": lambda f: mg.hessian(f)(2.0),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("is_argument_traced", [False, True])
@pytest.mark.parametrize("door", DOORS)
def test_a_traced_value_is_refused_at_every_side_door(door, is_argument_traced, transform):
    def f(a):
        return root(DOORS[door](a), a if is_argument_traced else 2.0)

    with pytest.raises(mg.RuleError, match=r"(?s)closes over a traced value.*tree\.register"):
        TRANSFORMS[transform](f)


def test_the_value_of_an_outer_transform_is_refused():
    with pytest.raises(mg.RuleError, match="closes over"):
        mg.grad(lambda a: mg.grad(lambda p: root(Residual(a), p))(2.0))(2.0)


def test_the_primitives_own_closure_is_refused(rules):
    def f(a):
        rounded = mg.primitive(lambda x: np.round(a * x))
        rules.scalar_rule(rounded, lambda y, x: 1.0)
        return rounded(2.0) + a

    with pytest.raises(mg.RuleError, match="closes over"):
        mg.grad(f)(2.0)


def test_a_rule_that_solves_by_itself_is_refused(rules):
    @rules.rrule(root)
    def inline_rrule(f, p):
        return root.__wrapped__(f, p), lambda dx: (mg.DoesNotExist(), dx)

    with pytest.raises(mg.RuleError, match="closes over"):
        mg.grad(lambda a: root(Residual(a), a))(2.0)


def test_the_advice_works(rules):
    assert_allclose(mg.grad(lambda a: root(lambda x, p: x * x - p, 2 * a))(2.0), 0.5)
    assert_allclose(mg.grad(lambda a: root(Residual(mg.stop_gradient(a)), a))(2.0), 0.25)

    @mg.tree.register
    class Known(Residual):
        pass

    @rules.rrule(root)
    def by_both(f, p):
        x = root(f, p)
        by_f, by_x, by_p = mg.grad(lambda f, x, p: f(x, p), (0, 1, 2))(f, x, p)
        return x, lambda dx: mg.tree.map(lambda g: -dx * g / by_x, (by_f, by_p))

    assert_allclose(mg.grad(lambda a: root(Known(a), a))(2.0), 0.5)


def test_what_is_held_but_not_used_does_no_harm():
    def f(a):
        residual = Residual(2.0)
        residual.unused = a
        return root(residual, a) + root(lambda x, p: x * x - p - mg.ignore(lambda: 1 * a), 2.0)

    assert_allclose(mg.grad(f)(2.0), 0.25)


def test_a_primitive_with_no_rule_may_close_over_anything():
    assert mg.grad(lambda a: mg.primitive(lambda x: a * x)(3.0))(2.0) == 3


@pytest.mark.parametrize("pure", [False, True])
def test_a_non_differentiable_call_cuts_its_closure(rules, pure):
    box = [None]
    scaled = mg.primitive(lambda x: x * box[0], pure=pure)
    rules.non_differentiable(scaled)

    def f(x):
        box[0] = x
        return scaled(x) + scaled(1.0) + 2 * x

    assert mg.grad(f)(3.0) == 2


class Operator:
    def __init__(self, matrix):
        self.matrix, self.products = matrix, 0

    def __matmul__(self, x):
        self.products += 1
        return self.matrix @ x

    T = property(lambda self: Operator(self.matrix.T))


def sparse():
    return scipy.sparse.csr_array(np.array([[1.0, 2.0], [0.0, 3.0]]))


def dense():
    return Operator(sparse().toarray())


CHANGES = {
    "sparse in place": (sparse, lambda a: a.__imul__(2)),
    "sparse entry": (sparse, lambda a: a.__setitem__((0, 1), 5.0)),
    "dictionary of keys": (lambda: sparse().todok(), lambda a: a.__setitem__((0, 1), 5.0)),
    "attribute in place": (dense, lambda a: a.matrix.fill(1.0)),
    "attribute rebound": (dense, lambda a: setattr(a, "matrix", np.eye(2))),
}


@pytest.mark.parametrize("multiply", [product, pure_product])
@pytest.mark.parametrize("change", CHANGES)
def test_a_constant_that_changes_before_the_pullback_is_refused(change, multiply):
    make, alter = CHANGES[change]
    a = make()
    _, pullback = mg.vjp(lambda x: multiply(x, a), X)
    assert_allclose([pullback(np.ones(2))[0], pullback(np.ones(2))[0]], [[1, 5], [1, 5]])
    alter(a)
    with pytest.raises(mg.InputError, match=r"(?s)has changed since.*a\.copy\(\)"):
        pullback(np.ones(2))


def test_a_change_deep_in_a_container_that_was_replaced(rules):
    scaled = mg.primitive(lambda x, options: options.gains[0][0] * x)
    rules.linear_rule(scaled, lambda dy, options: scaled(dy, options))
    options = types.SimpleNamespace(gains=([2.0],))
    _, pullback = mg.vjp(lambda x: scaled(x, options), 1.0)
    options.gains = ([3.0],)
    with pytest.raises(mg.InputError, match=r"gains\[0\]\[0\]` has changed"):
        pullback(1.0)


def test_a_sparse_matrix_that_sorts_itself_has_not_changed():
    a = scipy.sparse.csr_array(([2.0, 1.0, 3.0], [1, 0, 1], [0, 2, 3]))
    assert_allclose(mg.grad(lambda x: np.sum(product(x, a)) / a.max())(X), [1 / 3, 5 / 3])
    assert list(a.indices) == [0, 1, 1]


def test_a_copy_for_each_call_works():
    def f(x):
        a = sparse()
        y = product(x, a.copy())
        a *= 2
        return np.sum(y + product(x, a))

    assert_allclose(mg.grad(f)(X), [3, 15])


def test_the_loop_variable_of_a_callback():
    def late(p):
        return sum(root(lambda x, p: x * x - k * p, p) for k in (1.0, 4.0))  # noqa: B023

    def bound(p):
        return sum(root(lambda x, p, k=k: x * x - k * p, p) for k in (1.0, 4.0))

    with pytest.raises(mg.InputError, match=r"(?s)`k` has changed.*k=k"):
        mg.grad(late)(1.0)
    assert_allclose(mg.grad(bound)(1.0), 1.5)


def test_a_change_that_the_pullback_cannot_see_does_no_harm(rules):
    scaled = mg.primitive(lambda x, options: options.k * x)

    @rules.rrule(scaled)
    def scaled_rrule(x, options):
        k = options.k
        return k * x, lambda dy: (k * dy, mg.DoesNotExist())

    def f(x):
        options = types.SimpleNamespace()
        return sum(scaled(x, options) for options.k in (2.0, 3.0))

    assert mg.grad(f)(1.0) == 5


def test_a_callback_may_count_its_calls():
    calls = []

    def f(p):
        return sum(root(lambda x, p: calls.append(x) or x * x - p, p) for _ in range(3))

    assert_allclose(mg.grad(f)(1.0), 1.5)
    assert len(calls) == 3 * 61


def test_a_hook_sees_state_as_it_is_when_it_fires():
    scale = [1.0]
    _, pullback = mg.vjp(lambda x: mg.hook(lambda g: scale[0] * g, x), 1.0)
    scale[0] = 5.0
    assert pullback(1.0) == (5,)


@pytest.mark.parametrize("multiply", [product, pure_product])
def test_jit_does_not_keep_a_constant_that_has_changed(multiply):
    @mg.jit
    def f(x):
        a = sparse()
        y = multiply(x, a)
        a *= 2
        return y

    with pytest.warns(mg.JitWarning, match="Give that call a copy"):
        assert_allclose([f(X), f(X)], [[5, 6], [5, 6]])


def test_in_a_thread_that_the_function_starts():
    def in_a_thread(work):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()

    with pytest.raises(mg.RuleError, match="closes over"):
        mg.grad(lambda a: in_a_thread(lambda: root(Residual(a), 2.0)))(2.0)
    assert mg.grad(lambda a: a * in_a_thread(mg.non_differentiable(lambda: a * a)))(2.0) == 4


def test_a_rule_may_make_a_non_differentiable_call(rules):
    scale, scaled = mg.non_differentiable(lambda x: 3.0), mg.primitive(lambda x: scale(x) * x)
    rules.scalar_rule(scaled, lambda y, x: scale(x))
    assert mg.grad(scaled)(2.0) == 3
