"""token_log_probs, entropy, kl_div, linear, the fused head and attention as operations."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import zeroulp
from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.cases.lines import read_line
from harness.errors import InvalidCall
from harness.evaluate.accuracy import measure
from harness.ops.exact import exact
from harness.ops.products import base
from harness.sides import composed
from harness.sides.functional import FunctionalSide
from harness.sides.references import TORCH_FUNCTIONS
from tests.support import COMMAND, REFERENCE, case, cases, rows_of, write
from tests.tracing.support import cases_in, logits, saved

ATTENTION, HEAD = "scaled_dot_product_attention", "linear_cross_entropy"
WIDE = {"dtype": "float64", "gradients": "all"}
IN_FLOAT64 = [
    *cases("token_log_probs", shape=[[2, 3, 7], [7]], values=["normal", "masked"], **WIDE),
    *cases("entropy", shape=[[2, 3, 7], [7]], values=["normal", "peaked"], **WIDE),
    *cases(
        "kl_div", shape=[[3, 2, 7]], reduction=["none", "sum", "mean", "batchmean"], log_target=[False, True], **WIDE
    ),
    *cases("linear", shape=[[2, 3, 7], [7]], out_features=9, bias=[False, True], **WIDE),
    *cases(
        HEAD,
        shape=[[6, 5], [5]],
        classes=11,
        label=["hard", "soft"],
        linear_bias=True,
        weight=[False, True],
        reduction=["none", "mean"],
        label_smoothing=[0.0, 0.1],
        **WIDE,
    ),
    *cases(HEAD, shape=[[9, 5]], classes=11, linear_bias=True, ignore_index=1, values=["masked", "large"], **WIDE),
    *cases(ATTENTION, shape=[[2, 4, 6, 5], [6, 5]], keys=[4, 9], key_heads=[4, 2], is_causal=[False, True], **WIDE),
    *cases(
        ATTENTION,
        shape=[[2, 4, 6, 5]],
        key_heads=2,
        keys=9,
        value_width=3,
        scale=0.3,
        mask=["boolean", "additive"],
        mask_shape=["matrix", "keys", "batch", "full"],
        values=["normal", "masked_slices"],
        **WIDE,
    ),
]


@pytest.mark.filterwarnings("ignore:reduction")
@pytest.mark.parametrize("tile", [16, base.TILE_ELEMENTS])
def test_the_exact_value_is_autograds_in_float64_in_one_piece_or_in_many(monkeypatch, tile):
    monkeypatch.setattr(base, "TILE_ELEMENTS", tile)
    for each in IN_FLOAT64:
        inputs = inputs_of(each)
        outputs = REFERENCE.run(each.call, inputs)

        errors = measure(each.call, inputs, outputs, None).errors

        assert {error.name for error in errors} == exact(each.call, inputs).values.keys() == outputs.keys()
        assert max(error.candidate for error in errors) < 8, each.config
        assert read_line(each.config).id == each.id


@pytest.mark.parametrize(
    "keys",
    [
        {"api": "token_log_probs", "shape": [4, 32000]},
        {"api": "entropy", "shape": [4, 32000]},
        {"api": "kl_div", "shape": [4, 32000], "reduction": "batchmean"},
        {"api": "linear", "shape": [8, 512], "out_features": 64, "bias": True},
        {"api": HEAD, "shape": [8, 32], "classes": 32000},
        {"api": ATTENTION, "shape": [1, 2, 64, 32], "keys": 1024},
    ],
    ids=lambda keys: keys["api"],
)
def test_in_bfloat16_one_rounding_is_within_the_limit_and_an_output_of_zeros_is_far_beyond(keys):
    def in_float64(*tensors, **options):
        wide = [each.double() if each.is_floating_point() else each for each in tensors]
        options = {name: value.double() if torch.is_tensor(value) else value for name, value in options.items()}
        return TORCH_FUNCTIONS[keys["api"]](*wide, **options).bfloat16()

    one_case = case(dtype="bfloat16", **keys)
    call, inputs = one_case.call, inputs_of(one_case)
    rounded = FunctionalSide("cpu", {call.op: in_float64}).run(call, inputs)

    errors = measure(call, inputs, {name: np.zeros_like(each) for name, each in rounded.items()}, rounded).errors

    assert all(error.reference <= 0.5 and error.candidate > 30 for error in errors), errors


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('F.linear(Tensor([3],"float32"), Tensor([2, 4],"float32"))', "its in_features must be [3]"),
        ('F.linear(Tensor([3],"float32"), Tensor([2, 3],"float16"))', "weight is float16 beside float32"),
        ('entropy(Tensor([3, 0],"float32"))', "with no classes"),
        ('token_log_probs(Tensor([3, 5],"float32"), Tensor([3, 1],"int64"))', "one class for each row"),
        ('F.kl_div(Tensor([3, 5],"float32"), Tensor([5],"float32"))', "the shape and dtype of input"),
        (f'F.{HEAD}(Tensor([1, 3, 2],"float32"), Tensor([5, 2],"float32"), Tensor([3],"int64"))', "[tokens, hidden]"),
        (f'F.{ATTENTION}({{q}}, Tensor([2, 3, 8],"float32"), Tensor([2, 3, 8],"float32"))', "with enable_gqa=True"),
        (f'F.{ATTENTION}({{q}}, {{q}}, {{q}}, Tensor([3, 3],"bool"), 0.0, True)', "Keep one"),
        (f'F.{ATTENTION}({{q}}, {{q}}, {{q}}, Tensor([2, 3],"bool"))', "broadcast to [4, 3, 3]"),
        (f"F.{ATTENTION}({{q}}, {{q}}, {{q}}, dropout_p=0.1)", "dropout is random"),
        ('paddle.nn.functional.linear(Tensor([3],"float32"), Tensor([3, 3],"float32"))', "not a supported operation"),
    ],
)
def test_a_line_that_cannot_run_says_why(line, words):
    assert words in read_line(line.format(q='Tensor([4, 3, 8],"float32")')).rejection.message


def test_an_index_beyond_the_classes_is_refused():
    with pytest.raises(InvalidCall, match="there are 5 classes"):
        zeroulp.compare(composed.token_log_probs, "token_log_probs", logits(2, 5), torch.tensor([0, -100]))


def test_a_head_may_call_its_second_tensor_weight_and_take_no_option():
    def head(x, weight, labels):
        return F.cross_entropy(F.linear(x, weight), labels)

    result = zeroulp.compare(head, HEAD, logits(6, 8), logits(5, 8), torch.arange(6) % 5)

    assert result.status == "strict_pass" and result.unstable == "processor"


@pytest.mark.skipif(not hasattr(F, HEAD), reason="this PyTorch has no linear_cross_entropy")
def test_the_two_steps_that_stand_in_for_the_head_have_its_bits():
    options = {"linear_bias": logits(5), "weight": logits(5).abs(), "label_smoothing": 0.1, "ignore_index": 2}

    assert zeroulp.compare(
        composed.linear_cross_entropy, HEAD, logits(6, 8), logits(5, 8), torch.arange(6) % 5, **options
    )


def serial_attention(q, k, v, is_causal=False, enable_gqa=False, rounds_in_a_batch=False):
    """Each query's bits depend on its own keys alone."""
    k, v = (each.repeat_interleave(q.shape[1] // k.shape[1], 1) for each in (k, v))
    seen = [slice(place + 1 if is_causal else None) for place in range(q.shape[2])]
    rows = [
        ((q[:, :, [n]] * k[:, :, keys]).sum(-1).softmax(-1)[..., None] * v[:, :, keys]).sum(2)
        for n, keys in enumerate(seen)
    ]
    return torch.stack(rows, 2) * (1 + 2**-20 * (rounds_in_a_batch and len(rows) > 2))


@pytest.mark.parametrize("is_causal", [False, True])
def test_rowwise_holds_a_prefill_against_decoding_one_query_at_a_time(is_causal):
    def depends_on_the_batch(q, k, v, is_causal=False, enable_gqa=False):
        return serial_attention(q, k, v, is_causal, rounds_in_a_batch=True)

    tensors, options = (
        (logits(1, 4, 5, 8), logits(1, 2, 5, 8), logits(1, 2, 5, 3)),
        {"is_causal": is_causal, "enable_gqa": True},
    )

    same, other = (
        zeroulp.compare(each, ATTENTION, *tensors, reference="rowwise", forward_only=True, **options)
        for each in (serial_attention, depends_on_the_batch)
    )

    assert same.status == "strict_pass" and other.cause == "batch_dependence" and "batch size of 3" in str(other)


def test_our_kernels_default_sweep_has_no_product_and_a_users_has_all():
    ours, theirs = ({each.api for each in collect([], products=products).cases} for products in (False, True))

    assert theirs - ours == {"linear", HEAD, ATTENTION} and {"entropy", "kl_div", "token_log_probs"} <= ours


@pytest.mark.slow
def test_the_reproducer_of_a_composed_reference_runs_without_zeroulp(tmp_path):
    write(
        tmp_path / "mine.py", "def entropy(logits): return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1) * 2"
    )
    options = {"cwd": tmp_path, "capture_output": True, "text": True}
    line = 'entropy(Tensor([3, 5],"float32"))'
    subprocess.run(
        [*COMMAND, "run", "--case", line, "--candidate", "mine.py", "--out", "run", "--no-diagnose"], **options
    )
    subprocess.run([*COMMAND, "explain", "run", rows_of(tmp_path / "run")[0]["case_id"]], **options)
    (script,) = tmp_path.glob("run/reproduce_*.py")

    assert "out: 1 of 1 elements differ" in subprocess.run([sys.executable, script], **options).stdout
    assert "harness" not in script.read_text()


INDEX, MASK = torch.tensor([0, 1, 2, 3]), torch.ones(4, 4, dtype=torch.bool).tril()
CAPTURED = {
    "token_log_probs": lambda x: x.log_softmax(-1).gather(-1, INDEX[:, None]),
    "entropy": lambda x: torch.distributions.Categorical(logits=x).entropy(),
    "kl_div": lambda x: F.kl_div(x, x.detach().softmax(-1), reduction="none"),
    "linear": lambda x: torch.nn.Linear(6, 3)(x),
    HEAD: lambda x: F.linear_cross_entropy(x, logits(5, 6), INDEX, label_smoothing=0.1),
    ATTENTION: lambda x: F.scaled_dot_product_attention(x, logits(4, 6), logits(4, 2), MASK),
}


@pytest.mark.parametrize("op", [op for op in CAPTURED if op != HEAD or hasattr(F, HEAD)])
def test_a_captured_call_gives_the_programs_result_and_gradient_again(tmp_path, op):
    x = logits(4, 6).requires_grad_()
    with zeroulp.capture(tmp_path):
        result = CAPTURED[op](x)
        result.backward(torch.full_like(result, 3))

    (found,) = (each for each in cases_in(tmp_path) if each.api == op)
    again = REFERENCE.run(found.call, inputs_of(found))

    assert again[found.call.main_output].ravel().tolist() == result.flatten().tolist()
    assert again["grad"].tolist() == x.grad.tolist() and torch.equal(saved(found)["input"], x)


def test_a_gather_of_anything_else_or_after_a_write_is_no_token_log_probs(tmp_path):
    x = logits(4, 6)
    with zeroulp.capture(tmp_path, ops=["token_log_probs", "entropy"]):
        log_p = x.log_softmax(-1)
        (-log_p).gather(-1, INDEX[:, None])
        x.add_(1)
        log_p.gather(-1, INDEX[:, None])

    assert cases_in(tmp_path) == []


def test_weights_do_not_crowd_the_loss_out_of_a_capture(tmp_path):
    x, weights = logits(4, 64), [logits(64, 64) / (8 + layer) for layer in range(12)]
    with zeroulp.capture(tmp_path, max_bytes=8 * 4 * 64 * 72):
        for weight in weights:
            x = F.linear(x, weight)
        F.cross_entropy(x.repeat(32, 1), INDEX.repeat(32))

    assert {each.api for each in cases_in(tmp_path)} == {"linear", "cross_entropy"}
