"""Each way in which a worse candidate might pass its baseline, and each change that must stay green."""

import json
from math import inf
from pathlib import Path

import pytest

from tests.report.runs import CRASH, PASS, case_id, measured, residual, stored_run
from tests.support import line, write

BASELINE = Path("baseline.json")
ACCEPTED = measured(loss=2, grad=4)
TOLERATED = measured(status="within_tolerance", loss=2, grad=4)
RAISES, SKIPPED = {"status": "candidate_error"}, {"status": "skipped"}
OTHER_SHAPE = {"status": "mismatch", "cause": "shape_or_dtype", "causes": "shape_or_dtype"}
NAN = measured("non_finite", loss=inf, grad=4) | {"max_ulp": inf, "closer": "reference"}
RACE = residual("race", max_ulp=0)
STRIDED = line(2).replace('"float32")', '"float32",is_contiguous=False,strides=[1, 2])')


def marked(result, mark="processor"):
    return result | {"unstable": mark, "unstable_ulp": 2 if mark == "contraction" else 0}


def to_format_1():
    fields = json.loads(BASELINE.read_text()) | {"format": 1}
    for modes in fields["environments"].values():
        accepted = modes["compatible"]["accepted"]
        accepted |= {i: {"status": was["status"], "cause": was["cause"]} for i, was in accepted.items()}
    BASELINE.write_text(json.dumps(fields))


@pytest.fixture
def gate(zeroulp):
    def judge(before, after, status, old=False, case=2):
        """The gate's words on one case that changes, beside one that passes."""
        zeroulp("gate", stored_run("before", {1: PASS, 2: before}), "--baseline", BASELINE, "--update")
        if old:
            to_format_1()
        zeroulp("gate", "before", "--baseline", BASELINE)
        run = stored_run("after", {1: PASS} | ({case: after} if after else {}))
        return zeroulp("gate", run, "--baseline", BASELINE, status=status).out

    return judge


WORSE_IN_ANY_FORMAT = {
    "a huge error": (ACCEPTED, measured("semantics", loss=4.9e7, grad=4), "loss: the error"),
    "a huge error, undiagnosed": (ACCEPTED, measured("", loss=2, grad=8000), "grad: the error"),
    "a huge error, called rounding": (ACCEPTED, measured(loss=4.9e7, grad=4), "loss: the error"),
    "a narrower type": (ACCEPTED, measured("precision", loss=5000, grad=4), "loss: the error"),
    "NaN": (ACCEPTED, NAN, "turned non-finite"),
    "NaN on top of a fault": (measured("semantics", loss=1e6, grad=4), NAN, "turned non-finite"),
    "NaN in a run of format 1": (residual(), residual(max_ulp=inf) | {"closer": "reference"}, "turned non-finite"),
    "out of tolerance": (TOLERATED, ACCEPTED, "left their tolerance"),
    "raises": (ACCEPTED, RAISES, "now raise"),
    "declined": (ACCEPTED, SKIPPED, "no longer compared"),
    "the reference raises": (ACCEPTED, {"status": "reference_error"}, "no longer compared"),
    "dropped from the sweep": (ACCEPTED, None, "accepted residuals that are no longer in the run"),
    "another shape": (ACCEPTED, OTHER_SHAPE, "new fault"),
    "a race": (measured("", loss=2), RACE, "new fault"),
    "an error becomes a silent NaN": (RAISES, NAN, "now give a wrong answer"),
    "an error becomes a crash": (RAISES, CRASH, "new crashes"),
    "a pass is newly marked": (PASS, marked(PASS, "contraction"), "became unstable"),
    "a new mark excuses nothing": (PASS, marked(measured(loss=1), "contraction"), "stopped passing"),
    "unstable raises": (marked(PASS), marked(RAISES), "stopped passing"),
    "unstable is declined": (marked(PASS), marked(SKIPPED), "stopped passing"),
    "unstable is dropped": (marked(PASS), None, "no longer in the run"),
    "unstable has another shape": (marked(PASS), marked(OTHER_SHAPE), "further than their mark explains"),
    "unstable is NaN": (marked(PASS, "atomics"), marked(NAN, "atomics"), "further than their mark explains"),
    "unstable is far off": (marked(PASS), marked(measured(loss=4)), "processor explains 3"),
    "atomics is far off": (marked(PASS, "atomics"), marked(measured(loss=19), "atomics"), "atomics explains 18"),
    "unstable is far off in a run of format 1": (marked(PASS), marked(residual(max_ulp=5)), "explains 2 ULP"),
    "beyond contraction": (marked(PASS, "contraction"), marked(ACCEPTED | {"max_ulp": 3}, "contraction"), "2 ULP"),
    "unstable has a race": (marked(PASS), marked(RACE), "stopped passing"),
    "the mark is gone": (marked(PASS, "contraction"), measured(loss=1), "stopped passing"),
}
WORSE = {
    "doubled": (ACCEPTED, measured(loss=2, grad=8.1), "grad: the error was 4 epsilons, and is now 8.1 epsilons."),
    "doubled behind a larger error": (ACCEPTED, measured(loss=4.1, grad=1), "more than doubled"),
    "doubled within tolerance": (TOLERATED, measured(status="within_tolerance", loss=9, grad=4), "more than doubled"),
    "doubled below the reference's": (ACCEPTED, measured(loss=9, grad=4, reference=400), "more than doubled"),
    "doubled behind a NaN": (NAN, NAN | {"errors": measured(loss=inf, grad=9)["errors"]}, "more than doubled"),
    "doubled behind a new mark": (measured(loss=1), marked(measured(loss=3), "contraction"), "more than doubled"),
    "doubled beyond a mark": (marked(ACCEPTED), marked(measured(loss=6.1, grad=4)), "more than doubled"),
    "doubled in a run of format 1": (residual(max_ulp=4), residual(max_ulp=9), "was 4 ULP off, and is now 9"),
    "NaN spreads": (NAN, NAN | {"mismatched": 21}, "10 elements differed, and now 21 do"),
    "a gradient is gone": (ACCEPTED, measured(loss=2), "grad is no longer compared"),
}
NO_WORSE = {
    "twice the error": (ACCEPTED, measured(loss=4, grad=8)),
    "more accurate, and further from PyTorch": (ACCEPTED, measured(loss=0.5, grad=0.5, mismatched=99) | {"max_ulp": 9}),
    "a lucky rounding is lost": (measured(loss=0.01), measured(loss=1.9)),
    "one output is aligned": (ACCEPTED, measured(loss=30, grad=4, reference=30)),
    "the same NaN": (NAN, NAN),
    "NaN is mended": (NAN, ACCEPTED),
    "PyTorch's NaN is not copied": (ACCEPTED, measured("non_finite", inf, loss=1, grad=1) | {"max_ulp": inf}),
    "the same narrow type": (measured("precision", loss=5000), measured("precision", loss=5000)),
    "into tolerance": (ACCEPTED, TOLERATED),
    "it passes": (ACCEPTED, PASS),
    "an error is mended": (RAISES, ACCEPTED),
    "a shape is mended": (OTHER_SHAPE, ACCEPTED),
    "a race is mended": (RACE, ACCEPTED | {"max_ulp": 9}),
    "a new operation": (SKIPPED, ACCEPTED),
    "a skipped case is dropped": (SKIPPED, None),
    "another processor": (marked(PASS), marked(measured(loss=3))),
    "another order of atomics": (marked(PASS, "atomics"), marked(measured(loss=18), "atomics")),
    "another contraction": (marked(PASS, "contraction"), marked(measured(loss=5), "contraction")),
}


@pytest.mark.parametrize("old", [False, True], ids=["this format", "format 1"])
@pytest.mark.parametrize("change", WORSE_IN_ANY_FORMAT)
def test_a_worse_result_fails_a_baseline_of_either_format(gate, change, old):
    before, after, words = WORSE_IN_ANY_FORMAT[change]

    out = gate(before, after, 1, old)

    assert words in out and case_id(2) in out


@pytest.mark.parametrize("change", WORSE)
def test_an_error_may_not_more_than_double(gate, change):
    before, after, words = WORSE[change]

    assert words in gate(before, after, 1)


@pytest.mark.parametrize("old", [False, True], ids=["this format", "format 1"])
@pytest.mark.parametrize("change", NO_WORSE)
def test_a_result_that_is_no_worse_passes(gate, change, old):
    gate(*NO_WORSE[change], 0, old)


def test_a_half_type_has_less_room_for_luck(zeroulp):
    half = line(dtype="bfloat16")
    zeroulp("gate", stored_run("before", {half: measured(loss=0.5)}), "--baseline", BASELINE, "--update")

    zeroulp("gate", stored_run("after", {half: measured(loss=1.1)}), "--baseline", BASELINE, status=1)


def test_a_baseline_without_errors_says_what_it_cannot_see(gate):
    assert "holds no errors for 1 accepted residual" in gate(ACCEPTED, ACCEPTED, 0, old=True)


@pytest.mark.parametrize(("before", "after", "status"), [(PASS, PASS, 0), (ACCEPTED, ACCEPTED, 0), (PASS, NAN, 1)])
def test_a_line_with_strides_is_the_case_that_format_1_took_it_for(gate, before, after, status):
    out = gate(before, after, status, old=True, case=STRIDED)

    assert "no longer in the run" not in out and "new " not in out


def test_a_baseline_has_one_line_for_each_case_and_keeps_an_infinite_error(gate):
    gate(NAN, NAN, 0)

    (entry,) = (text for text in BASELINE.read_text().splitlines() if case_id(2) in text)
    assert json.loads(f"{{{entry}}}")[case_id(2)]["errors"] == {"loss": "inf", "grad": 4}


@pytest.mark.slow
def test_a_real_kernel_may_improve_but_not_drift_or_drop_its_gradient(zeroulp):
    def run(name, body, arrays="torch"):
        module = write(f"{name}.py", f"import torch\nARRAYS = {arrays!r}\ndef softmax(x, dim):\n    {body}\n")
        case = 'paddle.nn.functional.softmax(Tensor([8, 300],"float32"), )'
        zeroulp("run", "--case", case, "--candidate", module, "--no-diagnose", "--workers", 1, "--out", name)
        return name

    zeroulp("gate", run("plain", "return x.exp() / x.exp().sum(dim, True)"), "--baseline", BASELINE, "--update")
    wide = run("wide", "return x.double().softmax(dim).float()")
    drifted = run("drifted", "return x.softmax(dim) * 1.00001")
    forward = run("forward", "return torch.tensor(x).softmax(dim).numpy()", "numpy")

    zeroulp("gate", wide, "--baseline", BASELINE, "--max-error", 0.5, "--as-accurate", 1)
    assert "more than doubled" in zeroulp("gate", drifted, "--baseline", BASELINE, status=1).out
    assert "forward only" in zeroulp("gate", forward, "--baseline", BASELINE, status=1).out
