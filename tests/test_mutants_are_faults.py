import pytest
import torch

from benchmarks.mutations import MUTANTS
from benchmarks.mutations.call import PYTORCH
from benchmarks.mutations.witnesses import labels, randn, step, weights

each_mutant = pytest.mark.parametrize("mutant", MUTANTS.values(), ids=MUTANTS)


def bits(tensors):
    return [
        (each.dtype, each.shape, each.detach().flatten().contiguous().view(torch.uint8).tolist()) for each in tensors
    ]


def ordinary_step(function, offers):
    x = randn(4, 8)
    if offers in ("cross_entropy", "nll_loss"):
        return step(function, x, labels(8, 4), grad_output=torch.tensor(1.0))
    if offers in ("layer_norm", "rms_norm"):
        return step(function, x, (8,), weights(8).requires_grad_(), eps=1e-5)
    if offers == "linear":
        return step(function, x, weights(5, 8).requires_grad_(), weights(5).requires_grad_())
    if offers == "linear_cross_entropy":
        return step(function, x, weights(5, 8).requires_grad_(), labels(5, 4), linear_bias=weights(5))
    if offers == "kl_div":
        return step(function, x.log_softmax(-1), weights(4, 8).softmax(-1).requires_grad_(), reduction="batchmean")
    if offers == "scaled_dot_product_attention":
        query, key, value = (randn(2, 2, 4, 8, seed=seed).requires_grad_() for seed in range(3))
        return step(function, query, key, value, is_causal=True)
    if offers == "token_log_probs":
        return step(function, x, labels(8, 4))
    if offers == "entropy":
        return step(function, x)
    return step(function, x, dim=-1)


@pytest.fixture(autouse=True)
def no_earlier_calls(mutant):
    mutant.reset()
    yield
    mutant.reset()


@each_mutant
def test_mutant_differs_from_pytorch_on_its_witness(mutant):
    expected = bits(mutant.witness(PYTORCH[mutant.offers]))

    assert bits(mutant.witness(PYTORCH[mutant.offers])) == expected  # or any function would differ
    assert bits(mutant.witness(mutant.function)) != expected


@each_mutant
def test_mutant_gives_pytorchs_bits_on_an_ordinary_input(mutant):
    expected = ordinary_step(PYTORCH[mutant.offers], mutant.offers)

    assert bits(ordinary_step(mutant.function, mutant.offers)) == bits(expected)
