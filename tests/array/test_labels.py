"""Operands and arguments with labels or units give what the plain function gives, or raise."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pint
import pytest
import xarray as xr
from astropy import units as astro
from astropy.table import Column
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
import minigrad.numpy as mnp

X = np.array([0.5, 0.8, 1.3])
A = 1.5 + np.cos(np.arange(9.0) ** 2).reshape(3, 3)
FIELD = xr.DataArray(A, coords={"lat": [10.0, 20, 35], "lon": list("abc")}, name="field")
AREA = xr.DataArray([1.0, 2, 4], coords={"lat": [35.0, 10, 20]})
DEPTH = xr.DataArray([1.0, 5, 9], dims="z")
GAPS = FIELD.where(FIELD > 1)
SERIES = pd.Series([1.0, 2, 3], index=[7, 5, 6])
TABLE = pd.DataFrame(A, index=SERIES.index, columns=list("abc"))
BACK = SERIES[::-1]
COLUMN = Column(X, unit="km")
UNITS = pint.UnitRegistry()
KM, ASTRO_KM = X * UNITS.km, X * astro.km


def function(name, source):
    return eval(f"lambda {name}: {source}", {**globals(), "mnp": mnp})


def written(target, index, value):
    target[index] = value
    return target


def added(target, value):
    target += value
    return target


def numbers(x):
    return mg.tree.ravel(x)[0]


@pytest.mark.parametrize(
    "source",
    [
        *("d * AREA", "AREA - d.T", "d.data[0] * DEPTH * AREA", "AREA / d.data[0, 0]"),
        *("np.exp(d) * AREA", "np.hypot(d.data[0], AREA) * FIELD", "np.sum(d, axis=0) * DEPTH"),
        *("np.clip(d.data[0], AREA / 3, 2) * FIELD", "mnp.exp(d) * AREA", "mnp.mean(d * GAPS, 1)"),
        *("(d * GAPS).std('lat')", "d.sel(lat=20)", "d.weighted(AREA).mean('lat')", "d @ AREA"),
        *("d.differentiate('lat')", "d.where(d > 1.2, 0)", "d.variable * DEPTH.variable"),
        *("xr.Dataset({'u': d, 'v': AREA * d.sum()})", "mg.checkpoint(lambda e: e * AREA)(d)"),
    ],
)
def test_xarray_under_every_transform(source):
    f, step = function("d", source), FIELD.copy(data=np.sin(A * 7))
    want = f(FIELD)
    slope = (numbers(f(FIELD + 1e-6 * step)) - numbers(f(FIELD - 1e-6 * step))) / 2e-6
    y, dy = mg.jvp(f, (FIELD,), (step,))
    xr.testing.assert_allclose(y, want)
    assert_allclose(numbers(dy), slope, atol=1e-6)
    (g,) = mg.vjp(f, FIELD)[1](want)
    assert g.coords.identical(FIELD.coords)
    assert_allclose((g * step).sum(), slope @ numbers(want), rtol=1e-6)
    compiled = mg.jit(f)
    compiled(FIELD + 0.01)
    xr.testing.assert_allclose(compiled(FIELD), want)
    batch = mg.vmap(f)(xr.concat([FIELD + 1, FIELD], "run"))
    xr.testing.assert_allclose(batch.isel(run=1), want)


def test_the_gradient_of_a_dataset():
    def f(d):
        return (d.field * d.area).sum()

    data = xr.Dataset({"field": FIELD, "area": AREA, "n": 3, "place": ("lon", list("xyz"))})
    g = mg.grad(f, allow_int=True)(data)
    xr.testing.assert_allclose(g.area, FIELD.sum("lon"))
    assert g.n.item() is mg.DoesNotExist()
    moved = mg.tree.map(lambda p, g: p - g, data, g)
    xr.testing.assert_allclose(moved.field, FIELD - AREA)
    assert moved.n == 3 and moved.place.equals(data.place)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_the_blocks_of_a_jacobian_are_plain(mode):
    block = mg.jacobian(lambda a: (a * FIELD).sum("lat"), mode=mode)(AREA)
    assert_allclose(block, FIELD.sel(lat=AREA.lat).data.T)
    assert type(block) is np.ndarray
    assert_allclose(mg.hessian(lambda a: (a**3).sum())(AREA), np.diag(6 * AREA))


def test_jit_tells_labels_apart():
    f = mg.jit(lambda a: a.sel(lat=10.0) * a.height[0] * a.attrs["gain"])
    a = AREA.assign_coords(height=("lat", X.copy())).assign_attrs(gain=1.0)
    assert f(a) == 1.0
    assert f(a.assign_coords(lat=[10.0, 20, 35])) == 0.5
    assert f(a.assign_attrs(gain=3.0)) == 3.0
    a.height.data[0] = 4.0
    assert f(a) == 8.0


def test_vmap_takes_a_dimension_away_and_gives_it_back():
    xr.testing.assert_equal(mg.vmap(lambda column: column * AREA, 1, 1)(FIELD), FIELD * AREA)
    assert mg.vmap(lambda t: t * AREA)(X).dims == ("batch", "lat")
    data = xr.Dataset({"u": FIELD, "v": DEPTH})
    totals = mg.vmap(lambda d: (d.u * d.v).sum(), ({"u": 0, "v": None},))(data)
    xr.testing.assert_allclose(totals, (FIELD * DEPTH).sum(["lon", "z"]))
    with pytest.raises(mg.BatchingError, match="one dimension"):
        mg.vmap(lambda d: d.u.sum() * d.v)(data)
    with pytest.raises(mg.BatchingError, match=r"xarray\.align"):
        mg.vmap(np.multiply)(FIELD, AREA)
    xr.testing.assert_equal(mg.vmap(np.multiply)(*xr.align(FIELD, AREA)), FIELD * AREA)


def test_a_tangent_must_have_the_labels_of_its_primal():
    for other in (FIELD.T, FIELD[::-1]):
        with pytest.raises(mg.InputError, match="expected a DataArray with dimensions"):
            mg.jvp(np.negative, (FIELD,), (other,))
    for same in (A, FIELD.rename("other")):
        xr.testing.assert_equal(mg.jvp(np.negative, (FIELD,), (same,))[1], -FIELD)


def test_a_traced_coordinate_is_refused():
    def f(x):
        return AREA.assign_coords(height=("lat", x))

    with pytest.raises(mg.InputError, match="reset_coords"):
        mg.jvp(f, (X,), (X,))
    assert_array_equal(mg.jvp(lambda x: f(x).rename("a").reset_coords(), (X,), (X,))[1].height, X)


def test_chunked_data():
    pytest.importorskip("dask.array")
    xr.testing.assert_equal(mg.grad(lambda a: (a**2).sum())(AREA.chunk(2)), 2 * AREA)
    assert mg.grad(lambda t: (t * AREA.chunk(2)).sum())(1.0) == 7.0


@pytest.mark.parametrize(
    "source",
    [
        *("(x * SERIES).sum() + x.std()", "x[0] * SERIES - SERIES**2", "sum(x * SERIES)"),
        *("(x * TABLE).sum(axis=1) * SERIES", "(x * TABLE).T * SERIES", "(x * SERIES) @ TABLE"),
        *("(x * SERIES).sum() * (x * SERIES[::-1]).sum()", "np.dot(x * SERIES, A).std()"),
        *("TABLE @ x", "(TABLE @ x).sum()", "np.mean(TABLE.to_numpy() @ x)"),
        *("np.sin(x * UNITS.deg).m", "(KM / x[0]).m_as('m')", "(x * KM).std().m_as('m')"),
        *("mnp.sin(x[0] * (30 * UNITS.deg)).m", "np.multiply(x, KM).cumsum().m_as('m')"),
        *("x * KM.m_as('km')", "x * ASTRO_KM.to_value('km')"),
        *("x * COLUMN", "x * (x > 60 * UNITS.percent)", "x * (x[0] <= 60 * UNITS.percent)"),
        *(
            "x * np.floor(x * SERIES).std()",
            "x * (x * SERIES > 1).var()",
            "(x * SERIES)[SERIES > 1]",
        ),
        *(
            "x * ((x * SERIES) // 1).std()",
            "x * divmod(x * SERIES, 1)[0].std()",
            "np.sign(x * TABLE)",
        ),
        *("x * np.sum(np.sign(x * SERIES - 1) * BACK)", "x * SERIES[x * BACK > 2].sum()"),
        *("(x * SERIES).take([2, 1, 0]) * BACK", "(x * SERIES).repeat(2) * SERIES.repeat(2)"),
        *(
            "SERIES.dot(x * SERIES)",
            "TABLE.assign(m=x * SERIES).m.sum()",
            "TABLE @ (x * TABLE.sum())",
        ),
        *(
            "SERIES.where(SERIES > 1, x * SERIES).sum()",
            "pd.Series(x * BACK, index=BACK.index).sum()",
        ),
        *(
            "SERIES.dot(x * BACK.reindex(SERIES.index))",
            "written(x * SERIES, slice(None), x * BACK)",
        ),
        *("written(x * SERIES, SERIES > 1, SERIES[1:])", "added(x * 2, SERIES) * SERIES"),
    ],
)
def test_pandas_and_units_where_they_are_right(source):
    f, step = function("x", source), np.array([1.0, -2, 0.5])
    y, dy = mg.jvp(f, (X,), (step,))
    assert_allclose(y, f(X))
    assert_allclose(dy, (f(X + 1e-6 * step) - f(X - 1e-6 * step)) / 2e-6, rtol=1e-6, atol=1e-6)


REFUSED = {
    "ddof=1": [
        *("np.exp(x + x * SERIES).std()", "(-(x * SERIES))[1:].var()", "(x * TABLE).sum(0).std()"),
        *("(np.array([x[0]])[0] * (x * SERIES)).std()", "np.clip(x, 0, SERIES).std()"),
        *("(x[0] * TABLE[['a']]).squeeze().std()", "(x * SERIES).take([0, 1]).std()"),
        *(
            "(x * SERIES).repeat(2).std()",
            "np.flip(x * SERIES).std()",
            "added(x * 2, SERIES).std()",
        ),
        *("np.add.reduce(x * TABLE).std()", "np.add.accumulate(x * SERIES).std()"),
    ],
    "ddof=0": ["np.multiply(np.array([x[0]])[0], x * SERIES).var()"],
    "axis=0": ["(x * TABLE).T.mean()", "np.cumsum(x * TABLE)"],
    "reindex": [
        *("(x * SERIES)[1:] - (x * SERIES)[:-1]", "x * SERIES + x * pd.Series(X)"),
        *("TABLE @ (x * TABLE.sum()[::-1])", "SERIES.dot(x * BACK)", "(x * SERIES).dot(BACK)"),
        *(
            "(x * SERIES)[BACK > 1]",
            "(x * SERIES)[x * BACK > 2]",
            "written(x * SERIES, BACK > 1, 0)",
        ),
        *("written(x * SERIES, SERIES > 1, BACK[:2])", "TABLE.assign(m=x * BACK)"),
        *("SERIES.where(SERIES > 1, x * BACK)", "TABLE.mul(x * BACK, axis=0)"),
        *("added(x * 2, SERIES) * BACK", "added(x * 2, x * SERIES) * BACK"),
        *(
            "written((t := TABLE.copy()).loc, (slice(None), 'm'), x * BACK)",
            "(x * SERIES).take([2, 1, 0]) * SERIES",
        ),
    ],
    "pandas would": [
        "7 in x * SERIES",
        "list(x * TABLE)",
        "(x * TABLE)[TABLE > 1]",
        "(x * TABLE).take([0])",
    ],
    "Take the numbers out": ["SERIES.fillna(x * SERIES)"],
    r"\.to_numpy\(\) on": ["(x * SERIES)[0]", "(x @ TABLE)['a']", "(x * SERIES).iloc[0]"],
    r"df\.to_numpy\(\) @ w": ["(TABLE @ x).mean()", "(TABLE @ x).rolling(2).mean()"],
    "m_as": ["x * KM", "np.dot(x, KM).m", "(x + KM / UNITS.m).m", "mg.grad(np.sum)(KM)"],
    "to_value": ["ASTRO_KM * x", "x * ASTRO_KM", "x * astro.km", "astro.Quantity(x, 'km')"],
    "cannot reach": ["mg.stop_gradient(x * KM).m"],
}


@pytest.mark.parametrize(("words", "source"), [(w, s) for w in REFUSED for s in REFUSED[w]])
def test_pandas_and_units_where_they_are_refused(words, source):
    with pytest.raises(mg.MinigradError, match=words):
        mg.vjp(function("x", source), X)


def test_pandas_warns_where_it_drops_the_labels():
    with pytest.warns(mg.DerivativeWarning, match="by position"):
        mg.grad(lambda x: pd.DataFrame({"m": x * BACK, "n": SERIES}).m.sum())(X)


@pytest.mark.parametrize("transform", [mg.jit, lambda f: lambda x: mg.vmap(f)(x[None])[0]])
def test_a_traced_comparison_keeps_its_labels(transform):
    def masked(x, other):
        return np.sum(((x * SERIES > 1) & (x > 0)) * other)

    assert transform(lambda x: masked(x, SERIES))(X) == masked(X, SERIES)
    with pytest.raises(mg.InputError, match="reindex"):
        transform(lambda x: masked(x, BACK))(X)


def test_labels_that_cannot_be_followed_align_with_no_others():
    def sorted_product(x):
        return (x * SERIES).take(np.argsort(-x)) * SERIES

    with pytest.raises(mg.InputError, match="reindex"):
        mg.vmap(sorted_product)(X[None])


def test_stop_gradient_keeps_the_labels():
    g = mg.grad(lambda x: x.sum() * mg.stop_gradient(x * SERIES).std())(X)
    assert_allclose(g, (X * SERIES).std())


def test_a_pandas_argument_warns_and_both_fixes_work():
    backwards = SERIES[::-1]
    for transform in (mg.grad, mg.vmap):
        with pytest.warns(mg.DerivativeWarning, match="to_numpy.*to_xarray"):
            transform(np.sum)(SERIES)
    assert_array_equal(mg.grad(lambda w: w @ X)(SERIES.to_numpy()), X)
    g = mg.grad(lambda w: (w * backwards.to_xarray()).sum())(SERIES.to_xarray())
    assert g.to_series().equals(SERIES)


@pytest.mark.parametrize("transform", [mg.grad, mg.jit, lambda f: lambda x: mg.vmap(f)(x[None])])
def test_a_traced_value_exposes_nothing_that_numpy_does_not(transform):
    def exposed(x):
        others = set(dir(x)) - set(dir(X))
        return {name for name in others if not name.startswith("_") and hasattr(x, name)}

    def f(x):
        for array in (x * 2, x[:2], x * SERIES):
            assert exposed(array) == set()
        assert exposed(x[0]) <= set(dir(X[0]))
        return x.sum()

    assert np.all(np.isfinite(transform(f)(X)))


@pytest.mark.slow
def test_none_of_these_libraries_is_imported():
    code = (
        "import sys, minigrad as mg; mg.grad(lambda p: p['a'])({'a': 1.0}); "
        "assert not {'xarray', 'pandas', 'pint', 'astropy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
