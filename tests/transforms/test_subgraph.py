"""`subgraph` and `checkpoint`, against closed forms and against the same function without them."""

import inspect
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minigrad as mg
from minigrad import checkpoint, subgraph

X = np.array([0.3, -0.7, 1.1])


def powers(x, y):
    """Two independent streams."""
    return x**2, y**3


def powers_pullback(inputs, outputs, output_grads):
    (x, y), (d_square, d_cube) = inputs, output_grads
    return 2 * x * d_square, 3 * y**2 * d_cube


def twice(f):
    """`jit(f)`, answering from its program rather than from the recording run."""
    compiled = mg.jit(f)
    return lambda *args: (compiled(*args), compiled(*args))[1]


both_pullbacks = pytest.mark.parametrize("pullback", [None, powers_pullback])
eager_and_jit = pytest.mark.parametrize("run", [lambda f: f, twice], ids=["eager", "jit"])


@both_pullbacks
@eager_and_jit
@pytest.mark.parametrize("disconnected", ["zeros", "symbolic", "warn", "raise"])
def test_independent_streams(pullback, run, disconnected):
    graph = subgraph(powers, pullback)

    def slope(output, argnum):
        f = mg.grad(lambda x, y: graph(x, y)[output], argnum, disconnected=disconnected)
        return run(f)(2.0, 2.0)

    assert (slope(0, 0), slope(1, 1)) == (4, 12)
    if disconnected == "raise":
        with pytest.raises(mg.DisconnectedInputError, match="argument 1"):
            slope(0, 1)
    elif disconnected == "warn":
        with pytest.warns(mg.DisconnectedInputWarning, match="argument 1"):
            assert slope(0, 1) == 0
    else:
        assert slope(0, 1) is mg.Zero() if disconnected == "symbolic" else slope(0, 1) == 0


@both_pullbacks
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_both_modes_see_the_same_disconnected_pairs(pullback, mode):
    jacobian = mg.jacobian(subgraph(powers, pullback), (0, 1), mode=mode, disconnected="symbolic")
    assert jacobian(2.0, 2.0) == ((4, mg.Zero()), (mg.Zero(), 12))


@both_pullbacks
@eager_and_jit
def test_second_derivatives_of_nested_subgraphs(pullback, run):
    inner = subgraph(powers, pullback)
    outer = subgraph(lambda v: np.prod(np.stack(inner(v[0], v[1]))))
    assert_allclose(run(mg.hessian(outer))(np.array([2.0, 3.0])), [[54, 108], [108, 72]])
    mg.check_grads(outer, np.array([2.0, 3.0]), order=3)


@pytest.mark.parametrize("used", [(0,), (2,), (0, 2), (0, 1, 2)])
def test_a_pullback_gets_one_entry_for_each_output(used):
    seen = []

    def pullback(inputs, outputs, output_grads):
        seen.append(output_grads)
        return (output_grads[0] + 2 * output_grads[1] + 3 * output_grads[2],)

    graph = subgraph(lambda x: (x, 2 * x, 3 * x, "label"), pullback)
    slope = mg.grad(lambda x: sum(y for i, y in enumerate(graph(x)) if i in used))(1.0)
    assert slope == sum(used) + len(used)
    assert seen == [tuple(1 if i in used else mg.Zero() for i in range(4))]


def test_forward_mode_follows_the_custom_pullback_not_the_body():
    graph = subgraph(lambda x: x + 0, lambda xs, ys, dys: ((2 + 1j) * dys[0][[2, 0, 1]],))
    z, dz = X + 1j, X * (1 - 2j)
    assert_allclose(mg.jvp(graph, (z,), (dz,))[1], (2 - 1j) * dz[[1, 2, 0]])


def test_a_custom_pullback_may_use_outputs_trees_and_options():
    def f(p, shift=0.5, *, rate):
        return {"y": np.exp(rate * p["x"] + shift), "n": p["n"]}

    def pullback(inputs, outputs, output_grads, *, rate):
        g = output_grads[0]["y"] * outputs[0]["y"]
        return {"x": rate * g, "n": mg.DoesNotExist()}, np.sum(g)

    graph = subgraph(f, pullback)
    mg.check_grads(lambda x, s: graph({"x": x, "n": 3}, shift=s, rate=2.0), X, 0.1)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("wrong", [lambda g: (g, g), lambda g: g, lambda g: (g[:2],)])
def test_a_malformed_pullback_is_loud(mode, wrong):
    graph = subgraph(np.sin, lambda xs, ys, dys: wrong(dys[0]))
    with pytest.raises(mg.RuleError, match="sin"):
        mg.jacobian(graph, mode=mode)(X)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_custom_pullback_cannot_close_over_a_traced_value(mode):
    def in_body(w):
        return subgraph(lambda x: x * w, lambda xs, ys, dys: dys)(w)

    def in_pullback(w):
        return subgraph(lambda x: 2 * x, lambda xs, ys, dys: (w * dys[0],))(w)

    for f in (in_body, in_pullback):
        with pytest.raises(mg.RuleError, match="closes over"):
            mg.jacobian(f, mode=mode)(2.0)


def related_outputs(wrap, x):
    a, b, same, given = wrap(lambda x: (y := np.sin(x), y * x, y, x))(x)
    return a * b + same * given


def closure(wrap, x):
    w = np.cos(x)
    return wrap(lambda: np.sin(w * x))() + wrap(lambda c: c * w)(np.arange(3.0))


def nested(wrap, x):
    return wrap(lambda y: wrap(lambda z: np.sin(z * y) * x)(y * y) * y)(np.cos(x))


def trees(wrap, x):
    out = wrap(lambda p, *, k: {"y": [p["a"] ** p["n"] * k], "i": np.argmax(p["a"]), "s": "text"})(
        {"a": x, "n": 3}, k=x[0]
    )
    return out["y"][0] * x[out["i"]]


def writes(wrap, x):
    def fill(buffer, y, scratch):
        scratch += 1
        buffer[1:] += y[:2] * scratch
        y *= y

    buffer, y, scratch = np.zeros_like(x), np.sin(x), np.ones(2)
    wrap(fill)(buffer, y, scratch)
    return buffer * y


def later_writes(wrap, x):
    y, c = np.sin(x), np.arange(3.0)
    z = wrap(lambda y, c: y * y * c)(y, c)
    y[0] = c[1] = z[2] = 5.0
    return z * y


def stale_view(wrap, x):
    base = x * 1
    view = base[1:]
    base *= x
    return wrap(lambda t: t * view)(x[0]) + view


def inner_transforms(wrap, x):
    f = wrap(lambda y: np.sin(y * x[0]))
    slopes = mg.jvp(f, (x,), (x * x,))[1] + mg.grad(lambda y: np.sum(f(y)))(x)
    return mg.vmap(f)(x) * slopes + wrap(mg.vmap(mg.grad(f)))(x)


def exceptions(wrap, x):
    def fail(y):
        y *= y
        raise KeyError

    y = np.sin(x)
    with pytest.raises(KeyError):
        wrap(fail)(y)
    return y


PROGRAMS = [
    related_outputs,
    closure,
    nested,
    trees,
    writes,
    later_writes,
    stale_view,
    inner_transforms,
    exceptions,
]
TRANSFORMS = {
    "grad": mg.grad,
    "jit": lambda f: twice(mg.grad(f)),
    "hessian": mg.hessian,
    "reverse twice": lambda f: mg.jacobian(mg.grad(f), mode="reverse"),
    "vmap of grad": lambda f: lambda x: mg.vmap(mg.grad(f))(np.stack([x, 2 * x])),
    "grad of vmap": lambda f: mg.grad(lambda x: np.sum(mg.vmap(f)(np.stack([x, 2 * x])))),
}


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_checkpoint_changes_no_derivative(program, name):
    def derivative(wrap):
        return TRANSFORMS[name](lambda x: np.sum(program(wrap, x) ** 2))(X)

    assert_allclose(derivative(checkpoint), derivative(lambda f: f), rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_custom_pullback_composes(name):
    def derivative(graph):
        return TRANSFORMS[name](lambda x: np.sum(np.multiply(*graph(x, np.sin(x)))))(X)

    assert_allclose(derivative(subgraph(powers, powers_pullback)), derivative(powers))


def test_object_arrays_pass_in_and_out():
    graph = checkpoint(lambda v: np.array([v[0] * v[1], v[1] ** 2]))
    assert mg.grad(lambda a, b: np.sum(graph(np.array([a, b]))), (0, 1))(2.0, 3.0) == (3, 8)


@eager_and_jit
def test_random_numbers_are_loud(run):
    rng = np.random.default_rng(0)
    with pytest.raises(mg.RuleError, match="other outputs"):
        run(mg.grad(checkpoint(lambda x: np.sum(x * rng.normal(size=3)))))(X)


def test_a_closure_that_changes_is_loud_even_if_the_outputs_agree():
    def f(weights):
        h = 1.0
        for w in weights:
            h = checkpoint(lambda h: h * w)(h)  # noqa: B023
        return h

    with pytest.raises(mg.RuleError, match="other traced values"):
        mg.grad(f)([2.0, 2.0])


@pytest.mark.parametrize("wrap", [lambda f: f, checkpoint])
def test_a_value_that_leaks_is_loud(wrap):
    def f(x):
        kept = []
        return checkpoint(lambda x: kept.append(x * x) or np.sin(x))(x) + kept[0]

    with pytest.raises((mg.EscapedTracerError, mg.RuleError), match="checkpoint"):
        mg.grad(wrap(f))(2.0)


def test_nan_outputs_count_as_the_same():
    f = checkpoint(lambda x: x * np.array([np.nan, 2.0, 3.0]))
    assert_allclose(mg.grad(lambda x: f(x)[1])(X)[1:], [2, 0])


def test_it_runs_once_more_for_each_pullback_and_never_for_an_unused_result():
    calls = []
    f = checkpoint(lambda x: calls.append(1) or np.sin(x))
    _, pullback = mg.vjp(lambda x: (f(x), f(x))[0], 0.0)
    assert len(calls) == 2
    assert (pullback(1.0), pullback(2.0), len(calls)) == ((1,), (2,), 4)


def test_the_second_run_has_the_rules_of_the_first():
    rules = mg.RuleSet()
    rules.scalar_rule(np.sin, lambda y, x: 7 * x)
    with mg.using(rules):
        _, pullback = mg.vjp(checkpoint(lambda x: np.sin(x) + mg.grad(np.sin)(x)), 2.0)
    with mg.ignore():
        assert pullback(1.0) == (21,)


def test_threads_share_a_pullback():
    block = checkpoint(lambda x: np.sin(np.sin(x)))
    _, pullback = mg.vjp(lambda x: block(block(x) * x), X)
    (expected,) = pullback(np.ones(3))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda k: pullback(np.full(3, float(k)))[0], range(100)))
    finally:
        sys.setswitchinterval(interval)
    assert_allclose(found, np.outer(range(100), expected))


@both_pullbacks
def test_it_pickles_and_looks_like_its_function(pullback):
    graph = pickle.loads(pickle.dumps(subgraph(powers, pullback)))
    assert (graph.__name__, graph.__doc__) == ("powers", powers.__doc__)
    assert inspect.signature(graph) == inspect.signature(powers)
    assert mg.grad(lambda y: graph(1.0, y=y)[1])(2.0) == 12


def test_bad_arguments():
    with pytest.raises(mg.InputError, match="expected a function"):
        checkpoint(X)
    with pytest.raises(mg.InputError, match="pullback"):
        subgraph(np.sin, X)


@pytest.mark.parametrize("compile_", [lambda f: f, mg.jit], ids=["eager", "jit"])
def test_peak_memory_falls_five_times(compile_):
    def block(x):
        for _ in range(20):
            x = np.sin(x)
        return x

    def peak(block):
        def chain(x):
            for _ in range(20):
                x = block(x)
            return np.sum(x)

        gradient, x = compile_(mg.grad(chain)), np.ones(5000)
        gradient(x)
        tracemalloc.start()
        try:
            gradient(x)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(block) >= 5 * peak(checkpoint(block))


@pytest.mark.parametrize("scale", [lambda k: k, lambda k: np.full(300, k)])
def test_a_closed_over_constant_that_changes_is_loud_even_if_the_outputs_agree(scale):
    def f(w):
        total = 0.0
        for k in map(scale, (1.0, 2.0, 3.0)):
            total = total + mg.checkpoint(lambda u: np.sum(u * k))(w)  # noqa: B023
        return total

    with pytest.raises(mg.RuleError, match="read other constants"):
        mg.grad(f)(0.0)
