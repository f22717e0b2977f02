"""The devices that the tests run on: the strict test double, and a GPU where there is one."""

import sys
from pathlib import Path

import minigrad_cupy
import pytest

import minigrad as mg

sys.path.insert(0, str(Path(__file__).parent))
collect_ignore = ["device_checks.py", "stand_in.py", "strict_array.py"]


@pytest.fixture
def strict():
    import stand_in
    from device_checks import Device
    from strict_array import LOG, StrictArray

    with mg.using(stand_in.plugin):
        yield Device(StrictArray, StrictArray, lambda: LOG.reads)


@pytest.fixture(scope="session")
def gpu():
    from device_checks import Device

    try:
        cupy = minigrad_cupy.require_gpu()
    except minigrad_cupy.DeviceError as error:
        pytest.skip(f"needs a GPU: {str(error).splitlines()[0]}")
    return Device(cupy.ndarray, cupy.asarray)


@pytest.fixture(params=["strict", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.getfixturevalue(request.param)
