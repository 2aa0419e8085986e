"""The example candidates, against the real packages."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, rows_of, statuses_of

pytestmark = pytest.mark.slow


def run_example(zeroulp, name, *options):
    """Real kernels round in their own way, so they mismatch, and are accurate."""
    examples = ROOT / "examples"
    out = zeroulp("run", examples / "softmax.yaml", "--candidate", examples / name, "--out", "run", *options).out
    assert "mismatch" in statuses_of("run") and set(statuses_of("run")) <= {"strict_pass", "mismatch", "skipped"}
    zeroulp("gate", "run", "--max-error", 8)
    return out


def test_jax_gives_gradients_by_vjp_and_a_reproducer(zeroulp):
    pytest.importorskip("jax")

    run_example(zeroulp, "jax_kernels.py", "--workers", 1, "--no-diagnose")

    assert "grad: " in rows_of("run")[0]["message"]
    zeroulp("explain", "run", rows_of("run")[0]["case_id"])
    done = subprocess.run([sys.executable, next(Path("run").glob("reproduce_*.py"))], capture_output=True, text=True)
    assert done.returncode == 1 and "elements differ" in done.stdout, done.stderr


def test_jax_computes_float64_in_float64_and_is_left_in_its_own_mode():
    jax = pytest.importorskip("jax")
    import zeroulp

    x = np.linspace(-3, 3, 40).reshape(4, 10)

    zeroulp.assert_matches(jax.nn.log_softmax, "log_softmax", x, dim=1, arrays="jax", max_error=4)
    assert jax.numpy.ones(1).dtype == np.float32


def test_onnx_runtime_declines_bfloat16(zeroulp):
    pytest.importorskip("onnxruntime")

    out = run_example(zeroulp, "onnx_kernels.py", "--workers", 1)

    assert statuses_of("run")[1::2] == ["skipped"] * 2 and "this graph takes float32" in out


def test_torch_compile(zeroulp):
    run_example(zeroulp, "compiled_kernels.py", "--no-diagnose", "--max-elements", 2000, "--workers", 1)


def test_tritons_interpreter_is_said_to_give_numpys_bits(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    import zeroulp

    monkeypatch.setenv("TRITON_INTERPRET", "1")
    sweep, candidate = ROOT / "examples/softmax.yaml", ROOT / "examples/triton_kernels.py"

    run = zeroulp.run(sweep, candidate=candidate, out=tmp_path, forward_only=True, diagnose=False, device="cpu")

    assert [result.status for result in run.results] == ["mismatch", "skipped"] * 2
    assert all(error.candidate < 4 for result in run.results for error in result.errors)
    assert "NumPy&#39;s bits" in (tmp_path / "report.html").read_text()
