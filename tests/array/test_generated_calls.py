"""A traced call gives what NumPy gives: its value, shape, dtype and layout, and what `out` holds.

numpy_calls.py makes the calls, for each supported function and each keyword in its signature.
"""

import itertools
import random

import numpy as np
import pytest
from numpy_calls import SHAPES, keywords_of, options_for, supported_functions, valid_call
from rule_checks import assert_same

import minigrad as mg
from minigrad import tree
from minigrad.errors import name_of

FUNCTIONS = supported_functions()
each_function = pytest.mark.parametrize("func", FUNCTIONS, ids=name_of)

# Calls that no rule takes, and that say so.
REFUSED = {
    np.matmul: {"axes"},
    np.unwrap: {"discont", "period"},  # if they are traced
    **{func: {"dtype"} for func in (np.var, np.std, np.nanvar, np.nanstd)},  # one that truncates
}


def batch_of(x, y):
    """Two examples, each of which keeps its layout."""
    axes = np.argsort([-stride for stride in x.strides], kind="stable")
    return np.stack([x.transpose(axes), y.transpose(axes)]).transpose(0, *np.argsort(axes) + 1)


def reverse(f, xs, others):
    return mg.vjp(f, *xs)[0]


def forward(f, xs, others):
    return mg.jvp(f, xs, others)[0]


def batched(f, xs, others):
    return tree.map_leaves(lambda y: y[0], mg.vmap(f)(*map(batch_of, xs, others)))


def compiled(f, xs, others):
    f = mg.jit(f)
    f(*others)
    return f(*xs)


TRANSFORMS = [reverse, forward, batched, compiled]


def is_defined(call):
    """Whether NumPy's own result is one to compare with."""
    if call.kwargs.get("sorted") is False:  # np.unique then promises no order
        return False
    if call.func is np.choose and "mode" in call.kwargs and "out" in call.kwargs:
        return call.kwargs["out"].order == "C"  # NumPy scrambles any other
    # With AVX-512, NumPy reduces a contiguous row from its first and last entries alone.
    return call.func not in (np.power.reduce, np.arctan2.reduce)


def has_a_known_layout(call):
    """The exceptions, which docs/limits.md lists."""
    if call.func == np.floor_divide.reduce:
        return call.layout == "C"
    return not (call.kwargs.get("optimize") or {"axes", "order"} <= call.kwargs.keys())


def check(call, transforms=TRANSFORMS):
    if call is None or not is_defined(call):
        return
    parts = 2 if has_a_known_layout(call) else 1
    is_single = "float32" in repr(call) or "f->f" in repr(call)
    with np.errstate(all="ignore"):
        f, xs, others = call.function(), call.inputs(), call.inputs(seed=1)
        want = f(*xs)[:parts]
        for transform in transforms:
            try:
                got = transform(f, xs, others)[:parts]
                assert_same(got, want, rtol=1e-3 if is_single else 1e-9)
            except mg.MissingRuleError:
                assert REFUSED.get(call.func, set()) & call.kwargs.keys(), call
            except mg.InputError:
                assert call.func in (np.polymul, np.roots) and call.special == 0, call
            except mg.BatchingError:
                assert call.func is np.trim_zeros, call  # its shape depends on the numbers
            except Exception as error:
                error.add_note(f"{transform.__name__}: {call}")
                raise


def is_a_ufunc(func):
    """These share the code for their keywords, so each of them needs fewer calls."""
    return isinstance(func, np.ufunc) or (func.__name__ == "outer" and hasattr(func, "__self__"))


def shuffled(items, rng):
    return rng.sample(list(items), len(items))


@each_function
def test_a_sample_of_keywords(func):
    rng = random.Random(name_of(func))
    assert valid_call(func, options_for(func, [])) is not None
    for name in shuffled(keywords_of(func), rng)[: 1 if is_a_ufunc(func) else 3]:
        check(valid_call(func, shuffled(options_for(func, [name]), rng)), [rng.choice(TRANSFORMS)])


@pytest.mark.slow
@each_function
def test_every_value_of_each_keyword(func):
    rng = random.Random(name_of(func))
    for names in [[], *([name] for name in keywords_of(func))]:
        for options in options_for(func, names):
            transforms = rng.sample(TRANSFORMS, 1) if is_a_ufunc(func) else TRANSFORMS
            check(valid_call(func, [options]), transforms)


@pytest.mark.slow
@each_function
def test_pairs_of_keywords_on_other_dtypes_and_shapes(func):
    rng = random.Random(name_of(func))
    takes_complex = func not in (np.histogram, np.histogram_bin_edges)
    for names in shuffled(list(itertools.combinations(keywords_of(func), 2)), rng)[:8]:
        dtype = rng.choice([np.float32, complex if takes_complex else np.float64])
        options = shuffled(options_for(func, names), rng)[:8]
        call = valid_call(func, options, shuffled(SHAPES, rng), dtype=dtype)
        check(call, rng.sample(TRANSFORMS, 2))


@pytest.mark.slow
@each_function
def test_other_layouts(func):
    chosen = [[name] for name in keywords_of(func) if name in ("axis", "order")]
    for layout, names in itertools.product(["F", "rolled"], [[], *chosen]):
        for options in options_for(func, names)[:4]:
            check(valid_call(func, [options], layout=layout), [reverse, batched])


@pytest.mark.slow
@each_function
def test_infinities_nans_and_zeros(func):
    # LAPACK may never return from an infinity. Where an FFT makes NaN of one varies with NumPy.
    only_finite = name_of(func).startswith(("numpy.linalg", "numpy.fft"))
    only_finite |= func in (np.poly, np.polyfit, np.roots)
    for special in [0.0, -2.0] if only_finite else [0.0, -2.0, np.inf, -np.inf, np.nan]:
        check(valid_call(func, options_for(func, []), special=special), [reverse, batched])
