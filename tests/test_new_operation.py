"""A new operation is one module and one entry of ops.yaml. This adds one to a copy of the package."""

import shutil
import subprocess
import sys

from tests.support import ROOT, rows_of, write

ENTRY = """
dist:
  family: distances.DistanceCall
  modules: [paddle]
  gradients: all
  arguments:
    x: {kind: tensor, role: input, aliases: [input]}
    y: {kind: tensor, role: other, aliases: [other]}
    p: {kind: number, default: 2.0}
  torch:
    - torch.dist(input, other, p=2.0)
"""
FAMILY = """
import numpy as np

from harness.errors import InvalidCall
from harness.ops.arguments import TensorSpec
from harness.ops.call import Call
from harness.ops.values import Value
from harness.ops.dtypes import widen


class DistanceCall(Call):
    @classmethod
    def bind(cls, operation, arguments):
        if arguments["x"] != arguments["y"]:
            raise InvalidCall("x and y differ in shape or dtype.")
        return cls(operation, arguments, arguments["x"], {"out": TensorSpec((), arguments["x"].dtype)})

    @property
    def reduced_axes(self):
        return tuple(range(len(self.input.shape)))

    def exact(self, inputs, work, meaning=None):
        p, gap = self.arguments["p"], widen(inputs.x).astype(work) - widen(inputs.tensors["other"])
        out = np.asarray((abs(gap) ** p).sum() ** (1 / p))
        slope = np.sign(gap) * (abs(gap) / out) ** (p - 1) * widen(inputs.upstream)
        every = {"out": out, "grad": slope, "other_grad": -slope}
        return {name: Value(every[name]) for name in (*self.outputs, *self.gradients)}

    def put(self, library, tensors):
        return {"out": library.call("dist", (), tensors["input"], tensors["other"], p=self.arguments["p"])}
"""
CANDIDATE = """
import torch

def dist(x, y, p=2.0):
    if p == 3:
        y = y.detach() + 2 * (y - y.detach())
    return torch.dist(x, y, p)
"""
SWEEP = """
api: dist
matrix: {shape: [[4, 5]], dtype: [float32, bfloat16], p: [2, 3], layout: [packed, sliced], usage: [plain, twice]}
"""


def test_a_toy_operation_with_two_gradients_gets_sweeps_verdicts_and_a_report(tmp_path):
    shutil.copytree(ROOT / "harness", tmp_path / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "run_compare.py", tmp_path)
    with (tmp_path / "harness/ops/ops.yaml").open("a") as registry:
        registry.write(ENTRY)
    write(tmp_path / "harness/ops/distances.py", FAMILY)
    write(tmp_path / "mine.py", CANDIDATE), write(tmp_path / "sweep.yaml", SWEEP)
    torch_line = 'torch.dist(Tensor([3],"float64"), Tensor([3],"float64"), 1)'

    def command(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=200)
        assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
        return done

    options = ["--candidate", "mine.py", "--out", "run", "--device", "cpu", "--workers", "1"]
    command("run_compare.py", "run", "sweep.yaml", "--case", torch_line, *options)

    rows = rows_of(tmp_path / "run")
    assert [row["status"] for row in rows] == [
        "mismatch" if "p=3.0" in row["config"] else "strict_pass" for row in rows
    ]
    wrong = [row for row in rows if row["status"] == "mismatch"]
    assert (len(rows), len(wrong)) == (17, 8)
    assert all(row["message"].startswith("other_grad: ") and row["closer"] == "reference" for row in wrong)
    assert wrong[0]["case_id"] in (tmp_path / "run/report.html").read_text()
    assert "Shrunk to 1 of 20 elements" in command("run_compare.py", "explain", "run", wrong[0]["case_id"]).stdout
    assert "other_grad: 1 of 1 elements differ" in command(next(tmp_path.glob("run/reproduce_*.py"))).stdout
