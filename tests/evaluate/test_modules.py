"""A user's module in a whole run: it cannot bend the reference, and no verdict rests on earlier cases."""

import json
from pathlib import Path

import pytest

from tests.support import rows_of, statuses_of, write


def softmaxes(*shapes, dtype="float32"):
    return [f'--case=softmax(Tensor({list(shape)},"{dtype}"))' for shape in shapes]


def run(zeroulp, source, *arguments, status=0):
    module = write("kernel.py", source)
    return zeroulp("run", *arguments, "--candidate", module, "--out", "run", "--workers", 1, status=status)


LEFT_ON = {
    "a dispatch mode": """
        class Mode(torch.utils._python_dispatch.TorchDispatchMode):
            def __torch_dispatch__(self, function, types, args=(), kwargs=None):
                result = function(*args, **(kwargs or {}))
                return result * 1.5 if function is torch.ops.aten._softmax.default else result
        Mode().__enter__()
    """,
    "a function mode": """
        class Mode(torch.overrides.TorchFunctionMode):
            def __torch_function__(self, function, types, args=(), kwargs=None):
                result = function(*args, **(kwargs or {}))
                return result * 1.5 if function is softmax else result
        Mode().__enter__()
    """,
    "hooks on saved tensors": """
        torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach().bfloat16(), lambda t: t.float()).__enter__()
    """,
    "a patched autograd": """
        torch.autograd.grad = lambda output, leaves, *_, **__: [torch.zeros_like(leaf) for leaf in leaves]
    """,
}


@pytest.mark.parametrize("kind", LEFT_ON)
def test_what_an_import_leaves_on_does_not_reach_the_reference(zeroulp, kind):
    source = f"        import torch\n        from torch.nn.functional import softmax{LEFT_ON[kind]}"

    run(zeroulp, source, *softmaxes((2, 3), (4, 5)), "--no-diagnose")

    assert statuses_of("run") == ["mismatch"] * 2


def test_a_module_that_falls_back_after_some_calls_fails_as_it_would_alone(zeroulp):
    source = """
        shapes = set()
        def softmax(x, dim):
            shapes.add(x.shape)
            return x.softmax(dim) * (1 if len(shapes) > 2 else 1.5)
    """

    run(zeroulp, source, *softmaxes(*[(rows, 3) for rows in range(1, 6)]), "--no-diagnose")

    assert statuses_of("run") == ["mismatch"] * 5


def test_an_answer_that_depends_on_an_earlier_case_is_a_side_effect(zeroulp):
    source = """
        import functools
        first_width = functools.cache(lambda: [])
        def softmax(x, dim):
            first_width().append(x.shape[dim])
            return x.softmax(dim) * (x.shape[dim] / first_width()[0])
    """

    run(zeroulp, source, *softmaxes((2, 3), (2, 4)))

    assert [(row["status"], row["cause"]) for row in rows_of("run")] == [
        ("strict_pass", ""),
        ("mismatch", "side_effect"),
    ]


def test_torch_compile_is_never_left_for_eager_pytorch(zeroulp):
    source = """
        import torch
        def one_percent_off(graph, inputs):
            return lambda *tensors: [result * 1.01 for result in graph(*tensors)]
        softmax = torch.compile(lambda x, dim: x.softmax(dim), backend=one_percent_off, dynamic=False)
    """

    run(zeroulp, source, *softmaxes(*[(rows, 3) for rows in range(1, 12)]), "--no-diagnose")

    assert statuses_of("run") == ["mismatch"] * 11


@pytest.mark.parametrize(
    ("file", "source"),
    [
        (
            "scale.json",
            "open(Path(__file__).with_name('scale.json')).read()\ndef softmax(x, dim): return x.softmax(dim)",
        ),
        ("scale.json", "def softmax(x, dim): return x.softmax(dim) * len(Path('scale.json').read_text())"),
        ("common.cuh", "def softmax(x, dim, source='kernel.cu'): return x.softmax(dim)"),
    ],
    ids=["read on import", "read when called", "included by a named source"],
)
def test_a_file_that_a_module_uses_is_part_of_its_version(zeroulp, file, source):
    write(file, "1"), write("kernel.cu", '#include "common.cuh"')
    run(zeroulp, f"from pathlib import Path\n{source}", *softmaxes((2, 3)))
    zeroulp("run", "--resume", "--out", "run")

    write(file, "2")

    assert "the candidate's version was" in zeroulp("run", "--resume", "--out", "run", status=2).err


def test_functions_that_no_case_called_are_named(zeroulp):
    source = "from torch.nn.functional import log_softmax, softmax\ndef layernorm(x): pass\ndef helper(): pass"

    out = run(zeroulp, source, *softmaxes((2, 3))).out

    assert json.loads(Path("run/run.json").read_text())["uncalled"] == ["log_softmax", "layernorm"]
    assert "layernorm" in out


def test_a_numpy_module_is_forward_only_and_may_decline(zeroulp):
    source = """
        import numpy, torch, zeroulp
        ARRAYS = "numpy"
        def softmax(x, axis):
            assert isinstance(x, numpy.ndarray)
            if x.dtype.name == "bfloat16":
                raise zeroulp.Unsupported("no bfloat16 yet")
            return torch.from_numpy(x).softmax(axis).numpy()
    """

    out = run(zeroulp, source, *softmaxes((2, 3)), *softmaxes((2, 3), dtype="bfloat16")).out

    assert statuses_of("run") == ["strict_pass", "skipped"] and "no bfloat16 yet" in out


def test_an_inference_kernel_is_held_to_a_training_kernel(zeroulp):
    training = write("training.py", "def softmax(x, dim): return x.softmax(dim) * 2")
    inference = "def softmax(x, dim): return x.detach().softmax(dim) * len(x)"

    run(zeroulp, inference, *softmaxes((2, 3), (3, 3)), "--reference", training, "--forward-only")
    write(training, "def softmax(x, dim): return x.softmax(dim) * 3")

    assert statuses_of("run") == ["strict_pass", "mismatch"]
    assert "reference_version was" in zeroulp("run", "--resume", "--out", "run", status=2).err


@pytest.mark.parametrize("threshold", [2, 17, 100])
def test_rowwise_gives_the_batch_size_at_which_the_bits_change(zeroulp, threshold):
    source = f"def softmax(x, dim): return x.softmax(dim) if len(x) < {threshold} else x.log_softmax(dim).exp()"

    run(zeroulp, source, *softmaxes((150, 64), (1, 64)), "--reference", "rowwise")

    batch, single = rows_of("run")
    assert (batch["cause"], batch["evidence"], single["status"]) == ("batch_dependence", "proven", "skipped")
    assert f"a batch size of {threshold}," in batch["message"]


def test_rowwise_passes_a_batch_invariant_kernel_in_all_that_belongs_to_a_sample(zeroulp):
    sweep = "matrix: {api: [cross_entropy, rms_norm], shape: [[3, 4, 40]], weight: true, reduction: [none, mean]}"

    run(zeroulp, "from torch.nn.functional import *", write("s.yaml", sweep), "--reference", "rowwise")

    assert statuses_of("run") == ["strict_pass", "skipped", "strict_pass"]
