"""`einsum` on generated subscripts, and the products on generated shapes."""

import string

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from rule_checks import assert_same, check_all, seeded
from table import case, complex_, real

import minigrad as mg


@st.composite
def einsum_calls(draw):
    """Subscripts with repeated labels, length-1 axes and ellipses, and shapes that fit them."""
    sizes = {c: draw(st.integers(1, 3)) for c in "aBcD"}
    terms, shapes = [], []
    for _ in range(draw(st.integers(1, 4))):
        term = draw(st.text("aBcD", max_size=3))
        stretched = draw(st.sets(st.sampled_from("aBcD"), max_size=1))
        shape = [1 if c in stretched else sizes[c] for c in term]
        if draw(st.booleans()):
            at = draw(st.integers(0, len(term)))
            shape[at:at] = draw(st.sampled_from([(), (3,), (1,), (2, 1), (2, 3)]))
            term = f"{term[:at]}...{term[at:]}"
        terms.append(term)
        shapes.append(shape)
    subscripts = ",".join(terms)
    if draw(st.booleans()):
        result = [c for c in sizes if c in subscripts and draw(st.booleans())]
        subscripts += "->" + "".join(draw(st.permutations([*result, "..."])))
    return subscripts, shapes


def with_lists(subscripts, operands):
    letters = string.ascii_uppercase + string.ascii_lowercase
    inputs, arrow, result = subscripts.replace("...", ".").partition("->")

    def labels(term):
        return [... if c == "." else letters.index(c) for c in term]

    args = [x for a, t in zip(operands, inputs.split(","), strict=True) for x in (a, labels(t))]
    return [*args, labels(result)] if arrow else args


@seeded
@given(einsum_calls(), st.sampled_from([real, complex_]), st.booleans())
def test_einsum(call, make, lists):
    subscripts, shapes = call

    def f(*xs):
        return np.einsum(*with_lists(subscripts, xs)) if lists else np.einsum(subscripts, *xs)

    check_all(case(np.einsum, *(make(*shape, seed=i) for i, shape in enumerate(shapes)), via=f))


@seeded
@given(st.permutations("abcd"), st.permutations("bcde"), st.permutations("abe"))
def test_large_einsum_agrees_with_numpy(left, right, result):
    left, right, result = map("".join, (left, right, result))
    sizes = dict(zip("abcde", (9, 5, 6, 7, 8), strict=True))
    a, b, dy = (real(*map(sizes.get, term)) for term in (left, right, result))
    y, pullback = mg.vjp(lambda a, b: np.einsum(f"{left},{right}->{result}", a, b), a, b)
    assert_same(y, np.einsum(f"{left},{right}->{result}", a, b))
    assert_same(pullback(dy)[0], np.einsum(f"{result},{right}->{left}", dy, b))
    assert_same(pullback(dy)[1], np.einsum(f"{result},{left}->{right}", dy, a))


@pytest.mark.parametrize("subscripts", ["ii", "ij,ji,k", "i,i", "ij->k", "ij->ii", "i1", "..."])
def test_einsum_refuses_what_numpy_refuses(subscripts):
    operands = [real(2, 3)] * (subscripts.count(",") + 1 + (subscripts == "..."))
    with pytest.raises(ValueError):
        np.einsum(subscripts, *operands)
    with pytest.raises(ValueError):
        mg.vjp(lambda *xs: np.einsum(subscripts, *xs), *operands)


def test_einsum_takes_lists_numbers_and_empty_axes():
    assert_same(
        mg.grad(lambda x: np.einsum("i,i,", x, [1, 2], 3.0))(np.ones(2)), np.array([3.0, 6.0])
    )
    y, pullback = mg.vjp(lambda a, b: np.einsum("ij,j->i", a, b), np.ones((2, 0)), np.ones(1))
    assert_same((y, pullback(np.ones(2))), (np.zeros(2), (np.ones((2, 0)), np.zeros(1))))


def test_a_write_into_a_product_leaves_its_operands_alone():
    def f(x):
        for y in (np.einsum("i,->i", x, 1.0), np.kron(x, 1.0), np.tensordot(x, 1.0, 0)):
            y[0] = 0.0
        return np.sum(x)

    assert_same(mg.grad(f)(np.ones(2)), np.ones(2))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) >= "2.5.0", reason="NumPy dropped them")
@pytest.mark.filterwarnings("ignore:Arrays of 2-dimensional vectors")
@pytest.mark.parametrize("sizes", [(2, 2), (2, 3), (3, 2)])
def test_cross_of_plane_vectors(sizes):
    check_all(case(np.cross, real(4, sizes[0]), real(sizes[1])))


@settings(seeded, max_examples=25)
@given(
    st.sampled_from([np.vecdot, np.cross, np.kron, np.inner]),
    mutually_broadcastable_shapes(num_shapes=2, max_dims=2, max_side=3),
)
def test_stacks_of_vectors(func, stacks):
    a, b = stacks.input_shapes
    check_all(case(func, complex_(*a, 3), real(*b, 3)))
