"""Faults that show only in how a real program calls a kernel."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api.in_process import sides_here
from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.compare import compare
from harness.ops.manner import LAYOUTS, USAGES
from harness.sides.functional import TORCH_FUNCTIONS
from harness.store.settings import Settings
from tests.strategies import random_cases
from tests.support import REFERENCE, case, result_of


def judged(functions, one_case, **options):
    with sides_here(Settings("<test>", ("compatible",), "cpu", **options), functions, None, None, None) as sides:
        return result_of(sides, one_case)


def read_as_packed(tensor):
    return tensor.as_strided(tensor.shape, torch.empty(tensor.shape).stride())


def ignoring_the_offset(x, dim):
    return (x + (x.as_strided(x.shape, x.stride(), 0) - x).detach()).softmax(dim)


def ignoring_the_gradients_strides(x, dim):
    y = x.softmax(dim)
    y.register_hook(read_as_packed)
    return y


def reusing_its_output():
    buffer = torch.empty(4, 6)
    return lambda x, dim: buffer.copy_(x.softmax(dim))


def caching_its_weights():
    copies = {}
    return lambda x, t, weight: F.nll_loss(x, t, copies.setdefault(weight, weight.clone()))


FAULTS = {
    "input strides": ("softmax", lambda x, dim: read_as_packed(x).softmax(dim), {"layout": "transposed"}, "layout"),
    "row stride": ("softmax", lambda x, dim: read_as_packed(x).softmax(dim), {"layout": "sliced"}, "layout"),
    "offset": ("softmax", ignoring_the_offset, {"layout": "offset"}, "layout"),
    "label strides": ("nll_loss", lambda x, t: F.nll_loss(x, read_as_packed(t)), {"layout": "sliced"}, "layout"),
    "broadcast gradient": ("softmax", ignoring_the_gradients_strides, {"usage": "sum_backward"}, "layout"),
    "view": ("softmax", lambda x, dim: x.view(-1).view(x.shape).softmax(dim), {"layout": "transposed"}, "layout"),
    "inference": ("softmax", lambda x, dim: x.softmax(dim) * x.requires_grad, {"usage": "no_grad"}, "side_effect"),
    "label's gradient": (
        "cross_entropy",
        lambda x, t: F.cross_entropy(x, t.detach()),
        {"label": "soft", "gradients": "all"},
        "api_mapping",
    ),
    "reused output": ("softmax", reusing_its_output(), {"usage": "twice", "gradients": "none"}, "side_effect"),
    "stale weights": ("nll_loss", caching_its_weights(), {"usage": "twice", "weight": True}, "side_effect"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_passes_a_plain_call_and_gets_its_cause_in_a_real_one(fault):
    api, function, keys, cause = FAULTS[fault]
    plain = {key: value for key, value in keys.items() if key not in ("layout", "usage") and value != "all"}

    result = judged({api: function}, case(api, shape=[4, 6], **keys))

    assert judged({api: function}, case(api, shape=[4, 6], **plain)).status == "strict_pass"
    assert result.status != "strict_pass" and (result.causes, result.evidence) == (cause, "proven")


def test_a_workspace_that_is_never_cleared_is_a_side_effect_and_nothing_else():
    total = torch.zeros(())

    def accumulating(x, target):
        loss = F.nll_loss(x, target)
        return loss + total.add_(loss.detach()).clone()

    assert judged({"nll_loss": accumulating}, case("nll_loss", shape=[4, 6], usage="twice")).causes == "side_effect"


def test_a_layout_finding_names_the_tensor():
    result = judged({"nll_loss": FAULTS["label strides"][1]}, case("nll_loss", shape=[4, 6], layout="sliced"))

    assert "The label alone shows it, at strides [3]" in result.message and "The input alone" not in result.message


def test_a_rounding_fault_is_not_blamed_on_the_manner():
    for keys in ({"layout": "transposed"}, {"usage": "twice"}, {"usage": "no_grad"}, {"usage": "sum_backward"}):
        result = judged(
            {"softmax": lambda x, dim: x.double().softmax(dim).float()}, case("softmax", shape=[9, 40], **keys)
        )

        assert result.status == "mismatch" and not {"layout", "side_effect"} & set(result.causes.split("+"))


def test_random_noise_is_no_side_effect():
    generator = torch.Generator().manual_seed(0)

    def shuffled(x, dim):
        order = torch.randperm(x.shape[dim], generator=generator)
        return x[:, order].softmax(dim)[:, order.argsort()]

    assert judged({"softmax": shuffled}, case("softmax", shape=[9, 400], usage="twice")).causes == "nondeterministic"


@settings(max_examples=150)
@given(random_cases(), st.sampled_from(LAYOUTS), st.sampled_from(USAGES), st.sampled_from(["input", "all", "none"]))
def test_pytorchs_own_functions_pass_in_every_manner(one_case, layout, usage, gradients):
    one_case = one_case._replace(call=one_case.call.made(layout=layout, usage=usage, gradients=gradients))

    assert judged(TORCH_FUNCTIONS, one_case, diagnose=False).status in ("strict_pass", "reference_error")


@pytest.mark.parametrize("layout", ["transposed", "sliced", "offset", "mixed"])
@pytest.mark.parametrize("shape", [[5], [1, 5], [4, 5], [3, 4, 5], [2, 3, 4, 5]], ids=str)
def test_a_layout_moves_the_tensor_and_keeps_its_values(layout, shape):
    one_case, seen = case("softmax", shape=shape, layout=layout), []

    def watching(x, dim):
        seen.append(x.detach())
        return x.softmax(dim)

    judged({"softmax": watching}, one_case)

    assert np.array_equal(seen[0], inputs_of(one_case).x)
    assert not seen[0].is_contiguous() or seen[0].data_ptr() % 16 or (shape == [1, 5] and layout in ("sliced", "mixed"))


def test_a_target_can_have_another_row_stride_than_its_packed_input():
    strides = []

    def watching(x, target, reduction="mean", log_target=False):
        strides.append((x.stride(), target.stride()))
        return F.kl_div(x, target, reduction=reduction, log_target=log_target)

    judged({"kl_div": watching}, case("kl_div", shape=[4, 5], layout="others_sliced", reduction="sum"))

    assert strides[0] == ((5, 1), (8, 1))


def test_pytorch_computes_every_small_case_of_the_default_sweep_and_leaves_its_inputs():
    for each in collect([]).cases:
        if each.call.manner != each.call.manner.__class__() and each.call.input.size < 5000:
            inputs = inputs_of(each)
            REFERENCE.run(each.call, inputs)

            assert not compare(inputs.arrays, inputs_of(each).arrays).failing, each.config
