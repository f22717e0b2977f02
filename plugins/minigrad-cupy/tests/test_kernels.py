"""The generated kernels: compiled by NVRTC, run on the host through C++, and run on a GPU."""

import ctypes
import itertools
import shutil
import subprocess

import numpy as np
import pytest
import stand_in
from device_checks import CASES, check_jit, workloads
from minigrad_cupy._cuda import C_TYPES, EXPRESSIONS, SPECIAL
from minigrad_cupy._plugin import _kernel
from stand_in import DEVICE, GROUPS, evaluate

import minigrad as mg

pytestmark = pytest.mark.slow

DTYPES = list(map(np.dtype, C_TYPES))
AWKWARD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 100.0, 1e-3]
FROM_THE_TABLE = "tanh power maximum clip where logaddexp arctan2 std nan_to_num linalg.norm sinc"


def every_expression(a, b):
    names = EXPRESSIONS[a.dtype.kind]
    ufuncs = [getattr(np, name) for name in names]
    has_loop = [u for u in ufuncs if any(t.startswith(a.dtype.char * u.nin) for t in u.types)]
    return [u(*(a, b)[: u.nin]) for u in has_loop if a.dtype.kind != "b" or u is not np.positive]


def mixed_dtypes(*xs):
    pairs = itertools.combinations(xs, 2)
    return [y for a, b in pairs for y in (a * b, np.maximum(a, b), np.where(a, b, a))]


def conversions(x):
    """A float outside an integer's range has no defined conversion, so those are left out."""
    targets = [t for t in DTYPES if x.dtype.kind != "f" or t.kind in "bf"]
    return [x.astype(t) for t in targets if t != x.dtype] + [x.astype("e").astype("f") * 3]


def constants(x, n, scale):
    numbers = [np.nan, np.inf, -np.inf, -0.0, 0.1, -1e-30, 3]
    floats = [np.where(n > 0, x, c) for c in numbers] + [x - -2.5, x * scale, x * np.float64(0.1)]
    return [*floats, n + -(2**63), n * 2**40, n - -3, (n > 0) | False, np.tanh(x).astype(int) < 9]


def special_functions(x):
    from scipy import special

    return [getattr(special, name)(x) for name in SPECIAL]


def recorded(run):
    earlier = dict(GROUPS)
    GROUPS.clear()
    with mg.using(stand_in.plugin):
        run()
    found = dict(GROUPS)
    GROUPS.update(earlier)
    return found


def record_single_steps():
    ones = [DEVICE.put(np.ones(2, dtype)) for dtype in DTYPES]
    for x in ones:
        mg.jit(every_expression)(x, x.copy())
        mg.jit(conversions)(x)
    mg.jit(mixed_dtypes)(*ones)
    for x in ones[-2:]:
        mg.jit(constants)(x, ones[4], 0.5)
        mg.jit(special_functions)(x)


def record_programs():
    for name in ("rosenbrock_100", "logistic", "mlp", "gaussian_process"):
        f, x = workloads()[name](np, DEVICE.put)
        mg.jit(mg.value_and_grad(f))(x)
    for name in FROM_THE_TABLE.split():
        check_jit(CASES[name][0], DEVICE)


@pytest.fixture(scope="module")
def groups():
    pytest.importorskip("scipy")
    return recorded(record_single_steps) | recorded(record_programs)


def inputs_for(group):
    """Awkward values: every pair of them in the first two inputs, and seeded draws in the rest."""
    rng, inputs = np.random.default_rng(0), []
    picks = list(np.indices((len(AWKWARD),) * 2).reshape(2, -1))
    for n, given in enumerate(group.inputs):
        if given.dtype.kind in "iu":
            limits = np.iinfo(given.dtype)
            pool = np.array([limits.min, limits.max], given.dtype)
            pool = np.append(pool, np.array([0, 1, -1, 2, -2, 3, 7, -7, 100, 5]).astype(pool.dtype))
        else:
            pool = np.array(AWKWARD).astype(given.dtype)
        inputs.append(pool[picks[n] if n < 2 else rng.permutation(picks[0])])
    return inputs


def assert_numpys_numbers(source, group, inputs, outputs):
    widths = [step.dtype.itemsize for step in group.steps if step.dtype.kind == "f"]
    tolerance = {2: 2e-3, 4: 1e-5, 8: 1e-12}[min(widths, default=8)]
    for n, (got, want) in enumerate(zip(outputs, evaluate(group, inputs), strict=True)):
        step, note = group.steps[group.outputs[n] - len(inputs)], f"y{n} of {source}"
        assert got.dtype == want.dtype, note
        if want.dtype.kind != "f":
            np.testing.assert_array_equal(got, want, note)
            continue
        tiny = np.finfo(want.dtype).tiny  # a GPU flushes what is smaller to 0
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tiny, err_msg=note)
        if step.func not in (np.maximum, np.minimum, np.fmax, np.fmin):  # NumPy's own sign varies
            zero = want == 0
            np.testing.assert_array_equal(np.signbit(got[zero]), np.signbit(want[zero]), note)


def test_every_expression_is_among_the_kernels(groups):
    steps = [step for group in groups.values() for step in group.steps]
    found = {(step.operand_dtypes[0].kind, step.func.__name__) for step in steps}
    assert {("f", name) for name in (*EXPRESSIONS["f"], *SPECIAL)} - found == set()
    assert {("i", name) for name in EXPRESSIONS["i"]} - found <= {("i", "isnan")}


HOST_PREAMBLE = """
#include <cmath>
#include <cstring>
using namespace std;
typedef _Float16 float16;
static float __uint_as_float(unsigned bits) { float x; memcpy(&x, &bits, 4); return x; }
"""


def host_function(name, source):
    parameters = [p.split() for p in f"{source.inputs}, {source.outputs}".split(", ")]
    entries = "".join(
        f"{C_TYPES[dtype]} &{x} = (({C_TYPES[dtype]} *)arrays[{n}])[i];\n"
        for n, (dtype, x) in enumerate(parameters)
    )
    loop = f"for (long i = 0; i < size; i++) {{\n{entries}{source.body}\n}}"
    return f'extern "C" void {name}(long size, void **arrays) {{\n{loop}\n}}\n'


def test_the_bodies_give_numpys_numbers_on_the_host(groups, tmp_path):
    compiler = shutil.which("c++") or pytest.skip("needs a C++ compiler")
    command = [compiler, "-x", "c++", "-ffp-contract=off", "-shared", "-fPIC", "-", "-o"]
    if subprocess.run([*command, tmp_path / "probe.so"], input=HOST_PREAMBLE, text=True).returncode:
        pytest.skip("needs a C++ compiler that has _Float16, such as GCC 12")
    code = HOST_PREAMBLE + "".join(host_function(f"k{n}", s) for n, s in enumerate(groups))
    subprocess.run([*command, tmp_path / "kernels.so"], input=code, text=True, check=True)
    library = ctypes.CDLL(str(tmp_path / "kernels.so"))
    for n, (source, group) in enumerate(groups.items()):
        inputs = inputs_for(group)
        outputs = [np.zeros(len(inputs[0]), p.split()[0]) for p in source.outputs.split(", ")]
        addresses = [x.ctypes.data for x in (*inputs, *outputs)]
        arrays = (ctypes.c_void_p * len(addresses))(*addresses)
        library[f"k{n}"](ctypes.c_long(len(inputs[0])), arrays)
        assert_numpys_numbers(source, group, inputs, outputs)


def cuda_code(cupy, name, source, group):
    """All the code that CuPy would compile for a call. Without a GPU, only its insides give it."""
    from cupy._core import _carray, _scalar
    from cupy._core import _kernel as inside

    def array(dtype):
        return inside._ArgInfo(1, cupy.ndarray, dtype, len(group.shape), True, True)

    kernel = _kernel(cupy, source).run
    is_array = [x.kind is group.array_type for x in group.inputs]
    given = tuple(x.dtype if flag else None for x, flag in zip(group.inputs, is_array, strict=True))
    _, outputs, types = kernel._decide_params_type(given, ())
    arguments = [
        array(x.dtype) if flag else inside._ArgInfo(3, _scalar.CScalar, x.dtype, 0, True, True)
        for x, flag in zip(group.inputs, is_array, strict=True)
    ]
    arguments += [array(np.dtype(dtype)) for dtype in outputs]
    arguments.append(inside._ArgInfo(2, _carray.Indexer, None, len(group.shape), True, True))
    parts = (kernel.params, kernel.operation, name, kernel.preamble)
    return inside._get_elementwise_kernel_code(tuple(arguments), types, *parts), kernel.kwargs


def test_nvrtc_compiles_the_kernels_for_sm_90(groups, cupy):
    from cupy._core import core
    from cupy.cuda import compiler, nvrtc

    try:
        nvrtc.getVersion()
    except (ImportError, RuntimeError):
        pytest.skip("needs NVRTC: install minigrad-cupy[nvrtc]")
    if not cupy.__version__.startswith("14.3."):
        pytest.skip("needs the insides of CuPy 14.3: install minigrad-cupy[nvrtc]")

    def compiled(chosen):
        codes, settings = zip(
            *(cuda_code(cupy, f"k{n}", *p) for n, p in enumerate(chosen)), strict=True
        )
        options = core.assemble_cupy_compiler_options(settings[0]["options"])
        options = core.add_runtime_include_dirs(core.add_cupy_include_dirs(options))
        options += ("-ftz=true", "--device-as-default-execution-space", "-arch=sm_90")
        headers = "".join(f"#include <{header}>\n" for header in core._cupy_header_list)
        return compiler._NVRTCProgram(headers + "".join(codes), method="cubin").compile(options)[0]

    cubin = compiled(groups.items())
    assert all(f"k{n}\0".encode() in cubin for n in range(len(groups)))
    # By itself, since float16 is in no parameter, and another kernel's header would hide that.
    x = DEVICE.put(np.ones(2))
    assert compiled(recorded(lambda: mg.jit(lambda x: x.astype("e") * x)(x)).items())


@pytest.mark.gpu
def test_the_kernels_give_numpys_numbers_on_a_gpu(gpu, cupy, groups):
    for source, group in groups.items():
        inputs = inputs_for(group)
        outputs = _kernel(cupy, source)(*gpu.put(inputs))
        assert_numpys_numbers(source, group, inputs, gpu.get(outputs))
