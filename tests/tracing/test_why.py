"""What is said of a source: its operation, its cause, and its share."""

import copy
import re

import pytest
import torch
from torch import nn

from harness.cases.collect import collect
from harness.tracing.sources.explaining import Explainer
from tests.support import rows_of, write
from tests.tracing.models import RMSNorm, WideNorm, WrongGradient, causes, compared, decode, forward, models, named
from tests.tracing.support import logits, saved


class OnePlusNorm(RMSNorm):
    def forward(self, x):
        return ((1 + self.weight.float()) * self.normalised(x)).to(x.dtype)


class Transposed(nn.Module):
    """As GPT-2's Conv1D."""

    def __init__(self):
        super().__init__()
        self.weight, self.bias = nn.Parameter(logits(64, 64)), nn.Parameter(logits(64))

    def forward(self, x):
        return torch.addmm(self.bias, x, self.weight)


class NoNorm(RMSNorm):
    def forward(self, x):
        return self.weight * x / x.abs().mean(-1, keepdim=True)


def as_a(kind, module):
    other = copy.deepcopy(module)
    other.__class__ = kind
    return other


def found_between(folder, first, second, rows=24, dtype=torch.bfloat16, backward=False):
    def run(model):
        with torch.set_grad_enabled(backward):
            y = model((logits(rows, 64) + 0.3).to(dtype).requires_grad_(backward))
        return backward and y.backward(logits(64, rows).T.contiguous().to(dtype))

    return compared(folder, nn.Sequential(first).to(dtype), nn.Sequential(second).to(dtype), run)


def nudged(module):
    other = copy.deepcopy(module)
    other.register_forward_hook(lambda module, args, y: y * (1 + (torch.arange(y.shape[-1]) == 0).to(y.dtype) / 64))
    return other


KINDS = {
    "rms_norm": lambda: RMSNorm(64),
    "rms_norm of 1 + weight": lambda: OnePlusNorm(64),
    "layer_norm": lambda: nn.LayerNorm(64),
    "softmax": lambda: nn.Softmax(0),
    "log_softmax": lambda: nn.LogSoftmax(-1),
    "linear": lambda: nn.Linear(64, 64),
    "linear of a transposed weight": Transposed,
    " of another norm": lambda: NoNorm(64),
    " of an activation": nn.SiLU,
    " of its input": nn.Identity,
}


@pytest.mark.parametrize("name", KINDS)
def test_a_module_is_recognised_by_its_values(tmp_path, name, monkeypatch):
    monkeypatch.setattr(Explainer, "_diagnosed", lambda self, evidence: {})  # the experiments take longer
    module = KINDS[name]()

    (source,) = found_between(tmp_path, module, nudged(module)).sources

    assert source.operation == name.partition(" of ")[0] and bool(source.case) == bool(source.operation)
    assert source.evidence == "indicated" and "epsilons away" in source.findings[0].sentence


@pytest.mark.parametrize("wide", [0, 1], ids=["the reference is wide", "the candidate is wide"])
def test_a_rounding_is_proven_on_either_side_from_one_recorded_call(tmp_path, wide):
    pair = [RMSNorm(64)] * 2
    pair[wide] = as_a(WideNorm, pair[wide])

    (source,) = found_between(tmp_path, *pair).sources

    (finding,) = source.findings
    assert (source.operation, source.cause, source.evidence) == ("rms_norm", "precision", "proven")
    assert (finding.reference if wide else finding.candidate) == "rounds the normalised row to bfloat16"


def test_one_recorded_row_proves_nothing(tmp_path):
    norm = RMSNorm(64)

    (source,) = found_between(tmp_path, norm, as_a(WideNorm, norm), rows=1).sources

    assert (source.operation, source.cause, source.evidence) == ("rms_norm", "rounding", "indicated")


def test_a_reference_that_no_program_gives_is_not_proven_by_the_candidates(tmp_path):
    norm = RMSNorm(64)

    (source,) = found_between(tmp_path, nudged(norm), as_a(WideNorm, norm)).sources

    assert source.evidence == "indicated"


def test_a_backward_pass_is_diagnosed_with_its_real_upstream_gradient(tmp_path):
    norm = RMSNorm(64)
    wrong = copy.deepcopy(norm)
    wrong.register_forward_hook(lambda module, args, y: WrongGradient.apply(y))

    found = found_between(tmp_path, norm, wrong, backward=True)

    (source,), (case,) = found.sources, collect([found.folder]).cases
    assert (source.operation, source.backward, source.cause) == ("rms_norm", True, "semantics")
    assert torch.equal(saved(case)["upstream"], logits(64, 24).T.bfloat16())


def test_attention_is_diagnosed_through_code_that_gives_each_runs_bits(tmp_path):
    first, second = models()
    second.blocks[0].attention.fused = True

    (source,) = compared(tmp_path, first, second).sources

    assert (source.operation, source.cause, source.evidence) == (
        "scaled_dot_product_attention",
        "precision",
        "indicated",
    )
    assert any(each.stage == "Scores" and "bfloat16" in each.reference for each in source.findings)


@pytest.mark.parametrize("fused", [True, False])
def test_a_small_error_of_meaning_is_not_taken_for_rounding_when_the_calls_differ_in_shape(tmp_path, fused):
    first, second = models()
    first.blocks[0].attention.fused = fused
    second.blocks[0].attention.fused, second.blocks[0].attention.scale = True, 0.3

    found = compared(tmp_path, first, second, forward, decode)

    assert causes(found)["blocks.0.attention"] in (["semantics"] if fused else ["semantics", "unexplained"])


def test_any_other_module_is_held_against_itself_in_float64(tmp_path):
    class Narrow(nn.SiLU):
        def forward(self, x):
            return super().forward(x.bfloat16()).to(x.dtype)

    (narrow,), (other,) = (
        found_between(tmp_path, nn.SiLU(), second, dtype=torch.float32).sources for second in (Narrow(), nn.GELU())
    )

    assert (narrow.cause, other.cause) == ("precision", "semantics")
    assert re.search(r"the candidate is \d+,\d+ epsilons away and the reference 0\.\d", narrow.findings[0].sentence)


@pytest.mark.slow
def test_a_saved_case_has_the_models_tensors_and_is_taken_by_run_and_explain(tmp_path, zeroulp):
    norm = RMSNorm(64)
    found = found_between(tmp_path, norm, as_a(WideNorm, norm))
    text = """
        def rms_norm(x, weight, eps):
            return weight * (x.float() * (x.float().square().mean(-1, True) + eps).rsqrt()).to(x.dtype)
    """

    zeroulp("run", found.folder / "cases", "--candidate", write("mine.py", text), "--out", "out", "--workers", 1)

    (row,), (case,) = rows_of("out"), collect([found.folder / "cases"]).cases
    assert row["case_id"] == found.sources[0].case and torch.equal(saved(case)["weight"], norm.weight)
    assert "rounds the normalised row" in zeroulp("explain", "out", row["case_id"]).out


def test_the_group_that_moves_the_result_most_has_the_largest_share(tmp_path):
    first, second = models(torch.float32)
    second.blocks[0].attention.register_forward_hook(lambda module, args, y: y + 1e-6)
    second.blocks[1].mlp[3].bias.data += 0.1
    with torch.no_grad():
        ours, theirs = (model(torch.tensor([[3, 1, 4, 1, 5, 9, 2, 6]]))["logits"] for model in (second, first))

    found = compared(tmp_path, first, second)

    assert named(found) == ["blocks.0.attention", "blocks.1.mlp.3"]
    assert found._result.shares == pytest.approx((0, 1), abs=1e-6)
    assert found._result.final == pytest.approx(float((ours - theirs).norm() / theirs.norm()), rel=1e-4)


def test_running_again_leaves_buffers_and_attributes_alone(tmp_path):
    class Counting(nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.factor, self.calls, self.norm = factor, [], nn.BatchNorm1d(64)

        def forward(self, x):
            self.calls.append(torch.rand(1))
            return self.norm(x) * self.factor

    second = Counting(2)

    found = compared(tmp_path, Counting(1), second, lambda model: model(logits(4, 64)))

    assert found._result.final == pytest.approx(1)
    assert len(second.calls) == second.norm.num_batches_tracked == 1
