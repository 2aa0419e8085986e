"""Rows that make a norm show one part of its arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from harness.arithmetic.functions import known_functions
from harness.arithmetic.rounding import DIGITS, epsilon, working_type
from harness.diagnose.families.norms import choices as c
from harness.diagnose.families.reductions.probes import cancelling, signed_triples
from harness.diagnose.families.rows import ANOTHER_ORDER, RowModel
from harness.diagnose.families.softmax.probes import SMALL, at, fourth, triples
from harness.diagnose.model import Ask, Inconclusive, Probe
from harness.ops import GRADIENT
from harness.ops.dtypes import Array, convert, widen
from harness.ops.norms.call import NormCall

LOSES_THE_VARIANCE = "loses it on rows with a large mean, as E[x^2] - E[x]^2 does"
MOST_LEVELLED = 1024  # terms. A longer sum can lose the spread in the mean itself
_NEGLIGIBLE = 2.0**-60
_MOST_ROOTS = 2048  # to read at once. Each takes a call


def at_levels(model: RowModel[NormCall], rng: np.random.Generator) -> Array:
    """The same deviations about a mean of 0, of 2, and of a size whose square has a last bit of several variances."""
    high = 2.0 ** (DIGITS[model.call.dtype] // 2 + 1) * rng.uniform(1, 1.4, (model.samples, 1))
    levels = np.stack([0 * high, 0 * high + 2, high])
    return np.asarray((levels + np.resize([-1, 1], model.classes)) * 2.0 ** np.ceil(np.log2(16 + model.call.epsilon)))


def has_lost_its_variance(out: Array) -> Array:
    """Of the results on `at_levels`. Rounding the mean, in any other formula, changes their spread far less."""
    zero, low, high = out.std(-1)
    return np.asarray((np.abs(low / zero - 1) < 0.04) & ~(np.abs(high / zero - 1) < 0.25), float)


def probes(model: RowModel[NormCall], rng: np.random.Generator, draws: int) -> Iterator[Probe]:
    call, shape = model.call, (draws, model.samples, model.classes)
    if call.centred and 1 < model.classes <= MOST_LEVELLED:
        levels = [model.inputs(rows) for rows in at_levels(model, rng)]
        yield Probe(c.VARIANCE, "out", levels, LOSES_THE_VARIANCE, has_lost_its_variance, fits=False)

    if "bias_grad" in call.gradients and model.samples > 2:
        g = cancelling(rng, (1, model.classes, model.samples), call.dtype)[0].T
        only = model.inputs(rng.standard_normal(shape[1:]), g)
        yield Probe(c.BIAS_SUM, "bias_grad", [only], ANOTHER_ORDER)

    x = (rng.integers(-7, 8, shape) * (rng.random(shape) < 256 / model.classes)).astype(float)
    seen = "rounds in another way even on rows of small integers, whose sums are exact in any order"
    yield Probe(c.NORMALISING, "out", [model.inputs(rows) for rows in x], seen, fits=False)
    if GRADIENT in call.gradients:
        g = rng.standard_normal(shape) * (np.arange(model.classes) == rng.integers(model.classes, size=(*shape[:2], 1)))
        seen = "gives another gradient even where only one element of a row has an upstream gradient"
        yield Probe(c.BACKWARD, GRADIENT, list(map(model.inputs, x, g)), seen, fits=False)


def about_the_mean(model: RowModel[NormCall], ask: Ask, i: Array, j: Array, k: Array) -> Array:
    """An element that is 0 comes out as 0 only if the mean is 0."""
    out = model.forward_on_rows(ask, signed_triples(model.classes, i, j, k, model.call.dtype))
    return np.asarray(at(out, fourth(i, j, k)) != 0)


def about_the_squares(model: RowModel[NormCall], ask: Ask, i: Array, j: Array, k: Array) -> Array:
    """The root can hide the last bit of a sum, so this first finds a large term for which that bit shows."""
    dtype = working_type(model.call.dtype)
    large, small = np.linspace(1, 1.4, 32, dtype=dtype) * 64, np.sqrt(SMALL * epsilon(dtype)) * 64
    x = np.zeros((2, len(large), model.classes), dtype)
    x[..., 0], x[1, :, 1] = large, small * np.sqrt(2)
    alone, nudged = model.forward_on_rows(ask, x.reshape(-1, model.classes))[:, 0].reshape(2, -1)
    if (alone == nudged).all():
        raise Inconclusive("the last bit of its sum of squares does not show")
    best = int((alone != nudged).argmax())
    return np.asarray(
        at(model.forward_on_rows(ask, triples(model.classes, i, j, k, large[best], small)), i) != alone[best]
    )


def about_the_rows(model: RowModel[NormCall], ask: Ask, name: str, i: Array, j: Array, k: Array) -> Array:
    """Each column of the upstream gradient is a question. The rows of the input are all alike."""
    x = np.broadcast_to(np.resize([1.0, -1.0], model.classes), (model.samples, model.classes))
    g, sums = signed_triples(model.samples, i, j, k, model.call.dtype), []
    for start in range(0, len(g), model.classes):
        columns = g[np.arange(start, start + model.classes) % len(g)].T
        sums.append(ask(model.call, model.inputs(x, columns))[name].reshape(-1))
    return np.asarray(np.concatenate(sums)[: len(g)] != 0)


@dataclass
class RootReader:
    """Reads rsqrt(v) by giving v as epsilon, beside a row whose variance is too small to count."""

    model: RowModel[NormCall]  # of rows of two
    ask: Ask
    known: dict[float, float] = field(default_factory=dict)

    def __call__(self, arguments: Array) -> Array:
        new = set(arguments.tolist()) - self.known.keys()
        if len(new) > _MOST_ROOTS:
            raise Inconclusive("too many roots to read")
        call = self.model.call.made(gradients="none")
        inputs = self.model.inputs(np.tile([_NEGLIGIBLE, -_NEGLIGIBLE], (self.model.samples, 1)))
        for argument in new:
            out = self.ask(call.rebind(**{call.operation.keywords["eps"]: argument}), inputs)["out"]
            self.known[argument] = float(widen(out)[0, 0]) / _NEGLIGIBLE
        return np.array([self.known[argument] for argument in arguments.tolist()], arguments.dtype)

    def is_unknown(self) -> bool:
        """Whether it is none of the known functions, which are far cheaper."""
        arguments = convert(np.linspace(0.51, 1.97, 24), self.model.call.dtype)
        try:
            values = self(arguments)
        except Inconclusive:
            return False
        return not any(np.array_equal(each.compute(arguments), values) for each in known_functions("rsqrt"))
