"""`zeroulp emit`, from a target to a module that a run accepts."""

import importlib.util
import re
import shlex
from pathlib import Path

import pytest
import torch

from harness.arithmetic.orders import Lanes
from harness.diagnose.families.softmax.choices import CLASS_SUM
from harness.emit import emission, teams
from harness.errors import Unsupported
from harness.report.text import emit_options
from harness.sides.prediction import Prediction
from harness.sides.user_module import load_module
from harness.store.settings import Settings
from tests.emit.support import random_tree, spilled_bytes
from tests.support import ROOT, needs_avx2, write

pytestmark = needs_avx2

SOFTMAX = 'torch.softmax(Tensor([8, 1000],"float32"), -1)'
SUM = 'torch.sum(Tensor([6, 40],"float32"), 1)'
LOSS = "paddle.nn.functional.cross_entropy"
SOFT_AND_WEIGHTED = 'Tensor([4, 5],"float32"), Tensor([4, 5],"float32"), Tensor([5],"float32"), soft_label=True'
LLAMA = """import torch

def rms_norm(x, weight, eps):
    h = x.to(torch.float32)
    return weight * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)
"""
CLAMPED_WITHOUT_NAN = """
def softmax(x, dim):
    return (x - x.amax(dim, keepdim=True)).clamp(min=-64).softmax(dim).nan_to_num()
"""
BY_A_TREE = """
def sum(x, dim):
    nodes = list(x.unbind(dim))
    for a, b in {pairs}:
        nodes.append(nodes[a] + nodes[b])
    return nodes[-1]
"""


@pytest.fixture
def emit(zeroulp):
    def command(like, *lines, options=(), status=0):
        cases = [word for line in lines for word in ("--case", line)]
        printed = zeroulp(
            "emit", *cases, "--like", like, "--out", "out", "--device", "cpu", *options, status=status
        ).out
        if Path("out").exists():
            assert not spilled_bytes(Path("out/kernels.cu").read_text())
        return printed

    return command


def test_the_softmax_is_short_is_the_one_in_the_docs_and_takes_only_what_was_shown(emit):
    printed = emit("torch", SOFTMAX, options=["--forward-only"])
    text, softmax = Path("out/kernels.cu").read_text(), load_module("out/candidate.py", "emitted").softmax
    x = torch.randn(17, 1000)

    assert len(text.splitlines()) < 80 and text in (ROOT / "docs/emit.md").read_text()
    assert "softmax(input=float32[17, 1000], dim=1)" in printed
    assert torch.equal(softmax(x, -1), x.softmax(-1))
    unaligned, strided = torch.randn(17001)[1:].view(17, 1000), torch.randn(1000, 17).T
    others = [(x[:16], 1), (x, 0), (x.double(), 1), (x, 1, 3, torch.float64), (x.view(17, 1, 1000), 2)]
    for arguments in [*others, (x.clone().requires_grad_(), 1), (unaligned, 1), (strided, 1)]:
        with pytest.raises(Unsupported, match="No kernel was shown to hold for softmax"):
            softmax(*arguments)


def test_a_wrong_program_is_no_success_and_leaves_no_files(emit, monkeypatch):
    """In bfloat16, ordinary rows almost never show the order of this sum."""
    monkeypatch.setattr(emission, "choices_of", lambda lab, model: {CLASS_SUM: Lanes(4)})

    printed = emit("torch", 'torch.log_softmax(Tensor([4, 200],"bfloat16"), -1)', options=["--forward-only"], status=1)

    assert "The recovered program does not hold on rows" in printed
    assert not Path("out").exists()


def test_a_kernel_with_a_race_is_no_success(emit, monkeypatch):
    whole = teams.Team._torch_sum
    monkeypatch.setattr(teams.Team, "_torch_sum", lambda *given: whole(*given).replace("__syncthreads();", ""))

    assert "The kernel that was written has a fault" in emit("torch", SUM, options=["--forward-only"], status=1)


@pytest.mark.parametrize(
    ("like", "line", "missing"),
    [
        ("torch", 'torch.logsumexp(Tensor([6, 40],"float32"), 1)', "which is closed source"),
        ("torch", f"{SOFTMAX}  # layout=transposed", "only for packed tensors"),
        ("torch", f"{LOSS}({SOFT_AND_WEIGHTED})  # gradients=all", "no program for the weight_grad"),
        (
            "torch-cuda",
            f'{LOSS}(Tensor([900, 3],"float32"), Tensor([900],"int64"), use_softmax=False)',
            "lacks a GPU's",
        ),
        ("torch-cuda", 'torch.layer_norm(Tensor([6, 40],"float32"), [40])', "torch-cuda has no layer_norm"),
        ("torch-cuda", f'{LOSS}(Tensor([4, 5, 6],"float32"), Tensor([4, 6],"int64"), axis=1)', "by atomics"),
    ],
)
def test_what_is_missing_is_said(emit, like, line, missing):
    assert missing in emit(like, line, status=1)


def test_the_values_that_no_program_explains_are_blamed_and_not_those_that_a_clamp_does(emit):
    write("clamped.py", CLAMPED_WITHOUT_NAN)
    line = 'torch.softmax(Tensor([8, 20],"float32"), -1)'

    assert "does not hold on values=non_finite" in emit("clamped.py", line, options=["--forward-only"], status=1)


def test_an_empty_input_gets_what_the_target_gives(emit):
    norm = 'torch.rms_norm(Tensor([0, 5],"float32"), [5], Tensor([5],"float32"), 1e-6)'
    emit("torch", 'torch.mean(Tensor([0, 300],"float16"), 0)', norm)
    module, weight = load_module("out/candidate.py", "emitted"), torch.ones(5, requires_grad=True)
    module.rms_norm(torch.ones(0, 5, requires_grad=True), [5], weight, 1e-6).backward(torch.ones(0, 5))

    assert module.mean(torch.ones(0, 300, dtype=torch.float16, requires_grad=True), 0).isnan().sum() == 300
    assert weight.grad.tolist() == [0] * 5


@pytest.mark.slow
def test_the_prediction_is_asked_no_simpler_call_that_adds_by_atomics(emit, monkeypatch):
    """Its bits are no fixed target, and one with thousands of blocks takes minutes."""
    asked, run = [], Prediction.run
    monkeypatch.setattr(Prediction, "run", lambda side, call, inputs: asked.append(call) or run(side, call, inputs))

    planes = 'Tensor([3, 5, 6],"float32")'
    emit("torch-cuda", f"{LOSS}({planes}, {planes}, soft_label=True, axis=1)", options=["--forward-only"])

    assert asked and not any(call.instability(cuda=True) for call in asked)


def test_files_are_not_replaced_unasked(zeroulp):
    write("out/kernels.cu", "// mine")

    assert "--overwrite" in zeroulp("emit", "--case", SUM, "--like", "torch", "--out", "out", status=2).err
    assert Path("out/kernels.cu").read_text() == "// mine"


def test_explain_offers_a_command_that_writes_a_random_tree(zeroulp):
    write("tree.py", BY_A_TREE.format(pairs=[tuple(map(int, pair)) for pair in random_tree(40, 1).pairs]))
    sides = "--candidate", "kernels", "--reference", "tree.py", "--mode", "compatible", "--forward-only"
    zeroulp("run", "--case", SUM, *sides, "--workers", 1, "--out", "run")
    offer = re.search("the reference's bits: zeroulp (.*)", zeroulp("explain", "run", "c").out)[1]

    assert "Kernels hold for 1 of 1 case." in zeroulp(*shlex.split(offer), "--device", "cpu").out
    assert "kTree" in next(Path("run").glob("kernel_*/kernels.cu")).read_text()


@pytest.mark.slow
def test_one_module_serves_several_cases_and_declines_the_one_that_is_left(emit):
    weighted = 'Tensor([40],"int64"), weight=Tensor([33],"bfloat16"), ignore_index=1, label_smoothing=0.1'
    lines = [
        f'{LOSS}(Tensor([40, 33],"bfloat16"), {weighted})',
        'torch.mean(Tensor([3, 4, 50],"float64"), [0, 2])  # usage=no_grad',
        'torch.logsumexp(Tensor([6, 40],"float32"), 1)',
    ]
    printed, module = emit("torch", *lines, status=1), load_module("out/candidate.py", "emitted")
    x, weight = torch.zeros(40, 33, dtype=torch.bfloat16), torch.ones(33, dtype=torch.bfloat16)

    assert "Kernels hold for 2 of 3 cases." in printed
    with pytest.raises(Unsupported):
        module.logsumexp(torch.zeros(6, 40), 1)
    with pytest.raises(IndexError, match="outside the 33 classes"):
        module.cross_entropy(x, torch.full((40,), 33), weight, ignore_index=1, label_smoothing=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "like", "line"),
    [
        ("torch", "torch-cuda", 'torch.softmax(Tensor([2, 50257],"bfloat16"), -1)  # usage=no_grad'),
        ("torch", "llama.py", 'torch.rms_norm(Tensor([8, 4096],"bfloat16"), [4096], Tensor([4096],"bfloat16"), 1e-6)'),
        ("jax", ROOT / "examples/jax_kernels.py", f"{SOFTMAX}  # usage=no_grad"),
        ("onnxruntime", ROOT / "examples/onnx_kernels.py", SOFTMAX),
        ("paddle", "paddle", f'{LOSS}(Tensor([8, 100, 4],"float32"), Tensor([8, 4],"int64"), axis=1)'),
    ],
    ids=["torch-cuda", "llama", "jax", "onnxruntime", "paddle"],
)
def test_a_real_target_gets_its_kernels(emit, package, like, line):
    if not importlib.util.find_spec(package):
        pytest.skip(f"needs {package}")
    write("llama.py", LLAMA)

    assert "Kernels hold for 1 of 1 case." in emit(like, line)


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"reference": "torch-cuda", "forward_only": True}, ["--like", "torch-cuda", "--forward-only"]),
        ({"reference": "rowwise"}, []),
        ({"reference": "recording.jsonl"}, []),
        ({"meaning": "paddle"}, []),
    ],
)
def test_the_command_is_offered_only_for_a_reference_that_it_can_run(settings, options):
    assert emit_options(Settings(**settings)) == options
