"""configs/cuda_boundaries.yaml must have a case on both sides of each size at which an order changes."""

from pathlib import Path

import numpy as np
import pytest

from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.kernels.plans import pack_size
from harness.kernels.torch_build import Layout
from harness.kernels.torch_cuda import TorchCuda, blocks_per_sample, nll_threads
from harness.ops import Slices
from harness.ops.dtypes import FLOATS

SWEEP = Path(__file__).parents[2] / "configs" / "cuda_boundaries.yaml"


@pytest.fixture(scope="module")
def cases():
    return collect([SWEEP]).cases


@pytest.fixture(scope="module")
def calls(cases):
    return [case.call for case in cases]


def uncovered(plan_of, sizes, swept):
    """The last size of each plan, unless it is swept along with a size up to the next of `sizes`."""
    plans = [plan_of(size) for size in sizes]
    changes = [(sizes[i], sizes[i + 1]) for i in range(len(sizes) - 1) if plans[i] != plans[i + 1]]
    assert changes
    return [last for last, first in changes if last not in swept or swept.isdisjoint(range(last + 1, first + 1))]


@pytest.mark.parametrize("release", [(2, 13), (2, 14)], ids=str)
@pytest.mark.parametrize(("source", "dtype"), [*[(dtype, dtype) for dtype in FLOATS], ("float16", "float32")])
def test_every_change_of_a_rows_order_is_swept(calls, source, dtype, release):
    build, key = TorchCuda(release=release), ("log_softmax", source, dtype, 1)
    swept = {c.slices.classes for c in calls if (c.op, c.input.dtype, c.dtype, c.slices.inner) == key}

    def forward(classes):
        return build.forward_order(Layout(Slices(1, classes, 1), True), source, dtype, True)

    def backward(classes):
        return build.backward_order(Layout(Slices(1, classes, 1), True), dtype)

    # Past a warp, the order also alternates with whether vectors fill the row, so only full rows are compared.
    for plan_of, summed in [(forward, source), (backward, dtype)]:
        assert uncovered(plan_of, range(64, 30000, pack_size(summed)), swept) == []
        assert source != dtype or uncovered(plan_of, range(1, 64), swept) == []


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_change_of_the_threads_of_nll_loss_is_swept(calls, dtype):
    swept = {c.slices.outer for c in calls if (c.op, c.dtype, c.on_last_axis) == ("nll_loss", dtype, True)}

    assert uncovered(nll_threads, range(1, 30000), swept) == []


def test_the_second_block_of_a_sample_is_swept(calls):
    swept = {call.slices.inner for call in calls if call.op == "nll_loss"}

    assert uncovered(blocks_per_sample, range(200000, 300000), swept) == []


@pytest.mark.parametrize(("dtype", "last"), [("bfloat16", 256), ("float16", 2048), ("float16", 65519)])
def test_the_counts_at_which_a_total_weight_rounds_or_overflows_are_swept(cases, dtype, last):
    chosen = [c for c in cases if (c.api, c.call.dtype, c.call.on_last_axis) == ("nll_loss", dtype, True)]
    kept = {np.count_nonzero(inputs_of(case).label.astype(np.int64) != case.call.ignore_index) for case in chosen}

    assert {last, last + 1} <= kept


@pytest.mark.parametrize(
    ("before", "after"),
    [((3, 63, 2), (3, 64, 2)), ((3, 127, 8), (3, 128, 8)), *[((3, 200, n), (3, 200, n + 1)) for n in (1, 32, 64)]],
    ids=str,
)
def test_the_spatial_boundaries_are_swept(calls, before, after):
    orders = {TorchCuda().backward_order(Layout(Slices(*shape), False), "float32") for shape in (before, after)}

    assert len(orders) == 2
    assert {before, after} <= {call.slices for call in calls if call.op == "log_softmax"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *[((16, length, 1), (16, length + 1, 1)) for length in (127, 8160, 130560)],
        *[((rows, 4099, 1), (2 * rows, 4099, 1)) for rows in (1, 2, 4, 8)],
        ((528, 151936, 1), (529, 151936, 1)),
        *[((1, 2**power - 1, 1), (1, 2**power, 1)) for power in range(2, 12)],
        *[((1, length, 1), (1, length + 1, 1)) for length in (130560, 4317184, 69206016)],
        *[((2, length, 64), (2, length + 1, 64)) for length in (63, 1020)],
        *[((1, length, 33), (1, length + 1, 33)) for length in (255, 4080)],
    ],
    ids=str,
)
def test_the_boundaries_of_sum_are_swept(calls, before, after):
    plans = [TorchCuda().sum_plan(Slices(*shape), "float32") for shape in (before, after)]

    assert len({(plan.threads_per_output, plan.vectorised) for plan in plans}) == 2
    assert {before, after} <= {call.slices for call in calls if call.arguments.get("soft_label")}
