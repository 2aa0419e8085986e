"""Many kernels in one build for the host."""

import numpy as np
import pytest

from harness.emit.builds import Builds
from harness.errors import UsageError

KERNELS = """
extern "C" __global__ void first_only(float* out) { out[0] = 1; }
extern "C" __global__ void scaled(float* out, const float* x, float by) { out[threadIdx.x] = by * x[threadIdx.x]; }
extern "C" __global__ void broken(float* out) { out[0] = undeclared; }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("builds") / "kernels.cu"
    path.write_text(KERNELS)
    return Builds().kernels(path, ["broken", "first_only", "scaled"])


def test_a_kernel_that_does_not_build_costs_no_other_its_place(built):
    out = np.zeros(2, np.float32)
    built["scaled"](1, 2, [out, np.float32([1, 2]), 3])

    assert out.tolist() == [3, 6]
    assert isinstance(built["broken"], UsageError) and "undeclared" in str(built["broken"])


def test_an_element_that_is_not_written_cannot_keep_the_right_answer(built):
    out = np.ones(2, np.float32)
    built["first_only"](1, 1, [out])

    assert out[0] == 1 != out[1]
