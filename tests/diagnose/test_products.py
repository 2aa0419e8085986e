"""The causes that engineers fix in a matrix product, a fused head and attention. Each kernel differs in one."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import zeroulp
from harness.arithmetic.storing import pseudo_code_of
from harness.cases.inputs import inputs_of
from harness.diagnose.fused import proof
from harness.diagnose.fused.explain import diagnose_product
from harness.diagnose.lab import Lab
from harness.sides.functional import FunctionalSide
from tests.diagnose.fused_kernels import (
    by_integers,
    chunked_head,
    float_attention,
    float_head,
    in_order,
    linear_by,
    split_k,
)
from tests.support import REFERENCE, case, needs_avx2

ATTENTION, HEAD, BF16 = "scaled_dot_product_attention", "linear_cross_entropy", torch.bfloat16
AMPERE, HOPPER = partial(by_integers, size=8, bits=24), partial(by_integers, size=16, bits=25)


def diagnosed(op, candidate, reference=None, **keys):
    sides = [FunctionalSide("cpu", {op: each}, trusted=False) if each else REFERENCE for each in (candidate, reference)]
    lab, one_case = Lab(*sides), case(op, **keys)
    trial = lab.trial(one_case.call, inputs_of(one_case))
    assert trial.failing
    return diagnose_product(lab, trial)


def deeds(diagnosis):
    return [(finding.cause, finding.stage, finding.candidate) for finding in diagnosis.findings]


def test_tensor_cores_are_proven_and_told_apart_through_a_bfloat16_result():
    keys = {"shape": [40, 160], "out_features": 48, "dtype": "bfloat16", "values": "cancelling"}

    diagnosis = diagnosed("linear", linear_by(split_k(64, HOPPER)), linear_by(AMPERE), **keys)

    first = next(finding for finding in diagnosis.findings if finding.outputs == ("out",))
    assert diagnosis.evidence == "proven" and diagnosis.causes == ("reduction_order",)
    assert first.candidate.startswith("adds in parts of 64 (split k), each (as Hopper's tensor cores do, 16 products")
    assert first.reference == "adds as Ampere's tensor cores do, 8 products in a step"
    assert "Hopper" in str(pseudo_code_of(diagnosis.programs))


def test_a_tensor_core_with_one_wrong_constant_is_not_named():
    keys = {"shape": [8, 64], "out_features": 8, "dtype": "bfloat16", "values": "cancelling", "usage": "no_grad"}

    diagnosis = diagnosed("linear", linear_by(partial(by_integers, size=16, bits=23)), linear_by(in_order), **keys)

    assert diagnosis.evidence != "proven" and "tensor cores" not in str(diagnosis)


def test_a_product_too_large_to_replay_is_read_from_a_corner_and_not_proven(monkeypatch):
    monkeypatch.setattr(proof, "MOST_TERMS", 1000)
    keys = {"shape": [20, 64], "out_features": 24, "dtype": "bfloat16", "values": "cancelling", "usage": "no_grad"}

    diagnosis = diagnosed("linear", linear_by(HOPPER), linear_by(AMPERE), **keys)

    assert diagnosis.evidence == "indicated" and "Hopper" in diagnosis.findings[0].candidate


def test_tf32_is_a_matter_of_precision():
    def tf32(a, b):
        return by_integers(*((each.view(torch.int32) & -8192).view(torch.float32) for each in (a, b)), 4, 24)

    diagnosis = diagnosed("linear", linear_by(tf32), shape=[12, 40], out_features=16)

    assert (diagnosis.causes, diagnosis.evidence) == (("precision",), "proven") and "cut to tf32" in str(diagnosis)


def test_split_k_is_proven_against_pytorchs_own_product():
    diagnosis = diagnosed("linear", linear_by(split_k(32)), shape=[12, 100], out_features=16, usage="no_grad")

    assert diagnosis.evidence == "proven"
    assert "adds in parts of 32 (split k), each first to last" in diagnosis.findings[0].candidate


def test_a_bias_that_is_added_to_a_rounded_product_is_named():
    keys = {"shape": [12, 64], "out_features": 32, "bias": True, "dtype": "bfloat16"}

    diagnosis = diagnosed("linear", lambda x, w, bias=None: x @ w.T if bias is None else x @ w.T + bias, **keys)

    assert diagnosis.cause == "precision" and "before the bias is added, to bfloat16" in str(diagnosis)


@pytest.mark.parametrize(
    ("options", "stage", "words"),
    [
        ({"tokens": 8}, "Weight's gradient, over tokens", "each chunk of 8 tokens"),
        ({"tokens": 100}, "Weight's gradient, over tokens", "each chunk of 100 tokens"),
        ({"tokens": 1}, "Weight's gradient, over tokens", "each term"),
        ({"classes": 24}, "Input's gradient, over classes", "each chunk of 24 classes"),
    ],
)
def test_a_gradient_that_is_rounded_after_each_chunk_is_named_with_the_chunks_size(options, stage, words):
    diagnosis = diagnosed(HEAD, chunked_head(**options), shape=[330, 16], classes=100, dtype="bfloat16")

    assert deeds(diagnosis) == [("precision", stage, f"rounds the sum to a half type after {words}")]


def test_chunks_of_a_float32_gradient_are_an_order():
    diagnosis = diagnosed(HEAD, chunked_head(tokens=8), shape=[32, 32], classes=20)

    assert diagnosis.causes == ("reduction_order",) and diagnosis.findings[0].outputs == ("linear_weight_grad",)
    assert "in tiles of 8" in diagnosis.findings[0].candidate


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_rounded_logits_are_named_alone(dtype):
    diagnosis = diagnosed(HEAD, float_head(logits=BF16), float_head(), shape=[20, 32], classes=500, dtype=dtype)

    assert deeds(diagnosis) == [("precision", "Logits", "rounds them to bfloat16")]


@needs_avx2
def test_a_head_in_float32_is_told_where_pytorch_rounds():
    diagnosis = diagnosed(HEAD, float_head(), shape=[20, 32], classes=500, dtype="bfloat16")

    assert {f.stage for f in diagnosis.findings} >= {"Logits", "Log-probabilities", "Gradient of the logits"}
    assert all("not round" in f.candidate and f.reference.endswith("bfloat16") for f in diagnosis.findings)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize(
    ("shape", "words"), [(lambda z: z / 0.7, "a temperature of 0.7"), (lambda z: 30 * (z / 30).tanh(), "c about 30")]
)
def test_a_temperature_and_a_soft_cap_are_named(shape, words, dtype):
    head = diagnosed(HEAD, float_head(shape=shape), float_head(), shape=[20, 32], classes=50, dtype=dtype)
    attention = diagnosed(ATTENTION, float_attention(shape=shape), float_attention(), shape=[1, 2, 16, 16], dtype=dtype)

    assert all(each.cause == "semantics" and words in each.findings[0].candidate for each in (head, attention))


def test_dropped_small_gradients_are_named():
    diagnosis = diagnosed(HEAD, chunked_head(least=2**-12), shape=[20, 32], classes=2000)

    assert deeds(diagnosis)[0][:2] == ("semantics", "Small gradients")


@needs_avx2
def test_the_loss_inside_a_head_gets_the_diagnosis_of_a_cross_entropy():
    def late(z, target, reduction):
        return F.nll_loss(z - z.logsumexp(1, keepdim=True), target, reduction=reduction)

    def over_all_rows(z, target, reduction):
        return (
            F.cross_entropy(z, target, reduction="sum") / len(z) if reduction == "mean" else late(z, target, reduction)
        )

    formula, meaning = (diagnosed(HEAD, float_head(loss=f), shape=[20, 32], classes=50) for f in (late, over_all_rows))

    assert "adds the maximum back" in str(formula) and formula.evidence == "indicated"
    assert deeds(meaning)[0][:2] == ("semantics", "Mean")


def test_an_error_beyond_rounding_is_located_and_tied_to_its_option():
    def skips_the_last_tile(q, k, v, is_causal=False):
        out = F.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
        return out * (torch.arange(q.shape[2])[:, None] < 16) if is_causal else out

    diagnosis = diagnosed(ATTENTION, skips_the_last_tile, shape=[1, 2, 20, 8], is_causal=True, dtype="bfloat16")

    assert diagnosis.causes == ("semantics",)
    assert "queries indices 16 to 19 of 20" in str(diagnosis) and "goes away without is_causal" in str(diagnosis)


@pytest.mark.parametrize(
    ("options", "stage", "words"),
    [
        ({"scores": BF16}, "Scores", "rounds them to bfloat16"),
        ({"probabilities": BF16}, "Probabilities", "rounds them to bfloat16"),
        ({"query": BF16}, "Scale", "applies it to the query, and rounds that to bfloat16"),
        ({"probabilities": BF16, "tile": 32}, "Probabilities", "goes online through tiles of 32 keys"),
    ],
)
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_attentions_rounded_intermediate_is_named_alone(options, stage, words, dtype):
    keys = {"shape": [1, 2, 16, 24], "keys": 100, "dtype": dtype, "usage": "no_grad"}

    (finding,) = diagnosed(ATTENTION, float_attention(**options), float_attention(), **keys).findings

    assert (finding.cause, finding.stage, finding.evidence) == ("precision", stage, "indicated")
    assert finding.candidate.startswith(words)


def test_a_rounding_that_no_program_has_is_not_given_anothers_name():
    def noisy(s):
        return s + torch.from_numpy(np.random.default_rng(0).uniform(-0.01, 0.01, s.shape)).float()

    keys = {"shape": [1, 2, 16, 24], "keys": 100, "dtype": "bfloat16"}

    (finding,) = diagnosed(ATTENTION, float_attention(shape=noisy), float_attention(), **keys).findings

    assert finding.stage == "Working precision" and finding.candidate.startswith("is further from the exact value")


def test_the_probe_budget_holds():
    asked = []

    def head(x, w, target, reduction="mean"):
        asked.append(len(x))
        return float_head()(x, w, target, reduction)

    zeroulp.compare(
        head, HEAD, torch.randn(8, 16).to(BF16), torch.randn(40, 16).to(BF16), torch.arange(8), probe_budget=100
    )

    assert 8 < sum(asked) <= 108


def test_where_a_float32_attention_applies_its_scale_is_named():
    def afterwards(q, k, v, scale=None):
        return (q @ k.mT * (scale or q.shape[-1] ** -0.5)).softmax(-1) @ v

    diagnosis = diagnosed(ATTENTION, float_attention(), afterwards, shape=[1, 2, 16, 24], usage="no_grad")

    assert deeds(diagnosis) == [("formula", "Scale", "multiplies the query by it")]


def test_a_loss_that_is_rounded_after_each_chunk_is_named():
    def by_chunks(x, w, target, weight=None, reduction="sum", size=12):
        losses = F.cross_entropy(
            F.linear(x, w).float(), target, weight if weight is None else weight.float(), reduction="none"
        )
        return losses.to(x.dtype) if reduction == "none" else sum(part.sum().to(x.dtype) for part in losses.split(size))

    keys = {"shape": [2000, 8], "classes": 10, "dtype": "bfloat16", "reduction": "sum", "usage": "no_grad"}

    diagnosis = diagnosed(HEAD, by_chunks, partial(by_chunks, size=2000), **keys)

    assert deeds(diagnosis) == [
        ("precision", "Loss, over tokens", "rounds the sum to a half type after each chunk of 12 tokens")
    ]


def test_an_experiment_that_needs_an_option_which_the_kernel_lacks_says_so_plainly():
    def unscaled(q, k, v):
        return F.scaled_dot_product_attention(q, k, v).flip(2)

    notes = diagnosed(ATTENTION, unscaled, shape=[1, 2, 8, 8]).experiments

    assert any(f"its softmax: {ATTENTION} has no scale parameter" in note for note in notes)
