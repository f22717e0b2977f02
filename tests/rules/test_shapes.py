"""Shape functions and FFTs, with generated shapes and options, against NumPy itself.

Each is affine in its array, so NumPy gives its exact derivative too: f(dx) - f(0).
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from rule_checks import assert_same
from table import real

import minigrad as mg
from minigrad import tree
from minigrad.errors import MissingRuleError

SHAPES = st.sampled_from([(3, 4), (2, 3, 4), (4, 2, 1), (5,), (1, 3), (2, 0, 3), (0,), ()])
AXIS, SMALL, COUNT = st.integers(-2, 2), st.integers(-5, 5), st.integers(0, 3)
ANY_AXIS, AXES = st.none() | AXIS, st.lists(AXIS, min_size=1, max_size=2).map(tuple)
COUNTS, PLACES = st.lists(COUNT, min_size=1, max_size=3), SMALL | st.lists(SMALL, max_size=3)
NORM = st.sampled_from([None, "backward", "ortho", "forward"])
WIDTH = st.integers(0, 9)
WIDTHS = WIDTH | st.tuples(WIDTH, WIDTH) | st.lists(st.tuples(WIDTH, WIDTH), min_size=2, max_size=2)


def padding(*modes, **options):
    return (np.pad, {"pad_width": WIDTHS, "mode": st.sampled_from(modes), **options})


def insert(x, obj, axis):
    return np.insert(x, obj, np.sum(x), axis)


def linspace(x, **options):
    return np.linspace(x, 2 * x + 1, **options)


def over_axes(transform):
    def call(x, steps, norm):
        return transform(x, *zip(*steps, strict=True), norm)

    call.__name__ = transform.__name__
    steps = st.lists(st.tuples(st.sampled_from([-1, 1, 2, 5]), AXIS), min_size=1, max_size=2)
    return call, {"steps": steps, "norm": NORM}


CALLS = [
    *((f, {}) for f in (np.atleast_3d, np.fliplr, np.flipud, np.matrix_transpose, np.block)),
    *((f, {}) for f in (np.vstack, np.hstack, np.dstack, np.column_stack, np.fft.irfftn)),
    (np.rollaxis, {"axis": AXIS, "start": SMALL}),
    (np.flip, {"axis": ANY_AXIS | AXES}),
    (np.rot90, {"k": SMALL, "axes": st.tuples(AXIS, AXIS)}),
    (np.roll, {"shift": SMALL | st.tuples(SMALL, SMALL), "axis": ANY_AXIS | AXES}),
    (np.tile, {"reps": COUNT | COUNTS}),
    (np.repeat, {"repeats": COUNT | COUNTS, "axis": ANY_AXIS}),
    (np.resize, {"new_shape": COUNT | COUNTS}),
    (np.delete, {"obj": PLACES | st.slices(4), "axis": ANY_AXIS}),
    (insert, {"obj": PLACES | st.slices(4), "axis": ANY_AXIS}),
    *((f, {"indices_or_sections": PLACES, "axis": AXIS}) for f in (np.split, np.array_split)),
    *((f, {"indices_or_sections": PLACES}) for f in (np.hsplit, np.vsplit, np.dsplit)),
    *((f, {"offset": SMALL, "axis1": AXIS, "axis2": AXIS}) for f in (np.diagonal, np.trace)),
    *((f, {"k": SMALL}) for f in (np.diag, np.diagflat, np.tril, np.triu)),
    (sliding_window_view, {"window_shape": COUNT | COUNTS, "axis": ANY_AXIS | AXES}),
    (linspace, {"num": COUNT, "endpoint": st.booleans(), "axis": AXIS}),
    padding("edge", "wrap", "mean", "linear_ramp"),
    padding("constant", constant_values=SMALL | st.tuples(SMALL, SMALL)),
    padding("reflect", "symmetric", reflect_type=st.sampled_from(["even", "odd"])),
    *(
        (getattr(np.fft, name), {"n": st.none() | WIDTH, "axis": AXIS, "norm": NORM})
        for name in "fft ifft rfft irfft hfft ihfft".split()
    ),
    *map(over_axes, (np.fft.fftn, np.fft.ifft2, np.fft.rfftn, np.fft.irfft2)),
    *((f, {"axes": ANY_AXIS | AXES}) for f in (np.fft.fftshift, np.fft.ifftshift)),
]


def inner(us, vs):
    return sum(np.vdot(u, v).real for u, v in zip(tree.leaves(us), tree.leaves(vs), strict=True))


@pytest.mark.parametrize(("func", "options"), CALLS, ids=[func.__name__ for func, _ in CALLS])
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(shape=SHAPES, data=st.data())
def test_values_and_derivatives_are_numpys(func, options, shape, data):
    options = data.draw(st.fixed_dictionaries(options))
    if "fft" in func.__name__ and min(shape, default=0) == 0:
        return  # NumPy itself may read uninitialised memory here
    x, dx = np.array(real(*shape)), np.array(real(*shape, seed=1))

    def f(x):
        return func(x, **options)

    try:
        want = f(x)
    except RuntimeWarning:
        return
    except (ValueError, IndexError, TypeError, ZeroDivisionError):
        with pytest.raises((ValueError, IndexError, TypeError, ZeroDivisionError)):
            mg.vjp(f, x)
        return
    y, dy = mg.jvp(f, (x,), (dx,))
    assert_same(y, want)
    assert_same(mg.vmap(f)(x[None]), tree.map_leaves(lambda y: np.asarray(y)[None], want))
    for tangent, moved, still in zip(*map(tree.leaves, (dy, f(dx), f(0 * dx))), strict=True):
        np.testing.assert_allclose(tangent, moved - still, atol=1e-9)
    assert inner(mg.vjp(f, x)[1](y), dx) == pytest.approx(inner(y, dy), abs=1e-9)


@pytest.mark.parametrize(
    "f",
    [
        *(np.block, np.nan_to_num, np.fft.fftshift, np.diagflat),
        *(lambda x: np.roll(x, 0), lambda x: np.tile(x, 1), lambda x: np.repeat(x, 1)),
        *(lambda x: np.pad(x, 0), lambda x: np.delete(x, []), lambda x: np.append(x, [])),
        *(lambda x: np.resize(x, 3), lambda x: np.hstack([x]), lambda x: np.meshgrid(x)[0]),
        *(lambda x: np.clip(x, -9, None), lambda x: np.select([x > -9], [x])),
        *(np.flip, np.trim_zeros, np.atleast_2d, np.real_if_close, lambda x: np.split(x, 3)[1]),
        lambda x: np.meshgrid(x, copy=False)[0],
    ],
)
def test_a_result_is_new_or_a_view_as_in_numpy(f):
    def written_through(x):
        x = x.copy()
        f(x)[...] = 7.0
        return x

    assert_same(mg.vjp(written_through, real(3))[0], written_through(real(3)))


@pytest.mark.parametrize(
    "f", [np.roll, np.repeat, np.resize, np.pad, np.delete, np.array_split, np.fft.rfft]
)
def test_jit_follows_an_integer_option(f):
    def tangent(x, n):
        return mg.jvp(lambda x: f(x, n), (x,), (x,))[1]

    compiled = mg.jit(tangent)
    for n in (1, 2, 1):
        assert_same(compiled(real(4), n), f(real(4), n))


def test_spaced_numbers_end_exactly_where_asked():
    for space in (np.linspace, np.geomspace):
        y, _ = mg.vjp(space, 0.1, 0.7)
        assert (y[0], y[-1]) == (0.1, 0.7)


@pytest.mark.parametrize("mode", ["constant", "edge", "mean", "linear_ramp", "symmetric"])
def test_a_batch_of_integers_is_padded_as_integers(mode):
    batch = np.array([[1, 2, 8], [3, 9, 4]])
    assert_same(mg.vmap(lambda x: np.pad(x, 2, mode))(batch), np.pad(batch, ((0, 0), (2, 2)), mode))


@pytest.mark.parametrize(
    ("error", "arguments"),
    [
        (MissingRuleError, {"pad_width": 1, "mode": lambda *vector: None}),
        (ValueError, {"pad_width": 1, "mode": "mirror"}),
        (ValueError, {"pad_width": 1, "mode": "edge", "constant_values": 1}),
        (ValueError, {"pad_width": -1}),
        (TypeError, {"pad_width": 1.5}),
    ],
)
def test_pad_refuses_what_it_cannot_do(error, arguments):
    with pytest.raises(error):
        mg.vjp(lambda x: np.pad(x, **arguments), real(3))
