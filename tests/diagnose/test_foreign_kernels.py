"""Kernels as other projects write them: with fewer options than PyTorch's, other formulas, and faults near rounding."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import zeroulp
from benchmarks.diagnosis.random_programs import verdicts
from tests.diagnose.pieces import shifted, with_backward
from tests.diagnose.test_proofs import diagnosed, lab_of
from tests.support import needs_avx2

pytestmark = needs_avx2


def stages(diagnosis):
    return {finding.stage: finding.candidate for finding in diagnosis.findings}


def late_losses(x, target):
    return x.logsumexp(1) - x.gather(1, target[:, None])[:, 0]


def only_a_mean(x, target, reduction="mean"):
    if reduction != "mean":
        raise zeroulp.Unsupported("only the mean")
    kept = target != -100
    return (late_losses(x, target * kept) * kept).sum() / kept.sum()


def only_soft_labels(x, target, reduction="mean"):
    if reduction != "mean" or not target.is_floating_point():
        raise zeroulp.Unsupported("only the mean over soft labels")
    return -(target * (x - x.logsumexp(1, True))).sum(1).sum() / len(x)


@pytest.mark.parametrize(("kernel", "label"), [(only_a_mean, "hard"), (only_soft_labels, "soft")])
def test_a_kernel_that_gives_only_a_mean_is_read_row_by_row(kernel, label):
    diagnosis = diagnosed(lab_of(cross_entropy=kernel), "cross_entropy", shape=[20, 133], label=label)

    assert diagnosis.evidence == "proven" and "adds the maximum back" in stages(diagnosis)["Log-probabilities"]


def test_a_kernel_that_knows_no_ignored_rows_is_proven_on_a_case_without_any():
    def cross_entropy(x, target, reduction="mean"):
        return getattr(torch, reduction, lambda losses: losses)(late_losses(x, target))

    diagnosis = diagnosed(lab_of(cross_entropy=cross_entropy), "cross_entropy", shape=[20, 30], values="none_ignored")

    assert diagnosis.evidence == "proven" and "semantics" not in diagnosis.causes


def with_torchs_backward(forward):
    def log_softmax(x, dim):
        own = F.log_softmax(x.detach(), dim)
        return with_backward(x, forward(x.detach()), lambda g, _: torch._log_softmax_backward_data(g, own, 1, g.dtype))

    return log_softmax


def by_log1p(x):
    z = shifted(x, 1)
    return z - z.exp().scatter(1, x.argmax(1, True), 0).sum(1, True).log1p()


def by_tile_logs(x):
    return x - torch.cat([tile.logsumexp(1, True) for tile in x.split(32, 1)], 1).logsumexp(1, True)


def by_a_wide_sum(x):
    z = shifted(x, 1)
    return z - z.exp().double().sum(1, True).log().to(x.dtype)


def by_lanes_with_their_own_maxima(x):
    lanes = F.pad(x, (0, -x.shape[1] % 8), value=-math.inf).unflatten(1, (-1, 8))
    maxima, top = lanes.amax(1), x.amax(1, True)
    sums = sum((lanes - maxima[:, None]).exp().unbind(1)) * (maxima - top).exp()
    return (x - top) - sum(sums.split(1, 1)).log()


@pytest.mark.parametrize(
    ("forward", "words"),
    [
        (by_log1p, "takes log1p"),
        (by_tile_logs, "the tiles' logsumexps then meet by a second logsumexp"),
        (by_a_wide_sum, "keeps the sum that wide"),
        (by_lanes_with_their_own_maxima, "each lane from its own maximum"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_other_ways_to_the_log_of_a_sum_are_proven(forward, words):
    diagnosis = diagnosed(lab_of(log_softmax=with_torchs_backward(forward)), "log_softmax", shape=[24, 100])

    assert diagnosis.evidence == "proven" and words in str(diagnosis)


def test_counting_tied_maxima_once_is_not_proven_to_be_log1p():
    def once(x):
        z = shifted(x, 1)
        return z - z.exp().masked_fill(z == 0, 0).sum(1, True).log1p()

    result = zeroulp.compare(with_torchs_backward(once), "log_softmax", torch.arange(60.0).reshape(6, 10) // 2, dim=1)

    assert result.cause == "semantics"


def test_an_exp_that_the_loss_hides_is_still_named_rightly():
    def cross_entropy(x, target, reduction):
        return late_losses(x, target)

    keys = {"shape": [37, 40], "dtype": "float64", "reduction": "none", "values": "none_ignored"}
    diagnosis = diagnosed(lab_of(cross_entropy=cross_entropy), "cross_entropy", **keys)

    exps = {deed for stage, deed in stages(diagnosis).items() if stage.startswith("Exponential")}
    assert diagnosis.evidence == "proven" and exps == {"uses the exp of torch.exp"}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_mistyped_constant_is_not_proven_to_be_another_exp(dtype):
    def softmax(x, dim):
        e = torch.exp2(shifted(x, dim) * 1.4427)
        return e / e.sum(dim, True)

    diagnosis = diagnosed(lab_of(softmax=softmax), "softmax", shape=[16, 64], dtype=dtype)

    assert (diagnosis.causes, diagnosis.evidence) == (("semantics",), "indicated")


def test_a_steady_error_of_a_few_ulp_is_another_function():
    def cross_entropy(x, target, reduction):
        total = F.cross_entropy(x, target, reduction="sum" if reduction == "mean" else reduction)
        return total / ((target != -100).sum().to(x.dtype) + 1e-5) if reduction == "mean" else total

    diagnosis = diagnosed(lab_of(cross_entropy=cross_entropy), "cross_entropy", shape=[20, 7])

    assert (diagnosis.causes, diagnosis.evidence) == (("semantics",), "indicated")
    assert "in float64" in diagnosis.findings[0].experiment and diagnosis.findings[0].stage == "Reduction"


def test_a_float64_path_that_rounds_to_float32_is_no_evidence_of_another_function():
    def softmax(x, dim):
        e = shifted(x.float(), dim).exp()
        r = e.sum(dim, True).rsqrt().square()
        return (e * (r * (2 - e.sum(dim, True) * r))).to(x.dtype)

    diagnosis = diagnosed(lab_of(2000, softmax=softmax), "softmax", shape=[9, 17])

    assert diagnosis.evidence != "proven" and "semantics" not in diagnosis.causes


def test_one_row_that_is_a_little_off_is_found():
    def log_softmax(x, dim):
        y = F.log_softmax(x, dim)
        return torch.cat([y[:-1], y[-1:] * (1 + 2.0**-19)]) if len(x) == 9 else y

    diagnosis = diagnosed(lab_of(log_softmax=log_softmax), "log_softmax", shape=[9, 17])

    assert (diagnosis.causes, diagnosis.evidence) == (("semantics",), "indicated") and "row 8 of 9" in str(diagnosis)


def test_a_poor_log_is_not_blamed_on_exp():
    def forward(x):
        total = shifted(x, 1).exp().sum(1, True)
        return shifted(x, 1) - torch.from_numpy(np.log(total.numpy() ** 3) / 3)

    diagnosis = diagnosed(lab_of(3000, log_softmax=with_torchs_backward(forward)), "log_softmax", shape=[9, 17])

    assert diagnosis.evidence == "indicated" and "Logarithm" in stages(diagnosis)
    assert "Exponentials" not in stages(diagnosis)


@pytest.mark.parametrize(
    ("blend", "evidence"),
    [
        (lambda loss, mean: loss + 0.1 * (mean - loss), "proven"),
        (lambda loss, mean: (9 * loss + mean) / 10, "indicated"),
    ],
    ids=["known", "unknown"],
)
def test_another_way_to_smooth_is_a_formula(blend, evidence):
    def cross_entropy(x, target, reduction, label_smoothing=0.0):
        y = F.log_softmax(x, 1)
        loss = F.nll_loss(y, target, reduction="none")
        return blend(loss, -y.mean(1)) * (target != -100) if label_smoothing else loss

    keys = {"shape": [20, 12], "reduction": "none", "label_smoothing": 0.1}
    diagnosis = diagnosed(lab_of(cross_entropy=cross_entropy), "cross_entropy", **keys)

    assert (diagnosis.cause, diagnosis.evidence) == ("formula", evidence)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "faults"),
    [
        (20068, {"class_tree", "log"}),
        (30012, {"exp", "log"}),
        (20013, {"batch_tree", "narrow"}),
        (30144, {"wide_sum", "log"}),
    ],
    ids=[
        "a tree behind a poor log",
        "two tables",
        "a batch's tree behind a rounded sum",
        "a wide sum is not a wide kernel",
    ],
)
def test_one_unknown_does_not_hide_another(seed, faults):
    (verdict,) = verdicts("float32", range(seed, seed + 1))

    assert verdict.kernel.faults.keys() >= faults and verdict.right


def test_a_wide_kernel_is_told_of_the_one_value_that_it_stores_narrow():
    def log_softmax(x, dim):
        y = F.log_softmax(x.detach().double(), dim).to(x.dtype)
        return with_backward(x, y, lambda g, y: (g - y.double().exp() * g.double().sum(1, True)).to(g.dtype))

    diagnosis = diagnosed(lab_of(log_softmax=log_softmax), "log_softmax", shape=[9, 40])

    assert diagnosis.evidence == "proven"
    assert stages(diagnosis) == {
        "Working precision": "computes in float64",
        "Log-probabilities": "rounds them to float32",
    }


def test_a_kernel_that_narrows_float64_is_not_told_that_its_float32_result_is_float32():
    def forward(x):
        z = shifted(x.float(), 1)
        return (z - z.exp().sum(1, True).log() - 2.0**-19 * z.sin()).to(x.dtype)

    diagnosis = diagnosed(lab_of(3000, log_softmax=with_torchs_backward(forward)), "log_softmax", shape=[9, 17])

    assert "only values that float32 holds" not in str(diagnosis)
