"""A death is noticed at once, is laid to the right case or to none, and leaves no process behind."""

import os
import signal
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from harness.errors import UsageError
from harness.runner.slot import Task
from harness.runner.worker import Worker
from harness.store.settings import Settings
from tests.runner.candidates import candidate, lines
from tests.support import COMMAND, case, is_gone, result_of, rows_of, sides_of, statuses_of, wait_until, write

# Leaves a child, a daemon whose parent is gone, and a list of those and of the worker's own helpers.
FAMILY = """
    import psutil, subprocess
    if rows == 2:
        subprocess.Popen(['sleep', '600'])
        daemon = subprocess.check_output('sleep 600 >/dev/null & echo $!', shell=True, start_new_session=sys.platform == 'linux')
        pids = [os.getpid(), int(daemon), *(child.pid for child in psutil.Process().children(recursive=True))]
        pathlib.Path('listing').write_text(' '.join(map(str, pids)))
        os.rename('listing', 'family')
        {ending}
    if rows == 3:
        assert not any(map(psutil.pid_exists, map(int, open('family').read().split()))) or {lives_on}
"""  # noqa: E501


def family():
    pids = list(map(int, Path("family").read_text().split()))
    assert len(pids) >= 4
    return pids


@pytest.mark.parametrize(
    ("ending", "status"), [("os.abort()", "crash"), ("time.sleep(600)", "timeout"), ("pass", "strict_pass")]
)
def test_nothing_that_a_worker_started_outlives_it(zeroulp, ending, status):
    module = candidate(FAMILY.format(ending=ending, lives_on=ending == "pass"))

    zeroulp("run", lines([1, 2, 3]), "--candidate", module, "--out", "run", "--timeout", 3, "--workers", 1)

    assert statuses_of("run") == ["strict_pass", status, "strict_pass"]
    assert not any(map(psutil.pid_exists, family()))


@pytest.mark.slow
def test_killing_the_run_ends_a_worker_that_hangs_in_native_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = candidate(FAMILY.format(ending="ctypes.PyDLL(None).sleep(600)", lives_on=False))
    with psutil.Popen([*COMMAND, "run", lines([2]), "--candidate", module, "--device", "cpu"]) as run:
        wait_until(Path("family").exists)
        run.kill()

    wait_until(lambda: not any(map(psutil.pid_exists, family())), seconds=30)


@pytest.mark.slow
def test_a_killed_fork_server_costs_no_case(zeroulp):
    faults = """
        import psutil
        if rows == 2:
            server = psutil.Process().parent().parent()
            assert 'forkserver' in ' '.join(server.cmdline())
            server.kill()
            time.sleep(0.5)
        if rows == 4: os.abort()
    """

    zeroulp("run", lines(range(1, 7)), "--candidate", candidate(faults), "--out", "run", "--workers", 1)

    assert statuses_of("run") == ["strict_pass"] * 3 + ["crash"] + ["strict_pass"] * 2
    assert "SIGABRT" in rows_of("run")[3]["message"]


def test_a_candidate_may_use_multiprocessing(zeroulp):
    module = candidate("import multiprocessing as mp; p = mp.get_context('fork').Process(); p.start(); p.join()")

    zeroulp("run", lines([1]), "--candidate", module, "--out", "run")

    assert statuses_of("run") == ["strict_pass"]


@pytest.fixture
def worker(tmp_path):
    module = candidate(f"open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))", tmp_path / "candidate.py")
    with closing(Worker(Settings(str(module), ("compatible",), "cpu"), 0)) as worker:
        assert status_from(worker) == "strict_pass"
        yield worker, psutil.Process(int((tmp_path / "pid").read_text())), module


def status_from(worker):
    (result,) = worker.run([Task(case(shape=[2, 3]), ("compatible",))]).results
    return result.status


@pytest.mark.parametrize("victim", [lambda process: process, psutil.Process.parent], ids=["worker", "its keeper"])
def test_a_death_between_batches_is_no_cases_fault(worker, victim):
    worker, process, _ = worker
    killed = victim(process)
    os.kill(killed.pid, signal.SIGKILL)
    wait_until(lambda: is_gone(killed))

    assert status_from(worker) == "strict_pass"
    worker.close()  # a keeper's connection closes a moment after it is gone, so its worker may have taken that batch
    wait_until(lambda: is_gone(process), seconds=20)


def test_a_replacement_does_not_go_on_with_an_edited_candidate(worker):
    worker, process, module = worker
    write(module, module.read_text() + "edited = True\n")
    process.kill()
    wait_until(lambda: is_gone(process))

    with pytest.raises(UsageError, match="the candidate's version was"):
        status_from(worker)


def test_no_case_waits_for_the_import_of_bfloat16(zeroulp):
    zeroulp("run", lines([1]), "--candidate", candidate("assert 'ml_dtypes' in sys.modules"), "--out", "run")

    assert statuses_of("run") == ["strict_pass"]


@pytest.mark.slow
def test_ranks_as_processes_meet_in_a_folder_with_an_odd_name(tmp_path, monkeypatch):
    (folder := tmp_path / "a b%20?#\u00e9").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    sharded = case("c_softmax_with_cross_entropy", shape=[3, 10], nranks=2, ranks="processes")

    assert result_of(sides_of(timeout=60.0), sharded).status == "strict_pass"


def test_ranks_as_processes_have_the_runs_time_limit():
    sharded = case("c_softmax_with_cross_entropy", shape=[3, 10], nranks=2, ranks="processes")

    assert "did not finish within 0.05 s" in result_of(sides_of(timeout=0.05), sharded).message


@pytest.mark.slow
def test_the_time_limit_does_not_count_the_exact_value(zeroulp):
    Path("wrong.py").write_text(
        "import time\n"
        "from harness.evaluate import accuracy\n"
        "quick = accuracy.over_pieces\n"
        "accuracy.over_pieces = lambda *arguments: time.sleep(3.5) or quick(*arguments)\n"
        "def cross_entropy(x, target): return x.sum()\n"
    )

    zeroulp("run", lines([2]), "--candidate", "wrong.py", "--out", "run", "--timeout", 3, "--no-diagnose")

    assert statuses_of("run") == ["mismatch"]
