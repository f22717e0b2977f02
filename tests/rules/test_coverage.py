"""No NumPy function that can be overridden drops a derivative in silence.

Each is called with every argument list from a pool that plain NumPy accepts. A call must match
finite differences, which a dropped derivative cannot, or raise. A function with no rule
must raise MissingRuleError, and one with a rule must get at least one call right.
"""

import importlib
import io
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import overrides
from rule_checks import fresh
from table import positive

import minigrad as mg
from minigrad import tree
from minigrad.errors import MissingRuleError, name_of

DOCS = Path(__file__).parents[2] / "docs"
GENERATOR = runpy.run_path(str(DOCS / "generate_functions.py"))
FUNCTIONS = GENERATOR["overridable"]()

u, v, w = (positive(3, seed=seed) for seed in range(3))
A, B = (positive(3, 3, seed=seed) + 2 * np.eye(3) for seed in range(2))
INDEX, MASK = np.array([2, 0, 1]), np.array([True, False, True])
POOL = [
    *((x,) for x in (u, 1 + u, A, 0.4, [u, v])),
    *(
        (u, v),
        (A, B),
        (A, u),
        (u, 1),
        (A, 1),
        (u, (3, 1)),
        (u, (2, 3)),
        (3, u),
        (u, INDEX),
        (INDEX, u),
        (MASK, u),
    ),
    *((u, 0.4), (0.4, 0.7), (u, np.sort(v)), (A[None], 1), (INDEX, [u, v, w]), ([MASK], [u])),
    *((u, v, 1), (u, np.sort(v), w), (u, v, A), (A, 0, 1), (MASK, u, v), (u, MASK, v)),
    *((u, INDEX, v), (u, INDEX, v, 0)),
]
# What no argument list in the pool suits, or must never be tried on: a number can name a file.
CALLS = {
    "einsum": lambda f, x: f("i,i", x, x),
    "einsum_path": lambda f, x: f("i,i", x, x),
    "apply_along_axis": lambda f, x: f(np.sin, 0, x),
    "apply_over_axes": lambda f, x: f(np.sum, x, 0),
    "take_along_axis": lambda f, x: f(x, INDEX, 0),
    "piecewise": lambda f, x: f(x, [MASK], [np.sin, np.cos]),
    "astype": lambda f, x: f(x, complex),
    "can_cast": lambda f, x: f(x, complex),
    "tensordot": lambda f, x: f(x, x, axes=1),
    "tensorinv": lambda f, x: f(A * x, 1),
    **dict.fromkeys("save savetxt savez savez_compressed".split(), lambda f, x: f(io.BytesIO(), x)),
    **dict.fromkeys("zeros ones eye identity tri".split(), lambda f, x: f(3, like=x) * x),
    **dict.fromkeys(
        "array asarray asanyarray ascontiguousarray asfortranarray require".split(),
        lambda f, x: f(x, like=x),
    ),
    "empty": lambda f, x: f(0, like=x),
    "empty_like": lambda f, x: f(x)[:0],
    "full": lambda f, x: f(2, x[0], like=x),
    "arange": lambda f, x: f(x[0], 3.0, like=x),
    "fromiter": lambda f, x: f(iter(x), float, like=x),
    "fromfunction": lambda f, x: f(lambda i: i * x, (3,), like=x),
}
# These read text or bytes, or take dates or integers only, so no derivative can enter them.
NO_FLOATS = set(
    """frombuffer fromfile fromstring genfromtxt loadtxt busday_count busday_offset is_busday
    datetime_as_string packbits unpackbits ravel_multi_index unravel_index""".split()
)


def calls_of(func):
    """Each call of `func` that NumPy accepts, as a function of some floats, and those floats."""
    if special := CALLS.get(func.__name__):
        yield (lambda x: special(func, x)), (u,)
        return
    for args in POOL:
        if isinstance(func, np.ufunc) and len(args) != func.nin:
            continue

        def call(*args):
            args = tree.map_leaves(lambda x: x.copy() if hasattr(x, "copy") else x, args)
            return func(*args), args  # the arguments too, in case it writes into one

        try:
            with warnings.catch_warnings(action="error"):
                warnings.filterwarnings("ignore", "numpy.fix is deprecated")  # from NumPy 2.5
                call(*fresh(args))
        except Exception:
            continue
        yield call, args


def takes_floats(func):
    if isinstance(func, np.ufunc):
        return any("d" in types.partition("->")[0] for types in func.types)
    return func.__name__ not in {*NO_FLOATS, "in1d"}  # deprecated, so the pool has no call of it


@pytest.mark.parametrize("func", [f for f in FUNCTIONS if takes_floats(f)], ids=name_of)
def test_no_derivative_is_dropped_in_silence(func):
    matched, refused = 0, []
    for call, args in calls_of(func):
        try:
            mg.check_grads(call, *fresh(args), order=1)
            matched += 1
        except AssertionError:
            raise
        except Exception as error:
            refused.append(error)
    if func is np.fromiter:  # it sees only `like=`, and converts the entries itself
        assert isinstance(refused[0], mg.errors.TracedConversionError)
    elif GENERATOR["support"](func) is None and func is not np.fromfunction:
        assert any(isinstance(error, MissingRuleError) for error in refused), refused
    else:
        assert matched, refused


def test_functions_of_records_and_strings_refuse_a_traced_value():
    importlib.import_module("numpy.lib.recfunctions")
    importlib.import_module("numpy.strings")
    listed = overrides.get_overridable_numpy_array_functions()
    others = [f for f in listed if f.__module__ not in GENERATOR["MODULES"]]
    assert others
    for func in others:
        with pytest.raises(MissingRuleError):
            mg.vjp(lambda x, func=func: x.__array_function__(func, (type(x),), (x,), {}), u)


def test_the_walk_catches_a_wrong_declaration():
    careless = mg.RuleSet()
    careless.non_differentiable(np.histogram_bin_edges)
    with mg.using(careless), pytest.raises(AssertionError, match="finite differences"):
        test_no_derivative_is_dropped_in_silence(np.histogram_bin_edges)


def test_the_page_of_functions_is_current():
    page = (DOCS / "functions.md").read_text(encoding="utf-8")
    if f"NumPy {GENERATOR['NUMPY_VERSION']} " not in page:
        pytest.skip("the page lists the functions of another version of NumPy")
    assert page == GENERATOR["page"](), "Run `python docs/generate_functions.py`."
