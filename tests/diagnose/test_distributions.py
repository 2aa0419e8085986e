"""token_log_probs, entropy and kl_div as reinforcement learning libraries write them."""

import pytest
import torch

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
