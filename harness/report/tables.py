"""The outputs that programs read: CSV, JUnit XML, and config lines under PaddleAPITest's file names."""

import csv
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from harness.cases.paddleapitest import write_lines
from harness.files import replacing
from harness.report.limits import FAULTS, GROSS
from harness.report.setting import is_failure
from harness.report.summary import Summary
from harness.report.text import cell, one_line, printable
from harness.store.folder import StoredRun
from harness.store.results import COMPUTED, STATUSES, Result

_COLUMNS = Result._fields[: Result._fields.index("experiments")]
_TEXT_COLUMNS = [_COLUMNS.index(name) for name in ("api", "config", "message", "source")]
_PADDLEAPITEST_CLASSES = {
    "strict_pass": "pass",
    "within_tolerance": "pass",
    "mismatch": "accuracy_error",
    "candidate_error": "paddle_error",
    "reference_error": "torch_error",
    "invalid_config": "config_parse",
    "crash": "crash",
    "timeout": "timeout",
    "skipped": "skip",
}
_NEWER_CLASSES = ("paddle_accuracy", "paddle_bitwise", "paddle_crash")


def _errors(result: Result) -> list[object]:
    """Each side's worst error in epsilons, and then each output's: `name=candidate/reference`."""
    ours = [error.candidate for error in result.errors]
    theirs = [error.reference for error in result.errors if error.reference is not None]
    each = (f"{name}={a:g}" if b is None else f"{name}={a:g}/{b:g}" for name, a, b in result.errors)
    return [max(ours, default=None), max(theirs, default=None), " ".join(each)]


def write_results_csv(run: StoredRun) -> None:
    with replacing(run.folder / "results.csv") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*_COLUMNS, "candidate_error_eps", "reference_error_eps", "errors_eps", "backing"])
        for result in run.results:
            row: list[object] = list(result[: len(_COLUMNS)])
            for column in _TEXT_COLUMNS:
                row[column] = cell(str(row[column]))
            writer.writerow([*row, *_errors(result), result.backing])


def write_summary_csv(run: StoredRun, summary: Summary) -> None:
    with replacing(run.folder / "summary.csv") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["mode", "cases", "compared", *STATUSES, "passed_by_luck", "bit_identical"])
        for mode in summary.modes:
            counts = [(mode.statuses + Counter(skipped=mode.unsupported))[status] for status in STATUSES]
            writer.writerow([mode.mode, sum(counts), mode.compared, *counts, mode.lucky, mode.bit_identical])


def _junit_kind(run: StoredRun, result: Result) -> str:
    if result.aligned or result.status == "within_tolerance":
        return "passed"
    return "failure" if result.status in COMPUTED else "error" if is_failure(run, result) else "skipped"


def _add_suite(root: Element, name: str, kinds: Counter[str]) -> Element:
    counts = {
        "tests": kinds.total(),
        "failures": kinds["failure"],
        "errors": kinds["error"],
        "skipped": kinds["skipped"],
    }
    return SubElement(root, "testsuite", {"name": name} | {key: str(count) for key, count in counts.items()})


def _add_outcome(test: Element, kind: str, message: str, **attributes: str) -> None:
    """Some readers show the attribute, and GitLab shows the body."""
    SubElement(test, kind, attributes, message=one_line(message)).text = printable(message)


def write_junit(run: StoredRun) -> None:
    root = Element("testsuites", name="zeroulp")
    for mode in run.info.settings.modes:
        results = [result for result in run.results if result.mode == mode]
        suite = _add_suite(root, mode, Counter(_junit_kind(run, result) for result in results))
        for result in results:
            group, name = one_line(f"{mode}.{result.api}"), one_line(f"{result.case_id} {result.config}")
            test = SubElement(suite, "testcase", classname=group, name=name)
            test.tail = "\n"
            if (kind := _junit_kind(run, result)) != "passed":
                _add_outcome(test, kind, result.message or result.status, type=one_line(result.cause or result.status))
    if run.superseded or not run.complete:
        test = SubElement(_add_suite(root, "run", Counter(error=1)), "testcase", classname="run", name="finished")
        _add_outcome(test, "error", run.superseded or "The run is unfinished.")
    with replacing(run.folder / "junit.xml") as file:
        ElementTree(root).write(file, encoding="unicode", xml_declaration=True)
        file.write("\n")


def _is_rounding(result: Result) -> bool:
    """Whether both sides were measured to be near the exact value, and no fault was found."""
    near = [max(e.candidate, e.reference or 0) <= GROSS.get(result.dtype_of(e.name), 0) for e in result.errors]
    return bool(near) and all(near) and not result.old_unit and set(FAULTS).isdisjoint(result.causes.split("+"))


def _classes_of(result: Result) -> list[str]:
    """PaddleAPITest has renamed two classes, and parts mismatches into mere roundings and the rest."""
    classes = [_PADDLEAPITEST_CLASSES[result.status]]
    if result.status == "mismatch":
        classes.append("paddle_bitwise" if _is_rounding(result) else "paddle_accuracy")
    return [*classes, "paddle_crash"] if result.status == "crash" else classes


def _write_classes(run: StoredRun, folder: Path, results: list[Result]) -> None:
    classes: dict[str, list[str]] = {name: [] for name in (*_PADDLEAPITEST_CLASSES.values(), *_NEWER_CLASSES)}
    for result in results:
        for name in _classes_of(result):
            classes[name].append(result.config)
    files = {f"api_config_{name}.txt": lines for name, lines in classes.items()}
    unsupported = {name: run.unsupported_lines() for name in ("api_config_skip.txt", "checkpoint.txt")}
    write_lines(folder, files | {"checkpoint.txt": [result.config for result in results]}, unsupported)


def write_config_lines(run: StoredRun) -> None:
    """The last mode's files lie in the run's folder. With two modes, fast's lie in fast/."""
    *others, main = run.info.settings.modes
    for mode in (main, *others):
        folder = run.folder if mode == main else run.folder / mode
        _write_classes(run, folder, [result for result in run.results if result.mode == mode])
