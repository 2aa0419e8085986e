"""A run that fails to start loses nothing, and cannot pass the gate as the run before it."""

import shutil
from pathlib import Path

import pytest

from harness.store.folder import RunFolder
from tests.runner.candidates import candidate, lines
from tests.support import write

FAILURES = {
    "a missing input": (["absent.txt"], "absent.txt does not exist"),
    "a candidate that does not load": (["cases.txt", "--candidate", "broken.py"], "SyntaxError"),
    "a value out of range": (["cases.txt", "--atol", "-1"], "--atol -1.0 is out of range"),
    "an unknown option": (["cases.txt", "--wrokers", "1"], "its options were refused"),
}


@pytest.fixture
def good(zeroulp):
    write("broken.py", "def cross_entropy(:")
    return [lines([1]), "--candidate", candidate()]


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_run_marks_the_one_that_it_was_to_replace(zeroulp, good, failure):
    arguments, why = FAILURES[failure]
    zeroulp("run", *good)
    shutil.copytree("reports/latest", "run")
    files = {path: path.read_bytes() for path in Path("run").iterdir()}

    zeroulp("run", *arguments, "--out", "run", "--overwrite", status=2)
    zeroulp("gate", "reports/latest")
    assert why in zeroulp("gate", "run", status=1).out
    assert files == {path: path.read_bytes() for path in files}

    zeroulp("run", *arguments, status=2)
    assert why in zeroulp("gate", "reports/latest", status=1).out
    zeroulp("gate", Path("reports/latest").resolve())


@pytest.mark.parametrize(("place", "folder"), [([], "reports/latest"), (["--out", "run", "--overwrite"], "run")])
def test_the_next_run_that_starts_takes_the_mark_away(zeroulp, good, place, folder):
    zeroulp("run", *good, *place)
    zeroulp("run", "absent.txt", *place, status=2)
    zeroulp("gate", folder, status=1)

    zeroulp("run", *good, *place)

    zeroulp("gate", folder)


def test_a_refused_run_marks_neither_a_running_one_nor_one_that_it_was_not_to_replace(zeroulp, good):
    zeroulp("run", *good, "--out", "run")

    zeroulp("run", "absent.txt", "--out", "run", status=2)
    with RunFolder(Path("run")).locked():
        for arguments, _ in FAILURES.values():
            zeroulp("run", *arguments, "--out", "run", "--overwrite", status=2)

    zeroulp("gate", "run")


def test_an_overwritten_runs_reports_are_gone_before_the_first_case(zeroulp, good):
    zeroulp("run", *good, "--out", "run")
    module = candidate("assert not os.path.exists('run/junit.xml')")

    zeroulp("run", "cases.txt", "--candidate", module, "--out", "run", "--overwrite")

    zeroulp("gate", "run")
