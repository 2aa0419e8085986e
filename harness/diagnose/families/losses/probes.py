"""Inputs that give each sample, or each class's term, a loss that is known exactly."""

import numpy as np

from harness.arithmetic.rounding import epsilon
from harness.diagnose.changes import rebound
from harness.diagnose.families.losses import choices as c
from harness.diagnose.families.rows import ANOTHER_ORDER
from harness.diagnose.families.softmax.logits import TakesLogits
from harness.diagnose.families.softmax.probes import (
    ABSENT,
    SMALL,
    at,
    fourth,
    near_the_last_bit,
    some_at_the_ends,
    triples,
)
from harness.diagnose.model import Ask, Probe
from harness.ops import GRADIENT, Inputs
from harness.ops.dtypes import Array
from harness.ops.losses.call import LossCall

MOST_SAMPLES = 400  # each question about the batch takes a call of its own
# Its exponential is lost beside 1, and Paddle does not clamp it. A power of two keeps its last bit through a division.
_LARGE_LOSS = 64.0


def _with_losses(model: TakesLogits[LossCall], losses: Array) -> Inputs:
    """Class 0 is the label. A loss below 1 is log(1 + e), and must be a few whole epsilons."""
    x = np.full((len(losses), model.classes), ABSENT)
    x[:, 0], x[:, 1] = -losses, 0
    if model.call.input_kind == "logits":
        small = losses < 1
        x[small, 0], x[small, 1] = 0, np.maximum(np.log(losses[small]), ABSENT)
    return model.inputs(np.exp(x) if model.call.input_kind == "probabilities" else x, np.zeros(len(x), int))


def batch_probe(model: TakesLogits[LossCall], rng: np.random.Generator, draws: int) -> Probe:
    losses = rng.uniform(40, _LARGE_LOSS, (draws, model.samples))
    return Probe(c.BATCH_SUM, "loss", [_with_losses(model, each) for each in losses], ANOTHER_ORDER)


def smoothing_probe(model: TakesLogits[LossCall], rng: np.random.Generator, draws: int) -> Probe:
    """One class has all the probability, so every log-probability is a whole number."""
    x = -rng.integers(50, 64, (draws, model.samples, model.classes)).astype(float)
    x[..., 0] = 0
    labels = rng.integers(model.classes, size=(draws, model.samples))
    seen = "smooths by another formula: it differs even where the log-probabilities add exactly in any order"
    return Probe(c.TERMS, "loss", list(map(model.inputs, x, labels)), seen, fits=False)


def terms_probe(model: TakesLogits[LossCall], rng: np.random.Generator, draws: int) -> Probe:
    """For soft labels. All classes but one have the same loss, a power of two, so only the label's sum can round."""
    shape = (draws, model.samples, model.classes)
    label = np.exp(near_the_last_bit(rng, shape, model.call.dtype))
    np.put_along_axis(label, np.maximum(some_at_the_ends(rng, model.classes, (*shape[:2], 1)), 1), 1, -1)
    x, label[..., 0] = np.full(shape[1:], -_LARGE_LOSS), 0
    x[:, 0] = 0

    def drawn(labels: Array) -> list[Inputs]:
        return [model.inputs(x, np.zeros(model.samples, int), each) for each in labels]

    def in_two_terms() -> list[Inputs]:
        two = np.zeros(shape)
        two[..., 1], two[..., 2] = 1, label.sum(-1) - 1
        return drawn(two)

    return Probe(c.TERMS_SUM, "loss", drawn(label), ANOTHER_ORDER, control=in_two_terms)


def large_losses(dtype: str) -> tuple[float, float]:
    """The second is for a kernel whose tiny losses are inexact: beside it, even a loss of 45 is below the last bit."""
    return _LARGE_LOSS, 128 / epsilon(dtype)


def about_the_batch(model: TakesLogits[LossCall], ask: Ask, large: float, i: Array, j: Array, k: Array) -> Array:
    small = np.rint(large * SMALL) * epsilon(model.call.dtype)

    def total(losses: Array) -> Array:
        return ask(model.call, _with_losses(model, losses))["loss"]

    alone = total(np.eye(1, model.samples)[0] * large)
    return np.array([total(losses) > alone for losses in triples(model.samples, i, j, k, large, small)])


def about_the_terms(model: TakesLogits[LossCall], ask: Ask, i: Array, j: Array, k: Array) -> Array:
    """Three classes have huge losses, and each class gets a share of the label that is a power of two."""
    call, share, large = model.call, 2.0 ** -model.classes.bit_length(), 2.0**100
    smoothing = 0.0 if call.soft else share * model.classes
    model = model.for_call(rebound(call, label_smoothing=smoothing, ignore_index=-100))
    witness = fourth(i, j, k)
    if call.soft:
        x = np.where(np.arange(model.classes) == witness[:, None], 0, -64.0)
        label = triples(model.classes, i, j, k, 1.0, SMALL * epsilon(call.dtype))
        return np.asarray(model.on_rows(ask, x, witness, label)["loss"][:, 0] > 64)
    x = triples(model.classes, i, j, k, -large, -large * SMALL * epsilon(call.dtype), ABSENT)
    x[np.arange(len(x)), witness] = 0
    return np.asarray(model.on_rows(ask, x, witness)["loss"][:, 0] > large * share)


def about_the_shares(model: TakesLogits[LossCall], ask: Ask, i: Array, j: Array, k: Array) -> Array:
    """The terms of dot(label, weight) are weights, so each question takes a call, and every row answers it."""

    def losses(three: Array, weight: Array) -> Array:
        x = np.where(three, -32.0, ABSENT)
        x[(~three).argmax()] = 0
        rows, label = (np.tile(row, (model.samples, 1)) for row in (x, three / 4))
        inputs = model.inputs(rows, np.zeros(model.samples, int), label).changed(weight=weight.astype(model.call.dtype))
        return ask(model.call, inputs)["loss"].reshape(-1)

    weights = triples(model.classes, i, j, k, 1.0, SMALL * epsilon(model.call.dtype))
    alone = losses(weights[0] > 0, np.floor(weights[0]))
    return np.array([losses(weight > 0, weight) > alone for weight in weights])


def about_the_label_sum(model: TakesLogits[LossCall], ask: Ask, i: Array, j: Array, k: Array) -> Array:
    """The gradient of a class with all the probability and no label is the label's sum."""
    witness = fourth(i, j, k)
    x = np.where(np.arange(model.classes) == witness[:, None], 0, ABSENT)
    label = triples(model.classes, i, j, k, 1.0, SMALL * epsilon(model.call.dtype))
    return np.asarray(at(model.on_rows(ask, x, witness, label)[GRADIENT], witness) > 1)
