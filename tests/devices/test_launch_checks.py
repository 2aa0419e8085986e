"""The GPU device runs here against a stand-in for CuPy that only records launches."""

from types import SimpleNamespace

import numpy as np
import pytest

from harness.devices import gpu
from harness.devices.base import Geometry
from harness.devices.host import host_device
from harness.devices.modules import Module
from harness.errors import LaunchError
from harness.kernels.plans import one_block

STEPS = Module("compatible_steps.cu", "float32")


class RecordingGpu(gpu.GpuDevice):
    def __init__(self):
        self.launches = []
        module = SimpleNamespace(get_function=lambda name: lambda *launch, shared_mem: self.launches.append(launch))
        cuda = SimpleNamespace(
            Device=lambda: SimpleNamespace(compute_capability="90"), runtime=SimpleNamespace(getDevice=lambda: 0)
        )
        super().__init__(SimpleNamespace(ndarray=np.ndarray, cuda=cuda, RawModule=lambda path: module))

    def address(self, array):
        return array.ctypes.data


@pytest.fixture(params=[host_device, RecordingGpu])
def device(request):
    return request.param()


def blend_arguments():
    arrays = {name: np.zeros(4, np.float32) for name in ("nll", "uniform", "loss")}
    return arrays | {"kept_weight": None, "kept_count": None, "keep": 0.9, "spread": 0.1, "count": 4}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nll": np.zeros(4)}, "nll must be a contiguous float32 array"),
        ({"nll": np.zeros(8, np.float32)[::2]}, "nll must be a contiguous"),
        ({"loss": None}, "loss must be"),
        ({"kept_count": np.zeros(1, np.int32)}, "kept_count must be a contiguous int64"),
        ({"count": 4.0}, "count must be int64"),
        ({"count": 2**63}, "count must be int64"),
        ({"keep": 1}, "keep must be float32"),
        ({"extra": 1}, "blend_losses takes"),
    ],
)
def test_an_argument_that_does_not_fit_the_signature_is_refused(device, change, message):
    with pytest.raises(LaunchError, match=message):
        device.launch(STEPS, "blend_losses", one_block(32), **blend_arguments() | change)


@pytest.mark.parametrize("geometry", [one_block(1025), one_block(0), Geometry((2**31, 1), (32, 1))])
def test_a_shape_that_cuda_cannot_launch_raises(device, geometry):
    with pytest.raises(LaunchError, match="no launch for this size"):
        device.launch(STEPS, "blend_losses", geometry, **blend_arguments())


def test_cupy_gets_a_cubin_and_each_argument_in_the_kernels_own_type():
    pytest.importorskip("cupy")
    device, arguments = RecordingGpu(), blend_arguments()

    device.launch(STEPS, "blend_losses", one_block(32), **arguments)

    ((grid, block, values),) = device.launches
    assert (grid, block) == ((1, 1), (32, 1))
    assert [type(value) for value in values] == [np.uint64] * 5 + [np.float32] * 2 + [np.int64]
    assert values[:3] == (arguments["nll"].ctypes.data, arguments["uniform"].ctypes.data, 0)
    assert gpu.cubin_path(STEPS, "sm_90").read_bytes().startswith(b"\x7fELF")
