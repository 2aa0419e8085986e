"""A sentence is said only with enough evidence, and only as far as that evidence tells kernels apart."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import zeroulp
from benchmarks.diagnosis.small_cases import verdicts
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.library_orders import NumpySum
from harness.arithmetic.orders import Lanes
from harness.diagnose.counting import ENOUGH
from harness.diagnose.families import model_of
from harness.diagnose.families.reductions.choices import ORDER
from harness.diagnose.families.softmax.choices import EXP, LOG
from harness.diagnose.lab import Lab
from harness.diagnose.samples import observe
from harness.diagnose.verify import Claim, Contest, prove
from harness.ops.seeded import generate
from harness.sides.functional import FunctionalSide
from tests.diagnose.pieces import NoMoreEvidence, with_backward
from tests.support import REFERENCE, case, needs_avx2

pytestmark = needs_avx2


def normal(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def numpy_sum(x, dim, keepdim=False):
    return torch.from_numpy(x.numpy().sum(-1))


def claims_about_a_sum(order, draws):
    """That a side which adds as NumPy does adds in `order`, with the case and the fresh draws on which that fits."""
    call = case("sum", shape=[1, 40], axis=-1, gradients="none").call
    lab, model = Lab(FunctionalSide("cpu", {"sum": numpy_sum}, trusted=False), REFERENCE), model_of(call)
    program, inputs = model.program({ORDER: order}, ["out"]), (generate(call, "normal", seed) for seed in range(10**4))
    fitting = (
        x for x in inputs if lab.trial(call, x).failing and observe(lab, lab.candidate, model, [x]).is_given_by(program)
    )
    first, *fresh = (next(fitting) for _ in range(1 + draws))
    sides = (lab.candidate, {ORDER: order}), (lab.reference, {})
    claims = [
        Claim(a, observe(lab, side, model, [first]), [observe(lab, side, model, fresh)], list) for side, a in sides
    ]
    return lab.trial(call, first), claims


@pytest.mark.parametrize("draws", [ENOUGH - 1, ENOUGH])
def test_a_choice_is_named_only_once_it_has_decided_enough_fresh_results(draws):
    trial, claims = claims_about_a_sum(NumpySum(), draws)

    proof = prove(trial, *claims, NoMoreEvidence())

    assert (proof.is_complete, len(proof.findings)) == ((True, 1) if draws == ENOUGH else (False, 0))


@pytest.mark.parametrize(
    ("choice", "true", "wrong"),
    [
        (ORDER, NumpySum(), Lanes(16)),
        (EXP, FUNCTIONS["numpy.exp"], FUNCTIONS["cuda.__expf"]),
        (LOG, FUNCTIONS["numpy.log"], FUNCTIONS["numpy.log2"]),
    ],
    ids=["order", "exp", "log"],
)
def test_a_wrong_choice_wins_about_half_of_its_contests_at_most(choice, true, wrong):
    """The stated chance of an accidental fit, one in 2 ** ENOUGH, rests on this."""
    model = model_of(case("logsumexp", shape=[4000, 40], axis=-1, gradients="none").call)
    rng = np.random.default_rng(0)
    draw = model.sharpened(choice, generate(model.call, "normal", 0), 1, rng)
    sample = observe(Lab(REFERENCE, REFERENCE), REFERENCE, model, [draw])
    side, named, rival = (
        sample.replay(model.program(a, ["out"]))["out"] for a in ({choice: true}, {choice: wrong}, {})
    )

    contested = named != rival

    assert contested.sum() > 200 and (side == named)[contested].mean() < 0.55


def test_one_other_sum_counts_once_however_long_its_row():
    model = model_of(case("softmax", shape=[3, 3000], gradients="none").call)
    sample = observe(Lab(REFERENCE, REFERENCE), REFERENCE, model, [generate(model.call, "normal", 0)])
    claim, order = (
        Claim({}, sample, [sample], list),
        next(c for c in model.program({}, ["out"]).decisions if c.kind == "order"),
    )

    assert ENOUGH - 3 <= Contest(claim, order, Lanes(1)).missing < ENOUGH
    assert Contest(claim, EXP, FUNCTIONS["numpy.exp"]).missing == 0  # each exponential is a result of its own


@pytest.mark.parametrize("classes", [10, 1000])
def test_a_logsumexp_by_log1p_is_told_so_on_four_rows(classes):
    def logsumexp(x, dim):
        top = x.max(dim, keepdims=True)
        return np.log1p(np.exp(np.where(x == top, -np.inf, x) - top).sum(dim)) + top.squeeze(dim)

    results = (
        zeroulp.compare(logsumexp, "logsumexp", normal(4, classes, seed=s), -1, arrays="numpy") for s in range(40)
    )
    result = next(each for each in results if each.status == "mismatch")

    true = {"uses NumPy's exp", "adds in numpy.sum's order", "leaves the maximum's 1 out of the sum, and takes log1p"}
    assert result.evidence == "proven" and {finding.candidate for finding in result.findings} <= true


@pytest.mark.slow
def test_small_cases_of_known_arithmetic_get_no_false_sentence():
    found = list(verdicts(range(1, 9)))

    assert [each.false for each in found if each.false] == [] and any(each.diagnosis.findings for each in found)


@pytest.mark.parametrize("seed", [7448, 23148, 23170])
def test_an_exp_that_has_a_known_ones_bits_on_only_a_part_of_its_range_is_not_given_its_name(seed):
    (verdict,) = verdicts([seed])

    assert verdict.kernel.exp == "expm1" and verdict.false == []


def test_a_float32_total_in_a_float64_kernel_is_no_difference_from_a_float32_kernels():
    (verdict,) = verdicts([3502])

    assert verdict.diagnosis.evidence == "proven"
    assert [finding.candidate for finding in verdict.diagnosis.findings] == ["computes in float64"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [3191, 3392])
def test_a_probe_names_no_order_where_two_terms_differ_as_often(seed):
    """These kernels round every step to a half type, and take log1p of the other terms' sum."""
    (verdict,) = verdicts([seed])

    assert "reduction_order" not in [finding.cause for finding in verdict.diagnosis.findings]


@pytest.mark.parametrize("ignores_a_row", [False, True])
def test_a_mean_is_told_of_ignored_rows_only_where_there_are_some(ignores_a_row):
    def cross_entropy(x, target, weight=None, reduction="mean"):
        losses = F.cross_entropy(x, target, weight, reduction="none")
        return losses if reduction == "none" else losses.sum() / ((target != -100).sum() if reduction == "mean" else 1)

    target = torch.tensor([3, -100 if ignores_a_row else 0, 7, 1, 2, 9])

    first = zeroulp.compare(cross_entropy, "cross_entropy", normal(6, 10), target, normal(10).abs() + 1).findings[0]

    expected = (
        "divides by the number of kept rows, not by their weight" if ignores_a_row else "divides by the number of rows"
    )
    assert (first.candidate, first.evidence) == (expected, "proven") and ("ignored" in first.sentence) == ignores_a_row


@pytest.mark.parametrize(
    ("own", "deed"),
    [(1e-10, "uses 1e-10 in place of the call's"), (3e-11, "computes another function"), (0, "leaves it out")],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_tiny_epsilon_is_not_taken_for_none(own, deed, dtype):
    def rms_norm(x, normalized_shape, weight=None, eps=None):
        return F.rms_norm(x, normalized_shape, weight, own)

    result = zeroulp.compare(rms_norm, "rms_norm", normal(6, 40, dtype=dtype) / 16, (40,), eps=0.01)

    assert [finding.candidate for finding in result.findings] == [deed]


def test_one_running_sum_is_told_of_no_vectors():
    def softmax(x, dim):
        terms = np.exp(x - x.max(1, keepdims=True))
        return terms / terms.cumsum(1)[:, -1:]

    result = zeroulp.compare(softmax, "softmax", normal(8, 133), -1, arrays="numpy")

    assert [f.candidate for f in result.findings if f.cause == "reduction_order"] == ["adds first to last"]


def test_a_gradient_kept_in_half_is_not_told_of_its_loss():
    def cross_entropy(x, target, reduction):
        leaf = x.detach().requires_grad_()
        with torch.enable_grad():
            loss = F.cross_entropy(leaf, target, reduction=reduction)
        (kept,) = torch.autograd.grad(loss, leaf, torch.ones_like(loss))
        return with_backward(x, loss.detach(), lambda g, _: kept * g.reshape(-1, 1))

    result = zeroulp.compare(
        cross_entropy, "cross_entropy", normal(6, 40, dtype=torch.bfloat16), torch.arange(6), reduction="none"
    )

    assert [(f.stage[:13], f.outputs, f.evidence) for f in result.findings] == [("Backward pass", ("grad",), "proven")]


def test_a_wrong_gradient_beside_a_differing_result_is_not_put_down_to_the_backward_pass():
    def layer_norm(x, normalized_shape, eps):
        return (x.float() - x.float().mean(-1, keepdim=True)).mul(eps**-0.5).to(x.dtype)  # as if the variance were 0

    result = zeroulp.compare(layer_norm, "layer_norm", normal(6, 40, dtype=torch.bfloat16) / 1000, (40,), eps=1e-5)

    assert result.cause == "semantics" and "Backward pass" not in {finding.stage for finding in result.findings}


def test_a_softmax_that_rounds_every_step_is_no_order():
    def softmax(x, dim):
        terms = (x - x.amax(dim, keepdim=True)).exp()
        return terms * (1 / sum(tile.sum(1, keepdim=True) for tile in terms.split(7, 1)))

    result = zeroulp.compare(softmax, "softmax", normal(4, 100, dtype=torch.float16), -1, forward_only=True)

    assert {finding.cause for finding in result.findings} == {"precision"}


def test_a_formula_in_float64_that_no_program_has_is_no_order():
    def logsumexp(x, dim):
        return torch.logcumsumexp(x.double(), 1)[:, -1].float()

    results = (
        zeroulp.compare(logsumexp, "logsumexp", normal(4, 133, seed=s), -1, forward_only=True) for s in range(40)
    )

    assert {f.cause for f in next(each for each in results if each.status == "mismatch").findings} == {"precision"}


def test_one_row_of_three_with_a_larger_rounding_error_is_not_another_function():
    (verdict,) = verdicts([1288])

    assert verdict.kernel.shape[0] == 3 and "semantics" not in verdict.diagnosis.causes
