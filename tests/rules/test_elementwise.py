"""Elementwise rules at awkward points, against closed forms."""

import cmath
import math

import numpy as np
import pytest
from scipy import special

import minigrad as mg

INF, NAN = math.inf, math.nan


def forward(f):
    return lambda x: mg.jvp(f, (x,), (np.ones_like(x)[()],))[1]


def reverse(f):
    return mg.grad(lambda x: np.sum(f(x)))


def compiled(f):
    """A replay, not the run that records."""

    def replay(x):
        gradient = mg.jit(reverse(f))
        gradient(x)
        return gradient(x)

    return replay


def batched(f):
    return lambda x: mg.vmap(reverse(f))(np.stack([x, x]))[1]


@pytest.fixture(params=[forward, reverse, compiled, batched])
def slope(request):
    return request.param


def close(got, want, rtol=1e-12):
    np.testing.assert_allclose(got, want, rtol=rtol, atol=0)


@pytest.mark.parametrize(
    ("f", "x", "want"),
    [
        (np.tanh, 40.0, 4 * math.exp(-80)),
        (np.tanh, -1000.0, 0.0),
        (np.expm1, -70.0, math.exp(-70)),
        (np.arctan, 1e200, 0.0),
        (np.arcsinh, -1e250, 1e-250),
        (np.arccosh, 1e250, 1e-250),
        (np.arcsin, 1 - 2**-40, 2**19.5 / math.sqrt(1 - 2**-41)),
        (np.arctanh, 1 - 2**-40, 2**39 / (1 - 2**-41)),
        (np.log10, 1e308, 1e-308 / math.log(10)),
        (np.sinc, 1e-12, -(math.pi**2) / 3 * 1e-12),
        (np.i0, 1e-12, 5e-13),
        (lambda x: np.hypot(x, 12e250), 5e250, 5 / 13),
        (lambda x: np.hypot(x, 12e-250), 5e-250, 5 / 13),
        (lambda x: np.arctan2(x, 1e-200), 1e-200, 5e199),
        (lambda x: np.arctan2(1e200, x), 1e200, -5e-201),
        (lambda x: np.arctan2(np.uint8(200), x), 0.0, -1 / 200),
        (lambda x: np.logaddexp(x, 1e20), 1e20, 0.5),
        (lambda x: np.logaddexp(x, 0), -600.0, math.exp(-600)),
        (lambda x: np.logaddexp(x, 0), -2000.0, 0.0),
        (lambda x: np.logaddexp(-INF, x), 3.0, 1.0),
        (lambda x: np.logaddexp(np.logaddexp(x - INF, x - INF), x), 3.0, 1.0),
        (lambda x: np.logaddexp2(x, 1e15), 1e15 + 1, 2 / 3),
    ],
)
def test_slopes_neither_overflow_nor_cancel(slope, f, x, want):
    close(slope(f)(x), want)


@pytest.mark.parametrize(
    ("f", "x", "want"),
    [
        (np.sinc, 0.0, -(math.pi**2) / 3),
        (np.i0, 0.0, 0.5),
        (np.tanh, 40.0, -8 * math.exp(-80)),
        (np.tanh, 1e-12, -2e-12),
        (np.arcsin, 1e-12, 1e-12),
        (np.arctanh, 1e-12, 2e-12),
        (np.arctan, 1e200, 0.0),
        (lambda x: np.logaddexp(0, x), 0.0, 0.25),
        (lambda x: np.logaddexp(0, x), 80.0, math.exp(-80)),
        (lambda x: np.hypot(x, 0), 0.0, 0.0),
    ],
)
def test_second_derivatives_are_as_accurate(slope, f, x, want):
    close(slope(reverse(f))(x), want)
    close(slope(forward(f))(x), want)


def test_sinc_and_i0_match_bessel_functions_over_their_range():
    x = np.geomspace(1e-8, 700, 300) * np.resize([1, -1], 300)
    close(reverse(np.i0)(x), special.i1(x))
    close(reverse(reverse(np.i0))(x), special.ivp(0, np.abs(x), 2))
    want = -math.pi * np.sign(x) * special.spherical_jn(1, math.pi * np.abs(x))
    close(reverse(np.sinc)(x), want, rtol=1e-10)


def test_fourth_derivatives_at_zero():
    for f, want in ((np.sinc, math.pi**4 / 5), (np.i0, 3 / 8)):
        close(reverse(forward(reverse(forward(f))))(0.0), want)


@pytest.mark.parametrize(
    ("f", "x", "want"),
    [
        (np.abs, [-2, 0, 2, NAN], [-1, 0, 1, NAN]),
        (np.fabs, [-2, 0, 2], [-1, 0, 1]),
        (lambda x: np.abs(x * (3 + 4j)), [-2, 0, 2], [-5, 0, 5]),
        (lambda x: np.copysign(x, -0.0), [-2, 0, 2], [1, 0, -1]),
        (lambda x: np.hypot(x, 0), [-2, 0, 2], [-1, 0, 1]),
        (lambda x: np.maximum(x, 0), [-1, 0, 1, INF, NAN], [0, 0.5, 1, 1, NAN]),
        (lambda x: np.minimum(0, x), [-1, 0, 1, INF, NAN], [1, 0.5, 0, 0, NAN]),
        (lambda x: np.maximum(x, -INF), [-INF, 1], [0.5, 1]),
        (lambda x: np.maximum(x, NAN), [1], [NAN]),
        (lambda x: np.fmax(x, [0, 1, NAN, 0, NAN]), [1, 1, 1, NAN, NAN], [1, 0.5, 1, 0, NAN]),
        (lambda x: np.fmin([0, 1, NAN, 0, NAN], x), [1, 1, 1, NAN, NAN], [0, 0.5, 1, 0, NAN]),
        (lambda x: np.clip(x, 0, 1), [-1, 0, 0.5, 1, 2, NAN], [0, 0.5, 1, 0.5, 0, NAN]),
        (lambda x: np.array([0.0, 2.0]).clip(x), [1, 1], [1, 0]),
        (np.nan_to_num, [1, NAN, INF, -INF], [1, 0, 0, 0]),
        (lambda x: np.modf(x)[0], [-1.5, 0, 2], [1, 1, 1]),
        (lambda x: np.frexp(x)[0], [3, 0.125], [0.25, 4]),
        (lambda x: np.ldexp(x, np.int8(-128)), [1], [2.0**-128]),
        # 1 / 0.1 rounds to 10, but 0.1 goes into 1 only nine times.
        (lambda x: 1 % x, [0.1, -0.3], [-9, 4]),
        (lambda x: np.fmod(1, x), [0.1, -0.3], [-9, 3]),
    ],
)
def test_kinks_ties_and_nans(slope, f, x, want):
    with np.errstate(over="ignore", invalid="ignore"):  # for the sum
        close(slope(f)(np.array(x, float)), want)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("f", "on_cut"),
    [
        *((f, x) for f in (np.arcsin, np.arccos, np.arccosh, np.arctanh) for x in (2.0, -2.0)),
        *((f, -0.5) for f in (np.sqrt, np.log, np.arccosh)),
        *((f, x) for f in (np.arcsinh, np.arctan) for x in (2j, -2j)),
    ],
)
def test_on_a_branch_cut_the_slope_is_that_of_the_side_that_numpy_takes(f, on_cut, side):
    def at(offset, along=0.0):
        if isinstance(on_cut, complex):
            return complex(offset, on_cut.imag + along)
        return complex(on_cut + along, offset)

    zero, h = math.copysign(0, side), 1e-6
    want = (f(at(zero, h)) - f(at(zero, -h))) / (at(zero, h) - at(zero, -h))
    close(forward(f)(at(zero)), want, rtol=1e-8)
    close(mg.vjp(f, at(zero))[1](1 + 0j)[0], np.conj(want), rtol=1e-8)


def test_complex_tanh_and_tan_far_from_the_origin():
    close(forward(np.tanh)(-30 + 1j), 4 * cmath.exp(-60 + 2j))
    close(forward(np.tan)(1 + 30j), 4 * cmath.exp(-60 + 2j))
    assert forward(np.tanh)(900 + 1j) == 0


def test_magnitude_and_phase_are_not_holomorphic():
    close(mg.grad(np.abs)(3 + 4j), 0.6 + 0.8j)
    close(mg.grad(np.angle)(3 + 4j), (-4 + 3j) / 25)
    close(mg.grad(lambda z: np.sign(z).real)(3 + 4j), (16 - 12j) / 125)


@pytest.mark.parametrize(
    "step", [np.sign, np.angle, np.round, np.fix, lambda x: np.heaviside(x, 0.5), lambda x: x // 2]
)
def test_a_step_is_no_path(step):
    assert mg.grad(step, disconnected="symbolic")(0.7) is mg.Zero()


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("f", [np.sinc, np.i0, np.arcsinh, lambda x: np.logaddexp(x, 1)])
def test_narrow_floats_keep_their_accuracy(f, dtype):
    x = np.array([0.01, 0.1, 0.7, 3.3], dtype)
    close(reverse(f)(x), reverse(f)(x.astype(float)), rtol=4 * np.finfo(dtype).eps)


def test_a_tie_is_with_the_constant_as_numpy_rounds_it(slope):
    assert slope(lambda x: np.maximum(x, 0.1))(np.float32(0.1)) == 0.5


@pytest.mark.parametrize("slope", [forward, reverse, compiled])
def test_piecewise_runs_each_function_on_its_own_piece_only(slope):
    def f(x):
        return np.piecewise(x, [x > 0], [np.sqrt, np.negative])

    close(slope(f)(np.array([-4.0, 4.0])), [-1, 0.25])


def test_float_power_widens_a_python_number_under_jit():
    def f(base, x):
        return mg.jvp(lambda x: np.float_power(base, x), (x,), (x,))[0]

    assert mg.jit(f)(1.5, np.ones(2, np.float32)).dtype == np.float64
