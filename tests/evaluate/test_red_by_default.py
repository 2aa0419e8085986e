"""Kernels whose results equal the reference's, or were never compared, and that must still not pass."""

import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import zeroulp as api
from harness.cases.collect import collect
from harness.sides.poison import poisoned_tensors
from tests.support import rows_of, statuses_of, write

SOFTMAX = 'softmax(Tensor([4, 6],"float32"))'
LOG_SOFTMAX = "log_" + SOFTMAX
WRAPPED = "def softmax(x, dim): return x.softmax(dim)\n"


def logits(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def run(zeroulp, source, *lines, options=(), name="kernel.py"):
    cases = [f"--case={line}" for line in lines]
    zeroulp("run", *cases, "--candidate", write(name, source), "--out", "run", "--overwrite", "--workers", 1, *options)


def writing_to(role, when):
    """A cross entropy with PyTorch's bits that changes one of its tensors, forward or backward."""

    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, target, weight):
            ctx.tensors = {"input": x, "label": target, "weight": weight}
            with torch.enable_grad():
                ctx.leaf = x.detach().clone().requires_grad_()
                ctx.loss = F.cross_entropy(ctx.leaf, target.clone(), weight.clone())
            if when == "forward":
                ctx.tensors[role].data.zero_()
            return ctx.loss.detach()

        @staticmethod
        def backward(ctx, upstream):
            (gradient,) = torch.autograd.grad(ctx.loss, ctx.leaf, upstream)
            if when == "backward":
                (ctx.tensors | {"upstream": upstream})[role].data.zero_()
            return gradient, None, None

    return lambda x, target, weight: Loss.apply(x, target, weight)


WRITES = [("input", "forward"), ("input", "backward"), ("label", "forward"), ("weight", "backward")]


@pytest.mark.parametrize(("role", "when"), [*WRITES, ("upstream", "backward")])
def test_a_write_to_any_tensor_is_a_side_effect_until_it_is_declared(role, when):
    call = (writing_to(role, when), "cross_entropy", logits(4, 6), torch.tensor([1, 5, 0, 2]), torch.ones(6))

    for diagnose in (True, False):
        result = api.compare(*call, diagnose=diagnose)
        assert (result.status, result.causes, result.evidence) == ("mismatch", ("side_effect",), "proven")
        assert f'OVERWRITES = ["{role}"]' in result.message
    with pytest.raises(AssertionError, match="No limit accepts the cause side_effect"):
        api.assert_matches(*call, max_error=1e9)
    assert not api.compare(*call, overwrites=["bias"])
    assert api.compare(*call, overwrites=[role]) and api.compare(*call, overwrites=[role], usage="twice")


def test_a_declaration_is_checked():
    with pytest.raises(api.UsageError, match=r'"imput" is no tensor .* Did you mean input\?'):
        api.compare(F.softmax, "softmax", logits(3), 0, overwrites=["imput"])


IN_PLACE = """
def softmax(x, dim):
    y = x.softmax(dim)
    x.data.zero_()
    return y

def cross_entropy(x, target, reduction="mean"):
    loss = __import__("torch").nn.functional.cross_entropy(x, target, reduction=reduction)
    x.data.zero_()
    return loss

def rms_norm(x, shape, weight, eps):
    y = __import__("torch").rms_norm(x.clone(), shape, weight, eps)
    x.data.zero_()
    return y
"""
REACH_A_COPY = (
    SOFTMAX + "  # usage=twice",
    'cross_entropy(Tensor([2, 3, 4, 5],"float32"), Tensor([2, 3, 5],"int64"), axis=2)',
    'softmax_with_cross_entropy(Tensor([4, 5],"float32"), Tensor([4, 1],"int64"), return_softmax=True)',
    'fused_rms_norm(Tensor([4, 5],"float32"), Tensor([5],"float32"), None, 1e-5, residual=Tensor([4, 5],"float32"))',
)


def test_a_module_that_overwrites_its_input_fails_every_case_unless_it_says_so(zeroulp):
    run(zeroulp, IN_PLACE, SOFTMAX, *REACH_A_COPY)
    assert [row["cause"] for row in rows_of("run")] == ["side_effect"] * 5
    assert "overwrites its input" in zeroulp("explain", "run", rows_of("run")[0]["case_id"]).out
    reproduced = subprocess.run([sys.executable, next(Path("run").glob("reproduce_*"))], capture_output=True, text=True)
    assert reproduced.returncode == 1 and "input: the candidate overwrites it" in reproduced.stdout

    run(zeroulp, IN_PLACE + 'OVERWRITES = ["input"]', SOFTMAX, *REACH_A_COPY)

    zeroulp("gate", "run")


def test_a_new_write_is_worse_than_a_baseline_with_the_same_errors(zeroulp):
    source = "def softmax(x, dim):\n    y = x.double().softmax(dim).float()\n    {}\n    return y"
    run(zeroulp, source.format("pass"), SOFTMAX, options=["--no-diagnose"])
    zeroulp("gate", "run", "--baseline", "baseline.json", "--update")

    run(zeroulp, source.format("x.data.zero_()"), SOFTMAX, options=["--no-diagnose"])

    assert "side_effect" in zeroulp("gate", "run", "--baseline", "baseline.json", status=1).out


FACTORIES = {
    "empty": lambda x: torch.empty(x.shape, dtype=x.dtype),
    "empty_like": torch.empty_like,
    "new_empty": lambda x: x.new_empty(x.shape),
    "empty_strided": lambda x: torch.empty_strided(x.shape, x.stride(), dtype=x.dtype),
    "resize_": lambda x: x.new_empty(0).resize_(x.shape),
    "the operator, as an extension calls it": lambda x: torch.ops.aten.empty.memory_format(x.shape, dtype=x.dtype),
    "numpy": lambda x: torch.from_numpy(np.empty((len(x), x[0].nbytes), np.uint8)).view(x.dtype),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("factory", FACTORIES)
def test_rows_that_were_never_written_cannot_be_right_by_luck(factory, dtype):
    def leaving_zeros_unwritten(x, target, reduction):
        def rewritten(gradient):
            buffer, kept = FACTORIES[factory](gradient), target != -100
            buffer[kept] = gradient[kept]
            return buffer

        x.register_hook(rewritten)
        return F.nll_loss(x, target, reduction=reduction)

    x, target = logits(8, 40000).to(dtype), torch.tensor([3, -100] * 4)

    result = api.compare(leaving_zeros_unwritten, "nll_loss", x, target, reduction="sum", diagnose=factory != "numpy")

    assert result.status == "mismatch" and result.mismatched == 160000
    assert factory == "numpy" or (result.causes == ("memory",) and "160,000 elements of grad" in result.message)


def test_an_unwritten_element_fails_even_where_the_reference_is_nan():
    def unwritten(x, dim):
        return torch.empty_like(x)

    def unwritten_array(x, dim):
        return np.empty_like(x)

    x = torch.full((2, 3), torch.nan)

    assert api.compare(unwritten, "softmax", x, dim=1, forward_only=True).cause == "memory"
    assert api.compare(unwritten_array, "softmax", x, dim=1, arrays="numpy").cause == "memory"


def test_the_poison_ends_with_the_call():
    allocators = np.empty, np.empty_like, torch._C._dispatch_dump("aten::empty.memory_format")
    with poisoned_tensors("cpu"):
        assert torch.empty(3).isnan().all() and torch.ones(2).resize_(3)[:2].tolist() == [1, 1]

    api.compare(lambda x, dim: 1 / 0, "softmax", logits(3), 0)

    assert (np.empty, np.empty_like, torch._C._dispatch_dump("aten::empty.memory_format")) == allocators


def test_an_operation_that_the_user_lists_and_the_module_lacks_fails_the_gate_and_survives_a_retest(zeroulp):
    sweep = write("sweep.yaml", "matrix: {api: [softmax, log_softmax], shape: [[2, 3]]}")

    run(zeroulp, WRAPPED + "def fused_log_softmax(x, dim): return x.log_softmax(dim)", options=[sweep])
    zeroulp("run", "--out", "run", "--retest", "candidate_error")

    assert statuses_of("run") == ["strict_pass", "candidate_error"]
    for options in ([], ["--max-error", 4]):
        assert "has no log_softmax" in zeroulp("gate", "run", *options, status=1).out


def test_a_declined_call_and_the_operations_of_a_bundled_sweep_or_a_capture_are_skipped(zeroulp):
    with api.capture("calls"):
        logits(2, 3).softmax(1).sum()
    declining = WRAPPED + "import zeroulp\ndef log_softmax(x, dim): raise zeroulp.Unsupported('not yet')"

    run(zeroulp, declining, LOG_SOFTMAX, options=["calls"])

    assert statuses_of("run") == ["strict_pass", "skipped", "skipped"]
    zeroulp("gate", "run")
    assert not any(case.required for case in collect([Path("configs/vocabulary_parallel.yaml")]).cases)


@pytest.mark.parametrize("log_softmax", ["def log_softmax(x, dim): 1 / 0", "def log_softmax(x): return x.nope", ""])
def test_a_reference_module_that_gives_no_answer_fails_the_gate(zeroulp, log_softmax):
    both = WRAPPED + "def log_softmax(x, dim): return x.log_softmax(dim)"

    run(zeroulp, both, SOFTMAX, LOG_SOFTMAX, options=["--reference", write("theirs.py", WRAPPED + log_softmax)])

    assert statuses_of("run") == ["strict_pass", "reference_error"] and "<error" in Path("run/junit.xml").read_text()
    zeroulp("gate", "run", status=1)
    zeroulp("gate", "run", "--max-error", 4, status=1)


@pytest.mark.parametrize("line", ["from torch.nn.functional import softmax", "from torch import softmax"])
def test_a_run_that_compared_only_pytorchs_own_functions_fails_the_gate(zeroulp, line):
    others = "\ndef my_softmax(x, dim): return x\ndef log_softmax(x, dim): return x.log_softmax(dim)"
    run(zeroulp, line + others, SOFTMAX)
    for options in ([], ["--max-error", 4], ["--baseline", "baseline.json", "--update"]):
        assert "PyTorch's own (softmax)" in zeroulp("gate", "run", *options, status=1).out

    run(zeroulp, line + others, SOFTMAX, LOG_SOFTMAX)

    assert "offers PyTorch's own softmax" in zeroulp("gate", "run").out


def test_a_module_that_replaces_pytorchs_kernel_may_offer_it_by_pytorchs_name(zeroulp):
    source = """
        import torch
        from torch.nn.functional import softmax
        library, original = torch.library.Library("aten", "IMPL"), torch.library.get_kernel("aten::_softmax", "CPU")
        library.impl("_softmax", lambda *arguments: original.call_boxed(*arguments), "CPU", with_keyset=True)
    """

    run(zeroulp, source, SOFTMAX)

    zeroulp("gate", "run")


def test_the_python_api_refuses_a_module_whose_function_is_pytorchs():
    module = types.ModuleType("mine")
    module.softmax = F.softmax

    with pytest.raises(api.UsageError, match="PyTorch's own"):
        api.compare(module, "softmax", logits(3), 0)


def test_a_run_is_true_only_if_it_passes_the_gate(tmp_path):
    def declining(x, dim):
        raise api.Unsupported("never")

    kernels = [lambda x, dim: x.softmax(dim), lambda x, dim: x.softmax(dim) * 2, lambda x, dim: 1 / 0, declining]

    runs = [api.run(case=SOFTMAX, candidate=each, out=tmp_path, overwrite=True, diagnose=False) for each in kernels]

    assert list(map(bool, runs)) == [True, False, False, False] and "no case was compared" in runs[3].failures[0]


IMPORTS = {
    "at the top": "import mylib\ndef softmax(x, dim): return mylib.kernel(x, dim)",
    "in the function": "def softmax(x, dim):\n    import mylib\n    return mylib.kernel(x, dim)",
    "by name": "import importlib\ndef softmax(x, dim): return importlib.import_module('mylib').kernel(x, dim)",
}
FINDS_SRC = "import pathlib, sys\nsys.path.insert(0, str(pathlib.Path(__file__).parents[1] / 'src'))\n"


@pytest.mark.parametrize("how", IMPORTS)
def test_an_edit_to_a_library_outside_the_modules_folder_is_noticed(zeroulp, how):
    library = write("src/mylib.py", "def kernel(x, dim): return x.softmax(dim)")
    run(zeroulp, FINDS_SRC + IMPORTS[how], SOFTMAX, name="tests/candidate.py")
    zeroulp("run", "--out", "run", "--resume")

    library.write_text("def kernel(x, dim): return x.softmax(dim) * 2")

    assert "the candidate's version" in zeroulp("run", "--out", "run", "--resume", status=2).err
    zeroulp("run", "--out", "run", "--retest", "mismatch")
    assert "changed before a retest" in zeroulp("gate", "run", status=1).out


FALLS_BACK = """
shapes = set()
def softmax(x, dim):
    shapes.add(x.shape)
    return x.softmax(dim) * (1 if len(shapes) > 1 else 1.5)
"""
HIDING_PLACES = {
    "beside a thread": "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()"
    + FALLS_BACK,
    "in a library elsewhere": FINDS_SRC + "from mylib import softmax",
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_hidden_state_is_found(zeroulp, place):
    write("src/mylib.py", FALLS_BACK)
    lines = SOFTMAX, SOFTMAX.replace("4, 6", "5, 6")

    run(zeroulp, HIDING_PLACES[place], *lines, options=["--no-diagnose"], name="tests/candidate.py")

    assert statuses_of("run") == ["mismatch"] * 2


@pytest.mark.parametrize("dim", [(), [], (1,), [-1], 1, [1, 0], (-1, 0), None], ids=repr)
def test_axes_arrive_as_they_were_spelled(dim):
    seen = []

    def kernel(x, dim):
        seen.append(dim)
        return x.sum(dim)

    assert api.compare(kernel, "sum", logits(2, 3), dim=dim) and list(map(repr, seen)) == [repr(dim)]


def test_a_sum_that_takes_no_axes_for_none_fails_a_line(zeroulp):
    source = "def sum(x, dim=None): return x.clone() if dim in ((), []) else x.sum(dim)"

    run(zeroulp, source, 'paddle.sum(Tensor([2, 3],"float32"), axis=[])', 'torch.sum(Tensor([2, 4],"float32"), ())')

    assert statuses_of("run") == ["mismatch"] * 2
