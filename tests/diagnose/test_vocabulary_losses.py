"""Smoothed and soft losses as people write them, on few and long rows."""

import pytest
import torch

import zeroulp
from harness.diagnose.draws import simpler_models
from harness.diagnose.families import model_of
from harness.diagnose.families.losses.choices import TERMS_SUM
from harness.diagnose.hints.rounding import _on_probes
from harness.diagnose.lab import Lab
from harness.sides.functional import FunctionalSide
from tests.support import REFERENCE, case, needs_avx2, result_of, sides_of

pytestmark = needs_avx2


def batch(rows, classes, dtype=torch.float32):
    generator = torch.Generator().manual_seed(1)
    x = 2 * torch.randn(rows, classes, generator=generator)
    return x.to(dtype), torch.randint(classes, (rows,), generator=generator)


def at(values, target):
    return values.gather(1, target.clamp(min=0)[:, None])[:, 0]


def reduced(losses, target, reduction):
    losses = losses * (target >= 0)
    return losses if reduction == "none" else losses.sum() / (1 if reduction == "sum" else (target >= 0).sum())


def by_logsumexp(x, target, reduction="mean", label_smoothing=0.0):
    lse = x.logsumexp(1)
    losses = lse - at(x, target)
    if label_smoothing:
        losses = losses * (1 - label_smoothing) + (lse - x.mean(1)) * label_smoothing
    return reduced(losses, target, reduction)


def by_shifted_logits(x, target, reduction="mean", label_smoothing=0.0):
    z = x - x.amax(1, keepdim=True).detach()
    log_sum = z.exp().sum(1).log()
    losses = log_sum - at(z, target)
    if label_smoothing:
        losses = (1 - label_smoothing) * losses + label_smoothing * (log_sum - z.mean(1))
    return reduced(losses, target, reduction)


@pytest.mark.parametrize(
    ("loss", "words"), [(by_logsumexp, "logsumexp less a mean"), (by_shifted_logits, "mean of the shifted logits")]
)
def test_autograd_through_a_logsumexp_with_smoothing_is_proven(loss, words):
    result = zeroulp.compare(loss, "cross_entropy", *batch(24, 100), reduction="none", label_smoothing=0.1)

    assert result.evidence == "proven"
    assert words in result.message and "differentiates logsumexp, the label's logit" in result.message


def by_logs_of_the_softmax(x, target, reduction="mean", label_smoothing=0.0):
    losses = -at(x.log_softmax(1), target)
    if label_smoothing:
        losses = (1 - label_smoothing) * losses - label_smoothing * x.softmax(1).log().mean(1)
    return reduced(losses, target, reduction)


def test_smoothing_with_the_log_of_each_probability_is_proven():
    options = {"reduction": "none", "label_smoothing": 0.1, "forward_only": True}

    result = zeroulp.compare(by_logs_of_the_softmax, "cross_entropy", *batch(64, 100), **options)

    assert result.evidence == "proven" and "a mean of log(softmax)" in result.message


@pytest.mark.parametrize(("mass", "is_right"), [(1.0, True), (0.8, False)])
@pytest.mark.parametrize(("shifts", "words"), [(False, "logsumexp - sum(target * x)"), (True, "log(sum) - sum(")])
def test_a_soft_loss_that_takes_the_label_to_sum_to_1_is_wrong_only_where_it_does_not(shifts, words, mass, is_right):
    def loss(x, target, reduction="none"):
        z = x - x.amax(1, keepdim=True).detach() if shifts else x
        return z.logsumexp(1) - ((z * target).sum(1) if target.is_floating_point() else at(z, target))

    x, _ = batch(24, 100)
    result = zeroulp.compare(loss, "cross_entropy", x, x.roll(1, 0).softmax(1) * mass, reduction="none")

    assert result.evidence == "proven" and words in result.message
    assert ("semantics" not in result.causes) == is_right


def softmax_first(x):
    p = x.softmax(-1)
    return x.logsumexp(-1) - (p * x).sum(-1)


def logsumexp_first(x):
    return x.logsumexp(-1) - (x.softmax(-1) * x).sum(-1)


@pytest.mark.parametrize("entropy", [softmax_first, logsumexp_first])
def test_an_entropy_is_proven_whichever_of_its_parts_is_computed_first(entropy):
    assert zeroulp.compare(entropy, "entropy", batch(24, 100)[0]).evidence == "proven"


def minus_the_label(x, target, reduction="mean", label_smoothing=0.0):
    """Its gradient is right wherever the label sums to 1."""
    q = target if target.is_floating_point() else torch.zeros_like(x).scatter(1, target.clamp(min=0)[:, None], 1)
    q = q * (1 - label_smoothing) + label_smoothing / x.shape[1]
    kept = torch.ones(len(x)) if target.is_floating_point() else target >= 0
    if reduction != "none":
        raise zeroulp.Unsupported("only row losses")
    return -(q * x.log_softmax(1)).sum(1) * kept, lambda g: (x.softmax(1) - q) * (g * kept)[:, None]


def test_the_drift_of_pytorchs_long_sum_is_not_taken_for_another_function():
    """PyTorch adds 128,256 equal shares to find that the label sums to 1, and ends far from it."""
    x, options = batch(2, 128_256)[0], {"reduction": "none", "label_smoothing": 0.1}
    x[:, 5] = 14

    result = zeroulp.compare(minus_the_label, "cross_entropy", x, torch.tensor([0, 1]), **options)

    assert result.closer == "candidate" and result.findings and "semantics" not in result.causes


def test_the_same_gradient_is_another_function_where_the_label_does_not_sum_to_1():
    x, _ = batch(12, 50)

    result = zeroulp.compare(minus_the_label, "cross_entropy", x, 2 * x.flip(0).softmax(1), reduction="none")

    assert result.cause == "semantics" and "only if the label sums to 1" in result.message


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        {"shape": [2, 128_256], "dtype": "bfloat16", "label_smoothing": 0.1},
        {"shape": [2, 32_001], "dtype": "bfloat16", "label": "soft"},
    ],
    ids=["smoothed", "soft"],
)
def test_a_fused_online_loss_is_proven_at_vocabulary_size(keys):
    result = result_of(sides_of(), case(**keys), "fast")

    assert result.evidence == "proven" and "only if the label sums to 1" not in result.message


def test_a_difference_that_only_the_gradient_shows_is_named_from_the_loss_on_other_inputs():
    def in_chunks(x, target, reduction):
        lse = torch.stack([chunk.logsumexp(1) for chunk in x.split(64, 1)], 1).logsumexp(1)
        return reduced(lse - at(x, target), target, reduction)

    x, target = batch(32, 256)
    losses = in_chunks(x, target, "none"), torch.nn.functional.cross_entropy(x, target, reduction="none")
    agreeing = torch.eq(*losses)

    result = zeroulp.compare(in_chunks, "cross_entropy", x[agreeing], target[agreeing], reduction="none")

    assert result.evidence == "indicated" and {finding.outputs for finding in result.findings} == {("grad",)}


@pytest.mark.parametrize(("scale", "flip", "shows"), [(1, True, True), (1 + 2**-22, False, False)])
def test_the_probe_of_a_rows_terms_shows_their_order_and_not_their_values(scale, flip, shows):
    def cross_entropy(x, target, reduction):
        terms = -scale * x.log_softmax(1) * target
        return terms.flip(1).sum(1) if flip else terms.sum(1)

    lab = Lab(FunctionalSide("cpu", {"cross_entropy": cross_entropy}, trusted=False), REFERENCE)
    model = model_of(case(shape=[4, 5000], label="soft", reduction="none", gradients="none").call)

    assert (TERMS_SUM in _on_probes(lab, model)) == shows


def test_a_soft_loss_is_not_first_tried_with_labels_that_a_gpu_adds_by_atomics():
    model = model_of(case(shape=[50, 4, 2], axis=1, label="soft").call)

    def atomics_among(lab):
        return any(each.call.instability(cuda=True) == "atomics" for each in simpler_models(lab, model))

    assert atomics_among(sides_of().labs["fast"])
    assert not atomics_among(sides_of(reference="torch-cuda", modes=("fast",)).labs["fast"])
