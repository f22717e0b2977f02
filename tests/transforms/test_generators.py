"""A `with` block in a generator or coroutine applies to its own code, and to no other."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager
from contextvars import Context

import numpy as np
import pytest

import minigrad as mg

STEEP = mg.RuleSet()
STEEP.scalar_rule(np.sin, lambda y, x: 5.0)
both_modes = pytest.mark.parametrize("slope", [mg.grad, lambda f: mg.jacobian(f, mode="forward")])


def masked(x):
    return np.where(x > 0, np.sqrt(x), 0.0)


def sine_slope():
    return mg.grad(np.sin)(0.0)


@contextmanager
def lent():
    with mg.ignore():
        yield


class Lender:
    def __enter__(self):
        self.stack = ExitStack()
        self.stack.enter_context(lent())

    def __exit__(self, *exception):
        self.stack.close()


@both_modes
@pytest.mark.parametrize("block", [mg.ignore, lent, Lender])
def test_ignore_covers_the_generator_and_not_its_caller(slope, block):
    def scales(x):
        with block():
            yield float(x)
            yield x * x

    def f(x):
        return sum(x * scale for scale in scales(x))

    assert slope(f)(3.0) == 3 + 9


@pytest.mark.parametrize("block", [lent, Lender])
def test_a_context_manager_lends_its_block(block):
    def f(x):
        with block():
            constant = x * x
        return constant * x

    assert mg.grad(f)(3.0) == 9


def test_a_generator_serves_one_transform_after_another():
    def targets():
        with mg.ignore():
            x = yield
            while True:
                x = yield x * x + mg.grad(np.sin)(0.0)

    source = targets()
    next(source)
    assert [mg.grad(lambda x: x * source.send(x))(x) for x in (2.0, 3.0)] == [5, 10]
    Context().run(source.close)
    assert mg.grad(np.square)(3.0) == 6


def test_a_generator_that_another_thread_resumes():
    def powers(x):
        with mg.ignore():
            yield x
            yield x * x

    def f(x):
        source = powers(x)
        next(source)
        with ThreadPoolExecutor(1) as pool:
            return x * pool.submit(list, source).result()[0]

    assert mg.grad(f)(3.0) == 9


def test_writes_and_views_work_beside_a_suspended_ignore():
    def total_of(view):
        with mg.ignore():
            yield float(view.sum())

    def f(x):
        y = np.zeros_like(x)
        view = y[:1]
        y[0] = x[0] ** 2
        for total in total_of(view):
            y[1] = total * x[1]
        return view[0] + y[1]

    assert mg.grad(f)(np.array([3.0, 1.0])).tolist() == [6, 9]


def test_a_coroutine_that_is_driven_by_hand():
    class Turn:
        def __await__(self):
            yield

    async def square(x, found):
        with mg.ignore():
            await Turn()
            found.append(x * x)

    def f(x):
        coroutine = square(x, found := [])
        coroutine.send(None)
        doubled = 2 * x
        with pytest.raises(StopIteration):
            coroutine.send(None)
        return doubled * found[0]

    assert mg.grad(f)(3.0) == 18


def test_an_asynchronous_generator():
    async def scales(x):
        with mg.ignore():
            for k in (1.0, 2.0):
                await asyncio.sleep(0)
                yield k * x

    async def total(x):
        return sum([x * scale async for scale in scales(x)])

    assert mg.grad(lambda x: asyncio.run(total(x)))(3.0) == 9


def test_a_task_inherits_the_block_of_the_coroutine_that_starts_it():
    @asynccontextmanager
    async def steep():
        with mg.using(STEEP):
            yield

    async def child():
        return sine_slope()

    async def parent():
        async with steep():
            inside = asyncio.create_task(child())
        return [await inside, await child()]

    assert asyncio.run(parent()) == [5, 1]


def test_using_covers_the_generator_and_not_its_caller():
    flat = mg.RuleSet()
    flat.scalar_rule(np.sin, lambda y, x: 0.5)

    def flat_slope():
        with mg.using(flat):
            return sine_slope()

    def slopes():
        with mg.using(STEEP):
            while True:
                yield sine_slope(), flat_slope()

    source = slopes()
    with mg.using(flat):
        assert (next(source), sine_slope()) == ((5, 0.5), 0.5)
    assert (sine_slope(), next(source)) == (1, (5, 0.5))
    source.close()
    assert sine_slope() == 1


@pytest.fixture
def steep():
    with mg.using(STEEP):
        yield


def test_a_fixture_lends_its_block(steep):
    assert sine_slope() == 5


def test_a_block_decorates():
    @mg.using(STEEP)
    def nested(depth):
        return nested(depth - 1) + sine_slope() if depth else 0

    assert (nested(2), sine_slope()) == (10, 1)


@both_modes
@np.errstate(all="ignore")
def test_strong_zeros_and_debug_nans_stay_in_their_generator(slope):
    def applied(block, f):
        with block():
            x = yield
            while True:
                x = yield f(x)

    def started(block, f):
        next(source := applied(block, f))
        return source.send

    def beside(block):
        return lambda x: [started(block, np.sin), np.sqrt(x) * 0.0][1]

    assert slope(started(mg.strong_zeros, lambda x: np.sqrt(x) * 0.0))(0.0) == 0
    assert slope(lambda x: started(mg.strong_zeros, masked)(x))(-1.0) == 0
    assert np.isnan(slope(beside(mg.strong_zeros))(0.0))
    assert np.isnan(slope(beside(mg.debug_nans))(-1.0))
    with pytest.raises(mg.NaNError):
        slope(started(mg.debug_nans, np.sqrt))(-1.0)
