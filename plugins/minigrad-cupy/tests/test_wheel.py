"""Hold the test double and the plugin against the real CuPy, which needs no GPU for this."""

import inspect
import operator
import traceback
import warnings
import weakref

import numpy as np
import pytest
import strict_array
from device_checks import QUICK_CHECKS, check_each_alone, check_vmap, run_the_rest
from minigrad_cupy._backend import CupyBackend
from minigrad_cupy._direct import _host_function_of
from strict_array import LOG, Spec, mapped, name_of

import minigrad as mg

CREATORS = (np.array, np.asarray, np.arange, np.empty, np.zeros)  # these arrive through `like=`


def cupy_function_of(cupy, func):
    """What CuPy calls for a function of NumPy, or for the name of a method."""
    if isinstance(func, str):
        return getattr(cupy.ndarray, func, None)
    if isinstance(owner := getattr(func, "__self__", None), np.ufunc):
        return getattr(cupy_function_of(cupy, owner), func.__name__, None)
    found = cupy
    for name in (func.__name__ if isinstance(func, np.ufunc) else name_of(func)).split("."):
        found = getattr(found, name, None)
    return found


def fault_of(cupy, dataless, func, args, kwargs):
    """Why CuPy would refuse this call. It is made, and must get as far as needing a device."""
    if (cupy_function := cupy_function_of(cupy, func)) is None:
        return "no such function"
    args, kwargs = mapped(lambda x: dataless(*x) if type(x) is Spec else x, (args, kwargs))
    if isinstance(cupy_function, cupy.ufunc):
        kinds = {loop[i] for loop in cupy_function.types for i in range(cupy_function.nin)}
        if any(np.iscomplexobj(x) for x in args) and "D" not in kinds:
            return "takes no complex numbers"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", DeprecationWarning)
            is_direct = isinstance(func, str) or func in CREATORS or func.__name__ == "at"
            (cupy_function if is_direct else func)(*args, **kwargs)
    except cupy.cuda.runtime.CUDARuntimeError as error:
        # NumPy shows the operands in its complaint, and that needs a device too.
        frames = traceback.extract_tb(error.__traceback__)
        return "declined" if any(frame.name.endswith("__repr__") for frame in frames) else None
    except ImportError:  # cuBLAS and its kin
        return None
    except Exception as error:
        return repr(error)
    return None


@pytest.mark.slow
def test_cupy_takes_every_call_that_the_rules_send(cupy, dataless, strict):
    run_the_rest([*QUICK_CHECKS, check_each_alone, check_vmap], strict)
    calls = [call for call in LOG.calls.values() if not _is_scipys(call[0])]
    assert len(calls) > 1000
    faults = {(str(call[0]), fault_of(cupy, dataless, *call)) for call in calls}
    assert sorted(fault for fault in faults if fault[1]) == []


def test_a_call_that_cupy_declines_is_not_taken_for_one_that_needs_a_device(cupy, dataless):
    x = Spec((2,), np.dtype(float))
    assert fault_of(cupy, dataless, np.add, (x, [1.0, 2.0]), {}) == "declined"
    assert fault_of(cupy, dataless, np.add, (x, x), {}) is None


def _is_scipys(func):
    return isinstance(func, np.ufunc) and not hasattr(np, func.__name__)


def test_what_the_double_lacks_cupy_lacks_too(cupy):
    for name in strict_array.MISSING_FUNCTIONS:
        with pytest.raises(AttributeError):
            operator.attrgetter(name)(cupy)
    for name, keywords in strict_array.MISSING_KEYWORDS.items():
        parameters = inspect.signature(operator.attrgetter(name)(cupy)).parameters
        assert parameters.keys().isdisjoint(keywords.split()), name
    assert all(hasattr(cupy.ndarray, name) for name in strict_array.METHODS.split())


def test_the_backend_knows_what_cupy_lacks(cupy):
    lacks = CupyBackend(cupy).lacks
    assert lacks(np.vecdot, {}) and lacks(np.linalg.vector_norm, {}) and lacks(np.emath.sqrt, {})
    assert lacks(np.sum, {"axis": 0, "where": True}) and not lacks(np.sum, {"axis": 0})
    assert not any(lacks(f, {}) for f in (np.sin, np.linalg.solve, np.add.reduce, operator.getitem))


def test_the_sharing_of_constants_can_refer_to_an_array_weakly(dataless):
    x = dataless((2,), float)
    assert weakref.ref(x)() is x


def test_cupys_ufuncs_on_a_traced_value_are_numpys(cupy):
    def f(xp):
        return lambda x: xp.sum(xp.where(x > 0, xp.sin(x), xp.power(xp.abs(x), 3)) * xp.exp(x))

    x = np.array([-1.0, 0.5, 2.0])  # the call is handed over before CuPy looks at an operand
    np.testing.assert_array_equal(mg.grad(f(cupy))(x), mg.grad(f(np))(x))
    np.testing.assert_array_equal(mg.vmap(cupy.tanh)(x), np.tanh(x))


def test_cupyx_special_functions_are_scipys(cupy):
    pytest.importorskip("minigrad_scipy", reason="their rules are in minigrad-scipy")
    import cupyx.scipy.special
    import scipy.special

    assert _host_function_of(cupyx.scipy.special.gammaln) is scipy.special.gammaln
    assert mg.grad(cupyx.scipy.special.erf)(0.5) == pytest.approx(2 / np.pi**0.5 * np.exp(-0.25))


def test_a_kernel_with_no_derivative_is_loud(cupy):
    twice = cupy.ElementwiseKernel("T x", "T y", "y = 2 * x", "twice")
    with pytest.raises(mg.TracedConversionError, match="kernel 'twice'"):
        mg.jvp(twice, (np.ones(2),), (np.ones(2),))


def test_cupys_other_functions_are_right_or_loud(cupy):
    x = np.array([[1.0, 2.0], [3.0, 4.0]])
    np.testing.assert_array_equal(mg.grad(cupy.mean)(x), np.full((2, 2), 0.25))
    for f in (cupy.linalg.inv, lambda x: cupy.concatenate([x, x])):
        with pytest.raises((mg.MinigradError, TypeError, ImportError, np.linalg.LinAlgError)):
            mg.jvp(f, (x,), (x,))


def test_a_traced_value_has_nothing_by_which_cupy_would_unwrap_it(dataless):
    def f(x):
        assert not hasattr(x, "__cuda_array_interface__") and not hasattr(x, "__cupy_get_ndarray__")
        return x

    mg.vmap(lambda x: f(x).ndim)(dataless((2, 2), float))


def test_cupys_own_errors_get_their_fix(cupy, dataless):
    with pytest.raises(mg.InputError, match=r"cupy\.asarray"):
        mg.grad(lambda x: np.sum(x * np.asarray(dataless((2,), float))))(np.ones(2))
    with pytest.raises(mg.MinigradError, match=r"NVIDIA driver"):
        mg.grad(lambda x: np.sum(x * cupy.ones(2)))(np.ones(2))
