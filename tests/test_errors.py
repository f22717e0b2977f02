"""Bad input gets an error of ours, with the cause, the user's line and a fix."""

import math
import pickle

import numpy as np
import pytest

import minigrad as mg

X = np.ones(2)


def cyclic():
    items = [1.0]
    items.append(items)
    return items


def escaped():
    kept = []
    mg.grad(lambda x: kept.append(x) or x)(1.0)
    return kept[0]


def written_outwards(x):
    outer = np.zeros_like(x)
    return mg.grad(lambda y: outer.__setitem__(0, y) or y)(1.0)


BAD = [
    (lambda: mg.grad(np.sin)(3), TypeError, r"argument 0 is an integer(.|\n)*3\.0(.|\n)*allow_int"),
    (lambda: mg.grad(len)({"n": [np.arange(2)]}), TypeError, r"argument 0\['n'\]\[0\] is an int"),
    (lambda: mg.grad(np.sin)({1.0}), TypeError, "argument 0 is a set"),
    (lambda: mg.grad(np.sin)(X), TypeError, r"real scalar(.|\n)*shape \(2,\)(.|\n)*mg\.jacobian"),
    (lambda: mg.grad(lambda x: 1j * x)(1.0), TypeError, "complex128 scalar"),
    (lambda: mg.grad(lambda x: (x, x))(1.0), TypeError, "a tuple(.|\n)*has_aux"),
    (lambda: mg.grad(lambda x: None)(1.0), TypeError, "returned None"),
    (lambda: mg.grad(np.sin, has_aux=True)(1.0), TypeError, "must return a pair"),
    (lambda: mg.vjp(lambda x: iter([x]), 1.0), TypeError, "returned a list_iterator"),
    (lambda: mg.grad(np.sin, 1)(1.0), ValueError, "argnums=1 is out of range"),
    (lambda: mg.grad(np.add, (0, -2))(1.0, 1.0), ValueError, "twice"),
    (lambda: mg.grad(np.sin, 1.0), TypeError, r"mg\.grad\(f\)\(x\)"),
    (lambda: mg.grad(3.0), TypeError, "expected a function"),
    (lambda: mg.grad(np.sin, disconnected="zero"), ValueError, "'zeros', 'symbolic'"),
    (lambda: mg.jacobian(np.sin, mode="fwd"), ValueError, "'forward'"),
    (lambda: mg.jvp(np.sin, X, X), TypeError, r"\(x,\), \(dx,\)"),
    (lambda: mg.jvp(np.sin, (X,), (X, X)), TypeError, "1 primals and 2 tangents"),
    (lambda: mg.jvp(np.sin, (X,), (1.0,)), ValueError, r"primal has shape \(2,\)"),
    (lambda: mg.jvp(np.sin, (X,), (1j * X,)), ValueError, "is complex"),
    (lambda: mg.jvp(np.sin, (3,), (1.0,)), TypeError, r"3\.0"),
    (lambda: mg.jvp(len, ({"a": 1.0},), ({"b": 1.0},)), ValueError, r"keys \['a'\]"),
    (lambda: mg.vjp(np.sin, X)[1](np.ones(3)), ValueError, r"primal has shape \(2,\)"),
    (lambda: mg.vjp(lambda x: (x, x), X)[1](X), ValueError, "tuple of length 2"),
    (lambda: mg.hvp(np.sum, X, np.ones(3)), ValueError, "shape"),
    (lambda: mg.grad(sum)(cyclic()), ValueError, "contains itself"),
    (lambda: mg.jit(sum)(cyclic()), ValueError, "contains itself"),
    (lambda: mg.grad(np.spacing)(1.0), mg.MissingRuleError, r"@rules\.rrule\(numpy\.spacing\)"),
    (lambda: mg.jvp(np.spacing, (1.0,), (1.0,)), mg.MissingRuleError, r"@rules\.frule"),
    (lambda: mg.grad(float)(1.0), mg.TracedConversionError, "stop_gradient"),
    (lambda: mg.grad(lambda x: math.sin(x))(1.0), mg.TracedConversionError, r"np\.sin"),
    (lambda: escaped() * 2, mg.EscapedTracerError, "has_aux"),
    (lambda: float(escaped()), mg.EscapedTracerError, "has_aux"),
    (lambda: mg.grad(lambda x, t=escaped(): x * t)(1.0), mg.EscapedTracerError, "returned"),  # noqa: B008
    (lambda: mg.grad(lambda x: escaped())(1.0), mg.EscapedTracerError, "returned"),
    (lambda: mg.grad(np.sin)(escaped()), mg.EscapedTracerError, "returned"),
    (lambda: mg.grad(written_outwards)(X), mg.TracedWriteError, "outer transform"),
    (lambda: mg.grad(lambda x: np.where([1, 0], x, None)[0])(X), TypeError, "not numbers"),
    (lambda: mg.ignore(1.0), TypeError, "lambda"),
    (lambda: mg.hook(1.0, abs), TypeError, r"mg\.hook\(fn, x\)"),
    (lambda: mg.grad(lambda x: mg.hook(lambda g: X, x))(1.0), ValueError, "expected shape"),
    (lambda: mg.check_grads(np.sin, 1), TypeError, "nothing to check"),
    (lambda: mg.unbroadcast(X, np.ones(3)), ValueError, "does not broadcast"),
]


@pytest.mark.parametrize(("call", "kind", "pattern"), BAD)
def test_bad_input(call, kind, pattern):
    with pytest.raises(kind, match=pattern) as caught:
        call()
    assert isinstance(caught.value, mg.MinigradError)
    assert "test_errors.py:" in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert mg.jit(mg.grad(mg.grad(lambda x: x**3)))(2.0) == 12.0  # nothing is left behind


def test_the_line_is_the_one_that_converts():
    def model(angle):
        vx = 2 * math.cos(angle)
        return vx

    with pytest.raises(mg.TracedConversionError, match=r"py:\d+   vx = 2 \* math\.cos\(angle\)"):
        mg.grad(model)(1.0)


def test_the_users_own_exception_passes_unchanged():
    error = KeyError("mine")

    def f(x):
        with mg.ignore():
            raise error

    with pytest.raises(KeyError) as caught:
        mg.grad(mg.grad(f))(1.0)
    assert caught.value is error
    assert mg.grad(np.square)(3.0) == 6.0


def test_an_outer_transform_survives_a_failed_inner_one():
    def f(x):
        with pytest.raises(mg.TracedConversionError):
            mg.grad(lambda y: float(x * y))(x)
        return x * x

    assert mg.grad(f)(3.0) == 6.0
