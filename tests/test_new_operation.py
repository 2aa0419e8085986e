"""A new operation is one module and one entry of ops.yaml. This adds a matrix product to a copy of the package."""

import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, rows_of, write

ENTRY = """
product:
  family: toy.ToyCall
  signature: "x: [*m, k], weight: [n, k] -> [*m, n]"
  modules: [paddle]
  gradients: all
  arguments:
    x: {kind: tensor, role: input, aliases: [input]}
    weight: {kind: tensor, role: weight, aliases: [other]}
  torch:
    - torch.inner(input, other)
"""
FAMILY = """
from harness.arithmetic.choices import order_choice
from harness.arithmetic.orders import Chain
from harness.diagnose.families import model_of
from harness.diagnose.model import Model
from harness.ops.call import Call
from harness.ops.dtypes import widen
from harness.ops.values import Value

ORDERS = {axis: order_choice(f"Sum along {axis}") for axis in "mnk"}


class ToyCall(Call):
    def exact(self, inputs, work, meaning=None):
        x, weight, g = (widen(a).astype(work).reshape(-1, a.shape[-1]) for a in inputs.arrays.values())
        factors = {"out": (x, weight.T), "grad": (g, weight), "weight_grad": (g.T, x)}
        return {
            name: Value(a @ b, (a**2 @ b**2) ** 0.5).each(lambda part: part.reshape(self.spec(name).shape))
            for name, (a, b) in factors.items()
            if name in (*self.outputs, *self.gradients)
        }


@model_of.register(ToyCall)
class ToyModel(Model):
    def write(self, w, outputs):
        x, weight, g = (self.read(w, role) for role in ("input", "weight", "upstream"))
        sums = {"out": (x, weight, "k"), "grad": (g, weight, "n"), "weight_grad": (g, x, "m")}
        return {name: w.sum(ORDERS[k], a, k, Chain(), b) for name, (a, b, k) in sums.items() if name in outputs}
"""
IN_ORDER = """
def product(x, weight):
    return sum((x[..., None, :] * weight).unbind(-1){})
"""
DOUBLING = """
import torch

def product(x, weight):
    return torch.inner(x, weight.detach() + (1 + (len(weight) > 2)) * (weight - weight.detach()))
"""
SWEEP = """
api: product
matrix: {shape: [[5, 5], [2, 3, 7]], n: [2, 5], dtype: [float32, bfloat16], layout: [packed, sliced]}
"""


@pytest.fixture
def command(tmp_path):
    for package in ("harness", "zeroulp"):
        shutil.copytree(ROOT / package, tmp_path / package)
    shutil.copy(ROOT / "run_compare.py", tmp_path)
    with (tmp_path / "harness/ops/ops.yaml").open("a") as registry:
        registry.write(ENTRY)
    write(tmp_path / "harness/ops/toy.py", FAMILY)

    def python(*arguments):
        if arguments[0] == "run":
            arguments = (*arguments, "--candidate", "mine.py", "--out", "run", "--device", "cpu", "--workers", "1")
        script = ["run_compare.py"] if arguments[0] in ("run", "explain") else []
        done = subprocess.run([sys.executable, *script, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
        return done.stdout

    return python


@pytest.mark.slow
def test_it_gets_sweeps_lines_verdicts_shrinking_and_a_reproducer(command, tmp_path):
    write(tmp_path / "mine.py", DOUBLING), write(tmp_path / "sweep.yaml", SWEEP)

    command("run", "sweep.yaml", "--case", 'torch.inner(Tensor([3],"float64"), Tensor([2, 4],"float64"))')

    *rows, invalid = rows_of(tmp_path / "run")
    assert "weight has the shape [2, 4], but its k must be [3]" in invalid["message"]
    wrong = [row for row in rows if row["status"] != "strict_pass"]
    assert (len(rows), len(wrong)) == (16, 8) and all("), Tensor([5, " in row["config"] for row in wrong)
    assert all(row["message"].startswith("weight_grad: ") and row["cause"] == "semantics" for row in wrong)
    assert "weight_grad" in wrong[0]["errors_eps"] and wrong[0]["closer"] == "reference"
    assert wrong[0]["case_id"] in (tmp_path / "run/report.html").read_text()
    # All three axes of this case are 5 long, and each shrinks on its own.
    assert 'product(Tensor([1, 1],"float32"), Tensor([3, 1],"float32"), )' in command(
        "explain", "run", wrong[0]["case_id"]
    )
    assert "weight_grad: 3 of 3 elements differ" in command(next(tmp_path.glob("run/reproduce_*.py")))


def test_the_order_of_its_contraction_is_proven(command, tmp_path):
    """Against a module, since PyTorch's own product is closed source and depends on the processor."""
    write(tmp_path / "mine.py", IN_ORDER.format("[::-1]")), write(tmp_path / "theirs.py", IN_ORDER.format(""))

    command(
        "run",
        "--case",
        'paddle.product(Tensor([6, 37],"float32"), Tensor([5, 37],"float32"))',
        "--reference",
        "theirs.py",
    )

    (row,) = rows_of(tmp_path / "run")
    assert (row["causes"], row["evidence"]) == ("reduction_order", "proven")
    assert "Sum along k: the candidate adds last to first; the reference adds first to last." in row["message"]


def test_the_operators_behind_it_are_guarded(command):
    script = """
import torch, zeroulp
for operator, key in [("mm", "CPU"), ("inner", "CompositeImplicitAutograd")]:
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(operator, lambda x, weight, *_: x.new_zeros(2, 2) * x, key)
        try:
            print(zeroulp.compare(torch.inner, "product", torch.ones(2, 2), torch.ones(2, 2)))
        except zeroulp.UsageError as error:
            print(error)
"""

    out = command("-c", script)

    assert "has replaced aten::mm inside" in out and "has replaced aten::inner inside" in out
