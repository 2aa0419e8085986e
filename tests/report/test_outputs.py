import math
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from harness.findings import Finding
from harness.store import superseded
from harness.store.folder import RunFolder
from tests.report.runs import CRASH, PASS, diagnosed, measured, residual, stored_run
from tests.support import line, rows_of

AWKWARD = ['=HYPERLINK("x")', "+1", "-1", "@SUM(A1)", '<b>"a",b</b> | `c` [d](e)', "\x1b[31mred\x00", "中文"]


@pytest.fixture
def run(zeroulp):
    compatible = {1: PASS, 2: PASS, 3: CRASH, 4: {"status": "skipped", "message": "too large"}}
    folder = stored_run("run", compatible, compatible | {2: residual(), 3: residual("non_finite", math.inf)})
    zeroulp("report", folder)
    return folder


def test_pandas_reads_the_csv_files_with_their_types(run):
    results, summary = pd.read_csv(run / "results.csv"), pd.read_csv(run / "summary.csv", index_col="mode")

    assert results["config"][0] == line(1) and results["max_ulp"].dropna().tolist() == [0, 0, 1, 0, math.inf]
    assert summary[["cases", "compared", "strict_pass"]].to_numpy().tolist() == [[4, 3, 1], [4, 3, 2]]


def test_the_csv_ends_with_each_sides_errors(zeroulp):
    zeroulp("report", stored_run("run", {1: PASS, 2: measured(loss=0.5, grad=math.inf, reference=3)}))

    passed, failed = (list(row.values())[-4:-1] for row in rows_of("run"))

    assert (passed, failed) == (["", "", ""], ["inf", "3.0", "loss=0.5/3 grad=inf/3"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"reference": "rowwise"}, "Reference: the candidate itself, one sample at a time"),
        ({"reference": "/old.py", "environment": {"reference_version": "ab"}}, "Reference: the module /old.py (ab)"),
        ({"reference": "/a/b.jsonl", "environment": {"recording": "ab"}}, "(x86_64 AVX2), recorded in b.jsonl"),
        ({"reference": "torch-cuda"}, "a prediction by zeroulp's kernels"),
    ],
)
def test_the_summary_says_what_the_reference_was(zeroulp, settings, words):
    assert words in zeroulp("report", stored_run("run", {1: PASS}, **settings)).out


def test_lines_that_were_only_counted_are_skipped_in_every_output(zeroulp):
    corpus = [f'paddle.abs(Tensor([{size}],"float32"), )' for size in range(1001)] + ["paddle.neg(1)"]
    folder, run = RunFolder(Path("run")), RunFolder(stored_run("run", {1: PASS})).read()
    folder.start(replace(run.info, unsupported={"paddle.abs": 1001, "paddle.neg": 1}), folder.planned_cases(), corpus)
    folder.append(run.results)

    texts = [zeroulp("report", "run").out, zeroulp("gate", "run").out, Path("run/report.html").read_text()]

    assert all("1,002 cases skipped" in text and "paddle.abs (1,001) and paddle.neg (1)" in text for text in texts)
    assert pd.read_csv("run/summary.csv")[["cases", "compared", "skipped"]].to_numpy().tolist() == [[1003, 1, 1002]]
    assert Path("run/api_config_skip.txt").read_text().splitlines() == corpus
    assert Path("run/checkpoint.txt").read_text().splitlines() == [line(1), *corpus]


def test_a_run_that_was_to_be_replaced_fails_the_gate_and_says_so_in_every_report(zeroulp):
    folder = stored_run("run", {1: PASS})
    superseded.write(superseded.note_in(folder), "the sweep did not parse")

    texts = [zeroulp("gate", folder, status=1).out, zeroulp("report", folder).out]

    texts += [(folder / name).read_text() for name in ("summary.md", "report.html", "junit.xml")]
    assert all("the sweep did not parse" in text for text in texts)


def test_the_plan_of_fixes_comes_before_the_causes_in_the_terminal_and_the_markdown(zeroulp):
    order = Finding("reduction_order", "Sum", "adds first to last", "adds in pairs", evidence="proven")
    exp = Finding("math_function", "exp", "uses exp2", evidence="proven")
    replayed = {"programs": (("a", "b"),)}
    results = {
        1: diagnosed(order) | replayed,
        2: diagnosed(exp, order) | replayed,
        3: diagnosed(exp._replace(evidence="indicated")),
    }

    out = zeroulp("report", stored_run("run", results, results)).out

    for text in (out, Path("run/summary.md").read_text()):
        plan = text[text.index("What to change in both modes") : text.index("Residuals by cause")]
        assert plan.count("1. Sum: the candidate adds first to last; the reference adds in pairs.") == 1
        assert "2 cases, reduction_order, proven. Alone it makes 1 case strict." in plan
        assert "2 cases, math_function, 1 proven. Alone it makes 0 of 1 replayed case strict. With those above" in plan


def test_junit_has_a_test_for_each_result(run):
    suites = ElementTree.parse(run / "junit.xml").getroot()

    assert [[[part.tag for part in test] for test in suite] for suite in suites] == [
        [[], ["failure"], ["failure"], ["skipped"]],
        [[], [], ["error"], ["skipped"]],
    ]
    assert [suites[0].get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "2", "0", "1"]


def test_the_markdown_summary_has_before_after_and_causes(run):
    text = (run / "summary.md").read_text()

    assert "| Before: flag off (fast) | 1 | 3 |" in text and "| After: flag on (compatible) | 2 | 3 |" in text
    assert "| fast | reduction_order | 1 | 1 |" in text and "Sum over the batch: another order." in text


def test_config_lines_are_filed_under_paddleapitests_names(run):
    assert (run / "api_config_pass.txt").read_text().splitlines() == [line(1), line(2)]
    assert (run / "api_config_crash.txt").read_text().splitlines() == [line(3)]
    assert (run / "fast/api_config_accuracy_error.txt").read_text().splitlines() == [line(2), line(3)]


def test_report_rebuilds_every_output_from_the_journal(zeroulp):
    zeroulp("run", "--case", line(9, 17), "--out", "run")
    stored = {"results.jsonl", "run.json", "cases.jsonl", ".lock"}
    outputs = {path: path.read_bytes() for path in Path("run").rglob("*.*") if path.name not in stored}
    for path in outputs:
        path.unlink()

    zeroulp("report", "run")

    assert len(outputs) > 10 and {path: path.read_bytes() for path in outputs} == outputs


def test_users_text_stays_text_in_cells_xml_markdown_and_the_terminal(zeroulp):
    folder = stored_run("run", {text: CRASH | {"message": text} for text in AWKWARD})

    out = zeroulp("report", folder).out + zeroulp("gate", folder, status=1).out

    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows_of(folder) for cell in row.values())
    assert [row["config"] for row in rows_of(folder)][4::2] == AWKWARD[4::2]
    assert [e.get("message") for e in ElementTree.parse(folder / "junit.xml").iter("error")][:5] == AWKWARD[:5]
    assert "\x1b" not in out and "\\x1b[31mred" in out


def test_markup_in_a_message_does_not_reach_the_markdown(zeroulp):
    zeroulp("report", stored_run("run", {1: CRASH | {"message": AWKWARD[4]}}))

    (row,) = (text for text in Path("run/summary.md").read_text().splitlines() if "| crash |" in text)
    assert row.count("|") == 7 and not any(mark in row for mark in ("<b>", "`", "[d]"))


def test_an_unfinished_run_says_so_in_every_report(zeroulp):
    zeroulp("report", stored_run("run", {1: PASS}, finished=False))

    assert all("unfinished" in Path("run", name).read_text() for name in ("summary.md", "report.html", "junit.xml"))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("run.json", '"format": 3', '"format": 4', "from a later zeroulp"),
        ("run.json", '"processor"', '"cpu"', "is damaged"),
        ("run.json", '"cases": 4', '"cases": "4"', "is damaged"),
        ("run.json", '"fast"', '"quick"', "is damaged"),
        ("results.jsonl", '"format": 3', '"format": 4', "from a later zeroulp"),
        ("cases.jsonl", ", null, true, false]", "]", "Cannot read the run's cases"),
    ],
)
def test_a_damaged_or_later_run_folder_is_named_as_such(zeroulp, run, name, old, new, message):
    (run / name).write_text((run / name).read_text().replace(old, new))

    assert message in zeroulp("report", run, status=2).err


def test_junit_has_each_failures_text_in_its_body(zeroulp):
    zeroulp("report", stored_run("run", {1: residual(), 2: CRASH | {"message": "<died>\n\x00"}}, finished=False))

    bodies = [part.text for test in ElementTree.parse("run/junit.xml").iter("testcase") for part in test]

    assert bodies == [residual()["message"], "<died>\n\\x00", "The run is unfinished."]
