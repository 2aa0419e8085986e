"""What may be called proven, and what may not."""

import re

import pytest
import torch
import torch.nn.functional as F

from benchmarks.diagnosis.plain_steps import fma, torch_exp
from benchmarks.diagnosis.random_programs import verdicts
from harness.arithmetic.orders import Kept, Lanes, Pairs
from harness.arithmetic.rescaling import Online
from harness.arithmetic.storing import pseudo_code_of
from harness.cases.inputs import inputs_of
from harness.diagnose.classify import diagnose
from harness.diagnose.families import model_of
from harness.diagnose.families.softmax.choices import BACKWARD_SUM
from harness.diagnose.lab import Lab
from harness.diagnose.samples import observe
from harness.diagnose.verify import Claim, prove
from harness.findings import Finding
from harness.ops.seeded import generate
from harness.report.plan import plan_of_fixes
from harness.sides.functional import FunctionalSide
from harness.store.results import Result
from tests.diagnose.pieces import NoMoreEvidence, with_backward
from tests.support import REFERENCE, ROOT, case, needs_avx2

pytestmark = needs_avx2


def lab_of(probe_budget=None, **functions):
    return Lab(FunctionalSide("cpu", functions, trusted=False), REFERENCE, probe_budget=probe_budget)


def diagnosed(lab, api, **keys):
    one = case(api, **keys)
    return diagnose(lab, lab.trial(one.call, inputs_of(one)))


def reversed_classes(x, dim):
    return F.log_softmax(x.flip(dim), dim).flip(dim)


def test_only_the_verifier_says_proven():
    says = re.compile(r'(?<![=!]= )"proven"(?![.])')
    sources = [*(ROOT / "harness/diagnose").rglob("*.py"), *(ROOT / "harness/ops").rglob("*.py")]

    assert [path.name for path in sources if says.search(re.sub(r'""".*?"""', "", path.read_text(), flags=re.S))] == [
        "verify.py"
    ]


def test_a_proof_names_what_differs_and_nothing_else():
    diagnosis = diagnosed(lab_of(log_softmax=reversed_classes), "log_softmax", shape=[9, 21])

    assert {(f.stage, f.cause, f.evidence) for f in diagnosis.findings} == {
        ("Sum over classes", "reduction_order", "proven"),
        ("Backward sum over classes", "reduction_order", "proven"),
    }
    assert [theirs.split()[0] for theirs, ours in pseudo_code_of(diagnosis.programs) if theirs != ours] == ["s", "t"]


def test_rows_that_no_probe_reaches_spoil_the_proof_and_are_named():
    def log_softmax(x, dim):
        y = x.softmax(dim).log()
        return torch.cat([y[:300], y[300:] * 2])

    diagnosis = diagnosed(lab_of(log_softmax=log_softmax), "log_softmax", shape=[400, 5])

    assert (diagnosis.causes, diagnosis.evidence) == (("semantics",), "indicated")
    assert "rows 300 to 399 of 400 and every class, which are 2 times the reference's" in str(diagnosis)


@pytest.mark.parametrize("values", ["normal", "large"])
def test_a_small_steady_factor_in_a_half_type_is_not_rounding(values):
    def softmax(x, dim):
        y = x.softmax(dim)
        return with_backward(y, y.detach(), lambda g, _: g * 1.04) if x.dtype == torch.bfloat16 else y

    diagnosis = diagnosed(lab_of(softmax=softmax), "softmax", shape=[12, 40], dtype="bfloat16", values=values)

    assert diagnosis.causes == ("semantics",) and diagnosis.findings[0].stage == "Backward pass"


def test_a_zero_padded_tile_is_told_about_padding():
    def softmax(x, dim):
        return F.pad(x, (0, -x.shape[1] % 16)).softmax(1)[:, : x.shape[1]]

    diagnosis = diagnosed(lab_of(softmax=softmax), "softmax", shape=[12, 21])

    assert (diagnosis.findings[0].stage, diagnosis.cause) == ("Padding", "semantics")


def test_a_smoothing_term_over_ignored_rows_is_told_about_those_rows():
    def cross_entropy(x, target, reduction="mean", label_smoothing=0.0):
        y = F.log_softmax(x, 1)
        uniform = getattr(torch, reduction, lambda terms: terms)(-y.sum(1))
        return (1 - label_smoothing) * F.nll_loss(y, target, reduction=reduction) + uniform * (
            label_smoothing / x.shape[1]
        )

    diagnosis = diagnosed(
        lab_of(cross_entropy=cross_entropy), "cross_entropy", shape=[20, 7], label_smoothing=0.1, reduction="sum"
    )

    assert (diagnosis.causes, diagnosis.evidence) == (("semantics",), "proven") and "only ignored rows" in str(
        diagnosis
    )


def test_an_online_sum_is_an_order_and_not_a_log():
    def log_softmax(x, dim):
        values, top, total = x.detach(), x.detach()[:, :1], 0
        for tile in values.split(16, 1):
            higher = torch.maximum(top, tile.amax(1, True))
            top, total = higher, total * (top - higher).exp() + (tile - higher).exp().sum(1, True)
        own = F.log_softmax(values, 1)
        y = (values - top) - total.log()
        return with_backward(x, y, lambda g, _: torch._log_softmax_backward_data(g, own, 1, own.dtype))

    diagnosis = diagnosed(lab_of(log_softmax=log_softmax), "log_softmax", shape=[40, 70])

    assert diagnosis.evidence == "proven" and "tiles of 16" in str(diagnosis) and "online" in str(diagnosis)


def test_a_wider_type_is_the_only_finding_even_on_a_long_row():
    lab = lab_of(
        cross_entropy=lambda x, target, reduction: F.cross_entropy(x.double(), target, reduction=reduction).float()
    )

    diagnosis = diagnosed(lab, "cross_entropy", shape=[6, 30000])

    assert [(f.stage, f.evidence) for f in diagnosis.findings] == [("Working precision", "proven")]


@pytest.mark.parametrize("budget", [0, 40, 400, None])
def test_the_budget_is_kept_and_stated_and_no_earlier_case_changes_the_answer(budget):
    rows = []

    def log_softmax(x, dim):
        rows.append(len(x))
        return reversed_classes(x, dim)

    one, fresh, used = case("log_softmax", shape=[9, 21]), *(lab_of(budget, log_softmax=log_softmax) for _ in range(2))
    trial = lab_of(log_softmax=reversed_classes).trial(one.call, inputs_of(one))
    first, asked = diagnose(fresh, trial), sum(rows)
    for shape in ([5, 40], [9, 21]):
        other = case("log_softmax", shape=shape, seed=1)
        diagnose(used, lab_of(log_softmax=reversed_classes).trial(other.call, inputs_of(other)))

    assert diagnose(used, trial) == first and asked <= (asked if budget is None else budget)
    assert (first.evidence == "proven") == (budget is None or budget >= 400)
    assert first.evidence != "proven" or f"asked for {asked:,} rows" in first.experiments[-1]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_random_kernels_get_their_planted_causes(dtype):
    found = list(verdicts(dtype, range(6)))

    assert not any(verdict.wrong for verdict in found) and sum(verdict.right for verdict in found) >= len(found) - 1 > 1


@pytest.mark.parametrize(
    "overworded",
    [
        Online(Lanes(4, Pairs())),
        Lanes(4, Pairs(), fused="all"),
        Kept(Online(Lanes(4, Pairs(), fused="all"), "local", fused=True)),
    ],
    ids=lambda order: order.words,
)
def test_a_proof_drops_the_words_of_an_order_that_its_bits_do_not_need(overworded):
    def log_softmax(x, dim):
        def backward(g, y):
            lanes = sum(g.split(4, 1))
            total = (lanes[:, :1] + lanes[:, 1:2]) + (lanes[:, 2:3] + lanes[:, 3:])
            return fma(-torch_exp(y), total, g)

        return with_backward(x, F.log_softmax(x.detach(), dim), backward)

    lab, one = lab_of(log_softmax=log_softmax), case("log_softmax", shape=[9, 40])
    model, trial = model_of(one.call), lab.trial(one.call, inputs_of(one))

    def claim(side, assignment):
        fresh = observe(lab, side, model, [generate(one.call, "normal", seed) for seed in range(7, 15)])
        return Claim(assignment, observe(lab, side, model, [trial.inputs]), [fresh], list)

    proof = prove(trial, claim(lab.candidate, {BACKWARD_SUM: overworded}), claim(lab.reference, {}), NoMoreEvidence())

    assert [finding.candidate for finding in proof.findings.values()] == ["adds in 4 lanes, then at distances 1 to 2"]


def test_the_plan_counts_a_case_once_all_its_replayed_findings_are_fixed():
    order, exp, seen = (Finding("formula", stage, "differs", evidence="proven") for stage in "abc")
    lists = [(order,), (order,), (order, exp), (exp._replace(evidence="indicated"),)]
    results = [
        Result(str(n), "", "", "fast", "mismatch", findings=f, programs=(("", ""),)) for n, f in enumerate(lists)
    ]

    plan = plan_of_fixes([*results, Result("4", "", "", "fast", "mismatch", findings=(seen,))])

    assert [(fix.finding.stage, len(fix.case_ids), fix.proven, fix.strict) for fix in plan] == [
        ("a", 3, 3, 2),
        ("b", 2, 1, 3),
        ("c", 1, 1, 3),
    ]


def test_a_rounding_before_a_tabled_function_is_still_named():
    (verdict,) = verdicts("float64", range(7024, 7025))

    assert verdict.kernel.faults.keys() >= {"narrow", "log"}
    assert verdict.right and "precision" in verdict.diagnosis.causes
