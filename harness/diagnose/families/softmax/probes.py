"""Rows of logits that make a softmax show one part of its arithmetic.

Most hold one 0, whose exponential is 1, and terms near the last bit of that 1. An error in such a term's
exponential is too small to matter, so the sum depends on its order alone.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.arithmetic.choices import Choice
from harness.arithmetic.rounding import epsilon, working_type
from harness.diagnose.families.rows import ANOTHER_ORDER
from harness.diagnose.families.softmax import choices as c
from harness.diagnose.families.softmax.logits import Logits
from harness.diagnose.locate import some
from harness.diagnose.model import Ask, Inconclusive, Probe
from harness.findings import Finding
from harness.ops import GRADIENT
from harness.ops.dtypes import HALVES, Array, convert, widen

ABSENT = -1000.0  # a logit whose exponential is 0. With -inf, a tile of them could give NaN
SMALL = 0.35  # of an epsilon: lost when added to 1 alone, and kept when two are added first
MOST_TERMS = 1 << 14  # with more, a crude exp's errors would reach the sum's last bit


def at(values: Array, focus: Array) -> Array:
    """Each row's value at its focus. A loss has only that one."""
    return values[..., 0] if values.shape[-1] == 1 else np.take_along_axis(values, focus[..., None], -1)[..., 0]


def _excess(model: Logits, values: Array, focus: Array) -> Array:
    """The sum of a row whose maximum is at the focus, less 1, in whole epsilons."""
    if model.call.dtype in HALVES:
        return at(values, focus)
    result = at(values, focus).astype(np.longdouble)
    excess = np.expm1(np.abs(result)) if model.log else (1 - result) / result
    return np.asarray(np.rint(excess / epsilon(model.call.dtype)), np.float64)


def _on_a_boundary(logits: Array, dtype: str, rng: np.random.Generator) -> Array:
    """Scales each row's terms to a sum at which a half result flips: that of the sum, or of its reciprocal."""
    boundary = epsilon(dtype) / rng.choice([2, 4], (*logits.shape[:-1], 1))
    logits = widen(convert(logits + np.log(0.98 * boundary / np.exp(logits).sum(-1, keepdims=True)), dtype))
    for place in np.moveaxis(np.argsort(-logits, -1)[..., 1:4], -1, 0)[..., None]:  # half logits are coarse
        np.put_along_axis(logits, place, ABSENT, -1)
    for place in np.moveaxis(np.argsort(logits, -1)[..., 1:4], -1, 0)[..., None]:
        goal = boundary * (1 + boundary * (boundary < epsilon(dtype) / 3))
        missing = goal - np.exp(logits.astype(float)).sum(-1, keepdims=True)
        np.put_along_axis(logits, place, widen(convert(np.log(np.maximum(missing, 1e-30)) - 0.06, dtype)), -1)
    return logits


def forward_probes(model: Logits, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
    dtype, output, shape = model.call.dtype, model.call.main_output, (draws, model.samples, model.classes)
    focus = rng.integers(model.classes, size=shape[:2])
    focus.reshape(-1)[::4] = model.classes - 1 - focus.reshape(-1)[::4] % 8 % model.classes  # where leftovers are
    is_focus = np.arange(model.classes) == focus[..., None]

    def drawn(x: Array) -> list[Any]:
        return [model.inputs(rows, each) for rows, each in zip(x, focus, strict=True)]

    x = np.log(rng.uniform(0.05, 1.45, shape) * epsilon(working_type(dtype)))
    x[is_focus | (rng.random(shape) > MOST_TERMS / model.classes)] = ABSENT
    if dtype in HALVES and model.classes > 7:
        x[:, ::2] = _on_a_boundary(x, dtype, rng)[:, ::2] if model.log else x[:, ::2]
        x = x if model.log else _on_a_boundary(x, dtype, rng)
    x[is_focus] = 0
    yield Probe(c.CLASS_SUM, output, drawn(x), ANOTHER_ORDER, lambda y: _excess(model, y, focus))

    if dtype not in HALVES:
        if model.log:
            x = np.where(is_focus | (rng.random(shape) < rng.random((*shape[:2], 1))), 0, ABSENT)
            seen = "gives another log(n) on rows of n equal logits"
            yield Probe(c.LOG, output, drawn(x), seen, lambda y: at(y, focus), fits=False)
        x = np.where(is_focus, 0, np.where(np.roll(is_focus, 1, -1), rng.uniform(-4, -2, shape), ABSENT))
        seen = "gives other sums on rows of two classes, where no order can matter"
        yield Probe(c.EXP, output, drawn(x), seen, lambda y: _excess(model, y, focus), fits=False, seen_through=c.LOG)

        # Two equal logits give 1/2 at any level, unless the level meets log(sum) before it is taken out.
        level = rng.integers(40, 60, (*shape[:2], 1)) * 1024.0
        level.reshape(-1)[0] = 0
        x = level + np.where(is_focus | np.roll(is_focus, 1, -1), 0, ABSENT)
        half = np.log(2) if model.log else 0.5
        seen = "loses digits that grow with the logits' level, as when the maximum is added to log(sum) first"

        def is_off(y: Array) -> Array:
            off = np.abs(np.abs(at(y, focus)) - half) > 256 * epsilon(dtype)
            return np.asarray(off & ~off.flat[0], float)

        yield Probe(c.LOG_FORMULA, output, drawn(x), seen, is_off, fits=False)


def few_likely_classes(rng: np.random.Generator, samples: int, classes: int) -> tuple[Array, Array]:
    """Logits with a maximum of 0 and two more near it, and the class of each maximum."""
    x, rows, focus = rng.uniform(-24, -20, (samples, classes)), np.arange(samples), rng.integers(classes, size=samples)
    for place in rng.integers(classes, size=(2, samples)):
        x[rows, place] = rng.uniform(-0.7, 0, samples)
    x[rows, focus] = 0
    return x, focus


def triples(count: int, i: Array, j: Array, k: Array, large: Any, small: Any, rest: float = 0) -> Array:
    rows, each = np.full((len(i), count), rest, np.result_type(large, small)), np.arange(len(i))
    rows[each, i], rows[each, j], rows[each, k] = large, small, small
    return rows


def fourth(i: Array, j: Array, k: Array) -> Array:
    """A class that is none of the three."""
    classes = np.arange(4)[:, None]
    return np.asarray(((classes != i) & (classes != j) & (classes != k)).argmax(0))


def about_the_sum(model: Logits, ask: Ask, i: Array, j: Array, k: Array) -> Array:
    """A poor log may not show the sum's last bit, so term j first brings the sum to where one more bit does show."""
    unit, output, steps = epsilon(model.call.dtype), model.call.main_output, np.arange(8)
    x = np.full((len(steps), model.classes), ABSENT)
    x[:, 0], x[:, 1] = 0, np.log((steps + SMALL) * unit)
    results = model.on_rows(ask, x, 0 * steps)[output][:, 0]
    step = int((results[1:] != results[:-1]).argmax())
    x = triples(model.classes, i, j, k, 0, np.log(SMALL * unit).astype(model.call.dtype), ABSENT)
    x[np.arange(len(x)), j] = np.log((step + SMALL) * unit)
    return np.asarray(at(model.on_rows(ask, x, i)[output], i) != results[step])


def about_the_backward_sum(model: Logits, ask: Ask, i: Array, j: Array, k: Array) -> Array:
    """The terms are upstream gradients, and a fourth class, which has none, shows their sum."""
    dtype, witness = model.call.dtype, fourth(i, j, k)
    g = triples(model.classes, i, j, k, 1, np.array(SMALL * epsilon(dtype), dtype))
    logit = np.array(ABSENT if model.log else 0, dtype)
    x = triples(model.classes, i, j, k, logit, logit, ABSENT)
    x[np.arange(len(x)), witness] = 0
    return np.asarray(np.abs(at(model.on_rows(ask, x, witness, g)[GRADIENT], witness)) > (1 if model.log else 1 / 16))


def crude_functions(model: Logits, ask: Ask) -> Iterator[tuple[Choice, float]]:
    """Reads log from rows of equal logits, and exp from rows of two. A true function is the same at two levels."""
    rows, focus = np.arange(model.samples), np.zeros(model.samples, int)

    def log_sums(x: Array) -> Array:
        low, high = (at(model.on_rows(ask, x + level, focus)[model.call.main_output], focus) for level in (0, 8))
        if not np.allclose(low, high, 0, 64 * epsilon(model.call.dtype)):
            raise Inconclusive("its result depends on the logits' level")
        return np.asarray(np.abs(low if model.log else np.log(low)), np.float64)

    ties, gaps = 1 + rows % model.classes, -(1 + rows % 64) / 16
    logs = log_sums(np.where(np.arange(model.classes) < ties[:, None], 0, ABSENT))
    if (error := float(np.abs(logs - np.log(ties)).max())) > 64 * epsilon(model.call.dtype):
        is_narrow = any((convert(logs, dtype).astype(float) == logs).all() for dtype in HALVES)
        if model.log and not logs[0] and not is_narrow:
            yield c.LOG, error
        return
    x = np.full((model.samples, model.classes), ABSENT)
    x[:, 0], x[:, 1] = 0, gaps
    logs = log_sums(x)
    errors, sums = np.log(np.expm1(logs)) - gaps, np.exp(logs)
    is_narrow = any(np.allclose(widen(convert(v, half)), v, 1e-6, 0) for v in (logs, sums) for half in HALVES)
    if not is_narrow and np.ptp(errors / gaps) > np.abs(errors / gaps).max() / 2:  # otherwise the logits are scaled
        yield c.EXP, float(np.abs(errors).max())


def structural_fault(model: Logits, ask: Ask) -> Finding | None:
    """Gives each class in turn all the probability, at a level where padding with zeros cannot matter, then at 0."""
    classes = np.arange(model.classes)
    tried = classes[(classes < 32) | (classes >= model.classes - 64) | (classes % max(model.classes // 32, 1) == 0)]

    def sums(focus: Array, level: float) -> Array:
        x = level + np.where(classes == focus[:, None], 0, -32.0)
        result = at(model.on_rows(ask, x, focus)[model.call.main_output], focus).astype(np.float64)
        return np.asarray(np.exp(np.abs(result)) if model.log else 1 / result)

    wrong = np.zeros(model.classes, bool)
    wrong[tried] = ~(np.abs(sums(tried, 40) - 1) < 0.25)
    if wrong.any() and not wrong[tried].all():
        seen = "a class that holds all the probability does not get 1"
        detail = f"Of those tried, that happens for {some('class', 'classes', wrong)}."
        return Finding("semantics", c.CLASS_SUM.stage, "miscounts some classes", experiment=seen, detail=detail)
    if not wrong.any() and 0.75 < (extra := float(sums(tried[:1], 0)[0]) - 1) < 1e5:
        seen, deed = "the sum is too large for logits at 0, and right for logits at 40", c.PADDING.deeds[1]
        detail = f"It counts about {extra:,.0f} more."
        return Finding("semantics", c.PADDING.stage, deed, experiment=seen, detail=detail)
    return None
