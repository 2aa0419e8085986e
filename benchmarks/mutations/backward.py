"""Faults that leave the output right and a gradient wrong."""

import math

import torch
from torch import Tensor

from .call import Call, Function
from .effects import backward_fault, backward_with, on_gradient
from .registry import mutant
from .witnesses import classify, classify_padded, leaf, randn, step, weights


@mutant("cross_entropy", lambda f: classify(f, 4, 5))
def grad_output_taken_for_one(call: Call) -> Tensor:
    """A reduced loss is assumed to end the graph, which bites when its grad_output is not 1."""
    return call.exact if call.reduction == "none" else on_gradient(call.exact, torch.ones_like)


@mutant("cross_entropy", lambda f: classify(f, 4, 5, reduction="none"))
def grad_output_taken_for_scalar(call: Call) -> Tensor:
    """Only the first grad_output is loaded, which bites with reduction="none" when rows are weighted unequally."""
    return on_gradient(call.exact, lambda gradient: gradient.flatten()[0].expand_as(gradient))


@mutant("cross_entropy", classify_padded)
def ignored_rows_keep_logits(call: Call) -> Tensor:
    """The gradient starts as a copy of the logits and ignored rows return early, so they are never zeroed."""

    def skip_ignored(gradient: Tensor) -> Tensor:
        ignored = call.from_rows(call.ignored[:, None].expand(call.rows, call.width))
        return torch.where(ignored, call.input.detach(), gradient)

    return call.run(input=on_gradient(call.input, skip_ignored))


@mutant("cross_entropy", lambda f: classify(f, 4, 5, label_smoothing=0.1))
def gradient_not_smoothed(call: Call) -> Tensor:
    """Backward is softmax minus the plain target, which bites with label smoothing."""
    return backward_with(call, label_smoothing=0.0) if call.smoothing else call.exact


@mutant("nll_loss", lambda f: classify(f, 4, 5, weight=weights(5), reduction="none"))
def unreduced_gradient_unweighted(call: Call) -> Tensor:
    """The backward kernel for reduction="none" is not given the class weights."""
    if call.weight is None or call.reduction != "none":
        return call.exact
    return backward_with(call, weight=None)


@mutant("cross_entropy", lambda f: step(f, randn(4, 5), weights(4, 5)))
def probabilities_assumed_normalised(call: Call) -> Tensor:
    """Backward is softmax minus target, which bites on probability targets whose rows do not add up to 1."""
    if call.has_labels:
        return call.exact
    missing = 1 - call.to_rows(call.target).sum(1, keepdim=True)
    missing = missing.masked_fill(missing.abs() < 0.02, 0)  # rounding in the target is not the fault

    def add_missing_mass(gradient: Tensor, grad_output: Tensor) -> Tensor:
        error = call.x.softmax(1) * missing * (1 - call.smoothing) * grad_output.reshape(-1, 1) / call.denominator
        return gradient + call.from_rows(error.nan_to_num(0))

    return backward_fault(call, add_missing_mass)


@mutant("softmax", lambda f: step(f, randn(2, 2100), dim=-1))
def dot_product_of_one_tile(call: Call) -> Tensor:
    """Backward takes sum(dy * y) over the first tile of 2,048 alone, which bites on wider rows."""
    if call.width <= 2048:
        return call.exact

    def drop_later_tiles(gradient: Tensor, grad_output: Tensor) -> Tensor:
        lost = (call.to_rows(grad_output) * call.y)[:, 2048:].sum(1, keepdim=True)
        return gradient + call.from_rows((call.y * lost).nan_to_num(0))

    return backward_fault(call, drop_later_tiles)


@mutant("log_softmax", lambda f: step(f, randn(2, 4).index_fill(1, torch.tensor([1]), -math.inf), dim=-1))
def gradient_divides_by_probability(call: Call) -> Tensor:
    """Backward chains log and softmax through dy / p, so a row with a masked or underflowed p becomes NaN."""
    probabilities = call.y.to(call.accumulator).exp()
    spoiled = call.from_rows((probabilities == 0).any(1, keepdim=True).expand_as(probabilities))
    return call.run(input=on_gradient(call.input, lambda gradient: gradient.masked_fill(spoiled, math.nan)))


def _gradient_penalty(function: Function) -> list[Tensor]:
    x = leaf(randn(2, 4))
    (gradient,) = torch.autograd.grad(function(x, dim=-1), x, randn(2, 4, seed=1), create_graph=True)
    return list(torch.autograd.grad((gradient + x).square().sum(), x))


@mutant("softmax", _gradient_penalty)
def second_derivative_lost(call: Call) -> Tensor:
    """Autograd cannot see into the backward kernel, so with create_graph=True second derivatives are silently 0."""

    def cut_graph(gradient: Tensor) -> Tensor:
        return on_gradient(gradient, torch.zeros_like)

    return call.run(input=on_gradient(call.input, cut_graph))


@mutant("layer_norm", lambda f: step(f, randn(140, 8), (8,), weights(8), leaf(weights(8))))
def bias_gradient_loses_rows(call: Call) -> Tensor:
    """Each of 132 programs adds rows // 132 rows into the bias gradient, so with more rows the remainder is lost."""
    if call.arguments.get("bias") is None or call.rows <= 132:
        return call.exact

    def drop_remainder(gradient: Tensor, grad_output: Tensor) -> Tensor:
        return gradient.flatten() - call.to_rows(grad_output)[call.rows // 132 * 132 :].sum(0)

    return backward_fault(call, drop_remainder, of="bias")


@mutant("rms_norm", lambda f: step(f, randn(3, 4), (4,), leaf(torch.tensor([1.0, 0.0, 2.0, 1.0]))))
def input_recovered_from_output(call: Call) -> Tensor:
    """Backward saves memory by dividing the output by the weight, so a weight of 0 gets a NaN gradient."""
    if call.weight is None:
        return call.exact
    zero = call.weight.detach() == 0
    return call.run(weight=on_gradient(call.weight, lambda gradient: gradient.masked_fill(zero, math.nan)))
