"""A case is the call that really ran, with the gradient that really reached it."""

from contextlib import contextmanager
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch._subclasses import FakeTensorMode
from torch.utils.checkpoint import checkpoint

import zeroulp
from harness.cases.saved import read_tensors
from harness.tracing.autocast import as_it_ran
from harness.tracing.watching import watching
from tests.tracing.support import bits, cases_in, logits, saved

TARGET = torch.tensor([0, 1, 2, 3])
REENTRANT, NON_REENTRANT = partial(checkpoint, use_reentrant=True), partial(checkpoint, use_reentrant=False)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: torch.softmax(x, 1, out=x),
        lambda x: torch.log_softmax(x, 1, out=x),
        lambda x: torch.logsumexp(x, 1, out=x[:, 0]),
        lambda x: torch.sum(x, 0, out=x[0]),
        lambda x: x.copy_(x.softmax(1)),
    ],
)
def test_the_saved_input_is_the_input_though_the_result_overwrites_it(tmp_path, call):
    x = logits(4, 6)

    with zeroulp.capture(tmp_path):
        call(x)

    (case,) = cases_in(tmp_path)
    assert torch.equal(saved(case)["input"], logits(4, 6)) and not torch.equal(x, logits(4, 6))


def test_a_sum_into_a_wider_tensor_is_saved_in_that_dtype(tmp_path):
    with zeroulp.capture(tmp_path):
        torch.sum(logits(4, 6), 0, out=torch.empty(6, dtype=torch.float64))

    (case,) = cases_in(tmp_path)
    assert (case.call.input.dtype, case.call.dtype) == ("float32", "float64")


def test_the_upstream_gradient_is_the_one_after_hooks_and_in_place_changes(tmp_path):
    with zeroulp.capture(tmp_path):
        y = F.layer_norm(logits(4, 6).requires_grad_(), (6,))
        y.register_hook(lambda gradient: gradient * 2)
        y.mul_(4).backward(logits(4, 6))

    assert torch.equal(saved(cases_in(tmp_path)[0])["upstream"], logits(4, 6) * 8)


def test_a_result_that_is_a_view_keeps_its_gradient_when_it_is_changed_in_place(tmp_path):
    with zeroulp.capture(tmp_path):
        loss = F.cross_entropy(logits(1, 6, 4).requires_grad_(), TARGET[None], reduction="none")
        loss.mul_(4).backward(logits(1, 4))

    assert torch.equal(saved(cases_in(tmp_path)[0])["upstream"], logits(1, 4) * 4)


def test_a_call_whose_graph_is_dropped_is_saved_without_waiting_for_the_end(tmp_path):
    with zeroulp.capture(tmp_path) as capture:
        logits(4, 6).requires_grad_().softmax(1)
        logits(4, 6).softmax(0)

        assert capture.saved == 2


def test_the_steps_inside_pytorchs_kernels_and_gradients_are_not_calls(tmp_path):
    bias = torch.zeros(6, requires_grad=True)

    with zeroulp.capture(tmp_path):
        F.mse_loss(logits(4, 6) + bias, torch.ones(4, 6)).backward()  # a mean forward, and a sum backward

    assert cases_in(tmp_path) == []


def training_step(folder, run, **options):
    x, weight = logits(4, 6).requires_grad_(), torch.ones(6, requires_grad=True)

    def block(x):
        hidden = F.layer_norm(x, (6,), weight)
        return hidden.softmax(1) * hidden.softmax(1).exp() * torch.ones(6).softmax(0)  # twice, and without a gradient

    with zeroulp.capture(folder, **options) as capture:
        F.cross_entropy(run(block, run(block, x)), TARGET).backward()
    return {case.id for case in cases_in(folder)}, capture.saved, capture.duplicates, capture.left_out


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
@pytest.mark.parametrize(
    "run",
    [
        REENTRANT,
        NON_REENTRANT,
        lambda block, x: REENTRANT(partial(REENTRANT, block), x),
        lambda block, x: REENTRANT(partial(NON_REENTRANT, block), x),
        lambda block, x: NON_REENTRANT(partial(REENTRANT, block), x),
    ],
)
def test_checkpointing_gives_the_very_cases_of_the_plain_program(tmp_path, run):
    plain = training_step(tmp_path / "plain", lambda block, x: block(x))

    assert training_step(tmp_path / "checkpointed", run) == plain and plain[1] == 8
    with_gradients = [case for case in cases_in(tmp_path / "checkpointed") if case.call.gradients]
    assert ["upstream" in read_tensors(case.saved.path) for case in with_gradients] == [True] * 7


def test_a_first_run_that_fills_the_limit_leaves_room_for_its_second(tmp_path):
    with zeroulp.capture(tmp_path, max_bytes=100_000):
        REENTRANT(lambda x: x.softmax(1), logits(10, 1000).requires_grad_()).backward(logits(10, 1000))

    (case,) = cases_in(tmp_path)
    assert torch.equal(saved(case)["upstream"], logits(10, 1000))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_sizes_are_numbers_under_jit_trace(tmp_path):
    with zeroulp.capture(tmp_path) as capture:
        torch.jit.trace(lambda x: F.layer_norm(x, x.shape[1:]).softmax(1), logits(4, 6))

    assert [case.call.input.shape for case in cases_in(tmp_path)] == [(4, 6)] * 2 and not capture.left_out


def test_placeholders_are_neither_saved_nor_reported(tmp_path):
    with zeroulp.capture(tmp_path) as capture:
        torch.ones(2, 3, device="meta").softmax(1)
        with FakeTensorMode():
            torch.ones(2, 3).softmax(1)

    assert cases_in(tmp_path) == [] and not capture.left_out


def test_under_cpu_autocast_only_what_it_converts_is_saved_in_float32(tmp_path):
    x = logits(4, 6).bfloat16().requires_grad_()

    with zeroulp.capture(tmp_path), torch.autocast("cpu"):
        x.softmax(1), F.cross_entropy(x, TARGET), F.nll_loss(x.float(), TARGET, weight=x[0].detach().abs())

    dtypes = {case.api: {spec.dtype for spec in case.call.tensors.values()} - {"int64"} for case in cases_in(tmp_path)}
    assert dtypes == {"softmax": {"bfloat16"}, "cross_entropy": {"float32"}, "nll_loss": {"float32"}}


@contextmanager
def autocast_with_cudas_cross_entropy():
    """CUDA's autocast has no rule for cross_entropy. Both devices have the same rule for nll_loss."""
    with torch.library._scoped_library("aten", "IMPL") as library, torch.autocast("cpu"):
        library.impl("cross_entropy_loss", torch.library.fallthrough_kernel, "AutocastCPU")
        yield


@pytest.mark.filterwarnings("ignore:Warning only once")
def test_a_loss_that_autocast_splits_is_saved_as_parts_that_replay_to_its_bits(tmp_path):
    x = logits(4, 6).bfloat16().requires_grad_()

    with zeroulp.capture(tmp_path, ops=["cross_entropy"]), autocast_with_cudas_cross_entropy():
        loss = F.cross_entropy(x, TARGET)
        loss.backward()

    second, first = cases_in(tmp_path)
    assert [(case.api, case.call.dtype) for case in (first, second)] == [
        ("log_softmax", "bfloat16"),
        ("nll_loss", "float32"),
    ]
    replayed = saved(first)["input"].requires_grad_()
    replayed.log_softmax(1).backward(saved(first)["upstream"])
    assert bits([replayed.grad, F.nll_loss(saved(second)["input"], TARGET)]) == bits([x.grad, loss.detach()])


HALF, FLOAT = torch.float16, torch.float32


@pytest.mark.parametrize(
    ("call", "expected"),  # each part's operation, the dtype of its input and that of its result
    [
        (lambda x, target: F.cross_entropy(x, target), [("log_softmax", HALF, HALF), ("nll_loss", FLOAT, FLOAT)]),
        (lambda x, target: F.cross_entropy(x.float(), target), [("cross_entropy", FLOAT, FLOAT)]),
        (lambda x, target: F.nll_loss(x, target), [("nll_loss", FLOAT, FLOAT)]),
        (lambda x, target: x.softmax(1), [("softmax", HALF, FLOAT)]),
        (lambda x, target: x.log_softmax(1), [("log_softmax", HALF, FLOAT)]),
        (lambda x, target: x.sum(1), [("sum", HALF, FLOAT)]),
        (lambda x, target: x.mean(1), [("mean", HALF, HALF)]),
        (lambda x, target: x.logsumexp(1), [("logsumexp", FLOAT, FLOAT)]),
        (lambda x, target: F.layer_norm(x, (6,)), [("layer_norm", FLOAT, FLOAT)]),
    ],
)
def test_cudas_own_autocast_rules_are_followed_on_fake_tensors(call, expected):
    seen = []

    with FakeTensorMode(), watching(seen.append):
        x, target = torch.empty(4, 6, dtype=HALF, device="cuda"), torch.empty(4, dtype=torch.int64, device="cuda")
        torch.set_autocast_enabled("cuda", True)  # torch.autocast would turn itself off without a GPU
        try:
            call(x, target)
        finally:
            torch.set_autocast_enabled("cuda", False)

    parts = [part for each in seen for part in as_it_ran(each)]
    assert [(part.operator.spelling.op, part.tensors[0].dtype, part.result.dtype) for part in parts] == expected
