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

    with mg.using(stand_in.plugin):
        yield stand_in.DEVICE


@pytest.fixture(scope="session")
def gpu():
    from device_checks import Device

    try:
        cupy = minigrad_cupy.require_gpu()
    except minigrad_cupy.DeviceError as error:
        pytest.skip(f"needs a GPU: {str(error).splitlines()[0]}")
    return Device(cupy.ndarray, cupy.asarray)


@pytest.fixture(scope="session")
def cupy():
    """The real library, with or without a GPU."""
    return pytest.importorskip("cupy", reason="needs the CuPy wheel: install minigrad-cupy[nvrtc]")


@pytest.fixture
def dataless(cupy):
    """Makes a real CuPy array with no memory. A call on it goes as far as it can with no GPU."""
    try:
        minigrad_cupy.require_gpu()
    except minigrad_cupy.DeviceError:
        pass
    else:
        pytest.skip("a GPU would read these arrays; the tests marked gpu use real ones")

    def make(shape, dtype):
        memory = cupy.cuda.UnownedMemory(4096, 2**24, None, 0)
        return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))

    return make


@pytest.fixture(params=["strict", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.getfixturevalue(request.param)


def pytest_collection_modifyitems(config, items):
    """The tests that need a GPU run only when asked for, with `-m gpu`."""
    if "gpu" not in config.getoption("markexpr"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("gpu")])
        items[:] = [item for item in items if not item.get_closest_marker("gpu")]
