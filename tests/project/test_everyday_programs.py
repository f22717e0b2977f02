"""Whole programs, on NumPy where it dispatches and on `minigrad.numpy` always."""

import re
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg

PATH = Path(__file__).with_name("everyday_programs.py")


def programs(numpy):
    source = re.sub(r"^(import|from) numpy\b", rf"\1 {numpy}", PATH.read_text(), flags=re.M)
    scope = {"__name__": "everyday_programs"}
    exec(compile(source, str(PATH), "exec"), scope)
    return scope["PROGRAMS"]


PLAIN, SWAPPED = programs("numpy"), programs("minigrad.numpy")


@pytest.mark.parametrize("swap", [False, True], ids=["numpy", "minigrad.numpy"])
@pytest.mark.parametrize("name", PLAIN)
def test_program(name, swap):
    reference, size, needs_swap = PLAIN[name]
    f = (SWAPPED if swap else PLAIN)[name][0]
    x = np.random.default_rng(size).uniform(0.3, 1.2, size)
    if needs_swap and not swap:
        with pytest.raises(
            mg.TracedConversionError, match=r"(?s)everyday_programs.py:.*minigrad.nu"
        ):
            mg.grad(f)(x)
        return
    compiled = mg.jit(mg.grad(f))
    for point in (x, x + 1e-3):
        slope = [(reference(point + h) - reference(point - h)) / 2e-6 for h in 1e-6 * np.eye(size)]
        assert f(point) == reference(point)
        np.testing.assert_allclose(mg.value_and_grad(f)(point)[0], reference(point), rtol=1e-12)
        for derivative in (mg.grad(f), mg.jacobian(f, mode="forward"), compiled):
            np.testing.assert_allclose(derivative(point), slope, rtol=1e-5, atol=1e-6)
    curvature = (mg.grad(f)(x + 1e-6) - mg.grad(f)(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(mg.hvp(f, x, np.ones(size)), curvature, rtol=1e-4, atol=1e-5)
