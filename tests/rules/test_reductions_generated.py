"""Reductions, scans and their kin over generated shapes, axes and options."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from rule_checks import assert_same, both_modes

import minigrad as mg
from minigrad.errors import name_of
from minigrad.rules.reductions.quantiles import AT_AN_ENTRY, BETWEEN_ENTRIES
from minigrad.tree import leaves

seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None)


class Source:
    """Draws the parts of a call."""

    def __init__(self, data):
        self.draw = data.draw
        self.rng = np.random.default_rng(self.draw(st.integers(0, 99)))

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def floats(self, *shape):
        """Positive, and far enough apart that finite differences cross no tie."""
        size = int(np.prod(shape))
        spread = (self.rng.permutation(size) + self.rng.uniform(0.2, 0.8, size)) / size
        return 0.5 + spread.reshape(shape)

    def array(self, min_dims=1, min_side=1):
        shapes = array_shapes(min_dims=min_dims, max_dims=3, min_side=min_side, max_side=4)
        return self.floats(*self.draw(shapes))

    def vector(self, shortest=1):
        return self.floats(self.draw(st.integers(shortest, 6)))

    def axis(self, x):
        return self.draw(st.integers(-x.ndim, x.ndim - 1))

    def reduction_options(self, x):
        order = self.draw(st.permutations(range(x.ndim)))
        several = tuple(a - self.pick(0, x.ndim) for a in order[: self.pick(1, 2, 3)])
        return {"axis": self.pick(None, several, *several), "keepdims": self.pick(False, True)}

    def some(self, **options):
        return {name: value for name, value in options.items() if self.pick(False, True)}

    def mask(self, x):
        """It leaves out one entry, so a row of two or more keeps some."""
        return np.arange(x.size).reshape(x.shape) != self.rng.integers(x.size)

    def gaps(self, x):
        return np.where(self.mask(x), 0.0, np.nan)


def check(f, *xs):
    ys, tangents, cotangents = derivatives = both_modes(listed(f))(*xs)
    assert_same(ys, listed(f)(*xs), rtol=1e-9)
    forward = sum(np.vdot(np.sin(y), t).real for y, t in zip(ys, tangents, strict=True))
    reverse = sum(np.vdot(c, np.cos(x)).real for x, c in zip(xs, cotangents, strict=True))
    assert forward == pytest.approx(reverse, rel=1e-8, abs=1e-10)

    step = 1e-6
    ahead, behind = (listed(f)(*[x + h * np.cos(x) for x in xs]) for h in (step, -step))
    for t, a, b in zip(tangents, ahead, behind, strict=True):
        np.testing.assert_allclose(t, (a - b) / (2 * step), rtol=1e-4, atol=1e-6)

    others = [x * (1 + 0.01 * np.sin(50 * x)) for x in xs]
    eager, compiled = both_modes(listed(f))(*others), mg.jit(both_modes(listed(f)))
    assert_same(compiled(*xs), derivatives)
    assert_close(compiled(*others), eager)
    batched = mg.vmap(listed(f))(*map(np.stack, zip(xs, others, strict=True)))
    assert_close([y[1] for y in batched], eager[0])


def listed(f):
    return lambda *xs: list(y) if isinstance(y := f(*xs), tuple) else [y]


def assert_close(got, want):
    for g, w in zip(leaves(got), leaves(want), strict=True):
        np.testing.assert_allclose(g, w, rtol=1e-9, atol=1e-12, strict=True)


def each(*funcs):
    return pytest.mark.parametrize("func", funcs, ids=name_of)


@each(
    np.sum, np.prod, np.max, np.fmin.reduce, np.nansum, np.nanprod, np.add.reduce, np.hypot.reduce
)
@seeded
@given(data=st.data())
def test_reductions(func, data):
    s = Source(data)
    x = s.array(min_dims=0)
    options = s.reduction_options(x) | s.pick({}, {"initial": 1.0, **s.some(where=s.mask(x))})
    check(lambda x: func(x, **options), x)


@each(np.mean, np.var, np.std, np.nanmean, np.nanvar, np.nanstd)
@seeded
@given(data=st.data())
def test_moments(func, data):
    s = Source(data)
    x = s.array(min_side=3)
    skips = "nan" in func.__name__
    gaps = s.gaps(x) if skips else s.pick(0, 1j * s.floats(*x.shape))
    options = s.reduction_options(x) | ({} if skips else s.some(where=s.mask(x)))
    if "mean" not in func.__name__:
        options |= s.some(ddof=1)
    check(lambda x: func(x + gaps, **options), x)


@each(np.cumsum, np.cumprod, np.nancumprod, np.sort)
@seeded
@given(data=st.data())
def test_scans(func, data):
    s = Source(data)
    x = s.array()
    axis = s.pick(None, s.axis(x))
    check(lambda x: func(x, axis=axis), x)


@each(np.add, np.subtract, np.multiply, np.divide, np.minimum, np.fmax, np.logaddexp2, np.hypot)
@seeded
@given(data=st.data())
def test_ufunc_methods(func, data):
    s = Source(data)
    x = s.array()
    axis = s.axis(x)
    starts = s.rng.integers(x.shape[axis], size=s.pick(0, 1, 3))
    check(
        lambda x: (func.reduce(x, axis), func.accumulate(x, axis), func.reduceat(x, starts, axis)),
        x,
    )


@pytest.mark.parametrize("method", [*BETWEEN_ENTRIES, *AT_AN_ENTRY])
@seeded
@given(data=st.data())
def test_quantiles(method, data):
    s = Source(data)
    x = s.array(min_side=2)
    func, gaps = s.pick((np.quantile, 0), (np.nanquantile, s.gaps(x)))
    options = s.reduction_options(x) | {"method": method}
    if method == "inverted_cdf" and func is np.quantile:
        options |= s.some(weights=s.floats(*x.shape))
    if s.pick(False, True):
        check(lambda x, q: func(x + gaps, q, **options), x, s.floats(*s.pick((), (2,))) - 0.5)
    else:
        check(lambda x: func(x + gaps, np.linspace(0, 1, 9), **options), x)


@each(np.median, np.nanmedian, np.ptp, np.average)
@seeded
@given(data=st.data())
def test_other_statistics(func, data):
    s = Source(data)
    x = s.array(min_side=2)
    gaps, options = s.gaps(x) if func is np.nanmedian else 0, s.reduction_options(x)
    check(lambda x: func(x + gaps, **options), x)


@seeded
@given(data=st.data())
def test_cov(data):
    s = Source(data)
    weights = s.some(fweights=[1, 3, 2, 1], aweights=s.floats(4))
    options = weights | s.some(rowvar=False, bias=True, ddof=0)
    check(lambda m, y: np.cov(m, y, **options), s.floats(4, 4), s.floats(*s.pick((4,), (4, 4))))


@seeded
@given(data=st.data())
def test_differences(data):
    s = Source(data)
    x = s.array(min_side=3)
    axis, order, ends = s.axis(x), s.pick(1, 2), s.some(prepend=0.5, append=x)
    spacing = s.pick(s.floats(), np.cumsum(s.floats(x.shape[axis])))
    check(lambda x: np.diff(x, order, axis, **ends), x)
    check(lambda x, h: np.gradient(x, h, axis=axis, edge_order=order), x, spacing)
    check(lambda y, x: np.trapezoid(y, x, axis=axis), x, s.floats(x.shape[axis]))


@each(np.convolve, np.correlate)
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@seeded
@given(data=st.data())
def test_convolutions(func, mode, data):
    s = Source(data)
    phase = s.pick(1, 1 + 2j)
    check(lambda a, v: func(a, phase * v, mode), s.vector(), s.vector())


@seeded
@given(data=st.data())
def test_interp(data):
    s = Source(data)
    xp, options = np.sort(s.vector()), s.some(left=3.0, right=-1.0, period=0.731)
    check(lambda *a: np.interp(*a, **options), s.array(min_dims=0), xp, s.floats(len(xp)))


@seeded
@given(data=st.data())
def test_histogram(data):
    s = Source(data)
    x, options = s.array(min_side=2), s.some(range=(0.4, 1.4), density=True)
    bins = s.pick(1, 4, [0.0, 1.0, 1.3])
    check(lambda x, w: np.histogram(x, bins, weights=w, **options), x, s.floats(*x.shape))


@each(np.polyadd, np.polysub, np.polymul, np.polyval)
@seeded
@given(data=st.data())
def test_polynomials(func, data):
    s = Source(data)
    check(func, s.vector(), s.vector())
