"""The whole table of rule tests, on the strict test double and on a GPU."""

from pathlib import Path

import pytest
from device_checks import CASES, MAY_READ, QUICK_CHECKS, SLOW_CHECKS, UNSUPPORTED, run


@pytest.mark.parametrize("name", CASES)
def test_both_modes(name, device):
    run(name, QUICK_CHECKS, device)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_constants_second_order_jit_and_vmap(name, device):
    run(name, SLOW_CHECKS, device)


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_what_is_listed_as_unsupported_does_raise(name, strict):
    assert run(name, QUICK_CHECKS[:1], strict)


def test_the_manual_names_all_that_is_unsupported_or_reads():
    manual = (Path(__file__).parents[3] / "docs" / "gpu.md").read_text(encoding="utf-8")
    names = {word for name in UNSUPPORTED for word in name.split(".")} | MAY_READ
    assert [name for name in names if f"`{name}`" not in manual] == []
