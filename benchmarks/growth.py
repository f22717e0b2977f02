"""How cost grows with the length of a loop, what a gradient keeps in memory, and `vmap`."""

import gc
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import Call, interleaved, seconds

import minigrad as mg
from minigrad.typing import Array


def reads(x: Array) -> Array:
    total = 0.0
    for i in range(len(x)):
        total = total + x[i] * x[i]
    return total


def writes(x: Array) -> Array:
    y = np.zeros_like(x)
    for i in range(1, len(x)):
        y[i] = (y[i - 1] + 0.5) * x[i]
    return np.sum(y)


def chain(operations: int) -> Callable[[Array], Array]:
    def f(x: Array) -> Array:
        for _ in range(operations // 2):
            x = x * 0.999 + 0.001
        return x

    return f


def _on_vector(f: Callable[[Array], Array]) -> Callable[[int], Call]:
    def make(n: int) -> Call:
        x = np.linspace(0, 1, n)
        return lambda: f(x)

    return make


LOOPS: dict[str, Callable[[int], Call]] = {
    "element reads": _on_vector(mg.grad(reads)),
    "element writes": _on_vector(mg.grad(writes)),
    "element reads, compiled": _on_vector(mg.jit(mg.grad(reads))),
    "element writes, compiled": _on_vector(mg.jit(mg.grad(writes))),
    "tape length": lambda n: lambda: mg.grad(chain(10 * n))(0.5),
    "compile time": lambda n: lambda: mg.jit(mg.grad(chain(2 * n)))(0.5),
}


def growth(name: str, n: int, budget: float) -> tuple[float, float]:
    """The seconds for a loop of length `n`, and for one ten times as long."""
    short, long = LOOPS[name](n), LOOPS[name](10 * n)
    # Samples of one length: a shorter one would slip between interruptions more often.
    best = interleaved({"short": lambda: seconds(short, 10), "long": long}, budget)
    return best["short"] / 10, best["long"]


def held_by_pullback(f: Callable[[Array], Array], x: Any) -> int:
    """The bytes that stay allocated between the forward pass of `f` and its backward pass."""
    gc.collect()
    tracemalloc.start()
    kept = mg.vjp(f, x)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del kept
    return held


def memory(operations: int) -> dict[str, str]:
    x = np.ones(100_000)
    constant = np.linspace(0.9, 1.1, x.size)

    def reuse_constant(x: Array) -> Array:
        for _ in range(100):
            x = x * constant
        return np.sum(x)

    def linear_steps(x: Array) -> Array:
        for _ in range(100):
            x = 0.5 * x + 1.0
        return np.sum(x)

    def arrays(f: Callable[[Array], Array]) -> str:
        return f"{held_by_pullback(f, x) / x.nbytes:.1f} arrays, the argument's copy included"

    tape = held_by_pullback(chain(operations), 0.5)
    return {
        f"a tape of {operations:,} scalar operations": f"{tape / 1e6:.0f} MB",
        "a constant array used 100 times": arrays(reuse_constant),
        "200 intermediates that no pullback needs": arrays(linear_steps),
    }


def per_example_gradients(examples: int, budget: float) -> dict[str, float]:
    """The seconds for the gradients of a logistic loss with 50 weights, one for each example."""
    rng = np.random.default_rng(0)
    w, rows = 0.1 * rng.normal(size=50), rng.normal(size=(examples, 50))
    labels = rng.integers(0, 2, examples) * 1.0

    @mg.grad
    def gradient(w: Array, row: Array, label: Array) -> Array:
        z = row @ w
        return np.log1p(np.exp(z)) - label * z

    batched = mg.vmap(gradient, in_axes=(None, 0, 0))
    compiled = mg.jit(batched)
    calls: dict[str, Call] = {
        "a Python loop": lambda: np.stack(
            [gradient(w, *pair) for pair in zip(rows, labels, strict=True)]
        ),
        "`vmap`": lambda: batched(w, rows, labels),
        "`jit` of `vmap`": lambda: compiled(w, rows, labels),
    }
    for call in calls.values():
        np.testing.assert_allclose(np.asarray(call()), batched(w, rows, labels), atol=1e-12)
    return interleaved(calls, budget)
