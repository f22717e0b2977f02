"""What every case in the table of rules must pass. The plugins' tests use these too."""

import numpy as np
from hypothesis import settings

import minigrad as mg
from minigrad import tree
from minigrad.array.constant import CONSTANTS
from minigrad.core.values import is_perturbable

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def assert_same(got, want, rtol=1e-10, dtypes=True):
    got, want = tree.leaves(got), tree.leaves(want)
    assert len(got) == len(want)
    for g, w in zip(map(np.asarray, got), map(np.asarray, want), strict=True):
        assert g.shape == w.shape
        assert g.dtype == w.dtype or not dtypes
        if w.dtype.kind in "fc":
            scale = np.max(np.abs(w), initial=0, where=np.isfinite(w))
            np.testing.assert_allclose(g, w, rtol=rtol, atol=rtol * scale)
        else:
            np.testing.assert_array_equal(g, w)


def fresh(args):
    return tree.map_leaves(lambda x: x.copy() if isinstance(x, np.ndarray) else x, args)


def nudged(args, step):
    """Other arguments of the same shapes, near enough to be in the function's domain."""
    return tree.map_leaves(lambda x: x * (1 + step) if is_perturbable(x) else fresh(x), args)


def of_floats(case, keep=is_perturbable):
    """The case as a function of its float leaves, with a list of results; and those leaves."""
    leaves, structure = tree.flatten(case.args)
    moving = [i for i, leaf in enumerate(leaves) if is_perturbable(leaf)]

    def f(*xs):
        given = dict(zip(moving, xs, strict=True))
        args = [given.get(i, fresh(leaf)) for i, leaf in enumerate(leaves)]
        return [y for y in tree.leaves(case.f(*tree.unflatten(structure, args))) if keep(y)]

    return f, [np.asarray(leaves[i])[()] for i in moving]


def both_modes(f):
    """A function that returns the results of `f`, a tangent and a cotangent."""

    def derivatives(*xs):
        ys, pullback = mg.vjp(f, *xs)
        return ys, mg.jvp(f, xs, [np.cos(x) for x in xs])[1], pullback([np.sin(y) for y in ys])

    return derivatives


def check_values(case):
    """Tracing changes no result: not its numbers, its shape or its dtype."""
    f, xs = of_floats(case, keep=lambda y: y is not None)
    assert_same(mg.vjp(f, *xs)[0], f(*fresh(xs)))
    assert_same(mg.jvp(f, xs, xs)[0], f(*fresh(xs)))


def check_derivatives(case):
    """Both modes to second order: with all arguments traced, and with each one alone."""
    f, xs = of_floats(case)
    mg.check_grads(f, *xs, order=2)
    for i in range(len(xs)) if len(xs) > 1 else ():
        mg.check_grads(lambda x, i=i: f(*fresh(xs[:i]), x, *fresh(xs[i + 1 :])), xs[i], order=1)


def check_float32(case):
    f, xs = of_floats(case)
    narrow = [x.astype(np.complex64 if x.dtype.kind == "c" else np.float32) for x in xs]
    ys, tangents, cotangents = both_modes(f)(*narrow)
    assert_same(ys, f(*fresh(narrow)), rtol=1e-3)
    assert [t.dtype for t in tangents] == [np.asarray(y).dtype for y in ys]
    assert [c.dtype for c in cotangents] == [x.dtype for x in narrow]


def check_jit(case):
    """A replay on other numbers agrees with eager evaluation."""
    f, xs = of_floats(case)
    for function, args in ((both_modes(f), xs), (case.f, case.args)):
        compiled = mg.jit(function)
        compiled(*fresh(args))
        assert_same(compiled(*nudged(args, 1e-3)), function(*nudged(args, 1e-3)))


def check_vmap(case):
    """With all floats batched, or each array alone, `vmap` agrees with a loop."""
    f, xs = of_floats(case)
    examples = [nudged(xs, step) for step in (0, 1e-2)]
    batches = [np.stack(column) for column in zip(*examples, strict=True)]
    if xs:
        assert_same(mg.vmap(both_modes(f))(*batches), _looped(both_modes(f), examples), rtol=1e-8)

    leaves, structure = tree.flatten(case.args)
    for i, leaf in enumerate(leaves):
        if isinstance(leaf, (np.ndarray, float)):

            def one(x, i=i):
                others = fresh(leaves)
                if x.dtype.kind in "biu":  # NumPy does not dispatch on an index
                    others = list(map(CONSTANTS.as_writable, others))
                return case.f(*tree.unflatten(structure, [*others[:i], x, *others[i + 1 :]]))

            examples = [[np.asarray(nudged(leaf, step))[()]] for step in (0, 1e-2, 2e-2)]
            batch = np.stack([x for (x,) in examples])
            assert_same(mg.vmap(one)(batch), _looped(one, examples), rtol=1e-8)


def _looped(f, examples):
    results = [tree.leaves(f(*fresh(example))) for example in examples]
    return [np.stack(column) for column in zip(*results, strict=True)]


def check_vmap_is_right_or_refuses(case):
    """For a result whose shape depends on the numbers."""
    try:
        check_vmap(case)
    except mg.BatchingError as error:
        assert "between examples" in str(error)


def check_no_derivative(case):
    """A function of floats with no float result leaves its arguments disconnected."""
    f, xs = of_floats(case, keep=lambda y: y is not None)
    ys, pullback = mg.vjp(f, *xs, disconnected="symbolic")
    assert pullback(ys) == (mg.Zero(),) * len(xs)
    assert mg.jvp(f, xs, xs)[1] == [mg.DoesNotExist()] * len(ys)


def checks_for(case):
    """The checks that have something to compare in this case."""
    f, xs = of_floats(case)
    checks = [check_jit, check_vmap if case.batchable else check_vmap_is_right_or_refuses]
    if xs and f(*fresh(xs)):
        return [*checks, check_values, check_derivatives, check_float32]
    return [*checks, check_values, check_no_derivative] if xs else checks


def check_all(call):
    for check in (check_values, check_jit, check_vmap):
        check(call)
    mg.check_grads(call.f, *call.args, order=1)
