"""torch.sum, which the losses are built from, against Reduce.cuh: its launch shapes and its bits."""

import itertools
import math
import mmap

import numpy as np
import pytest

from harness.backends.pinned_torch import torch
from harness.devices.host import host_device
from harness.errors import Unsupported
from harness.kernels import torch_cuda_sum
from harness.kernels.torch_build import Stretch
from harness.kernels.torch_cpu import TorchCpu
from harness.kernels.torch_cuda import TorchCuda
from harness.kernels.torch_cuda_sum import sum_pieces
from harness.ops import Slices
from harness.ops.dtypes import FLOATS, NUMPY, accumulator
from harness.sides.tensors import from_tensor, to_tensor
from tests.torch_headers import operators
from tests.torch_headers.operators import H100, SumLaunch
from tests.torch_headers.values import cancelling, differing, generator, placed

pytestmark = pytest.mark.slow  # the headers take long to build

SMALL_GPU = (3, 1536)  # fills up with few elements, which keeps sums over several blocks cheap

LAST_AXIS = [
    *[(rows, length, 1) for rows in (1, 2, 4, 9, 17) for length in (1, 2, 3, 31, 32, 33, 127, 128, 129, 515, 4099)],
    (600, 5, 1),
    (16, 8160, 1),
    (17, 8161, 1),
]
INNER_AXIS = [
    *[(outer, length, inner) for outer in (1, 3) for length in (1, 7, 300) for inner in (2, 3, 4, 6, 33, 700)],
    *[(2, length, 64) for length in (63, 64, 1020)],
    *[(1, length, 33) for length in (255, 256, 4080)],
]
SEVERAL_BLOCKS = [(1, 130561, 1), (3, 140001, 1), (2, 1021, 64), (1, 4081, 33), (1, 70001, 2), (2, 17001, 6)]

each_dtype = pytest.mark.parametrize("dtype", FLOATS)


def differing_sums(x, build=None, gpu=H100):
    expected = from_tensor(operators.sum_over(to_tensor(x), [1], gpu)).ravel()
    return differing((build or TorchCuda(*gpu)).sum(host_device(), x, Slices(*x.shape)), expected)


def terms(shape, dtype):
    return placed(cancelling(generator(shape), shape, dtype, axis=1))


def our_launches(slices, dtype, gpu):
    for first_row, first_class, piece in sum_pieces(slices, dtype):
        ((_, blocks), (width, height)), vectorised, across_x, across_y = TorchCuda(*gpu).sum_plan(piece, dtype)
        first_element = (first_row * slices.classes + first_class) * slices.inner
        threads = (width if across_x else 1, height if across_y else 1)
        yield SumLaunch(first_element, piece.samples, piece.classes, *threads, blocks, vectorised)


def unread(shape, dtype):
    """A tensor of any size over one aligned element, for code that looks only at shapes and addresses."""
    element = to_tensor(placed(np.zeros(1, NUMPY[dtype])))
    storage = torch._C._construct_storage_from_data_pointer(element.data_ptr(), element.device, 1 << 50)
    return element.new_empty(0).set_(storage, 0, shape)


@each_dtype
@pytest.mark.parametrize("shapes", [LAST_AXIS, INNER_AXIS], ids=["last axis", "inner axis"])
def test_sums_within_a_block_have_the_headers_bits(shapes, dtype):
    for shape in shapes:
        assert differing_sums(terms(shape, dtype)) == 0, shape


@each_dtype
@pytest.mark.parametrize("shape", SEVERAL_BLOCKS, ids=str)
def test_sums_over_several_blocks_have_the_headers_bits(shape, dtype):
    x = terms(shape, dtype)

    for gpu in (H100, SMALL_GPU):
        assert operators.sum_launches(to_tensor(x), [1], gpu)[0].blocks > 1
        assert differing_sums(x, gpu=gpu) == 0, gpu


@pytest.mark.parametrize("shape", [(1, 4317185, 1), (16, 270001, 1)], ids=["a flat block", "a block of 16 rows"])
def test_a_sum_with_more_blocks_than_a_block_is_wide_has_the_headers_bits(shape):
    """Only then does it show how the last block chains the others' totals, and that it halves over y first."""
    x = terms(shape, "float32")
    (launch,) = operators.sum_launches(to_tensor(x), [1])

    assert launch.blocks > launch.threads_x
    assert differing_sums(x) == 0


@each_dtype
def test_sums_of_negative_zeros_and_of_infinities_come_out_alike(dtype):
    x = terms((4, 200, 1), dtype)
    x[0], x[1, 5], x[2, 5], x[2, 150], x[3, -1] = -0.0, np.inf, np.inf, -np.inf, np.nan

    assert differing_sums(x) == 0


@pytest.mark.parametrize("gpu", [H100, (114, 2048), (128, 1536)], ids=str)
@each_dtype
def test_launch_shapes_are_those_of_set_reduce_config(dtype, gpu):
    """At the known boundaries and at random sizes up to 2^34 elements, where PyTorch sums in pieces."""
    fitting = 2**31 // NUMPY[dtype].itemsize
    lengths = (127, 8160, 130560, 4317184, 69206016, fitting - 1, fitting)
    shapes = [(rows, length + step, 1) for rows in (1, 2, 16) for length in lengths for step in (0, 1)]
    shapes += [(528, 151936, 1), (529, 151936, 1), (8192, 151936, 1), (1, 3 * fitting // 8 + 1, 8)]
    rng = generator(gpu)
    for outer, length, inner in np.exp2(rng.uniform((0, 1, 0), (14, 24, 10), (150, 3))).astype(int).tolist():
        shapes += [(outer, length, 1), (1, outer * length, 1), (outer, length, inner), (1, length, 4 * inner)]

    for shape in shapes:
        if math.prod(shape) <= 2**34:
            expected = operators.sum_launches(unread(shape, dtype), [1], gpu)
            assert list(our_launches(Slices(*shape), dtype, gpu)) == expected, shape


@pytest.mark.parametrize("shape", [(1, 2**28 + 7, 1), (3, 2**28 // 3 + 2, 1)], ids=["a row is cut", "rows are dealt"])
def test_a_sum_over_more_than_2_gib_has_the_headers_bits(shape):
    """Nearly all of the tensor is pages that were never written, so it takes little memory."""
    memory = mmap.mmap(-1, math.prod(shape) * 8, flags=mmap.MAP_PRIVATE | mmap.MAP_ANON)
    x = np.frombuffer(memory, np.float64).reshape(shape)
    x[:, :20000], x[:, -20000:] = np.split(terms((shape[0], 40000, 1), "float64"), 2, axis=1)
    launches = operators.sum_launches(to_tensor(x), [1])

    assert len(launches) == 2
    assert launches[1].first_element % 4, "the second piece should start inside a vector"
    assert differing_sums(x) == 0


@pytest.fixture
def small_pieces(monkeypatch):
    """PyTorch's limit cannot be lowered, so tests with this give the header our pieces one by one."""
    monkeypatch.setattr(torch_cuda_sum, "_SUM_OFFSETS", 15000)


@each_dtype
@pytest.mark.parametrize("shape", [(23, 1001, 1), (15, 300, 6)], ids=str)
@pytest.mark.usefixtures("small_pieces")
def test_each_piece_of_whole_rows_has_the_headers_bits(shape, dtype):
    x = terms(shape, dtype)
    pieces = [x[row : row + piece.outer] for row, _, piece in sum_pieces(Slices(*shape), dtype)]
    expected = [from_tensor(operators.sum_over(to_tensor(piece), [1])).ravel() for piece in pieces]

    assert len(pieces) > 2
    assert differing(TorchCuda().sum(host_device(), x, Slices(*shape)), np.concatenate(expected)) == 0


@pytest.mark.parametrize(("dtype", "big"), [("float16", 2048), ("bfloat16", 256)])
@pytest.mark.usefixtures("small_pieces")
def test_the_pieces_of_a_row_are_rounded_once_at_the_end(dtype, big):
    x = np.zeros((2, 15000, 1), NUMPY[dtype])
    x[:, 0], x[:, 1], x[:, -1] = big, 1, -big  # the first piece's total, big + 1, does not fit the dtype

    assert TorchCuda().sum(host_device(), x, Slices(*x.shape)).tolist() == [1, 1]


@each_dtype
@pytest.mark.usefixtures("small_pieces")
def test_ranks_that_share_a_sum_in_pieces_get_the_bits_of_one_rank(dtype):
    build, device, slices = TorchCuda(), host_device(), Slices(23, 901, 1)
    x = terms(slices, dtype)
    progress = device.empty((slices.outer, build.sum_progress_size(slices, dtype)), accumulator(dtype))
    for begin, end in itertools.pairwise([0, 3, 450, slices.classes]):
        sums = build.sum(device, x[:, begin:end].copy(), slices, Stretch(begin, end - begin, progress))

    assert differing(sums, build.sum(device, x, slices)) == 0


@pytest.mark.usefixtures("small_pieces")
def test_ranks_cannot_share_a_row_that_is_cut():
    shard = np.zeros((1, 10), np.float32)

    with pytest.raises(Unsupported, match="2 GiB"):
        TorchCuda().sum(host_device(), shard, Slices(1, 5000, 1), Stretch(0, 10, None))


@pytest.mark.parametrize("shape", [(17, 515, 1), (3, 300, 33), (3, 140001, 1)], ids=str)
def test_the_cpu_builds_order_fails_the_check(shape):
    assert differing_sums(terms(shape, "float32"), TorchCpu())


@each_dtype
def test_the_order_of_another_gpu_fails_the_check(dtype):
    assert differing_sums(terms((3, 140001, 1), dtype), TorchCuda(*SMALL_GPU), H100)
