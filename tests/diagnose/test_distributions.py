"""token_log_probs, entropy and kl_div as reinforcement learning libraries write them."""

import pytest
import torch

import zeroulp
from tests.diagnose.test_proofs import diagnosed, lab_of
from tests.support import case, needs_avx2, result_of, sides_of

pytestmark = needs_avx2


def picked_minus_logsumexp(x, index):
    return x.gather(-1, index[..., None])[..., 0] - x.logsumexp(-1)


def mean_logit(x):
    return x.logsumexp(-1) - (x.softmax(-1) * x).sum(-1)


def of_logs(x):
    y = x.log_softmax(-1)
    return -(y.exp() * y).sum(-1)


def log_of_each(x):
    p = x.softmax(-1)
    return -(p * p.log()).sum(-1)


def by_entr(x):
    return torch.special.entr(x.softmax(-1)).sum(-1)


def rows_first(x, target, reduction="mean"):
    terms = torch.nn.functional.kl_div(x, target, reduction="none")
    return terms if reduction == "none" else terms.sum(-1).mean()


def difference(x, target, reduction="mean"):
    terms = target * (target.log() - x)
    return terms if reduction == "none" else terms.sum() / (terms.numel() if reduction == "mean" else len(x))


def always_batchmean(x, target, reduction="mean"):
    return torch.nn.functional.kl_div(x, target, reduction="batchmean" if reduction == "mean" else reduction)


@pytest.mark.parametrize(
    ("op", "kernel", "keys", "words"),
    [
        ("token_log_probs", picked_minus_logsumexp, {}, "adds the maximum back"),
        ("entropy", mean_logit, {"usage": "no_grad"}, "computes logsumexp(x) - sum(p * x)"),
        ("entropy", of_logs, {}, "computes -sum(exp(y) * y)"),
        ("entropy", log_of_each, {}, "taking the log of each probability"),
        ("entropy", by_entr, {}, "taking the log of each probability"),
        ("kl_div", difference, {"reduction": "none"}, "computes q * (log q - x)"),
        ("kl_div", always_batchmean, {}, "divides by the size of the first axis"),
    ],
)
@pytest.mark.filterwarnings("ignore:reduction")
def test_another_formula_is_proven(op, kernel, keys, words):
    diagnosis = diagnosed(lab_of(**{op: kernel}), op, shape=[12, 40], **keys)

    assert diagnosis.evidence == "proven" and any(words in finding.candidate for finding in diagnosis.findings)


@pytest.mark.parametrize("op", ["token_log_probs", "entropy", "kl_div"])
@pytest.mark.filterwarnings("ignore:reduction")
def test_our_fast_kernels_are_proven(op):
    result = result_of(sides_of(), case(op, shape=[12, 23], **{"reduction": "none"} if op == "kl_div" else {}), "fast")

    assert (result.status, result.evidence) == ("mismatch", "proven")


@pytest.mark.parametrize(("entropy", "words"), [(mean_logit, "logsumexp(x) - sum(p * x)"), (of_logs, "exp(y) * y")])
def test_an_entropy_of_half_logits_in_float32_is_proven(entropy, words):
    lab = lab_of(entropy=lambda x: entropy(x.float()).to(x.dtype))

    diagnosis = diagnosed(lab, "entropy", shape=[8, 1000], dtype="bfloat16")

    assert diagnosis.evidence == "proven" and {"precision", "formula"} <= set(diagnosis.causes)
    assert any(words in finding.candidate for finding in diagnosis.findings)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_divergence_that_adds_up_each_row_first_is_proven(dtype):
    def batch(seed):
        x, target = torch.randn(2, 8, 4000, generator=torch.Generator().manual_seed(seed))
        return x.log_softmax(-1).to(dtype), target.softmax(-1).to(dtype)

    results = (zeroulp.compare(rows_first, "kl_div", *batch(seed), reduction="batchmean") for seed in range(20))
    result = next(result for result in results if result.status == "mismatch")

    assert result.evidence == "proven" and "adds up each row first" in result.message
    assert ("rounds the finished sum to bfloat16" in result.message) == (dtype == torch.bfloat16)
