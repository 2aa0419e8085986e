import os
import sys
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from harness.cli import main
from harness.devices.gpu import gpu_device
from harness.devices.host import host_device
from harness.sides.environment import resolve_device

# Left alone, these libraries report their use to their makers.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and resolve_device("auto") != "cuda":
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", params=["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return host_device() if request.param == "host" else gpu_device()


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def zeroulp(tmp_path, monkeypatch, capsys):
    """The command line, in a scratch folder. It runs in this process, so that torch is imported only once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FLAGS_use_accuracy_compatible_kernel", raising=False)

    def command(*arguments, status=0):
        capsys.readouterr()
        on_cpu = arguments[0] in ("run", "record") and "--device" not in arguments
        monkeypatch.setattr(sys, "argv", ["zeroulp", *map(str, arguments), *["--device", "cpu"] * on_cpu])
        with pytest.raises(SystemExit) as ending:
            main()
        finished = Finished(ending.value.code or 0, *capsys.readouterr())
        assert finished.status == status, finished.out + finished.err
        return finished

    return command
