"""Generated indices, broadcasts and short programs with views and writes, against NumPy itself.

A program is source text, so a failure prints one that can be pasted. Set EXAMPLES to try more.
"""

import os

import numpy as np
from hypothesis import HealthCheck, Phase, assume, given, note, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from rule_checks import assert_same

import minigrad as mg
import minigrad.numpy


def generated(examples):
    return settings(
        max_examples=examples * int(os.environ.get("EXAMPLES", 1)),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # shrinking takes minutes, and the programs are short
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


SHAPES = hnp.array_shapes(min_dims=0, max_dims=3, min_side=1, max_side=4)


def numbers(shape, seed=0):
    return np.asarray(np.random.default_rng(seed).uniform(0.3, 1.2, shape))


def check_every_route(f, x, reference=None):
    """`f` returns a list of arrays, and may write into its argument."""
    reference = reference or f
    assert_same(mg.vjp(f, x)[0], reference(x.copy("K")))
    assert_same(mg.jvp(f, (x,), (x,))[0], reference(x.copy("K")))

    def scalar(x, f=f):
        weighted = (np.sin(np.real(y * (1 - 0.5j)) + numbers(np.shape(y))) for y in f(x))
        return sum(np.sum(y) for y in weighted)

    def moved(step):
        other = x.copy("K")
        other += step * v
        return other

    def difference(g):
        return (g(moved(1e-6)) - g(moved(-1e-6))) / 2e-6

    v, gradient = numbers(x.shape, 1), mg.grad(scalar)
    slope = mg.jvp(scalar, (x,), (v,))[1]
    np.testing.assert_allclose(np.sum(gradient(x) * v), slope, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(slope, difference(lambda x: scalar(x, reference)), 1e-4, 1e-6)

    curvature = mg.jvp(gradient, (x,), (v,))[1]
    assert_same(1 + curvature, 1 + difference(gradient), rtol=1e-4)
    assert_same(1 + mg.vjp(gradient, x)[1](v)[0], 1 + curvature, rtol=1e-8)
    assert_same(1 + mg.grad(lambda x: mg.jvp(scalar, (x,), (v,))[1])(x), 1 + curvature, rtol=1e-8)

    def both(x):
        return 1 + gradient(x), mg.jvp(f, (x,), (v,))

    compiled = mg.jit(both)
    compiled(x)
    for step in (0.1, 0.2):
        assert_same(compiled(moved(step)), both(moved(step)), rtol=1e-8)
    compiled = mg.jit(lambda x: f(x.copy("K")))
    compiled(x)
    for step in (0.1, 0.2):
        assert_same(compiled(moved(step)), reference(moved(step)), rtol=1e-8)

    if not x.shape:
        return  # an example of a batch of numbers is a scalar, which cannot be written
    examples = [np.array(x, order="C"), np.array(moved(0.1), order="C")]
    batch = np.stack(examples, axis=-1)
    looped = np.stack([gradient(example) for example in examples], axis=-1)
    assert_same(1 + mg.vmap(gradient, -1, -1)(batch), 1 + looped, rtol=1e-8)
    total = mg.grad(lambda batch: np.sum(mg.vmap(scalar, -1)(batch)))(batch)
    assert_same(1 + total, 1 + looped, rtol=1e-8)


@st.composite
def indices(draw, shape, basic=False):
    """Slices, integers, `None` and `...`; unless `basic`, repeating index arrays and masks too."""
    if basic or not shape or 0 in shape:
        return draw(hnp.basic_indices(shape, allow_newaxis=True))
    if draw(st.integers(0, 4)) == 0:
        return draw(hnp.arrays(bool, shape[: draw(st.integers(1, len(shape)))]))
    common = draw(st.sampled_from([(1,), (3,), (2, 2)]))
    entries = []
    for size in shape[: draw(st.integers(1, len(shape)))]:
        positions = st.integers(-size, size - 1)
        array = hnp.arrays(np.intp, st.sampled_from([common, common[1:]]), elements=positions)
        entries.append(draw(st.one_of(array, st.slices(size), positions)))
    if draw(st.booleans()):
        entries.insert(draw(st.integers(0, len(entries))), None)
    return tuple(entries)


def text(index):
    return " ".join(repr(index).split())


class Writer:
    """Draws a program a statement at a time, and runs it on NumPy to learn the shapes."""

    def __init__(self, draw, x):
        self.draw, self.lines = draw, []
        self.scope = {**SCOPE, "np": np, "settled": np.copy, "v0": x.copy("K")}
        self.names = ["v0"]

    def choose(self, *options):
        return self.draw(st.sampled_from(options))

    def array(self):
        name = self.choose(*reversed(self.names))
        return name, self.scope[name]

    def run(self, line):
        """Keep the statement if NumPy accepts it."""
        try:
            exec(line, self.scope)
        except (ValueError, TypeError, IndexError, Warning):
            return False
        self.lines.append(line)
        return True

    def define(self, expression):
        name = f"v{len(self.names)}"
        if self.run(f"{name} = {expression}") and isinstance(self.scope[name], np.ndarray):
            self.names.append(name)

    def value(self, shape):
        """An expression that broadcasts to `shape`. It often overlaps what is being written."""
        name, a = self.array()
        options = [f"np.sum(np.sin({name}.real))", "0.75", f"numbers({shape})"]
        if a.size:
            picks = np.arange(np.prod(shape, dtype=int)).reshape(shape) * 3 % a.size
            options.insert(0, f"np.cos({name}.real.flatten()[{text(picks)}])")
        if a.shape == shape[len(shape) - a.ndim :] and a.dtype.kind == "f":
            options = [name, f"np.flip({name})", f"{name} * {name}", *options]
        return self.choose(*options)

    def view(self):
        name, a = self.array()
        order = self.draw(st.permutations(range(a.ndim)))
        expression = self.choose(
            *[f"{name}[{text(self.draw(indices(a.shape, basic=True)))}]"] * 4,
            *(f"{name}.T", f"np.transpose({name}, {order})", f"np.flip({name})"),
            *(f"{name}.reshape(-1)", f"{name}.ravel()", f"{name}.reshape({a.shape[::-1]})"),
            *(f"{name}.reshape((2, -1), order='F')", f"{name}.real", f"{name}.imag"),
            *(f"np.array_split({name}, 2, axis=-1)[0]", f"np.diagonal({name})"),
            *(f"np.atleast_2d({name})", f"np.squeeze({name})", f"np.einsum('ii->i', {name})"),
        )
        self.define(expression)

    def new(self):
        name, a = self.array()
        self.define(
            self.choose(
                *(f"np.sin({name})", f"np.zeros_like({name})", f"np.ones({a.shape})"),
                *(f"{name}.copy()", f"{name}.copy('F')", f"{name} * (0.5 + 0.25j)"),
                *(f"np.array({name})", f"np.asarray({name})", f"np.full_like({name}, 0.5)"),
                f"{name}[{text(self.draw(indices(a.shape)))}].copy()",
            )
        )

    def write_items(self):
        name, a = self.array()
        index = self.draw(indices(a.shape, basic=self.draw(st.booleans())))
        value, index = self.value(a[index].shape), text(index)
        self.run(
            self.choose(
                f"{name}[{index}] = settled({value})",
                f"{name}[{index}] += {value}",
                f"{name}[{index}] *= {value}",
                f"np.add.at({name}, {index}, settled({value}))",
                f"np.multiply.at({name}, {index}, settled({value}))",
            )
        )

    def write_whole(self):
        name, a = self.array()
        value, mask = self.value(a.shape), text(self.draw(hnp.arrays(bool, a.shape[-1:])))
        self.run(
            self.choose(
                f"{name} += {value}",
                f"{name} *= {value}",
                f"{name}[...] = settled({value})",
                f"np.sin({value}, out={name})",
                f"np.multiply({name}, {value}, out={name}, where={mask})",
                f"np.copyto({name}, settled({value}), where={mask})",
                f"{name}.flat[::2] = settled({value})",
                f"np.put({name}, [0, -1, 0], settled({value}))",
                f"np.fill_diagonal({name}, settled({value}))",
            )
        )

    def reuse_constant(self):
        name, a = self.array()
        self.run(f"scratch = numbers({a.shape})")
        self.define(f"{name} * scratch")
        self.run("scratch[...] = -7.0")


# `settled` copies for NumPy, which leaves an assignment from overlapping memory partly undefined.
SCOPE = {"array": lambda items, shape=None, dtype=None: np.array(items, dtype).reshape(shape)}
SCOPE |= {"numbers": numbers, "int64": np.int64}


def compiled(source, numpy, settled):
    scope = {**SCOPE, "np": numpy, "settled": settled}
    exec(source, scope)
    return scope["f"]


@generated(60)
@given(st.data(), SHAPES, st.sampled_from("CF"))
def test_programs_with_views_and_writes(data, shape, order):
    x = numbers(shape).copy(order)
    writer = Writer(data.draw, x)
    steps = ["view", "view", "write_items", "write_items", "write_whole", "new", "reuse_constant"]
    for step in data.draw(st.lists(st.sampled_from(steps), min_size=4, max_size=12)):
        getattr(writer, step)()
    assume(all(np.all(np.abs(writer.scope[name]) < 10) for name in writer.names))
    source = "\n    ".join(["def f(v0):", *writer.lines, f"return [{', '.join(writer.names)}]"])
    note(source)
    check_every_route(
        compiled(source, minigrad.numpy, lambda value: value), x, compiled(source, np, np.copy)
    )


@generated(25)
@given(st.data(), hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3))
def test_reading_and_writing_any_index(data, shape):
    index = data.draw(indices(shape))
    selected = np.zeros(shape)[index].shape
    kept = data.draw(st.integers(0, len(selected)))
    value_shape = tuple(data.draw(st.sampled_from([n, 1])) for n in selected[kept:])

    def f(x):
        value = np.sum(x) * numbers(value_shape)
        assigned, added = x.copy(), x.copy()
        assigned[index] = value
        np.add.at(added, index, value)
        return [x[index], assigned, added]

    check_every_route(f, numbers(shape))


@generated(25)
@given(st.data(), hnp.array_shapes(min_dims=1, max_dims=3, min_side=1, max_side=3))
def test_an_index_that_differs_between_examples_or_calls(data, shape):
    index = data.draw(indices(shape).filter(lambda index: isinstance(index, tuple)))
    moving = [i for i, entry in enumerate(index) if isinstance(entry, (int, np.ndarray))]
    assume(moving)
    place = data.draw(st.sampled_from(moving))

    def f(x, entry):
        full = (*index[:place], entry, *index[place + 1 :])
        y = np.sin(x)
        y[full] *= np.cos(x[full])
        y[::-1][full] = x[full] ** 2
        np.add.at(y, full, x[full])
        return np.sum(y**2 * numbers(shape))

    x, entries = numbers(shape), np.stack([index[place], -1 - np.asarray(index[place])])
    g = mg.value_and_grad(f)
    looped = [np.stack(column) for column in zip(*(g(x, e) for e in entries), strict=True)]
    assert_same(looped[0], np.array([f(x, entry) for entry in entries]))
    assert_same(mg.vmap(g, (None, 0))(x, entries), looped)
    assert_same(mg.vmap(g)(np.stack([x, x]), entries), looped)
    replayed = mg.jit(g)
    for entry in entries:
        assert_same(replayed(x, entry), g(x, entry))


@generated(15)
@given(hnp.mutually_broadcastable_shapes(num_shapes=3, max_dims=3, min_side=0, max_side=3))
def test_broadcasting_with_out_and_where(shapes):
    first, second, mask = shapes.input_shapes

    def f(x):
        a, b = x[0] * numbers(first), np.sin(x[1] * numbers(second, 1))
        out = np.full_like(x, x[2], shape=shapes.result_shape)
        np.divide(a, b, out=out, where=numbers(mask, 2) > 0.7)
        out *= a
        return [out, a - b]

    check_every_route(f, numbers(3))
