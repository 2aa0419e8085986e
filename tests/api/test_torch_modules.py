"""An nn.Module is checked with its parameters."""

import copy
import ctypes

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import zeroulp


def normal(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def trained(module):
    for seed, parameter in enumerate(module.parameters(), 1):
        parameter.data += normal(*parameter.shape, seed=seed) / 4
    return module


def rounds_early(x, weight, eps):
    return weight * (x.float() * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)


class Norm(nn.Module):
    def __init__(self, size, function=lambda x, weight, eps: F.rms_norm(x, weight.shape, weight, eps), name="weight"):
        super().__init__()
        self.function, self.name, self.variance_epsilon = function, name, 1e-6
        self.register_parameter(name, nn.Parameter(torch.ones(size)))

    def forward(self, hidden_states):
        return self.function(hidden_states, getattr(self, self.name), self.variance_epsilon)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(24,), (3, 24)])
def test_pytorchs_norms_pass_with_their_parameters_given_or_left_out(shape, dtype):
    x, layer, rms = (
        normal(5, 3, 24, dtype=dtype),
        nn.LayerNorm(shape, 1e-3, dtype=dtype),
        nn.RMSNorm(shape, dtype=dtype),
    )
    trained(layer), trained(rms)

    given = zeroulp.assert_matches(layer, "layer_norm", x, shape, layer.weight, layer.bias, 1e-3, usage="twice")

    assert {"weight_grad", "bias_grad"} < dict(given.record.bits).keys()
    assert zeroulp.assert_matches(layer, "layer_norm", x, usage="twice").case_id == given.case_id
    zeroulp.assert_matches(rms, "rms_norm", x, shape, rms.weight.detach().clone())
    zeroulp.assert_matches(rms, "rms_norm", x, shape)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_module_takes_the_calls_tensors_too():
    zeroulp.assert_matches(torch.jit.script(trained(nn.LayerNorm(8))), "layer_norm", normal(4, 8), [8])


def test_a_loss_passes_with_its_class_weights():
    x, target, weight = normal(6, 5), torch.tensor([0, 1, 2, -100, 4, 4]), normal(5).abs()
    loss = nn.CrossEntropyLoss(weight, reduction="sum")

    zeroulp.assert_matches(loss, "cross_entropy", x, target, weight, reduction="sum")
    assert not zeroulp.compare(loss, "cross_entropy", x, target, None, reduction="sum", diagnose=False)


def test_a_module_is_not_handed_the_right_epsilon_or_weight():
    x, norm = normal(4, 8), trained(nn.LayerNorm(8, eps=1e-2))

    assert zeroulp.compare(norm, "layer_norm", x, [8], diagnose=False).status == "mismatch"
    assert zeroulp.compare(norm, "layer_norm", x, [8], eps=1e-3, diagnose=False).status == "mismatch"
    with pytest.raises(zeroulp.InvalidCall, match="weight differs from the module's own weight"):
        zeroulp.compare(norm, "layer_norm", x, [8], torch.ones(8), eps=1e-2)


def test_a_wrong_gradient_of_a_parameter_is_found_under_any_name():
    def doubles(x, weight, eps):
        return F.rms_norm(x, weight.shape, weight.detach() + 2 * (weight - weight.detach()), eps)

    norm, x = nn.Sequential(Norm(8, doubles, name="g")), normal(4, 8)

    result = zeroulp.compare(norm, "rms_norm", x, [8], norm[0].g, 1e-6, diagnose=False)

    assert result.message.startswith("weight_grad: ")
    assert "0.g is no tensor of the call" in str(zeroulp.compare(norm, "rms_norm", x, [8], eps=1e-6))


def test_a_module_gets_a_functions_diagnosis_and_is_left_as_it_was():
    norm, x = trained(Norm(40, rounds_early)).bfloat16(), normal(9, 40, dtype=torch.bfloat16)
    weight, before = norm.weight, copy.deepcopy(norm.state_dict())

    result = zeroulp.compare(norm, "rms_norm", x, forward_only=True)

    as_function = zeroulp.compare(rounds_early, "rms_norm", x, [40], weight, 1e-6, forward_only=True)
    assert result.evidence == "proven" and result.findings == as_function.findings
    assert norm.weight is weight and torch.equal(weight, before["weight"]) and norm.variance_epsilon == 1e-6


def test_a_module_may_hold_a_library_and_may_be_the_reference():
    ours, theirs, x = trained(Norm(8)), trained(nn.RMSNorm(8, 1e-6)), normal(4, 8)
    ours.library = ctypes.CDLL(None)

    zeroulp.assert_matches(ours, "rms_norm", x, reference=theirs)

    assert ours.weight.grad is None and theirs.weight.grad is None


@pytest.mark.parametrize("reentrant", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_checkpointed_module_reads_each_calls_own_weight_again(reentrant):
    class Checkpointed(nn.LayerNorm):
        def forward(self, x):
            return checkpoint(super().forward, x, use_reentrant=reentrant)

    norm = trained(Checkpointed(8))

    zeroulp.assert_matches(norm, "layer_norm", normal(4, 8), usage="twice")

    assert norm.weight.grad is None
