import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from harness.devices.compiler import find_compiler
from harness.store.folder import RunFolder
from tests.runner.candidates import candidate, lines
from tests.support import COMMAND, is_gone, rows_of, statuses_of, wait_until, write

JOURNAL = Path("run/results.jsonl")


def journal_ids():
    return [json.loads(entry)["case_id"] for entry in JOURNAL.read_text().splitlines()]


def assert_each_case_once(count):
    assert len(journal_ids()) == len(set(journal_ids())) == count
    assert statuses_of("run") == ["strict_pass"] * count


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_leaves_no_process_and_resumes_with_each_case_once(zeroulp, stop, status):
    hold = Path("hold").resolve()
    hold.touch()
    module = candidate(f"while rows == 30 and os.path.exists({str(hold)!r}): time.sleep(0.05)")
    arguments = ["run", lines(range(1, 41)), "--candidate", module, "--out", "run", "--device", "cpu"]
    # A test run in the background inherits an ignored SIGINT.
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with psutil.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            wait_until(lambda: JOURNAL.exists() and JOURNAL.stat().st_size)
            assert "Another run is using" in zeroulp(*arguments, "--resume", status=2).err
            family = process.children(recursive=True)
            # A terminal sends Ctrl-C to the whole group; kill reaches only the main process.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
            errors = process.communicate(timeout=60)[1]
        finally:
            hold.unlink()

    assert process.returncode == status and "Traceback" not in errors
    assert stop == signal.SIGKILL or "Finish with: zeroulp run --resume --out run" in errors
    wait_until(lambda: all(map(is_gone, family)))
    assert "unfinished" in zeroulp("gate", "run", "--min-strict-pass", 0, status=1).out
    zeroulp("run", "--resume", "--out", "run")
    assert_each_case_once(40)


def test_a_torn_last_line_costs_only_its_own_case(zeroulp):
    module = candidate("with open('calls', 'a') as calls: calls.write('.')")
    zeroulp("run", lines(range(1, 9)), "--candidate", module, "--out", "run")
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-40])

    zeroulp("gate", "run", status=1)
    zeroulp("run", "--resume", "--out", "run")

    assert_each_case_once(8)
    assert Path("calls").read_text() == "." * 9


def test_a_full_disk_stops_the_run_with_advice_and_loses_nothing(zeroulp, monkeypatch):
    real_fsync = os.fsync

    def fsync(descriptor):
        if JOURNAL.exists() and JOURNAL.stat().st_size > 3000:
            os.truncate(JOURNAL, 3000)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real_fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        failed = zeroulp("run", lines(range(1, 41)), "--candidate", candidate(), "--out", "run", status=2)
    zeroulp("run", "--resume", "--out", "run")

    assert "No space left on device. Free space, then use --resume." in failed.err
    assert_each_case_once(40)


def other_torch():
    info = json.loads(Path("run/run.json").read_text())
    info["environment"]["versions"]["torch"] = "2.11.0"
    Path("run/run.json").write_text(json.dumps(info))


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda: candidate("loss = loss + 0"), [], "the candidate's version was"),
        (lambda: None, ["--candidate", "kernels"], "is now kernels"),
        (lambda: None, ["--seed", 1], "seed was None and is now 1"),
        (lambda: None, ["--atol", 1], "atol was 0.0 and is now 1.0"),
        (lambda: lines([1, 2, 3]), ["cases.txt"], "its inputs or their seeds changed"),
        (other_torch, [], "versions torch was 2.11.0"),
    ],
)
def test_resume_refuses_a_changed_run_and_says_why(zeroulp, change, options, reason):
    zeroulp("run", lines([1, 2]), "--candidate", candidate(), "--out", "run")
    before = JOURNAL.read_bytes()
    change()

    assert reason in zeroulp("run", "--resume", "--out", "run", *options, status=2).err
    assert JOURNAL.read_bytes() == before


def test_retest_reruns_only_the_named_statuses(zeroulp):
    faults = """
        with open('calls', 'a') as calls: calls.write(str(rows))
        if not os.path.exists('fixed'):
            if rows == 2: os.abort()
            if rows == 3: loss = loss * 2
            assert rows != 4
    """
    zeroulp("run", lines([1, 2, 3, 4]), "--candidate", candidate(faults), "--out", "run", "--no-diagnose")
    Path("calls").rename("fixed")

    zeroulp("run", "--retest", "mismatch,crash", "--out", "run")

    assert statuses_of("run") == ["strict_pass"] * 3 + ["candidate_error"]
    assert sorted(Path("calls").read_text()) == ["2", "3"] and len(journal_ids()) == 4


def test_the_gate_does_not_vouch_for_a_retest_of_an_edited_candidate(zeroulp):
    zeroulp("run", lines([1, 2]), "--candidate", candidate("assert rows != 2"), "--out", "run")

    zeroulp("run", "--retest", "candidate_error", "--candidate", candidate("assert rows != 1"), "--out", "run")

    assert statuses_of("run") == ["strict_pass"] * 2
    assert "an earlier version's" in zeroulp("gate", "run", status=1).out


def test_the_gate_does_not_vouch_for_a_retest_that_shows_a_change_outside_the_module(zeroulp):
    broken = write("broken", "2")
    module = candidate("if rows == int(open('broken').read()): loss = loss * 2")
    zeroulp("run", lines([1, 2]), "--candidate", module, "--out", "run", "--no-diagnose")
    write(broken, "1")

    zeroulp("run", "--retest", "mismatch", "--out", "run")

    assert statuses_of("run") == ["strict_pass"] * 2
    assert "an earlier version's" in zeroulp("gate", "run", status=1).out


def build_library(number):
    find_compiler().run(f"int number = {number};", ["-o", "kernel.so"])


@pytest.mark.parametrize(
    ("change", "inside", "on_import"),
    [
        (lambda number: write("helper.py", f"number = {number}"), "import helper", ""),
        pytest.param(
            build_library,
            "",
            "ctypes.CDLL('./kernel.so')",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
        ),
    ],
    ids=["a late import", "a shared library"],
)
def test_a_candidates_version_covers_what_it_loads_from_beside_it(zeroulp, change, inside, on_import):
    module = candidate(inside)
    write(module, module.read_text() + on_import)
    change(1)
    zeroulp("run", lines([1]), "--candidate", module, "--out", "run")
    zeroulp("run", "--resume", "--out", "run")
    change(2)

    assert "the candidate's version was" in zeroulp("run", "--resume", "--out", "run", status=2).err


def test_no_file_of_a_folder_that_holds_no_run_is_replaced_unasked(zeroulp):
    zeroulp("run", lines([2]), "--no-diagnose", "--out", "run")
    folder = RunFolder(Path("run"))
    written = {path for path in folder.path.rglob("*.*") if path.name not in (".lock", "run.json", "results.jsonl")}
    own_input = lines([2], "logs/api_config_accuracy_error.txt")

    refusal = zeroulp("run", own_input, "--out", "logs", status=2).err

    assert f"would replace {own_input}" in refusal and own_input.stat().st_size
    assert set(folder.files_in_the_way()) == written


def test_a_run_is_never_overwritten_unasked(zeroulp):
    options = ["--candidate", candidate(), "--out", "run"]
    zeroulp("run", lines([1, 2]), *options)

    assert "already holds a run" in zeroulp("run", lines([3]), *options, status=2).err
    zeroulp("run", "absent.txt", *options, "--overwrite", status=2)
    assert len(rows_of("run")) == len(journal_ids()) == 2
    zeroulp("run", lines([3]), *options, "--overwrite")
    assert_each_case_once(1)
