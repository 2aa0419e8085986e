import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import zeroulp
from tests.support import python, write


def logits(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(dtype)


def numpy_softmax(x, axis):
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


@pytest.mark.parametrize(
    "function",
    [F.softmax, torch.softmax, lambda x, dim: x.softmax(dim), lambda x, d: x.softmax(d), torch.nn.Softmax(-1)],
    ids=["functional", "builtin", "lambda", "another name for dim", "a module with no dim"],
)
def test_any_callable_with_pytorchs_bits_passes(function):
    result = zeroulp.assert_matches(function, "softmax", logits(4, 33), dim=-1)

    assert result and (result.status, result.cause, result.causes, result.max_ulp) == ("strict_pass", "", (), 0)


def test_an_option_with_no_parameter_is_taken_as_built_in():
    x, target = logits(4, 4), torch.arange(4)

    assert zeroulp.compare(
        torch.nn.CrossEntropyLoss(label_smoothing=0.1), "cross_entropy", x, target, label_smoothing=0.1
    )
    assert zeroulp.compare(lambda x: x.softmax(0), "softmax", x, 0)
    wrong = zeroulp.compare(lambda x: x.softmax(-1), "softmax", x, dim=0, diagnose=False)
    assert wrong.status == "mismatch" and "no parameter for dim=0" in str(wrong)


def test_a_norm_of_the_last_axis_needs_no_shape():
    def kernel(x, w, eps):
        return F.rms_norm(x, x.shape[-1:], w, eps)

    assert zeroulp.compare(kernel, "rms_norm", logits(3, 8), [8], logits(8), 1e-6)
    assert zeroulp.compare(kernel, "rms_norm", logits(3, 8), [3, 8], logits(3, 8), 1e-6).cause == "api_mapping"


def test_a_mismatch_is_false_and_raises_with_its_diagnosis():
    def counts_ignored(x, target):
        return F.cross_entropy(x, target, reduction="none").mean()

    arguments = (counts_ignored, "cross_entropy", logits(4, 5), torch.tensor([1, -100, 0, 4]))
    result = zeroulp.compare(*arguments)

    assert not result and result.causes[0] == result.findings[0].cause == "semantics" and result.closer == "reference"
    with pytest.raises(AssertionError, match=r"(?s)mismatch: cross_entropy.*Cause: semantics"):
        zeroulp.assert_matches(*arguments)
    assert "\n" not in repr(result) and "semantics" in repr(result)


def test_a_notebook_shows_an_errors_text_as_text():
    def raising(x, dim):
        raise ValueError("<script>\x1b[2J")

    result = zeroulp.compare(raising, "softmax", logits(3), 0)

    assert "&lt;script&gt;" in result._repr_html_() and "\x1b" not in str(result)


def test_limits_accept_an_accurate_kernel_and_no_other():
    x = logits(8, 133).numpy()
    options = {"dim": -1, "arrays": "numpy"}

    assert zeroulp.assert_matches(numpy_softmax, "softmax", x, **options, max_error=4).status == "mismatch"
    zeroulp.assert_matches(numpy_softmax, "softmax", x, **options, as_accurate=2)
    with pytest.raises(AssertionError, match="the limit is 4"):
        zeroulp.assert_matches(lambda x, axis: numpy_softmax(x, axis) * 1.001, "softmax", x, **options, max_error=4)


def test_a_missing_gradient_is_an_error_unless_forward_only_was_said():
    arguments = (lambda x, dim: x.detach().softmax(dim), "softmax", logits(2, 3), 1)

    assert "has no gradient" in zeroulp.compare(*arguments).message
    assert zeroulp.compare(*arguments, forward_only=True)


def test_a_declined_call_is_skipped_and_is_no_pass():
    def declining(x, dim):
        raise zeroulp.Unsupported("only bfloat16")

    assert zeroulp.compare(declining, "softmax", logits(3), 0).status == "skipped"
    with pytest.raises(AssertionError, match="only bfloat16"):
        zeroulp.assert_matches(declining, "softmax", logits(3), 0, max_error=100)


def test_the_callers_strides_reach_the_kernel_and_its_tensors_stay_unchanged():
    wide, seen = logits(4, 9), []
    x, before = wide[:, 1:6], wide.clone()

    def careless(x, dim):
        seen.append((x.stride(), x.data_ptr() % 16))
        y = x.softmax(dim)
        x.data.zero_()
        return y

    result = zeroulp.compare(careless, "softmax", x, dim=1)

    assert seen == [((9, 1), 4)] and torch.equal(wide, before) and result.cause == "side_effect"


def test_every_tensor_that_requires_a_gradient_has_it_compared():
    def wrong_for_labels(x, target):
        return F.cross_entropy(x, target.detach() + (target - target.detach()) * 2)

    x, target = logits(3, 4), logits(3, 4).softmax(1)

    assert zeroulp.compare(wrong_for_labels, "cross_entropy", x, target)
    assert "label_grad: " in zeroulp.compare(wrong_for_labels, "cross_entropy", x, target.requires_grad_()).message


def test_a_given_upstream_gradient_is_the_one_that_is_used():
    seen = []

    def watching(x, dim):
        y = x.softmax(dim)
        y.register_hook(seen.append)
        return y

    zeroulp.assert_matches(watching, "softmax", logits(2), 0, upstream=torch.tensor([3.0, 5.0]))

    assert seen[0].tolist() == [3, 5]


def test_the_reference_can_be_another_function_or_a_file(tmp_path):
    file = write(tmp_path / "training.py", "def softmax(x, dim): return x.softmax(dim) * 2")

    def doubled(x, dim):
        return x.softmax(dim) * 2

    assert zeroulp.compare(doubled, "softmax", logits(5), 0, reference=lambda x, dim: 2 * x.softmax(dim))
    assert zeroulp.compare(doubled, "softmax", logits(5), 0, reference=file)
    assert not zeroulp.compare(F.softmax, "softmax", logits(5), 0, reference=file, diagnose=False)


class OnePercentOff(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        return result * 1.01 if function is torch.ops.aten._softmax.default else result


def test_the_callers_modes_do_not_reach_the_reference():
    with OnePercentOff():
        assert zeroulp.compare(F.softmax, "softmax", logits(5), 0, diagnose=False).status == "mismatch"
    with torch.autocast("cpu"):
        x = logits(2, 5, dtype=torch.bfloat16)
        assert zeroulp.compare(F.cross_entropy, "cross_entropy", x, torch.tensor([0, 1])).cause == "shape_or_dtype"
    with torch.inference_mode():
        assert zeroulp.compare(F.softmax, "softmax", logits(5), 0)


def test_a_replaced_kernel_of_pytorchs_is_refused():
    with torch.library._scoped_library("aten", "IMPL") as library, pytest.warns(UserWarning):
        library.impl("_softmax", lambda x, *_: x * 2, "CPU")
        with pytest.raises(zeroulp.UsageError, match="replaced aten::_softmax"):
            zeroulp.compare(F.softmax, "softmax", logits(5), 0)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (("sofmax", logits(3)), {}, "Did you mean softmax?"),
        (("softmax", logits(3)), {"dim": 2}, "out of range"),
        (("softmax", logits(3)), {"dims": 0}, "Did you mean dim?"),
        (("softmax", [1.0, 2.0]), {"dim": 0}, "is not a tensor"),
        (("softmax", logits(3)), {"dim": 0, "arrays": "cupy"}, "Use torch, numpy, jax or tensorflow"),
        (("softmax", logits(3)), {"dim": 0, "usage": "thrice"}, "Use plain, no_grad"),
        (("softmax", logits(3)), {"dim": 0, "upstream": logits(4)}, "Use the shape and dtype of the result"),
        (("softmax", logits(3).to_sparse()), {"dim": 0}, "Use a dense one"),
        (("cross_entropy", logits(3, 2)), {}, "needs target"),
        (("cross_entropy", logits(1, 2), torch.tensor([2])), {}, "label holds 2 at flat position 0"),
    ],
)
def test_a_wrong_argument_is_named(arguments, keywords, message):
    with pytest.raises(zeroulp.ZeroulpError, match=message):
        zeroulp.compare(F.softmax, *arguments, **keywords)


@pytest.mark.slow
def test_the_callers_process_is_left_as_it_was_and_another_instruction_set_is_named():
    out = python("""
        import os, random, sys, threading
        os.environ["ATEN_CPU_CAPABILITY"] = "default"
        import zeroulp
        assert "torch" not in sys.modules
        import numpy, torch
        torch.set_num_threads(2)
        x = torch.randn(4, 40)

        def state():
            generators = random.getstate(), numpy.random.get_state()[1].tobytes(), torch.get_rng_state().tolist()
            return dict(os.environ), torch.get_num_threads(), threading.active_count(), generators

        def drawing(x, dim):
            random.random(), numpy.random.rand(), torch.rand(1)
            return x.log_softmax(dim).exp()

        before = state()
        zeroulp.assert_matches(torch.softmax, "softmax", x, -1)
        print(zeroulp.compare(drawing, "softmax", x, -1))
        assert state() == before
    """)

    assert "mismatch" in out and "PyTorch runs its DEFAULT kernels in this process" in out
