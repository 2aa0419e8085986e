"""zeroulp as it is installed elsewhere, and a copy of it with one kernel broken."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.cases.collect import collect
from tests.support import ROOT, needs_avx2, rows_of, statuses_of, write

OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
BASELINE = ROOT / "configs/baseline.json"
ROW_SUM = """
    __global__ void row_sum(float* out, const float* x, int columns, int counted) {
        float total = 0;
        for (int i = 0; i < counted; i++) total += x[blockIdx.x * columns + i];
        out[blockIdx.x] = total;
    }
"""
CHECK = """
    import torch, zeroulp

    x = torch.arange(6.0).reshape(2, 3)
    print(zeroulp.compare(torch.softmax, "softmax", x, dim=-1).status)
    print(zeroulp.compare(torch.log_softmax, "softmax", x, dim=-1, diagnose=False).status)

    def row_sum(x, dim, counted=3):
        out = torch.empty(len(x))
        zeroulp.cuda.kernel("row_sum.cu", "row_sum")((len(x),), (1,), (out, x, 3, counted))
        return out

    print(row_sum(x, 1).tolist())
    for function in (lambda x, dim: row_sum(x, dim), lambda x, dim: row_sum(x, dim, counted=2)):
        print(zeroulp.compare(function, "sum", x, dim=1, forward_only=True, diagnose=False).status)
"""
TRACE = """
    import torch, zeroulp

    model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.RMSNorm(8)), torch.randn(4, 8)
    with zeroulp.trace(model, "first"):
        model(x)
    model[1].eps = 0.5
    with zeroulp.trace(model, "second", against="first") as found:
        model(x)
    print([(source.module, source.operation) for source in found.sources])
"""

pytestmark = pytest.mark.slow


class Installed(NamedTuple):
    python: Path
    zeroulp: Path
    packages: Path


def run(*command, cwd, status=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def copy_of_the_checkout(copy):
    for folder in ("harness", "zeroulp", "configs", "cases"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "run_compare.py", ".gitignore"):
        shutil.copy(ROOT / file, copy)
    return copy


@pytest.fixture
def source(tmp_path):
    return copy_of_the_checkout(tmp_path / "source")


def as_wheel(source):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, ".", "--wheel-dir", "..", cwd=source)
    return next(source.parent.glob("zeroulp-*.whl"))


def as_git_url(source):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--message", "All"]):
        run("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.fixture(scope="module", params=[as_wheel, as_git_url])
def installed(request, tmp_path_factory):
    """A virtual environment with zeroulp in it. The source that it came from is gone."""
    folder = tmp_path_factory.mktemp("installed")
    source = copy_of_the_checkout(folder / "source")
    venv.create(folder / "venv", symlinks=True)
    scripts, (packages,) = folder / "venv/bin", folder.glob("venv/lib/*/site-packages")
    # Lends the dependencies. A plain path does not bring the checkout, which is installed by a .pth of its own.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run(scripts / "python", "-m", "pip", "install", *OFFLINE, "--ignore-installed", request.param(source), cwd=folder)
    shutil.rmtree(source)
    return Installed(scripts / "python", scripts / "zeroulp", packages)


@pytest.mark.parametrize("package", ["harness", "zeroulp"])
def test_an_install_has_every_file_and_is_what_python_imports(installed, package, tmp_path):
    found = run(installed.python, "-c", f"import {package}; print({package}.__file__)", cwd=tmp_path)

    assert Path(found.strip()) == installed.packages / package / "__init__.py"
    assert {Path("py.typed")} < files_in(ROOT / package) <= files_in(installed.packages / package)


@needs_avx2
def test_an_install_passes_the_default_sweep(installed, tmp_path):
    options = ["--no-diagnose", "--mode", "compatible", "--device", "cpu", "--max-elements", 3_000]

    run(installed.zeroulp, "run", *options, cwd=tmp_path)

    rows = [row for row in rows_of(tmp_path / "reports/latest") if "over --max-elements" not in row["message"]]
    stable = [row["status"] for row in rows if not row["unstable"]]
    assert len(stable) >= 1000 and set(stable) == {"strict_pass"}
    assert {row["status"] for row in rows} <= {"strict_pass", "mismatch"}
    assert (tmp_path / "reports/latest/report.html").exists()


def test_an_install_compares_a_function_and_a_users_cuda_file(installed, tmp_path):
    write(tmp_path / "row_sum.cu", ROW_SUM)

    printed = run(installed.python, write(tmp_path / "check.py", CHECK), cwd=tmp_path)

    assert printed.splitlines() == ["strict_pass", "mismatch", "[3.0, 12.0]", "strict_pass", "mismatch"]


def test_an_install_traces_a_model(installed, tmp_path):
    printed = run(installed.python, write(tmp_path / "two_runs.py", TRACE), cwd=tmp_path)

    assert printed.strip() == "[('1', 'rms_norm')]" and (tmp_path / "second/report.html").exists()


def test_an_install_emits_a_kernel_that_passes(installed, tmp_path):
    options = ["--case", 'torch.softmax(Tensor([8, 1000],"float32"), -1)', "--forward-only"]

    run(installed.zeroulp, "emit", *options, "--like", "torch-cuda", "--out", "made", cwd=tmp_path)

    (module,) = tmp_path.glob("made/*.py")
    run(installed.zeroulp, "run", *options, "--reference", "torch-cuda", "--candidate", module, cwd=tmp_path)
    assert statuses_of(tmp_path / "reports/latest") == ["strict_pass"]


@needs_avx2
def test_breaking_the_order_of_one_sum_turns_our_own_gate_red_and_names_the_cause(source):
    plans = source / "harness/kernels/torch_cpu.py"
    before, found, after = plans.read_text().partition('LaneMerge.CHAIN if dtype == "float64" else ')
    assert found
    plans.write_text(before + after)
    command = [sys.executable, "run_compare.py"]
    cases = (each for each in collect([], products=False).cases if not each.call.instability(cuda=False))
    (source / "some.txt").write_text("\n".join([each.config for each in cases if each.call.input.size < 3000][::8]))
    run(*command, "run", "some.txt", "--device", "cpu", "--mode", "compatible", "--out", "broken", cwd=source)

    message = run(*command, "gate", "broken", "--baseline", BASELINE, cwd=source, status=1)

    broken = [row for row in rows_of(source / "broken") if row["status"] != "strict_pass" and not row["unstable"]]
    assert all('"float64"' in row["config"] for row in broken)  # as the input's dtype, or as the one that it runs in
    assert {row["cause"] for row in broken} == {"reduction_order"}
    assert f"cases that stopped passing: {len(broken)} ({len(broken)} reduction_order)" in message
    assert broken[0]["case_id"] in message and "um over classes: the candidate" in message
