"""sum, mean and logsumexp over any axes and strides, against Reduce.cuh on PyTorch's own TensorIterator."""

import itertools

import numpy as np
import pytest

from harness import kernels
from harness.backends.pinned_torch import torch
from harness.devices.nvidia_math import nvidia_math
from harness.errors import Unsupported
from harness.kernels import torch_cuda_sum
from harness.ops.dtypes import FLOATS, convert, widen
from harness.ops.manner import LAYOUTS, Manner, Placement, packed_strides
from harness.sides.tensors import from_tensor, to_tensor
from tests.torch_headers import operators
from tests.torch_headers.values import cancelling, differing, generator, ordinary, placed

pytestmark = pytest.mark.slow  # the headers take long to build

SHAPES = [(5, 515), (3, 132, 8), (4, 3, 131), (2, 6, 3, 12)]
CALLS = [
    (shape, list(axes))
    for shape in SHAPES
    for count in range(1, len(shape) + 1)
    for axes in itertools.combinations(range(len(shape)), count)
]

each_dtype = pytest.mark.parametrize("dtype", FLOATS)


def laid_out(values, layout):
    """One memory as an array and as a tensor."""
    placement = Manner(layout).placement("input", values.shape) or Placement(packed_strides(values.shape))
    storage = placed(placement.store(values))
    return placement.view(storage, values.shape), to_tensor(storage).as_strided(values.shape, *placement)


def differing_results(op, values, axes, layout, numerics="torch-cuda"):
    array, tensor = laid_out(values, layout)
    expected = {"sum": operators.sum_over, "mean": operators.mean_over}[op](tensor, axes)
    return differing(getattr(kernels, op)(array, axes, keepdim=True, numerics=numerics)[0], from_tensor(expected))


@each_dtype
@pytest.mark.parametrize("op", ["sum", "mean"])
def test_every_choice_of_axes_in_every_layout_has_the_headers_bits(op, dtype):
    for (shape, axes), layout in itertools.product(CALLS, LAYOUTS):
        values = cancelling(generator(shape), shape, dtype, axes[-1])

        assert differing_results(op, values, axes, layout) == 0, (shape, axes, layout)


@pytest.mark.parametrize(("shape", "axes"), [((4100, 131), [1]), ((3, 2, 70001), [0, 2])], ids=str)
def test_many_rows_and_several_blocks_have_the_headers_bits(shape, axes):
    assert differing_results("mean", ordinary(generator(shape), shape, "float32"), axes, "sliced") == 0


@each_dtype
def test_logsumexp_is_pytorchs_steps_around_the_headers_sum(dtype):
    def through(name, tensor):
        values = nvidia_math(name if dtype == "float64" else f"{name}f", widen(from_tensor(tensor.contiguous())))
        return torch.empty_like(tensor).copy_(to_tensor(convert(values, dtype)))

    for (shape, axes), layout in itertools.product(CALLS[::3], ("packed", "transposed")):
        array, x = laid_out(ordinary(generator(shape), shape, dtype), layout)
        shift = x.amax(axes, keepdim=True)
        y = through("log", operators.sum_over(through("exp", x - shift), axes)) + shift
        g = ordinary(generator(axes), y.shape, dtype)

        out, backward = kernels.logsumexp(array, axes, True, numerics="torch-cuda")

        assert differing(out, from_tensor(y.contiguous())) == 0, (shape, axes, layout)
        assert differing(backward(g), from_tensor((to_tensor(g) * through("exp", x - y)).contiguous())) == 0


@pytest.mark.parametrize("op", ["sum", "mean"])
def test_the_cpu_builds_order_fails_the_check(op):
    assert differing_results(op, ordinary(generator([0]), (40, 515), "float32"), [1], "packed", "torch-cpu")


def test_a_strided_sum_that_pytorch_would_cut_into_pieces_is_declined(monkeypatch):
    monkeypatch.setattr(torch_cuda_sum, "_SUM_OFFSETS", 15000)

    with pytest.raises(Unsupported, match="2 GiB"):
        kernels.sum(np.zeros((100, 100), np.float32)[:, :99], 1, numerics="torch-cuda")
