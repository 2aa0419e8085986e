"""Rows of logits that make a softmax show one part of its arithmetic.

Most hold one 0, whose exponential is 1, and terms near the last bit of that 1. An error in such a term's
exponential is too small to matter, so the sum depends on its order alone.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from harness.arithmetic.choices import Choice
from harness.arithmetic.rounding import epsilon, working_type
from harness.arithmetic.trees import Questions
from harness.diagnose.families.rows import ANOTHER_ORDER, RowModel
from harness.diagnose.families.softmax import choices as c
from harness.diagnose.families.softmax.logits import Logits
from harness.diagnose.locate import some
from harness.diagnose.model import LARGE, Ask, Inconclusive, Probe
from harness.findings import Finding
from harness.ops import GRADIENT, Inputs
from harness.ops.dtypes import HALVES, Array, convert, widen

ABSENT = -1000.0  # a logit whose exponential is 0. With -inf, a tile of them could give NaN
SMALL = 0.35  # of an epsilon: lost when added to 1 alone, and kept when two are added first
MOST_TERMS = 1 << 14  # with more, a crude exp's errors would reach the sum's last bit
_MOST_IN_A_HALF = 48  # a half type holds only so many whole epsilons
_RANGES = (-0.5, 0.0), (-1.6, -0.5)  # of an exp's arguments. Lower ones hardly move a sum
_ROWS_FOR_A_RANGE = 96  # two exps give other sums on only a few such rows in 100
_ENDS, _LONG = 8, 2048
_NEGLIGIBLE = -60.0  # a logit that no sum notices, and that is yet too high for a clamp or a subnormal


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


def some_at_the_ends(rng: np.random.Generator, classes: int, shape: tuple[int, ...]) -> Array:
    """A class for each row. Many are among the first or the last, which loops treat apart."""
    anywhere, kind = rng.integers(classes, size=shape), rng.integers(4, size=shape)
    near = anywhere % min(_ENDS, classes)
    return np.select([kind == 0, (kind == 1) | ((kind == 2) & (classes > _LONG))], [classes - 1 - near, near], anywhere)


def in_two_terms(x: Array) -> Array:
    """Rows with a maximum of 0, in which the class after it stands for all the others."""
    is_top = x == 0
    rest = np.exp(np.where(is_top, ABSENT, x)).sum(-1, keepdims=True)
    return np.where(is_top, 0, np.where(np.roll(is_top, 1, -1), np.maximum(np.log(rest), ABSENT), ABSENT))


def forward_probes(model: Logits, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
    dtype, output, shape = model.call.dtype, model.call.main_output, (draws, model.samples, model.classes)
    focus = some_at_the_ends(rng, model.classes, shape[:2])
    is_focus = np.arange(model.classes) == focus[..., None]

    def drawn(x: Array) -> list[Any]:
        return [model.inputs(rows, each) for rows, each in zip(x, focus, strict=True)]

    x = near_the_last_bit(rng, shape, dtype)
    x[is_focus] = ABSENT
    if dtype in HALVES and model.classes > 7:
        x[:, ::2] = _on_a_boundary(x, dtype, rng)[:, ::2] if model.log else x[:, ::2]
        x = x if model.log else _on_a_boundary(x, dtype, rng)
    x[is_focus], terms = 0, x
    excess = partial(_excess, model, focus=focus)
    yield Probe(c.CLASS_SUM, output, drawn(x), ANOTHER_ORDER, excess, control=lambda: drawn(in_two_terms(terms)))

    if dtype not in HALVES:
        if model.log:
            x = np.where(is_focus | (rng.random(shape) < rng.random((*shape[:2], 1))), 0, ABSENT)
            seen = "gives another log(n) on rows of n equal logits"
            yield Probe(c.LOG, output, drawn(x), seen, lambda y: at(y, focus), fits=False)
        x = np.where(is_focus, 0, np.where(np.roll(is_focus, 1, -1), rng.uniform(-4, -2, shape), ABSENT))
        seen = "gives other sums on rows of two classes, where no order can matter"
        yield Probe(c.EXP, output, drawn(x), seen, excess, fits=False, seen_through=c.LOG)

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


def few_likely_classes(
    rng: np.random.Generator, focus: Array, classes: int, rest: float = -22, near: tuple[float, float] = (-0.7, 0)
) -> Array:
    """Logits with a maximum of 0 at the focus, and two more near it."""
    x, rows = rng.uniform(rest - 2, rest + 2, (len(focus), classes)), np.arange(len(focus))
    for place in rng.integers(classes, size=(2, len(focus))):
        x[rows, place] = rng.uniform(*near, len(focus))
    x[rows, focus] = 0
    return x


def across_the_exp(model: RowModel[Any], inputs: Inputs, focus: Array, rng: np.random.Generator) -> list[Inputs]:
    """For an exp that only its sum shows. It may have a known one's bits near 0 only, or everywhere but there."""
    call = model.call
    if call.dtype in HALVES or call.input.dtype != call.dtype or call.input.size > LARGE:
        return []
    count = min(-(-_ROWS_FOR_A_RANGE // model.samples), 4 * LARGE // call.input.size)
    rows = (few_likely_classes(rng, focus, model.classes, _NEGLIGIBLE, near) for near in _RANGES * count)
    return [inputs.changed(input=model.tensor(x, call.dtype)) for x in rows]


def near_the_last_bit(rng: np.random.Generator, shape: tuple[int, ...], dtype: str, absent: float = ABSENT) -> Array:
    """Logits whose exponentials are near the last bit of 1. Loops treat a row's ends apart, so those all count."""
    classes, most = shape[-1], _MOST_IN_A_HALF if dtype in HALVES else MOST_TERMS
    is_kept = rng.random(shape, np.float32) < most / classes
    is_kept[..., :_ENDS] = is_kept[..., -_ENDS:] = True
    x = np.full(shape, absent)
    x[is_kept] = np.log(rng.uniform(0.05, 1.45, np.count_nonzero(is_kept)) * epsilon(working_type(dtype)))
    return x


def sharp_logits(choice: Choice, way: int, rng: np.random.Generator, focus: Array, classes: int, dtype: str) -> Array:
    """Rows on which this choice often decides a result."""
    shape, rows = (len(focus), classes), np.arange(len(focus))
    if choice.kind != "order":
        return few_likely_classes(rng, focus, classes, _NEGLIGIBLE)
    if way == 1 and dtype not in HALVES:  # an online sum's rescaling shows in a few terms that share a few lanes
        x, stride = np.full(shape, _NEGLIGIBLE), 1 << max(classes.bit_length() - 3, 0)
        for lane in rng.integers(min(stride, 64), size=rng.integers(1, 4)):
            x[:, lane::stride] = rng.uniform(-1, 0, x[:, lane::stride].shape)
        x[rows, focus] = rng.uniform(-1, 0, len(rows))
        return np.asarray(x - x.max(1, keepdims=True))
    x = near_the_last_bit(rng, shape, dtype, _NEGLIGIBLE)
    if way == 1 and classes > 7:
        x[rows, focus] = _NEGLIGIBLE
        x = np.maximum(_on_a_boundary(x, dtype, rng), _NEGLIGIBLE)
    x[rows, focus] = 0
    return x


def triples(count: int, i: Array, j: Array, k: Array, large: Any, small: Any, rest: float = 0) -> Array:
    rows, each = np.full((len(i), count), rest, np.result_type(large, small)), np.arange(len(i))
    rows[each, i], rows[each, j], rows[each, k] = large, small, small
    return rows


def fourth(i: Array, j: Array, k: Array) -> Array:
    """A class that is none of the three."""
    classes = np.arange(4)[:, None]
    return np.asarray(((classes != i) & (classes != j) & (classes != k)).argmax(0))


def _with_a_witness(model: Logits, ask: Ask) -> Questions:
    """For a softmax in bfloat16. A far smaller class has a probability on a rounding boundary, which one bit moves."""
    unit, count = epsilon("float32"), model.classes
    tops, lows = (
        np.unique(widen(convert(v, "bfloat16"))) for v in (np.geomspace(2**-9, 0.25, 2000), np.arange(-80, -30, 0.1))
    )
    probabilities = np.exp((lows[:, None] - tops).astype(np.float64))
    past_a_boundary = np.frexp(probabilities)[0] * 256 % 1 - 0.5
    nearest = np.argsort(np.abs(past_a_boundary - 128 * unit), None)[:12]
    low, top = (v[each] for v, each in zip((lows, tops), np.unravel_index(nearest, probabilities.shape), strict=True))
    x = np.full((2, len(top), count), ABSENT)
    x[..., 0], x[..., 1], x[1, :, 2] = top, low, top + np.log(2 * SMALL * unit)
    alone, nudged = model.on_rows(ask, x.reshape(-1, count), np.zeros(2 * len(top), int))["out"][:, 1].reshape(2, -1)
    if (alone == nudged).all():
        raise Inconclusive("the last bit of its sum does not show")
    best = int((alone != nudged).argmax())

    def questions(i: Array, j: Array, k: Array) -> Array:
        x, witness = (
            triples(count, i, j, k, top[best], top[best] + np.float32(np.log(SMALL * unit)), ABSENT),
            fourth(i, j, k),
        )
        x[np.arange(len(x)), witness] = low[best]
        return np.asarray(at(model.on_rows(ask, x, i)["out"], witness) != alone[best])

    return questions


def _with_a_step(model: Logits, ask: Ask) -> Questions:
    """A poor log may not show the sum's last bit, so term j first brings the sum to where one more bit does show."""
    work, output, steps = working_type(model.call.dtype), model.call.main_output, np.arange(8)
    x = np.full((len(steps), model.classes), ABSENT)
    x[:, 0], x[:, 1] = 0, np.log((steps + SMALL) * epsilon(work))
    results = model.on_rows(ask, x, 0 * steps)[output][:, 0]
    if (results == results[0]).all():
        raise Inconclusive("the last bit of its sum does not show")
    step = int((results[1:] != results[:-1]).argmax())

    def questions(i: Array, j: Array, k: Array) -> Array:
        x = triples(model.classes, i, j, k, 0, np.log(SMALL * epsilon(work)).astype(work), ABSENT)
        x[np.arange(len(x)), j] = np.log((step + SMALL) * epsilon(work))
        return np.asarray(at(model.on_rows(ask, x, i)[output], i) != results[step])

    return questions


def about_the_sum(model: Logits, ask: Ask) -> Questions:
    """The side is calibrated when the first question is asked."""
    needs_a_witness = model.call.dtype == "bfloat16" and not model.log and model.classes > 3
    calibrated = cache(partial(_with_a_witness if needs_a_witness else _with_a_step, model, ask))
    return lambda i, j, k: calibrated()(i, j, k)


def about_the_backward_sum(model: Logits, ask: Ask) -> Questions:
    """The terms are upstream gradients, and a fourth class, which has none, shows their sum."""
    dtype = model.call.dtype

    def questions(i: Array, j: Array, k: Array) -> Array:
        witness, logit = fourth(i, j, k), np.array(ABSENT if model.log else 0, dtype)
        g = triples(model.classes, i, j, k, 1, np.array(SMALL * epsilon(dtype), dtype))
        x = triples(model.classes, i, j, k, logit, logit, ABSENT)
        x[np.arange(len(x)), witness] = 0
        total = np.abs(at(model.on_rows(ask, x, witness, g)[GRADIENT], witness))
        return np.asarray(total > (1 if model.log else 1 / 16))

    return questions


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
