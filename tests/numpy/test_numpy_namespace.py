"""`minigrad.numpy`: NumPy outside a transform, and inside one what NumPy cannot dispatch."""

import contextlib
import importlib
import inspect
import pickle

import numpy
import pytest
from rule_checks import assert_same

import minigrad as mg
import minigrad.numpy as np

X = numpy.array([0.5, 0.8, 1.3])
A = numpy.cos(numpy.arange(9.0) ** 2).reshape(3, 3)


def function(source, namespace):
    *statements, result = source.split("; ")
    scope = {"np": namespace, "A": A, "mg": mg}
    exec("\n    ".join(["def f(x):", "a, b, c = x", *statements, f"return {result}"]), scope)
    return scope["f"]


MADE = [
    *("np.zeros(3)", "np.ones(3)", "np.empty(3)", "np.full(3, 2.0)", "np.arange(3.0)"),
    *("np.linspace(0, 1, 3)", "np.eye(3)[0]", "np.identity(3)[1]", "np.tri(3)[1]"),
    *("np.array([1.0, 2, 3])", "np.asarray([1.0, 2, 3])", "np.array(A[0])", "np.copy(A[0])"),
    *("np.zeros_like(A[0])", "np.r_[1.0, 2, 3]", "np.c_[1.0, 2, 3][0]", "np.mgrid[0:1:3j]"),
    *("np.exp(A[0])", "np.hanning(3)", "np.fft.fftfreq(3)", "np.linalg.inv(A)[0]"),
    *("np.concatenate([[1.0], [2, 3]])", "np.random.rand(3) * 0", "np.ones(3) / 3"),
]
TRACED = [
    *(f"buf = {made}; buf[:] = 2; buf[1] = a * b; buf += x; buf.dot(x)" for made in MADE),
    *("np.array([[a, 1], [b * c, 0]])", "np.array([a, 1j * b]).imag", "np.array(a, ndmin=2)"),
    *("np.asarray(x, dtype=float)", "np.asanyarray((a, b))", "np.ascontiguousarray(x[::-1])"),
    *("np.asfortranarray([x, x]).ravel('K')", "np.require([a, b], float, 'CW')"),
    *("np.full((2, 3), x)", "np.full(2, a)", "np.full_like(A, a)", "np.arange(a, 2.2, b)"),
    *("np.r_[a, 1, x]", "np.r_['0,2', x, x**2]", "np.r_[a:c:3j, 0:2]", "np.c_[x, A]"),
    *("np.diag([a, b])", "np.sum([a, b])", "np.sin([a, 1.0])", "np.linalg.norm([a, b])"),
    *("np.logaddexp([a, 1], 0)", "np.add.outer([a], [1, 2])", "np.fft.fft([a, b, 1]).imag"),
    *(
        "np.linalg.det([[a, 1], [2, b]])",
        "np.block([[a, 1], [2, b]])",
        "np.vstack(([a, 1], x[1:]))",
    ),
    *("np.pad(A, 1, constant_values=a)", "np.sum(A, initial=a)", "np.isfinite([a, b]) * c"),
    *("np.take(A[0], np.argmax(x)) * a", "np.fromiter((t * t for t in x), float)"),
    "y = x * 1; np.asarray(y)[0] = b * c; np.array(y)[1] = 0; y",
    "buf = np.zeros(2); np.add.at(buf, [0, 0], [a, b]); buf",
    "np.apply_along_axis(lambda row: row @ x, 0, A)",
    "mg.grad(lambda y: np.sum(y * y * x))(np.ones(3)) + mg.jit(np.cos)(np.ones(3))",
    "mg.vmap(lambda row: row.dot(x))(np.eye(3)) + mg.jvp(np.sin, (x,), (np.ones(3),))[1]",
    *("np.mgrid[0:a:4j, b:1:3j]", "np.ogrid[0:a:4j, 0:2][0]", "np.mgrid[a:b:3j]"),
    *("np.float64(a) * b", "np.float64([a, 1])", "np.complex128(a).real", "np.double(x)"),
    "x * [isinstance(a, np.float64), isinstance(a, np.float32), x.dtype.type == np.float64]",
    "buf = np.zeros(3, np.float64); buf += x.astype(np.float64) * np.float32(2); buf",
    "np.sum(x, dtype=np.float64) + np.add(x, 1, dtype=np.double) * np.ones_like(x, np.float32)",
    "total = np.array(a); same = total; total += b; same",
    "x * [np.isscalar(a), np.isscalar(x), isinstance(x, np.ndarray) - isinstance(a, np.ndarray)]",
    "B = A.copy(); np.reshape(B, -1)[0] = 5; np.asarray(B)[1] = 6; B @ x",
]


@pytest.mark.parametrize("source", TRACED)
def test_inside_a_transform(source):
    f, reference = function(source, np), function(source, numpy)
    assert_same(f(X), reference(X))
    assert_same(mg.vjp(f, X)[0], reference(X))
    mg.check_grads(f, X, order=1)
    compiled = mg.jit(mg.jacobian(f))
    with pytest.warns(mg.JitWarning) if "random.rand" in source else contextlib.nullcontext():
        compiled(X)
    assert_same(compiled(X + 0.01), mg.jacobian(f)(X + 0.01))
    if "arange(a" not in source:  # its length depends on the example
        assert_same(mg.vmap(f)(numpy.stack([X, X + 1])), numpy.stack([f(X), f(X + 1)]))


def test_shuffling_a_traced_array_moves_whole_rows():
    def f(x):
        np.random.seed(0)
        np.random.shuffle(x)
        return x

    assert_same(mg.vjp(f, A)[0], f(A.copy()))


def test_a_constant_that_outlives_its_transform_still_works():
    kept = []
    mg.grad(lambda x: kept.append(np.ones(3)) or x)(1.0)
    kept[0][1:] += 1
    assert kept[0].tobytes() == numpy.array([1.0, 2, 2]).tobytes()
    assert_same(numpy.asarray(kept[0] * 2), numpy.array([2.0, 4, 4]))


def test_outside_a_transform_it_is_numpy():
    for name in numpy.__all__:
        ours, theirs = getattr(np, name), getattr(numpy, name)
        if isinstance(theirs, (type, numpy.ufunc, float)):
            assert ours is theirs
        elif callable(theirs):
            assert (ours, ours.__doc__, repr(ours)) == (theirs, theirs.__doc__, repr(theirs))
    assert type(np.zeros(2)) is type(np.r_[1, 2]) is type(np.linalg.inv(A)) is numpy.ndarray
    assert np.asarray(A) is A
    assert np.__version__ == numpy.__version__
    assert inspect.signature(np.sum) == inspect.signature(numpy.sum)
    assert pickle.loads(pickle.dumps(np.linalg.norm))([3, 4]) == 5
    with pytest.raises(AttributeError):
        np.no_such_name  # noqa: B018


@pytest.mark.parametrize("name", ["linalg", "fft", "random", "lib.stride_tricks", "ma", "typing"])
def test_submodules_can_be_imported(name):
    theirs = importlib.import_module(f"numpy.{name}")
    scope = {}
    exec(f"from minigrad.numpy.{name} import *", scope)
    functions = {key: f for key, f in vars(theirs).items() if callable(f) and key[0] != "_"}
    exported = getattr(theirs, "__all__", functions)
    assert all(scope[key] == functions[key] for key in exported if key in functions)
    assert theirs.__spec__.name == f"numpy.{name}"


def test_a_submodule_that_numpy_lacks_is_not_found():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("minigrad.numpy.no_such_module")


def test_a_function_of_the_namespace_can_be_given_a_rule():
    rules = mg.RuleSet()
    rules.rrule(np.linalg.det)(lambda a: (numpy.linalg.det(a), lambda dy: (7 * dy + 0 * a,)))
    with mg.using(rules):
        for det in (np.linalg.det, numpy.linalg.det):
            assert_same(mg.grad(det)(A), numpy.full((3, 3), 7.0))


def test_a_primitive_may_build_its_result_in_a_buffer():
    @mg.primitive
    def doubled(x):
        out = np.zeros(len(x))
        out[:] = 2 * x
        return out

    rules = mg.RuleSet()
    rules.linear_rule(doubled, doubled)
    with mg.using(rules):
        mg.check_grads(lambda x: doubled(x) ** 2, X)
        assert type(mg.grad(lambda x: doubled(x).sum())(X)) is numpy.ndarray
        assert type(mg.jvp(doubled, (X,), (X,))[1]) is numpy.ndarray
