"""With no GPU the plugin changes nothing, and `require_gpu` says what is missing."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from minigrad_cupy import DeviceError, require_gpu


@pytest.mark.slow
def test_the_plugin_is_found_and_does_not_import_cupy():
    program = """
import sys, numpy as np, minigrad as mg
assert mg.jit(mg.grad(lambda x: np.sum(x[[0, 0]] ** 2)))(np.ones(1)) == 4
assert "minigrad_cupy._plugin" in sys.modules and "cupy" not in sys.modules
"""
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True)


@pytest.mark.slow
def test_a_traced_value_has_the_protocols_only_while_the_plugin_is_on():
    # In another process, since an installed plugin cannot be put back in its place.
    program = """
import numpy as np, minigrad as mg
from minigrad_cupy._direct import PROTOCOLS
from minigrad_cupy._plugin import plugin

def check(is_on):
    def look(x):
        assert {hasattr(y, name) for name in PROTOCOLS for y in (x, type(x))} == {is_on}
        return np.sum(x)
    mg.grad(look)(np.ones(2))

check(True)
mg.unregister(plugin)
check(False)
with mg.using(plugin):
    check(True)
check(False)
"""
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True)


def test_no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(DeviceError, match=r"pip install .*/minigrad-cupy\[cuda12\]"):
        require_gpu()


@pytest.mark.parametrize(
    ("status", "message"),
    [(35, "no NVIDIA driver"), (100, "finds no GPU"), (0, "finds no GPU"), (999, "does not start")],
)
def test_no_driver_or_no_device(status, message, monkeypatch):
    failure = type("CUDARuntimeError", (RuntimeError,), {"status": status})

    def count():
        if status:
            raise failure
        return 0

    runtime = SimpleNamespace(getDeviceCount=count, CUDARuntimeError=failure)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
    with pytest.raises(DeviceError, match=message):
        require_gpu()
