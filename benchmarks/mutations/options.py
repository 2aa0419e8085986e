"""Faults in one option, or in a pair of them."""

import torch
from torch import Tensor

from .call import Call
from .effects import add_to_losses, output
from .registry import mutant
from .witnesses import classify, classify_padded, labels, randn, step, weights


@mutant("cross_entropy", lambda f: classify_padded(f, ignore_index=2))
def only_negative_labels_ignored(call: Call) -> Tensor:
    """The kernel tests label < 0, so an ignore_index that is a real class is trained on."""
    if not 0 <= call.ignore_index < call.width or not call.ignored.any():
        return call.exact
    return call.run(ignore_index=-100)


@mutant("cross_entropy", lambda f: classify(f, 6, 5, weight=weights(5)))
def weighted_mean_counts_rows(call: Call) -> Tensor:
    """With class weights and labels, the mean divides by the number of rows kept instead of their total weight."""
    kept = int((~call.ignored).sum())
    if call.reduction != "mean" or call.denominator == kept:
        return call.exact
    return call.exact * (call.denominator / kept)


@mutant("nll_loss", classify_padded)
def mean_counts_ignored_rows(call: Call) -> Tensor:
    """Without class weights the mean divides by the batch size, which bites when some rows are ignored."""
    if call.reduction != "mean" or call.weight is not None or not call.ignored.any():
        return call.exact
    return call.run(reduction="sum") / call.rows


@mutant("cross_entropy", lambda f: classify(f, 6, 5, weight=weights(5), label_smoothing=0.1))
def smoothing_takes_label_weight(call: Call) -> Tensor:
    """With both weights and label smoothing, the uniform term takes the label's weight instead of each class's."""
    if call.weight is None or not call.smoothing or not call.has_labels:
        return call.exact
    excess = call.row_weights[:, None] - call.class_weights
    error = -(call.x.log_softmax(1) * excess).mean(1) * call.smoothing
    return add_to_losses(call, error.masked_fill(call.ignored | ~error.isfinite(), 0))


@mutant("cross_entropy", lambda f: classify_padded(f, label_smoothing=0.1))
def ignored_rows_smoothed(call: Call) -> Tensor:
    """The uniform term is added outside the mask, so with label smoothing ignored rows have a loss."""
    if not call.smoothing:
        return call.exact
    uniform = -(call.x.log_softmax(1) * call.class_weights).mean(1) * call.smoothing
    return add_to_losses(call, torch.where(call.ignored, uniform, 0))


@mutant("cross_entropy", lambda f: step(f, randn(4, 5), weights(4, 5).softmax(1), label_smoothing=0.1))
def probabilities_not_smoothed(call: Call) -> Tensor:
    """The kernel for probability targets is never given label_smoothing."""
    return call.exact if call.has_labels else call.run(label_smoothing=0.0)


@mutant("nll_loss", lambda f: step(f, randn(2, 5), torch.tensor([1, 3]), weight=weights(5) / 10))
def denominator_clamped(call: Call) -> Tensor:
    """The mean divides by max(total weight, 1), which bites on small weights and when every row is ignored."""
    return call.run(reduction="sum") if call.denominator < 1 else call.exact


@mutant("softmax", lambda f: step(f, randn(2, 3, 4), dim=-2))
def negative_dim_means_last(call: Call) -> Tensor:
    """Any negative dim is sent to the last-dimension kernel, which bites from -2 down."""
    dim = call.arguments.get("dim")
    return call.run(dim=-1) if dim is not None and dim < -1 else call.exact


@mutant("log_softmax", lambda f: step(f, randn(3, 4), dim=0))
def dim_zero_taken_for_unset(call: Call) -> Tensor:
    """The wrapper says `dim or -1`, so dim=0 normalises the last dimension."""
    return call.run(dim=-1) if call.arguments.get("dim") == 0 else call.exact


@mutant("nll_loss", lambda f: step(f, randn(2, 5, 3), labels(5, 2, 3), reduction="none"))
def spatial_losses_left_flat(call: Call) -> Tensor:
    """Inputs of three or more dimensions are flattened to rows, and with reduction="none" the losses stay flat."""
    return call.exact.flatten() if call.exact.ndim > 1 else call.exact


@mutant("rms_norm", lambda f: step(f, randn(2, 8) / 100, (8,)))
def default_eps_from_llama(call: Call) -> Tensor:
    """When eps is not given it is 1e-6 instead of the machine epsilon."""
    return call.run(eps=1e-6) if call.arguments.get("eps") is None else call.exact


@mutant("layer_norm", lambda f: step(f, randn(2, 8), (8,), bias=weights(8)))
def bias_needs_weight(call: Call) -> Tensor:
    """One flag guards both affine terms, so a bias without a weight is not added."""
    if call.weight is not None or call.arguments.get("bias") is None:
        return call.exact
    return output(call, call.run(bias=None).detach())


@mutant("mean", lambda f: step(f, randn(3, 4), dim=(0, 1), keepdim=True))
def full_reduction_drops_keepdim(call: Call) -> Tensor:
    """A mean over every dimension takes a fast path that returns a scalar, even with keepdim=True."""
    return call.exact.reshape(()) if len(call.dims) == call.input.ndim else call.exact
