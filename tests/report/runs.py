"""Run folders made from given verdicts, without running anything."""

from pathlib import Path

from harness.cases.lines import read_line
from harness.store.folder import RunFolder, RunInfo
from harness.store.results import OutputError, result_of
from harness.store.settings import Settings
from tests.support import line

PASS = {"status": "strict_pass", "max_ulp": 0, "bit_identical": True}
CRASH = {"status": "crash", "message": "The worker died of SIGSEGV."}


def residual(cause="reduction_order", max_ulp=1):
    return {
        "status": "mismatch",
        "message": f"loss differs. Cause: {cause} (proven: a replay). Sum over the batch: another order.",
        "cause": cause,
        "causes": cause,
        "evidence": "proven",
        "closer": "candidate",
        "max_ulp": max_ulp,
        "experiments": ("Run again, the candidate repeats its bits.",),
    }


def measured(cause="reduction_order", reference=1, status="mismatch", mismatched=10, **errors):
    """A residual with the candidate's error in each output, in epsilons."""
    outputs = tuple(OutputError(name, error, reference) for name, error in errors.items())
    return residual(cause) | {"status": status, "errors": outputs, "mismatched": mismatched}


def diagnosed(*findings):
    """A residual as the diagnosis leaves it."""
    causes = "+".join(finding.cause for finding in findings)
    return residual(findings[0].cause) | {"causes": causes, "findings": findings, "observed": "loss differs."}


def case_id(rows):
    return read_line(line(rows)).id


def stored_run(path, compatible, fast=None, torch="2.13.0", finished=True, environment=None, uncalled=(), **settings):
    """Each mode maps a case, by its number of rows or as a line, to its result's fields."""
    by_mode = {"fast": fast, "compatible": compatible} if fast else {"compatible": compatible}
    cases = {key: read_line(line(key) if isinstance(key, int) else key) for key in compatible}
    reference = {"torch": torch, "device": "cpu", "meaning": "torch", "processor": "x86_64 AVX2"}
    usual = {"device": "cpu", "gpu": None, "reference": reference, "recording": None}
    environment = usual | {"candidate_version": "0123", "versions": {"torch": torch}} | (environment or {})
    folder, settings = RunFolder(Path(path)), Settings(modes=tuple(by_mode), **settings)
    info = RunInfo(settings, environment, len(cases), "2026-01-01", "some", finished, uncalled=uncalled)
    folder.start(info, list(cases.values()))
    folder.append([result_of(cases[key], mode, **fields) for mode in by_mode for key, fields in by_mode[mode].items()])
    return folder.path
