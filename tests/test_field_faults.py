"""The faults of cases/field_faults.txt, on the inputs that show them. That file links each report."""

import math

import numpy as np
import pytest

from harness.cases.collect import collect
from harness.devices.gpu import gpu_device
from harness.kernels import NUMERICS, cross_entropy, log_softmax, softmax
from tests.support import ROOT, case, needs_avx2, on_host, result_of, sides_of

LOGITS = np.float32([[1, 2, 3], [0.5, 0, -1]])
each_numerics = pytest.mark.parametrize("numerics", NUMERICS)


@each_numerics
def test_a_long_axis_of_very_negative_values_keeps_its_probabilities(device, numerics):
    x = (np.arange(100_000, dtype=np.float32) % 30 - 330)[None]

    assert on_host(device, softmax, x, numerics=numerics)[0][0, 29] == pytest.approx(1.89657e-4, rel=1e-4)
    assert on_host(device, log_softmax, x, numerics=numerics)[0][0, 0] == pytest.approx(-37.57029, abs=1e-4)


@each_numerics
@pytest.mark.parametrize("place", [0, 1, 4095, 50_000, 99_999])
def test_one_finite_logit_anywhere_among_masked_ones_costs_nothing(device, numerics, place):
    x = np.full((1, 100_000), -np.inf, np.float32)
    x[0, place] = 10

    loss, gradient = on_host(device, cross_entropy, x, np.int64([place]), numerics=numerics)

    assert loss == 0 and not gradient.any()


@each_numerics
@pytest.mark.parametrize("ignore_index", [-100, -1, 0, 255])
def test_ignored_rows_do_not_shrink_the_mean(device, numerics, ignore_index):
    label = np.int64([2, ignore_index])

    loss, gradient = on_host(device, cross_entropy, LOGITS, label, ignore_index=ignore_index, numerics=numerics)

    assert loss == pytest.approx(0.407605946)
    assert gradient == pytest.approx(np.array([[0.0900305808, 0.244728491, -0.334758997], [0, 0, 0]]))


@each_numerics
def test_with_every_target_ignored_the_mean_is_nan_and_the_gradient_zero(device, numerics):
    label = np.int64([-100, -100])

    mean, gradient = on_host(device, cross_entropy, LOGITS, label, numerics=numerics)
    total, _ = on_host(device, cross_entropy, LOGITS, label, reduction="sum", numerics=numerics)

    assert np.isnan(mean) and not gradient.any() and total == 0


@each_numerics
def test_smoothing_weight_and_an_ignored_row_work_together(device, numerics):
    arrays = np.float32([[1, 2], [3, 0.4]]), np.int64([-100, 1]), np.float32([0.2, 0.3])

    loss, gradient = on_host(device, cross_entropy, *arrays, label_smoothing=0.1, numerics=numerics)

    assert loss == pytest.approx(2.54045057)
    assert gradient == pytest.approx(np.array([[0, 0], [0.882013917, -0.882013857]]))


@each_numerics
def test_a_zero_label_on_a_masked_class_is_nan_only_where_pytorch_is_followed(device, numerics):
    arrays = np.float32([[-np.inf, 0]]), np.float32([[0, 1]])

    loss, gradient = on_host(device, cross_entropy, *arrays, soft_label=True, numerics=numerics)

    assert (loss == 0 if numerics == "fast" else np.isnan(loss)) and not gradient.any()


@each_numerics
def test_a_float16_mean_overflows_only_where_pytorch_is_followed(device, numerics):
    arrays = np.zeros((2, 64, 8192), np.float16), np.zeros((2, 8192), np.int64)

    loss, _ = on_host(device, cross_entropy, *arrays, axis=1, numerics=numerics)

    assert loss == (np.float16(math.log(64)) if numerics == "fast" else np.inf)


@pytest.mark.slow
@needs_avx2
@pytest.mark.parametrize(
    "keys",
    [
        {"shape": [1, 2], "label": "soft", "values": "one_finite"},
        {"shape": [3, 64, 8192], "axis": 1, "dtype": "float16", "values": "zeros"},
        {"api": "log_softmax", "shape": [1, 65520], "dtype": "float16", "values": "zeros"},
    ],
    ids=str,
)
def test_where_pytorch_is_wrong_both_modes_say_so(keys):
    fast, compatible = (result_of(sides_of(), case(**keys), mode) for mode in ("fast", "compatible"))

    assert compatible.status == "strict_pass"
    assert "The reference is non-finite where the exact value is not" in compatible.message
    assert (fast.cause, fast.closer) == ("non_finite", "candidate") and "The reference's" in fast.message


@each_numerics
def test_rows_of_odd_width_are_all_right(device, numerics):
    for classes in range(513, 1024, 34):
        out, _ = on_host(device, softmax, np.zeros((3, classes)), numerics=numerics)

        assert (out == 1 / classes).all(), classes


def repeating_batch(xp, batch):
    x = (np.add.outer(np.arange(8), np.arange(4)) % 5).astype(np.float16)
    return xp.tile(xp.asarray(x), (batch, 1, 1)), xp.tile(xp.arange(4), (batch, 1))


@pytest.mark.gpu
@each_numerics
def test_offsets_pass_32_bits(numerics):
    cupy = gpu_device().xp
    if cupy.cuda.Device().mem_info[0] < 40e9:
        pytest.skip("needs 40 GB of free GPU memory")
    options = {"axis": 1, "reduction": "none", "numerics": numerics}
    try:
        expected = cross_entropy(*repeating_batch(cupy, 1), **options)[0]

        assert bool((cross_entropy(*repeating_batch(cupy, 2**27 + 8), **options)[0] == expected).all())
    finally:
        cupy.get_default_memory_pool().free_all_blocks()


@each_numerics
def test_the_layout_that_overflowed_32_bits_is_right_when_small(device, numerics):
    loss, _ = on_host(device, cross_entropy, *repeating_batch(np, 2), axis=1, reduction="none", numerics=numerics)

    assert loss.tolist() == [[4.57421875, 2.75390625, 1.123046875, 4.0859375]] * 2


@pytest.mark.parametrize("numerics", ["fast", "torch-cpu"])
def test_a_mean_over_images_repeats_its_bits(device, numerics):
    x = (np.arange(4 * 2 * 64 * 64) % 251 / 251).astype(np.float32).reshape(4, 2, 64, 64)
    label = (np.arange(4 * 64 * 64) % 3 % 2).reshape(4, 64, 64)

    (loss,) = {float(on_host(device, cross_entropy, x, label, axis=1, numerics=numerics)[0]) for _ in range(20)}

    assert loss == pytest.approx(0.7199949111)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [({}, "atomics"), ({"reduction": "none"}, ""), ({"shape": [2, 2, 64, 64]}, ""), ({"axis": -1}, "")],
)
def test_on_a_gpu_a_total_made_by_atomics_is_marked_as_luck(keys, reason):
    assert case(**{"shape": [4, 2, 64, 64], "axis": 1} | keys).call.instability(cuda=True) == reason


@needs_avx2
def test_every_listed_case_is_a_strict_pass():
    listed = collect([ROOT / "cases"]).cases

    assert len(listed) >= 10
    assert [each.config for each in listed if result_of(sides_of(), each).status != "strict_pass"] == []
