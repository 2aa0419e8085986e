"""Runs on a real Ray cluster. tests/runner/cluster.py keeps it on loopback."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.runner.candidates import candidate, lines
from tests.runner.cluster import local_cluster
from tests.support import COMMAND, ROOT, is_gone, rows_of, statuses_of, wait_until, write

pytestmark = pytest.mark.slow

IMPATIENT = [
    sys.executable,
    "-c",
    f"import sys; sys.path.insert(0, {str(ROOT)!r}); import harness.cli, harness.runner.ray_workers as workers; "
    "workers._LEAST_PATIENCE = 2; harness.cli.main()",
]


@pytest.fixture(scope="module")
def head():
    with local_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(head, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield head
    for node in head.nodes[1:]:
        head.kill(node)


@contextmanager
def running(address, *arguments, command=COMMAND):
    options = ["--out", "run", "--device", "cpu", "--ray", address]
    with subprocess.Popen([*command, "run", *map(str, arguments), *options], stderr=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


def errors_of(run, status=0):
    errors = run.communicate(timeout=240)[1]
    assert run.returncode == status and "Traceback" not in errors, errors
    return errors


def assert_each_case_once(count):
    ids = [json.loads(entry)["case_id"] for entry in Path("run/results.jsonl").read_text().splitlines()]
    assert len(ids) == len(set(ids)) == count


def test_a_cluster_with_no_room_is_an_error_and_skips_nothing(cluster):
    with running(cluster.address, lines([1]), "--timeout", 1, command=IMPATIENT) as run:
        assert "no node of the Ray cluster had a CPU free" in errors_of(run, status=2)

    assert not Path("run").exists()


def test_nodes_that_come_late_are_used_and_the_death_of_one_costs_no_case(cluster):
    """The surviving worker holds the only CPU that is left, so no replacement can start."""
    holds = """
        import on_the_nodes_path
        pathlib.Path(os.environ['NODE']).write_text(str(os.getpid()))
        if os.environ['NODE'] == 'doomed': time.sleep(600)
        while not os.path.exists('killed'): time.sleep(0.05)
    """
    library = str(write("library/on_the_nodes_path.py", "").parent.resolve())

    with running(cluster.address, lines(range(1, 41)), "--candidate", candidate(holds)) as run:
        assert any("Waiting up to 600 s for a Ray node" in line for line in run.stderr)
        cluster.add_node(NODE="survivor", PYTHONPATH=library)
        doomed = cluster.add_node(NODE="doomed", PYTHONPATH=library)
        wait_until(lambda: all(path.exists() and path.read_text() for path in map(Path, ["survivor", "doomed"])))
        worker = psutil.Process(int(Path("doomed").read_text()))
        cluster.kill(doomed)
        Path("killed").touch()
        errors_of(run)

    assert statuses_of("run") == ["strict_pass"] * 40
    assert_each_case_once(40)
    wait_until(lambda: is_gone(worker))


def test_only_a_case_that_ends_two_actors_is_blamed_for_it(cluster):
    faults = """
        import psutil
        if rows == 3: os.abort()
        if rows == 5:
            next(p for p in psutil.Process().parents() if p.cmdline()[0].startswith('ray::')).kill()
            time.sleep(600)
    """
    cluster.add_node()

    with running(cluster.address, lines(range(1, 21)), "--candidate", candidate(faults)) as run:
        errors_of(run)

    assert statuses_of("run") == ["strict_pass"] * 2 + ["crash", "strict_pass", "crash"] + ["strict_pass"] * 15
    assert "SIGABRT" in rows_of("run")[2]["message"] and "Two Ray workers" in rows_of("run")[4]["message"]
    assert_each_case_once(20)


def test_sigterm_says_how_to_resume_and_a_client_address_finishes_the_run(cluster):
    module = candidate("pathlib.Path('started').touch()\nwhile not os.path.exists('go'): time.sleep(0.05)")
    cluster.add_node()
    with running(cluster.address, lines(range(1, 9)), "--candidate", module) as run:
        wait_until(Path("started").exists)
        run.send_signal(signal.SIGTERM)
        assert "Finish with: zeroulp run --resume --out run" in errors_of(run, status=130)
    Path("go").touch()

    pytest.importorskip("grpc", reason="needs ray[client]")
    with cluster.client_address() as address, running(address, "--resume") as run:
        errors_of(run)

    assert statuses_of("run") == ["strict_pass"] * 8
