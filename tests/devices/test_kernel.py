"""A user's file runs alike on the host and, where there is one, on a GPU."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from harness.devices.nvidia_math import nvidia_math
from harness.devices.user.gpu_kernel import GpuKernel, build_for_gpu
from harness.devices.user.launch import checked_launch
from harness.errors import LaunchError, UsageError
from harness.ops.dtypes import NUMPY
from tests.support import python
from zeroulp.cuda import KernelWarning, kernel

FEATURES = Path(__file__).with_name("features.cu")
ONE_BUILD = ["--fmad=false"]
RANDOM = np.random.default_rng(0).standard_normal((2, 64))
AFFINE = np.array((0.5, -3), "f4,i4")


def launched(device, name, grid, block, *arguments, options=ONE_BUILD, shared_mem=0):
    """The first argument, afterwards."""
    moved = [device.from_host(a) if isinstance(a, np.ndarray) and a.ndim else a for a in arguments]
    kernel(FEATURES, name, options)(grid, block, moved, shared_mem=shared_mem)
    return device.to_host(moved[0])


def line_of(text):
    return next(number for number, line in enumerate(FEATURES.read_text().splitlines(), 1) if text in line)


@pytest.mark.slow
def test_grids_and_blocks_have_three_dimensions(device):
    out = launched(device, "indices", (4, 3, 2), (5, 3, 4), np.zeros((2, 3, 4, 4, 3, 5), np.int64))

    assert np.array_equal(out, np.tensordot(10 ** np.arange(6)[::-1], np.indices(out.shape), 1))


def test_a_template_in_a_namespace_builds_without_the_host_code_around_it(device):
    x = RANDOM[0, :32].astype(np.float16)

    assert launched(device, "extreme<at::Half>", 1, 32, np.zeros(1, np.float16), x, 1) == x.max()


@pytest.mark.slow
def test_votes_and_cooperative_groups(device):
    out, t = launched(device, "warps", 1, 64, np.zeros((8, 64), np.int32)), np.arange(64)

    assert np.array_equal(out[0], np.where(t < 32, 0b01001001, 0b10010010))
    assert np.array_equal(out[1], np.where(t < 32, 2, 1))
    assert np.array_equal(out[2], t.reshape(8, 8).sum(1).repeat(8))
    assert np.array_equal(out[3], t // 8 * 108 + 3)
    assert np.array_equal(out[4:], [t * 0 + 5, t | 31, t * 0 + 4, (t % 4 == 1) * 8])


@pytest.mark.slow
def test_extern_shared_memory_and_cache_hints(device):
    out = launched(device, "reversed<double>", 1, 64, RANDOM[0].copy(), shared_mem=512)

    assert np.array_equal(out, RANDOM[0, ::-1])


@pytest.mark.slow
@pytest.mark.parametrize(("types", "dtype"), [("half, half2", "float16"), ("nv_bfloat16, nv_bfloat162", "bfloat16")])
def test_each_operation_on_halves_rounds_once(device, types, dtype):
    a, b = RANDOM.astype(NUMPY[dtype])
    out = launched(device, f"halves<{types}>", 2, 16, np.zeros((4, 64), a.dtype), a, b, 64)

    x, y = a.astype(np.float64), b.astype(np.float64)
    assert np.array_equal(out, np.array([x + y, x * y, x * y - x, np.where(x > y, x - y, 0.5)]).astype(a.dtype))


@pytest.mark.parametrize("fast", [pytest.param(False, marks=pytest.mark.slow), True])
def test_math_has_a_cards_bits_with_and_without_fast_math(device, fast):
    x = np.abs(RANDOM[0], dtype=np.float32)
    options = ["--use_fast_math"] * fast + ONE_BUILD
    out = launched(device, "functions", 1, 64, np.zeros((6, 64), np.float32), x, 64, options=options)

    names = ["__expf", "__logf", "rsqrtf", "__expf"] if fast else ["expf", "logf", "rsqrtf", "__expf"]
    assert np.array_equal(out[:4], [nvidia_math(name, x) for name in names])
    assert np.array_equal(out[4], nvidia_math("__fdividef", x[0], x) if fast else x[0] / x)
    assert out[5].any() != fast  # subnormals


def test_python_numbers_arrive_in_the_parameters_own_types(device):
    out = launched(device, "scalars", 1, 1, np.zeros(7), AFFINE, True, 255, 2**40, 0.1, None)

    assert out.tolist() == [0.5, -3, 1, 255, 2**40, float(np.float16(0.1)), np.finfo(np.float32).min]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({0: np.zeros(7, np.float32)}, "out must be a NumPy, torch or CuPy array of float64, or None, but is an array"),
        ({0: [0.0] * 7}, "out must be a NumPy"),
        ({0: np.broadcast_to(np.zeros(7), 7)}, "writes to out, which is a read-only array"),
        ({0: None}, "writes through a null pointer"),
        ({1: np.zeros(3, np.float32)}, "affine must be a struct of 8 bytes"),
        ({3: 256}, "byte must be a number that fits uint8, but is 256"),
        ({4: -1}, "size must be a number that fits uint64"),
        ({4: 2.0}, "size must be a number"),
        ({7: 0}, r"takes 7 arguments \(float64\* out, 8-byte struct affine, bool flag, .*\), but got 8"),
    ],
)
def test_an_argument_that_does_not_fit_is_refused(change, message):
    arguments = dict(enumerate([np.zeros(7), AFFINE, True, 255, 1, 0.1, None])) | change

    with pytest.raises(LaunchError, match=message):
        kernel(FEATURES, "scalars", ONE_BUILD)(1, 1, list(arguments.values()))


@pytest.mark.parametrize(
    ("grid", "block", "shared_mem", "message"),
    [
        (0, 1, 0, "no grid of"),
        (1.0, 1, 0, "grid must be an integer"),
        (1, (64, 32), 0, "2048 threads"),
        (1, (1, 1, 65), 0, "no block of"),
        (1, 1, 1 << 20, "shared_mem"),
    ],
)
def test_a_shape_that_cuda_cannot_launch_is_refused(grid, block, shared_mem, message):
    with pytest.raises(LaunchError, match=message):
        kernel(FEATURES, "scalars", ONE_BUILD)(grid, block, (), shared_mem=shared_mem)


@pytest.mark.slow
def test_shared_variables_outside_a_function_and_the_names_of_pytorchs_headers(device):
    out = launched(device, "outer_shared", 1, 32, np.arange(32).astype(NUMPY["bfloat16"]), shared_mem=128)

    assert out.astype(float).tolist() == [-float.fromhex("0x1.fep127"), *(np.arange(1, 32) ^ 1)]


@pytest.mark.slow
def test_an_overload_is_chosen_by_its_first_parameters(device):
    assert launched(device, "twice(int*)", 1, 2, np.int32([1, 2])).tolist() == [2, 4]


@pytest.mark.slow
def test_the_checks_leave_no_trace_in_device_variables(device):
    counts = [launched(device, "count_launches", 1, 1, np.int32([0]), options=[])[0] for _ in range(3)]

    assert counts == [1, 2, 3]


@pytest.mark.slow
def test_a_function_whose_bits_are_not_modelled_runs_and_says_so():
    x = np.float32([1, -1])

    with pytest.warns(KernelWarning, match="squash calls tanhf, whose bits on a GPU are not modelled"):
        kernel(FEATURES, "squash", ONE_BUILD)(1, 2, (x,))

    assert x.tolist() == pytest.approx([np.tanh(1), 0])


@pytest.mark.slow
def test_a_failed_assertion_is_an_error_with_its_line():
    with pytest.raises(
        LaunchError, match=rf"features.cu:{line_of('assert(')}: thread 1 of block 0 .* fails the assertion"
    ):
        kernel(FEATURES, "checked_label", ONE_BUILD)(1, 2, (np.int32([1, -1]),))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "culprit", "message"),
    [
        ("roughly<half>", "asm volatile", r"inline PTX \(ex2.approx.f16\) cannot run on the host"),
        ("roughly<double>", "__dmul_ru", ".*__dmul_ru"),
        ("with_cub", "cub::BlockScan", r"cub::BlockScan \(CUB\) cannot run on the host"),
        ("with_tensor_cores", "wmma::fragment", r"nvcuda::wmma \(tensor cores\) cannot run on the host"),
    ],
)
def test_what_cannot_run_on_the_host_is_named_with_its_line(name, culprit, message):
    with pytest.raises(UsageError, match=f"features.cu:{line_of(culprit)}: {message}"):
        kernel(FEATURES, name, ONE_BUILD)(1, 32, (None,))


@pytest.mark.slow
def test_an_overload_that_cannot_run_does_not_stop_a_kernel_that_never_calls_it():
    x = np.float32([3])

    kernel(FEATURES, "roughly<float>", ONE_BUILD)(1, 1, (x,))

    assert x == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("absent.cu", "twice"), "absent.cu was not found"),
        ((FEATURES, "twise"), "has no kernel twise. Did you mean twice"),
        ((FEATURES, "launch"), "has no kernel launch"),
        ((FEATURES, "reversed"), "reversed is a template"),
        ((FEATURES, "twice; int x"), "is not the name of a kernel"),
        ((FEATURES, "twice", ["--fast"]), 'The option "fast" is not known'),
        ((FEATURES, "twice", "-DX"), "must be a list of strings"),
    ],
)
def test_a_wrong_file_name_or_option_is_explained(arguments, message):
    with pytest.raises(UsageError, match=message):
        kernel(*arguments)


def test_headers_are_listed_and_an_edit_to_one_is_seen(tmp_path):
    folder = tmp_path / "a földer $with #signs"
    (folder / "include").mkdir(parents=True)
    source, header = folder / "k.cu", folder / "include/value.cuh"
    source.write_text('#include "value.cuh"\n__global__ void k(int* x) { *x = VALUE + OFFSET; }')
    options = ["-I", str(header.parent), "-DOFFSET=1"]
    with pytest.raises(UsageError, match=r"k.cu:1: the header value.cuh was not found"):
        kernel(source, "k", options)

    header.write_text("#define VALUE 1")
    first = kernel(source, "k", options)
    assert first.files == [header, source] and kernel(source, "k", options) is first
    header.write_text("#define VALUE 2")
    assert kernel(source, "k", options) is not first


@pytest.mark.slow
def test_a_first_build_leaves_nothing_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ZEROULP_CACHE", str(tmp_path / "cache"))

    kernel(FEATURES, "twice(int*)", [*ONE_BUILD, "-DFIRST_BUILD"])(1, 1, (np.int32([1]),))

    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


@pytest.mark.slow
def test_a_plain_script_finds_the_file_beside_it_and_needs_no_torch():
    code = f"""
        import sys, numpy as np, zeroulp.cuda
        __file__ = {__file__!r}
        x = np.int32([1, 2])
        zeroulp.cuda.kernel("features.cu", "twice(int*)", {ONE_BUILD})((1,), (2,), (x,))
        print(x, "torch" in sys.modules)
    """

    assert python(code).strip() == "[2 4] False"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["outer_shared", "warps", "twice(int*)", "with_cub"])
def test_nvrtc_builds_the_same_file_and_reports_the_same_parameters(name):
    pytest.importorskip("cupy")
    on_host = kernel(FEATURES, name, ONE_BUILD)
    cubin = build_for_gpu(on_host.source, "sm_90")

    assert cubin.symbol.encode() in cubin.path.read_bytes()
    if name != "with_cub":
        assert GpuKernel(on_host.source, recording_cupy([])).parameters == on_host.parameters


def recording_cupy(launches):
    function = lambda *launch, shared_mem: launches.append((*launch, shared_mem))  # noqa: E731
    return SimpleNamespace(
        cuda=SimpleNamespace(Device=lambda: SimpleNamespace(compute_capability="90")),
        RawModule=lambda path: SimpleNamespace(get_function=lambda symbol: function),
    )


@pytest.mark.slow
def test_cupy_gets_each_argument_as_the_bytes_of_its_parameter():
    pytest.importorskip("cupy")
    launches, out = [], np.zeros(7)
    built = GpuKernel(kernel(FEATURES, "scalars").source, recording_cupy(launches))

    built.launch(checked_launch("scalars", built.parameters, 2, (3, 4), (out, AFFINE, True, 255, 7, 1, None), 16))

    ((grid, block, values, shared_mem),) = launches
    assert (grid, block, shared_mem) == ((2, 1, 1), (3, 4, 1), 16)
    expected = [np.uint64(out.ctypes.data), AFFINE, np.True_, np.uint8(255), np.uint64(7), np.float16(1), np.uint64(0)]
    assert [value.tobytes() for value in values] == [value.tobytes() for value in expected]
