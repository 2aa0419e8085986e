"""A real Ray cluster on loopback, without its dashboard process."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.runner.candidates import candidate, lines
from tests.support import COMMAND, statuses_of

ray = pytest.importorskip("ray")

# With the last variable off, Ray keeps to 127.0.0.1 and does not look for the machine's address.
LOCAL = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
FAULTS = """
    import psutil
    if rows == 3: os.abort()
    if rows == 20 and not os.path.exists('killed'):
        pathlib.Path('killed').touch()
        next(p for p in psutil.Process().parents() if p.cmdline()[0].startswith('ray::')).kill()
        time.sleep(600)
"""


@pytest.fixture
def address(monkeypatch):
    for name, value in LOCAL.items():
        monkeypatch.setenv(name, value)
    # That process asks the cloud metadata addresses where it runs, even with the dashboard and usage reports off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *args, **kwargs: None)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short:  # it holds sockets, whose paths are limited
        options = {"include_dashboard": False, "object_store_memory": 10**8, "_node_ip_address": "127.0.0.1"}
        context = ray.init("local", num_cpus=2, num_gpus=0, _temp_dir=short, **options)
        try:
            commands = [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)]
            assert any("gcs_server" in command for command in commands)
            assert not any("dashboard.py" in command for command in commands)
            yield context.address_info["gcs_address"]
        finally:
            ray.shutdown()


def test_a_cluster_gives_the_same_journal_though_a_worker_crashes_and_another_is_killed(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ["run", lines(range(1, 41)), "--candidate", candidate(FAULTS), "--out", "run", "--ray", address]

    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=300, env=os.environ)

    assert done.returncode == 0, done.stderr
    assert Path("killed").exists()
    assert statuses_of("run") == ["strict_pass"] * 2 + ["crash"] + ["strict_pass"] * 37
    assert len({json.loads(entry)["case_id"] for entry in Path("run/results.jsonl").read_text().splitlines()}) == 40
