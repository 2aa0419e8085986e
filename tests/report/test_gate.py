import json
from pathlib import Path

import pytest

from tests.report.runs import CRASH, PASS, case_id, measured, residual, stored_run

BEFORE = {1: PASS, 2: PASS, 3: residual("formula"), 4: PASS | {"unstable": "processor"}}
BASELINE = Path("baseline.json")


@pytest.fixture
def gate(zeroulp):
    zeroulp("gate", stored_run("before", BEFORE), "--baseline", BASELINE, "--update")

    def judge(results, *options, status, **run):
        return zeroulp("gate", stored_run("after", results, **run), "--baseline", BASELINE, *options, status=status).out

    return judge


def test_a_baseline_holds_counts_passing_ids_and_accepted_causes(gate):
    (modes,) = json.loads(BASELINE.read_text())["environments"].values()

    assert modes["compatible"] == {
        "strict_pass": 2,
        "passing": sorted([case_id(1), case_id(2)]),
        "accepted": {case_id(3): {"status": "mismatch", "cause": "formula", "max_ulp": 1}},
        "unstable": [case_id(4)],
    }
    assert "Gate passed" in gate(BEFORE, status=0)


def test_a_case_that_stops_passing_is_named_with_its_cause_even_if_another_takes_its_place(gate):
    out = gate(BEFORE | {2: residual(), 3: PASS}, status=1)

    assert f"stopped passing: 1 (1 reduction_order)\n  {case_id(2)}  mismatch reduction_order" in out


def test_a_passing_case_may_not_disappear_even_if_another_takes_its_place(gate):
    out = gate({1: PASS, 3: residual(), 4: PASS, 5: PASS}, status=1)

    assert f"no longer in the run: 1\n  {case_id(2)}" in out


@pytest.mark.parametrize("status", ["skipped", "within_tolerance", "reference_error"])
def test_no_other_status_stands_in_for_a_pass(gate, status):
    assert "fell from 2 to 1" in gate(BEFORE | {2: {"status": status}}, status=1)


@pytest.mark.parametrize("rows", [3, 4, 5])
def test_a_new_crash_fails(gate, rows):
    assert f"new crashes and time-outs: 1 (1 crash)\n  {case_id(rows)}" in gate(BEFORE | {rows: CRASH}, status=1)


def test_an_accepted_residual_may_not_start_raising_and_another_cause_is_reported(gate):
    assert f"now raise: 1 (1 candidate_error)\n  {case_id(3)}" in gate(
        BEFORE | {3: {"status": "candidate_error"}}, status=1
    )
    assert "another status or cause: 1 (1 semantics)" in gate(BEFORE | {3: residual("semantics")}, status=0)


def test_the_gate_says_which_run_it_judges(gate):
    assert "Judging after: kernels, started 2026-01-01." in gate(BEFORE, status=0)


def test_losing_a_pass_that_was_luck_does_not_fail(gate):
    assert "Gate passed" in gate(BEFORE | {4: residual("math_function") | {"unstable": "processor"}}, status=0)


def test_new_passes_are_reported(gate):
    assert f"new passes, which --update keeps: 1\n  {case_id(3)}" in gate(BEFORE | {3: PASS}, status=0)


def test_update_prints_what_it_gives_up_and_then_the_gate_is_green(gate):
    worse = BEFORE | {2: residual()}

    out = gate(worse, "--update", status=0)

    assert "Given up by --update. compatible: cases that stopped passing" in out and case_id(2) in out
    gate(worse, status=0)


@pytest.mark.parametrize("options", [[], ["--update"], ["--min-strict-pass", 0]])
def test_an_unfinished_or_empty_run_never_passes_and_never_becomes_the_baseline(gate, options):
    before = BASELINE.read_bytes()

    assert "unfinished" in gate(BEFORE, *options, finished=False, status=1)
    assert "no case was compared" in gate({1: {"status": "skipped"}}, *options, status=1)
    gate({}, *options, status=1)
    assert "no fast results" in gate(BEFORE, *options, "--mode", "fast", status=1)
    assert BASELINE.read_bytes() == before


def test_a_baseline_from_another_environment_is_named_as_such_and_both_can_be_kept(gate):
    out = gate(BEFORE, torch="2.14.1", status=1)
    gate({1: PASS}, "--update", torch="2.14.1", status=0)

    assert "from another environment" in out and "torch 2.14 on cpu" in out and "torch 2.13 on cpu" in out
    gate({1: PASS}, status=1)
    gate({1: PASS}, torch="2.14.1", status=0)


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda text: "", "it is empty"),
        (lambda text: text[: text.index("passing") - 1], "it is cut short"),
        (lambda text: text.replace(' "format"', '<<<<<<< HEAD\n "format"'), "line 3 holds the mark of a merge"),
        (lambda text: text.replace('"format"', "format"), "line 3 is not JSON from column 2 on"),
        (lambda text: "[]", 'it does not say "kind"'),
        (lambda text: "[" * 100_000, "nested too deeply"),
        (lambda text: text.replace('"format": 3', '"format": ' + "9" * 5000), "a number of 5,000 digits"),
        (lambda text: text.replace('"format": 3', '"format": 4'), "from a later zeroulp"),
        (lambda text: text.replace('"environments"', '"places"'), "environments: it is missing"),
        (lambda text: text.replace('"formula"', "[]"), "cause: it is not text"),
        (lambda text: text.replace('"accepted"', '"passing": [], "accepted"'), 'the key "passing" is repeated'),
        (lambda text: text.replace(case_id(3), case_id(1)), "is listed twice"),
        (lambda text: text.replace('"max_ulp": 1', '"max_ulp": NaN'), "not a number from 0 up"),
        (lambda text: text.replace('"mismatch"', '"fine"'), 'has the status "fine"'),
    ],
)
def test_a_damaged_baseline_is_named_in_plain_words_and_left_alone(zeroulp, gate, damage, problem):
    text = damage(BASELINE.read_text())
    BASELINE.write_text(text)

    assert problem in zeroulp("gate", "before", "--baseline", BASELINE, "--update", status=2).err
    assert BASELINE.read_text() == text


def test_a_baseline_of_other_cases_vouches_for_nothing(zeroulp, gate):
    fields = json.loads(BASELINE.read_text())
    (modes,) = fields["environments"].values()
    modes["compatible"] = {"strict_pass": 0, "passing": [], "accepted": {}, "unstable": []}
    BASELINE.write_text(json.dumps(fields))

    assert "holds none of this run's cases" in gate(BEFORE, status=1)


@pytest.mark.parametrize(
    ("results", "settings", "words"),
    [
        (BEFORE, {"forward_only": True}, "forward only"),
        (BEFORE | {1: PASS | {"forward_only": True}}, {}, "forward only"),
        (BEFORE, {"reference": "rowwise"}, "against the candidate row by row"),
        (BEFORE, {"reference": "torch-cuda"}, "against the torch-cuda prediction"),
        (BEFORE, {"reference": "/somewhere/old.py"}, "against the module old.py"),
    ],
)
def test_another_reference_or_no_gradients_is_another_environment(gate, results, settings, words):
    out = gate(results, status=1, **settings)

    assert f"this run:     torch 2.13 on cpu (x86_64 AVX2), candidate on cpu, {words}\n" in out


def test_a_recording_is_judged_by_the_baseline_of_the_pytorch_that_it_recorded(gate):
    gate(BEFORE, reference="h100.jsonl", environment={"recording": "0123"}, status=0)


def test_the_gate_and_every_summary_say_what_the_run_left_out(zeroulp):
    skipped = {n: {"status": "skipped", "message": reason} for n, reason in enumerate(["Big.", "No.", "No."], 2)}
    folder = stored_run(
        "run", {1: PASS} | skipped, uncalled=("rms_norm",), environment={"caveats": ["Mind."]}, forward_only=True
    )

    texts = [zeroulp("gate", folder).out, zeroulp("report", folder).out]

    for text in (*texts, (folder / "summary.md").read_text(), (folder / "report.html").read_text()):
        for words in ("rms_norm.", "Mind.", "no gradient was compared", "3 cases skipped", "2: No.", "1: Big."):
            assert words in text


def test_limits_accept_accurate_residuals_and_name_the_others(zeroulp):
    run = stored_run("run", {1: PASS, 2: measured(loss=3, grad=5, reference=2), 3: {"status": "skipped"}})

    zeroulp("gate", run, "--max-error", 5)
    zeroulp("gate", run, "--as-accurate", 2.5)
    assert "grad: the error is 5 epsilons, and the limit is 4." in zeroulp("gate", run, "--max-error", 4, status=1).out
    zeroulp("gate", run, "--max-error", 5, "--as-accurate", 2, status=1)
    zeroulp("gate", run, "--max-error", 5, "--min-strict-pass", 2, status=1)
    zeroulp("gate", run, "--max-error", "nan", status=2)


@pytest.mark.parametrize("result", [CRASH, residual(), {"status": "candidate_error"}, {"status": "invalid_config"}])
def test_no_limit_accepts_what_was_not_measured_and_such_a_run_is_no_baseline(zeroulp, result):
    run = stored_run("run", {1: PASS, 2: result})

    zeroulp("gate", run, "--max-error", 1e9, "--baseline", BASELINE, "--update", status=1)

    assert not BASELINE.exists()


def test_the_minimum_counts_the_compatible_mode_and_not_luck(zeroulp):
    run = stored_run("run", {1: PASS, 2: PASS, 3: PASS | {"unstable": "atomics"}}, {1: PASS, 2: CRASH, 3: CRASH})

    zeroulp("gate", run, "--min-strict-pass", 2)
    zeroulp("gate", run, "--min-strict-pass", 3, status=1)
    zeroulp("gate", run, "--min-strict-pass", 2, "--mode", "fast", status=1)


def test_with_no_option_every_case_must_pass(zeroulp):
    zeroulp("gate", stored_run("good", {1: PASS}))
    zeroulp("gate", stored_run("bad", BEFORE), status=1)


def test_diff_shows_what_was_fixed_broke_or_changed_cause(zeroulp):
    before = stored_run("before", {1: PASS, 2: residual(), 3: residual(), 4: PASS})
    after = stored_run("after", {1: residual("formula"), 2: PASS, 3: residual("precision"), 5: PASS})

    out = zeroulp("diff", before, after).out

    assert f"Broke: 1 (1 formula)\n  {case_id(1)}" in out
    assert f"Fixed (shown as they were): 1 (1 reduction_order)\n  {case_id(2)}" in out
    assert f"{case_id(3)}  mismatch reduction_order -> mismatch precision" in out
    assert f"Only before: 1\n  {case_id(4)}" in out and f"Only after: 1\n  {case_id(5)}" in out
    assert "Nothing changed." in zeroulp("diff", before, before).out


def test_diff_shows_an_error_that_grew_under_the_same_cause(zeroulp):
    before, after = stored_run("before", {1: measured(loss=2)}), stored_run("after", {1: measured(loss=90)})

    assert "the error was 2 epsilons, and is now 90" in zeroulp("diff", before, after).out
    assert "Nothing changed." in zeroulp("diff", after, after).out
