"""Peak memory of a gradient through 400 array layers, with and without a checkpoint every 20.

python benchmarks/checkpoint_memory.py
"""

import platform
import timeit
import tracemalloc
from collections.abc import Callable

import numpy as np

import minigrad as mg
from minigrad.typing import Array

BLOCKS, LAYERS_PER_BLOCK, SIZE = 20, 20, 50_000

Function = Callable[[Array], Array]


def block(x: Array) -> Array:
    for _ in range(LAYERS_PER_BLOCK):
        x = np.tanh(x)
    return x


def gradient_of_chain(step: Function) -> Function:
    def chain(x: Array) -> Array:
        for _ in range(BLOCKS):
            x = step(x)
        return np.sum(x)

    return mg.grad(chain)


def measure(gradient: Function, x: Array) -> tuple[float, float]:
    """Megabytes and seconds. The peak includes any buffers that `jit` keeps between calls."""
    tracemalloc.start()
    gradient(x)  # `jit` records here
    tracemalloc.reset_peak()
    gradient(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6, min(timeit.repeat(lambda: gradient(x), number=1, repeat=3))


def main() -> None:
    x = np.linspace(-1, 1, SIZE)
    print(f"{BLOCKS} blocks of {LAYERS_PER_BLOCK} layers, {x.nbytes / 1e6} MB an array")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.machine()}")
    for name, prepare in (("eager", lambda f: f), ("jit", mg.jit)):
        plain, saving = (prepare(gradient_of_chain(step)) for step in (block, mg.checkpoint(block)))
        (before, slow), (after, slower) = measure(plain, x), measure(saving, x)
        np.testing.assert_allclose(saving(x), plain(x))
        print(
            f"{name:6} {before:6.1f} MB in {slow:.2f} s; with checkpoints {after:5.1f} MB in "
            f"{slower:.2f} s: {before / after:.1f} times less memory"
        )


if __name__ == "__main__":
    main()
