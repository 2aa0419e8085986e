"""Every numerics against things that know nothing of PyTorch's order: exact values and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, example, given, settings

from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.compare import compare
from harness.devices.host import HostDevice
from harness.diagnose.distance import wrongly_non_finite
from harness.kernels import NUMERICS
from harness.ops.dtypes import FLOATS, HALVES, widen
from harness.ops.exact import exact
from harness.ops.losses import LossCall
from harness.ops.norms import NormCall
from tests.diagnose.distances import errors_in_epsilons, ulp_errors
from tests.strategies import WITH_KERNELS, random_cases
from tests.support import ROOT, case, cases, kernels

# In epsilons of the terms behind an element: for a sum that cancels, an ULP of the result means nothing.
FAST_BOUND = {"float16": 1, "bfloat16": 1, "float32": 4, "float64": 4}
TORCH_CUDA_BOUND = 16
FINITE = ("normal", "uniform", "large", "very_negative", "masked", "one_finite", "zeros")
FINITE += ("large_mean", "constant", "cancelling", "tiny")


def worst_error(outputs, call, inputs):
    truth = exact(call, inputs, work=np.longdouble if call.dtype == "float64" else np.float64)
    if any(wrongly_non_finite(outputs[name], truth.values[name]).any() for name in outputs):
        return np.inf
    return max(errors_in_epsilons(outputs, truth).values())


@settings(max_examples=600)
@given(random_cases(WITH_KERNELS, FINITE, manners=True))
@example(one_case=case("softmax", shape=[64], axis=0, dtype="float16", values="very_negative"))  # from a stored y: 1.2
@example(one_case=case("c_softmax_with_cross_entropy", shape=[257], dtype="float16", values="very_negative"))
def test_fast_is_within_its_bound_of_the_exact_value(device, one_case):
    call, inputs = one_case.call, inputs_of(one_case)
    assume(call.dtype == call.input.dtype)
    roundings = 2 if call.tensors.keys() & {"residual", "input_bias"} else 1  # the sum is rounded, then normalised
    mixed = any(spec.dtype in FLOATS and spec.dtype != call.dtype for spec in call.tensors.values())
    # A gradient's error is counted in the epsilons of its own dtype.
    assume(not mixed or (call.dtype != "float64" and roundings == 1))
    bound = roundings * FAST_BOUND["float32" if mixed else call.dtype]

    assert worst_error(kernels("fast", device).run(call, inputs), call, inputs) <= bound


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("classes", [10, 257, 4099, 262_144])
def test_fast_softmax_is_within_4_ulp_and_an_output_of_zeros_is_not(device, dtype, classes):
    one_case = case("softmax", shape=[3, classes], dtype=dtype, values="uniform")
    inputs = inputs_of(one_case)
    out, truth = kernels("fast", device).run(one_case.call, inputs)["out"], exact(one_case.call, inputs).values["out"]

    assert ulp_errors(out, truth).max() <= 4 < ulp_errors(np.zeros_like(out), truth).min()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["loss", "grad"])
def test_an_output_of_zeros_is_far_outside_the_bound(dtype, name):
    one_case = case(shape=[5, 1000], dtype=dtype)
    inputs = inputs_of(one_case)
    outputs = kernels("fast").run(one_case.call, inputs)

    assert worst_error(outputs | {name: np.zeros_like(outputs[name])}, one_case.call, inputs) > 10 * FAST_BOUND[dtype]


@pytest.mark.parametrize("keys", [{"shape": [70_000, 3], "weight": True}, {"shape": [2, 3000, 3], "axis": 1}], ids=str)
def test_fast_stays_within_its_bound_on_long_batches_and_columns(device, keys):
    one_case = case(**keys)
    inputs = inputs_of(one_case)

    assert worst_error(kernels("fast", device).run(one_case.call, inputs), one_case.call, inputs) <= 4


@pytest.mark.parametrize("part", range(4))
def test_every_torch_cuda_path_is_near_the_exact_value(part):
    # In half, PyTorch's own totals overflow or stall, and the kernels follow them.
    chosen = [
        each
        for each in collect([ROOT / "configs/cuda_boundaries.yaml"]).cases[part::4]
        if each.call.input.size <= 2_000_000
        and not (each.call.dtype in HALVES and each.call.arguments.get("reduction", "none") != "none")
    ]

    def error(each):
        inputs = inputs_of(each)
        return worst_error(kernels("torch-cuda").run(each.call, inputs), each.call, inputs)

    assert chosen and [each.config for each in chosen if error(each) > TORCH_CUDA_BOUND] == []


@settings(max_examples=200)
@given(random_cases(WITH_KERNELS))
def test_no_result_depends_on_the_order_in_which_threads_run(one_case):
    call, inputs, backwards = one_case.call, inputs_of(one_case), HostDevice(backwards=True)
    atomics = isinstance(call, LossCall) and call.reduction != "none" and not call.on_last_axis
    for numerics in NUMERICS[: 2 if atomics or isinstance(call, NormCall) else 3]:
        outcome = compare(kernels(numerics, backwards).run(call, inputs), kernels(numerics).run(call, inputs))

        assert outcome.identical_but_for_nans, f"{numerics}: {outcome}"


DIFFERENTIATED = [
    *cases(
        shape=[[3, 4, 2]],
        dtype="float64",
        axis=[0, 1, 2],
        label=["hard", "soft"],
        weight=True,
        reduction=["none", "mean"],
        label_smoothing=[0.0, 0.2],
        use_softmax=[True, False],
        values="uniform",
    ),
    *cases("softmax", shape=[[3, 4, 2]], dtype="float64", axis=[0, 2]),
    *cases("log_softmax", shape=[[3, 4, 2]], dtype="float64", axis=[1, 2]),
    *cases("nll_loss", shape=[[5, 3], [3, 4, 2]], dtype="float64", weight=True, reduction=["sum", "mean"]),
    *cases("softmax_with_cross_entropy", shape=[[3, 4, 2]], dtype="float64", axis=1, label=["hard", "soft"]),
    *cases("c_softmax_with_cross_entropy", shape=[[3, 7]], dtype="float64", nranks=3, label_smoothing=[0.0, 0.2]),
]


@pytest.mark.parametrize("numerics", NUMERICS)
def test_every_backward_agrees_with_finite_differences(device, numerics):
    backend, step = kernels(numerics, device), 1e-6
    for each in DIFFERENTIATED:
        call, inputs, slopes = each.call, inputs_of(each), []
        inputs = replace(inputs, upstream=np.asarray(inputs.upstream + np.sign(inputs.upstream)))  # never tiny
        for nudge in step * np.eye(call.input.size).reshape(-1, *call.input.shape):
            up, down = (
                backend.run(call, inputs.changed(input=inputs.x + d))[call.main_output] for d in (nudge, -nudge)
            )
            slopes.append(((up - down) * inputs.upstream).sum() / (2 * step))

        assert np.abs(slopes).max() > 1e-3, each.config
        assert backend.run(call, inputs)["grad"].ravel() == pytest.approx(slopes, abs=1e-7), each.config


@pytest.mark.parametrize("numerics", NUMERICS)
@pytest.mark.parametrize("api", ["softmax", "log_softmax", "cross_entropy"])
def test_long_axes_of_very_negative_values_give_no_nan(device, numerics, api):
    shapes, values = [[2, 100_000], [1, 262_144]], ["very_negative", "lowest"]
    for each in cases(api, shape=shapes, dtype=list(FLOATS), values=values):
        outputs = kernels(numerics, device).run(each.call, inputs_of(each))

        assert not any(np.isnan(widen(array)).any() for array in outputs.values()), each.config
