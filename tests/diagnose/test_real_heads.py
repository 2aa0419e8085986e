"""Other projects' heads and attention, and faults from the field. Each expected finding was read in the source."""

import pytest
import torch.nn.functional as F

from benchmarks.diagnosis.peers import chunked_head as pytorchs
from harness.cases.collect import collect
from harness.report.limits import broken_limits
from tests.diagnose.test_products import ATTENTION, HEAD, deeds, diagnosed
from tests.support import ROOT, needs_avx2, result_of, rows_of, sides_of, write

pytestmark = [needs_avx2, pytest.mark.slow]


@pytest.mark.skipif(not hasattr(F, HEAD), reason="this PyTorch has no linear_cross_entropy")
def test_pytorchs_chunked_head_is_told_the_size_of_its_chunks(monkeypatch):
    monkeypatch.setattr(pytorchs, "_OPTIONS", {"batch_chunk_size": 16, "acc_policy": "compact"})

    diagnosis = diagnosed(HEAD, pytorchs.linear_cross_entropy, shape=[330, 16], classes=100, dtype="bfloat16")

    chunks = "rounds the sum to a half type after each chunk of 16 tokens"
    assert ("precision", "Weight's gradient, over tokens", chunks) in deeds(diagnosis)
    assert diagnosis.cause == "precision" and set(diagnosis.causes) <= {"precision", "formula"}


def test_transformers_eager_attention_rounds_the_scores_that_the_fused_one_keeps():
    pytest.importorskip("transformers")
    from benchmarks.diagnosis.peers import eager_attention

    keys = {"shape": [1, 4, 16, 24], "keys": 100, "key_heads": 2, "dtype": "bfloat16"}

    diagnosis = diagnosed(ATTENTION, eager_attention.scaled_dot_product_attention, **keys)

    rounded = {stage for _, stage, words in deeds(diagnosis) if words.endswith("to bfloat16")}
    assert diagnosis.causes == ("precision",) and rounded >= {"Scores", "Probabilities"}


def test_ligers_fused_head_differs_in_its_loss_and_is_accurate(zeroulp):
    pytest.importorskip("liger_kernel")
    line = 'F.linear_cross_entropy(Tensor([6, 16],"float32"), Tensor([23, 16],"float32"), Tensor([6],"int64"))'
    candidate = ROOT / "benchmarks/diagnosis/peers/liger.py"

    zeroulp("run", "--case", line, "--candidate", candidate, "--probe-budget", "600", "--out", "run")
    zeroulp("gate", "run", "--max-error", "16")

    (row,) = rows_of("run")
    assert row["status"] == "mismatch" and "reduction_order" in row["causes"]


FAULTY = """
import torch
import torch.nn.functional as F

from harness.sides import composed
from tests.diagnose.fused_kernels import ChunkedLinear


def token_log_probs(logits, index):
    work = logits.data.float()  # a copy, unless the logits are float32
    result = composed.token_log_probs(logits, index)
    work.exp_()
    return result


def entropy(logits):
    log_p = logits.log_softmax(-1)
    return -(log_p.exp() * log_p).sum(-1)


def linear_cross_entropy(x, w, target, linear_bias=None, weight=None, **options):
    logits = ChunkedLinear.apply(x, w, 8, 0, 0)
    return F.cross_entropy(logits if linear_bias is None else logits + linear_bias, target, weight, **options)
"""


@pytest.fixture(scope="module")
def default_cases():
    return collect([]).cases


@pytest.mark.parametrize(
    ("op", "dtype", "cause"),
    [
        ("token_log_probs", "float32", "side_effect"),  # NVIDIA/Megatron-LM, pull request 1594
        ("entropy", "bfloat16", "non_finite"),  # huggingface/trl, issue 7221
        (HEAD, "bfloat16", "precision"),  # linkedin/Liger-Kernel, pull request 1391
    ],
)
def test_the_default_sweep_and_both_of_the_manuals_limits_fail_a_known_fault(default_cases, tmp_path, op, dtype, cause):
    sides = sides_of(write(tmp_path / "faulty.py", FAULTY))
    chosen = [each for each in default_cases if (each.api, each.call.dtype) == (op, dtype)]
    if op == HEAD:
        chosen = [each for each in chosen if each.call.input.shape[0] == 4100]
    results = (result_of(sides, each) for each in chosen)
    limits = {"float32": 16, "bfloat16": 2}

    assert any(r.cause == cause and broken_limits(r, limits, None) and broken_limits(r, None, 2) for r in results)
