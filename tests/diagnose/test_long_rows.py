"""Vocabulary-sized rows: reading their loops, online sums, PyTorch's CUDA programs, and replays in pieces."""

import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import zeroulp
from benchmarks.diagnosis import long_rows
from benchmarks.diagnosis.block_orders import Block, random_block
from harness.arithmetic import pieces
from harness.arithmetic.loops import read_loops
from harness.arithmetic.orders import Place
from harness.cases.inputs import inputs_of
from harness.diagnose import classify, large
from harness.diagnose.families import model_of
from harness.diagnose.lab import Lab
from harness.diagnose.recovery.recover import expected_of
from harness.diagnose.samples import observe
from harness.sides.functional import FunctionalSide
from tests.support import REFERENCE, case, kernels, needs_avx2

ONLINE = """
extern "C" __global__ void softmax(float* y, const float* x, int classes) {
  x += blockIdx.x * classes, y += blockIdx.x * classes;
  float top = -1e30f, sum = 0;
  for (int c = threadIdx.x; c < classes; c += 32) {
    const float higher = fmaxf(top, x[c]);
    sum = sum * expf(top - higher) + expf(x[c] - higher), top = higher;
  }
  for (int distance = 16; distance; distance /= 2) {
    const float other_top = __shfl_xor_sync(~0u, top, distance), other = __shfl_xor_sync(~0u, sum, distance);
    sum = top > other_top ? sum + other * expf(other_top - top) : other + sum * expf(top - other_top);
    top = fmaxf(top, other_top);
  }
  for (int c = threadIdx.x; c < classes; c += 32) y[c] = expf(x[c] - top) / sum;
}
"""


@pytest.mark.parametrize("seed", [0, 4, 7, 11, 14, 23, 38])
def test_a_blocks_loops_are_read_from_a_few_hundred_questions(seed):
    block, count, asked = random_block(random.Random(seed)), 50257, []

    def questions(i, j, k):
        rows = np.zeros((len(i), count), np.float32)
        np.put_along_axis(rows, np.stack([i, j, k], 1), [1, 2.0**30, -(2.0**30)], 1)
        asked.extend(i)
        return np.array([block.add(row[None]).item() != 0 for row in rows])

    terms = np.random.default_rng(0).standard_normal((16, count), np.float32)
    terms[:, :8], terms[:, -8:] = terms[:, :8] * 100, terms[:, -8:] * 100
    guesses = next(read_loops(count, questions))

    assert any(np.array_equal(each.add(terms, Place(np.arange(16))), block.add(terms)[:, 0]) for each in guesses)
    assert len(asked) < 400


@needs_avx2
@pytest.mark.slow
def test_random_block_orders_are_proven_with_their_own_loops():
    found = list(long_rows.verdicts("float32", range(3)))

    assert [(each.diagnosis.evidence, each.is_false) for each in found] == [("proven", False)] * 3


@pytest.mark.slow
@needs_avx2
@pytest.mark.parametrize("op", ["softmax", "sum"])
def test_the_loops_of_a_kernel_that_takes_only_bfloat16_are_read(op):
    block = Block(96, 4, "pairing", "", "masked", "halving", "in turn", 0, "in turn")

    def kernel(x, dim):
        if x.dtype != torch.bfloat16:
            raise zeroulp.Unsupported("bfloat16 only")
        return block.functions()[op](x, dim)

    x = torch.randn(256, 3000, generator=torch.Generator().manual_seed(0)) * 3
    x = torch.cat([x, -x], 1) * 2.0 ** torch.arange(6000).remainder(3000).remainder(9) if op == "sum" else x

    result = zeroulp.compare(kernel, op, x.bfloat16(), -1, forward_only=True)

    assert any(finding.candidate.startswith("adds in 96 lanes taking vectors of 4") for finding in result.findings), (
        result
    )


@pytest.mark.slow
def test_an_online_cuda_softmax_is_proven_against_the_prediction_at_50257_classes(tmp_path):
    (tmp_path / "online.cu").write_text(ONLINE)
    launch = zeroulp.cuda.kernel(tmp_path / "online.cu", "softmax")

    def softmax(x, dim):
        y = torch.empty_like(x)
        launch(len(x), 32, (y, x.contiguous(), x.shape[1]))
        return y

    x = torch.randn(4, 50257, generator=torch.Generator().manual_seed(0))

    result = zeroulp.compare(softmax, "softmax", x, -1, forward_only=True, reference="torch-cuda")

    (finding,) = result.findings
    assert finding.evidence == "proven" and "in 32 lanes, then at distances 16 to 1; online" in finding.candidate


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "keys",
    [
        {"api": "softmax", "shape": [5, 50257]},
        {"api": "log_softmax", "shape": [3, 12000]},
        {"api": "softmax", "shape": [2, 200, 3], "axis": 1},
        {"shape": [800, 133], "weight": True},
        {"shape": [9, 2341], "label_smoothing": 0.1},
        {"shape": [9, 2341], "label": "soft", "weight": True, "label_smoothing": 0.1},
        {"api": "sum", "shape": [3, 140001], "axis": -1},
        {"api": "mean", "shape": [300, 37], "axis": 0},
        {"api": "logsumexp", "shape": [20, 1001], "axis": -1},
    ],
    ids=str,
)
def test_the_predictions_program_is_known_without_a_search(keys, dtype):
    one, side = case(dtype=dtype, **keys), kernels("torch-cuda")
    lab, model = Lab(side, side), model_of(one.call)

    program = model.program(expected_of(lab, side, model), model.outputs)

    assert observe(lab, side, model, [inputs_of(one)]).misfits(program) == dict.fromkeys(model.outputs, 0)


def naive_loss(x, target, reduction="mean"):
    z = x - x.detach().amax(1, keepdim=True)
    losses = F.nll_loss(z - z.exp().sum(1, keepdim=True).log(), target, reduction="none")
    return losses if reduction == "none" else losses.sum() / (len(x) if reduction == "mean" else 1)


@pytest.fixture
def small_pieces(monkeypatch):
    for module in (classify, large):
        monkeypatch.setattr(module, "WHOLE_ELEMENTS", 150_000)
    monkeypatch.setattr(pieces, "_PIECE_ELEMENTS", 1 << 14)


def diagnosed(loss):
    one = case(shape=[700, 300], values="none_ignored")
    lab = Lab(FunctionalSide("cpu", {"cross_entropy": loss}, trusted=False), REFERENCE)
    return classify.diagnose(lab, lab.trial(one.call, inputs_of(one)))


@needs_avx2
def test_a_large_case_is_proven_by_a_replay_in_pieces(small_pieces):
    diagnosis = diagnosed(naive_loss)

    assert diagnosis.evidence == "proven" and "in pieces" in " ".join(diagnosis.experiments)
    assert {"Sum over classes", "Exponentials"} <= {finding.stage for finding in diagnosis.findings}


@pytest.mark.slow
@needs_avx2
def test_a_last_row_that_no_slice_holds_spoils_the_proof_of_a_large_case(small_pieces):
    def loss(x, target, reduction="mean"):
        return naive_loss(torch.cat([x[:699], x[699:] * 1.000001]), target, reduction)

    diagnosis = diagnosed(loss)

    assert diagnosis.evidence == "indicated" and all("on a slice" in finding.detail for finding in diagnosis.findings)
