"""softmax and log_softmax against PersistentSoftmax.cuh (short rows) and block_reduce.cuh (long rows)."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pytest

from harness import kernels
from harness.kernels.compatible import Compatible
from harness.kernels.plans import LaneMerge, Walk
from harness.kernels.torch_cuda import TorchCuda
from harness.ops.dtypes import FLOATS, NUMPY, convert
from harness.sides.tensors import from_tensor, to_tensor
from tests.torch_headers import operators
from tests.torch_headers.values import cancelling, differing, generator, ordinary, peaked, placed

pytestmark = pytest.mark.slow  # the headers take long to build

ROWS = 9  # rows of odd length then start at every alignment, and the last warp of short rows is not full
SAME = {"result": 0, "gradient": 0}
OPERATIONS = ("softmax", "log_softmax")
DTYPES = [*[(dtype, None) for dtype in FLOATS], ("float16", "float32")]
WARP_WIDTHS = sorted({2**power + step for power in range(12) for step in (-1, 0, 1)} - {0})
# By bytes of an element: where the backward block doubles, then where each direction leaves shared memory.
LIMITS = {
    2: [1032, 1040, 2056, 2064, 4104, 4112, 24504, 24512, 24536, 24544],
    4: [1028, 1032, 2052, 2056, 12252, 12256, 12268, 12272],
    8: [514, 516, 1026, 1028, 6126, 6128],
}

each_dtype = pytest.mark.parametrize(("dtype", "out_dtype"), DTYPES)
each_operation = pytest.mark.parametrize("op", OPERATIONS)


def differences(op, x, g, axis=-1, out_dtype=None, numerics="torch-cuda"):
    log, tensor = op == "log_softmax", to_tensor(x)
    expected = operators.softmax(tensor, axis, out_dtype is not None, log=log)
    gradient = operators.softmax_backward(to_tensor(g), expected, axis, tensor.dtype, log=log)
    actual, backward = getattr(kernels, op)(x, axis, out_dtype, numerics=numerics)
    return {
        "result": differing(actual, from_tensor(expected)),
        "gradient": differing(backward(g), from_tensor(gradient)),
    }


def inputs(shape, dtype, out_dtype=None, axis=-1):
    """Ordinary values, and values on which a half type shows the order too."""
    rng = generator(shape)
    yield ordinary(rng, shape, dtype), ordinary(rng, shape, out_dtype or dtype)
    yield peaked(rng, shape, dtype, axis), cancelling(rng, shape, out_dtype or dtype, axis)


def assert_same_bits(shape, dtype, out_dtype, axis=-1, x_offset=0, g_offset=0):
    for (x, g), op in itertools.product(inputs(shape, dtype, out_dtype, axis), OPERATIONS):
        assert differences(op, placed(x, x_offset), placed(g, g_offset), axis, out_dtype) == SAME, (op, shape)


def outputs_that_differ(op, classes, dtype, numerics):
    found = [differences(op, placed(x), placed(g), numerics=numerics) for x, g in inputs((ROWS, classes), dtype)]
    return {output for counts in found for output, count in counts.items() if count}


@each_dtype
def test_short_rows_have_the_bits_of_the_warp_kernels(dtype, out_dtype):
    for classes in WARP_WIDTHS:
        assert_same_bits((ROWS, classes), dtype, out_dtype)


@each_dtype
def test_rows_that_fill_several_blocks_have_the_bits_of_the_warp_kernels(dtype, out_dtype):
    for classes in (1, 3, 20, 130):
        assert_same_bits((301, classes), dtype, out_dtype)


@each_dtype
def test_long_rows_have_the_bits_of_block_reduce(dtype, out_dtype):
    limits = {*LIMITS[NUMPY[dtype].itemsize], *LIMITS[NUMPY[out_dtype or dtype].itemsize]}
    for classes in (*sorted(limits), 9216, 9217, 9224, 25001):
        assert_same_bits((ROWS, classes), dtype, out_dtype)


@each_dtype
@pytest.mark.parametrize(("x_offset", "g_offset"), [(1, 0), (0, 3)])
def test_a_view_at_an_unaligned_address_has_the_bits_of_that_address(dtype, out_dtype, x_offset, g_offset):
    for classes in (100, 1032, 9217, 9224):
        assert_same_bits((ROWS, classes), dtype, out_dtype, x_offset=x_offset, g_offset=g_offset)


@each_dtype
def test_an_inner_axis_has_the_bits_of_the_restated_spatial_kernel(dtype, out_dtype):
    sizes = [(63, 2), (64, 2), (127, 8), (128, 8), (1500, 2), *[(200, inner) for inner in (1, 2, 32, 33, 64, 65)]]
    for classes, inner in sizes:
        assert_same_bits((3, classes, inner), dtype, out_dtype, axis=1)


@each_dtype
@each_operation
@pytest.mark.parametrize("classes", [1, 5, 100, 3000, 9217])
def test_infinities_nans_zeros_and_subnormal_results_come_out_alike(op, dtype, out_dtype, classes):
    rng = generator([classes])
    x, g = rng.normal(0, 2, (2, ROWS, classes))
    x[0, ::2], x[1], x[2, -1], x[3, 0], x[4] = -np.inf, -np.inf, np.inf, np.nan, -0.0
    x[5, 1:] -= 725 if dtype == "float64" else 95
    g[4], g[6, 0], g[7] = -0.0, np.inf, 0.0
    x, g = placed(convert(x, dtype)), placed(convert(g, out_dtype or dtype))

    assert differences(op, x, g, out_dtype=out_dtype) == SAME


@each_operation
@pytest.mark.parametrize("numerics", ["torch-cpu", "fast"])
@pytest.mark.parametrize("classes", [500, 5000, 25001])
def test_another_numerics_fails_the_check(op, numerics, classes):
    assert outputs_that_differ(op, classes, "float32", numerics) == {"result", "gradient"}


@dataclass(frozen=True)
class Misplanned(TorchCuda):
    """Our own arithmetic, with one detail of one direction's order wrong."""

    forward: dict = field(default_factory=dict)
    backward: dict = field(default_factory=dict)

    def forward_order(self, *arguments):
        return super().forward_order(*arguments)._replace(**self.forward)

    def backward_order(self, *arguments):
        return super().backward_order(*arguments)._replace(**self.backward)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("direction", "output"), [("forward", "result"), ("backward", "gradient")])
@pytest.mark.parametrize(
    ("classes", "fault"),
    [
        (500, {"lanes": 16}),
        (500, {"tree": LaneMerge.CHAIN}),
        (5000, {"lanes": 256}),
        (9224, {"walk": Walk.STRIDED}),
        (9217, {"phase": 1}),
    ],
)
def test_one_wrong_detail_of_the_order_fails_the_check_in_every_dtype(dtype, direction, output, classes, fault):
    numerics = Compatible(Misplanned(**{direction: fault}))

    assert output in outputs_that_differ("log_softmax", classes, dtype, numerics)
