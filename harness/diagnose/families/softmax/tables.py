"""Reading a side's exp and log at any argument, from rows of logits that are built for it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from harness.arithmetic.choices import Assignment
from harness.arithmetic.orders import Place, padded
from harness.arithmetic.rounding import rounded
from harness.diagnose.families.rows import RowModel
from harness.diagnose.families.softmax import choices as c
from harness.diagnose.families.softmax.logits import Logits
from harness.diagnose.families.softmax.probes import ABSENT, at
from harness.diagnose.model import Ask, Inconclusive
from harness.ops import GRADIENT
from harness.ops.dtypes import Array

_Model = TypeVar("_Model", bound=RowModel[Any])

_TUNINGS = 96  # of the rows that still miss their sum. A vocabulary has so many that some need over 50
_PATIENCE = 24  # tunings. By then even a crude exp has reached the sum in most rows
_MOST_FRACTIONS = 20  # terms below 1 in a row that is built to have a given sum
_WHOLE = 0.04  # of the sum's last bit. Terms this near to whole bits add up alike in any order


class Softmaxes(NamedTuple):
    """A way to get a side's probabilities for rows of logits. Those of the first class are not needed."""

    classes: int
    of_rows: Callable[[Array], Array]


def softmaxes_of(model: Logits, ask: Ask) -> Softmaxes:
    """The gradient of a loss at the first class holds them too."""
    name = GRADIENT if model.log else "out"
    return Softmaxes(model.classes, lambda x: model.on_rows(ask, x, np.zeros(len(x), int))[name])


def _read_tiny_exp(softmaxes: Softmaxes, arguments: Array) -> Array:
    """Beside one 0 these leave the sum at 1."""
    width = softmaxes.classes - 1
    x = np.zeros((-(-len(arguments) // width), softmaxes.classes), arguments.dtype)
    x[:, 1:] = np.resize(arguments, (len(x), width))
    return softmaxes.of_rows(x)[:, 1:].reshape(-1)[: len(arguments)]


def _read_ordinary_exp(softmaxes: Softmaxes, arguments: Array) -> Array:
    """Tops each row up until its sum is a power of two. Dividing by that is exact, however the kernel divides."""
    width, rng = softmaxes.classes // 2 - 4, np.random.default_rng(0)
    x = np.full((-(-len(arguments) // width), softmaxes.classes), ABSENT, arguments.dtype)
    x[:, -width:] = asked = padded(arguments, 0, -len(arguments) % width, ABSENT).reshape(-1, width)
    given = np.exp(x.astype(np.float64)).sum(1)
    goal = 2.0 ** np.ceil(np.log2(given + 3))
    zeros = np.floor(goal - given - 0.5)
    x[np.arange(softmaxes.classes) < zeros[:, None]] = 0
    top_up, values = goal - given - zeros, np.full((len(x), width), np.nan, arguments.dtype)
    waiting = np.arange(len(x))
    for attempt in range(_TUNINGS):
        turn = attempt // 5 * 3  # in one arrangement, ties can make the sum skip the goal
        share = 0.47 - turn / 307  # and so can two terms whose roundings step together
        x[:, -width:] = np.roll(asked, turn, 1)
        x[waiting, -width - 2 : -width] = np.log(top_up[waiting, None] * [share, 1 - share])
        p = softmaxes.of_rows(x[waiting])
        done = p[:, 1] * goal[waiting] == 1
        values[waiting[done]] = np.roll(p[done, -width:], -turn, 1) * goal[waiting[done], None]
        top_up[waiting] += (goal[waiting] - 1 / p[:, 1].astype(np.longdouble)) * rng.uniform(0.3, 1, len(waiting))
        waiting = waiting[~done]
        is_stuck = attempt >= _PATIENCE and len(waiting) > max(len(x) // 4, 4)
        if not len(waiting) or is_stuck or not (np.abs(top_up - 1) < 0.8).all():
            break
    return values.reshape(-1)[: len(arguments)]


def read_exp(softmaxes: Softmaxes, arguments: Array) -> Array:
    values = np.full_like(arguments, np.nan)
    for chosen, read in (
        (arguments < -45, _read_tiny_exp),
        ((arguments >= -45) & (arguments <= 0), _read_ordinary_exp),
    ):
        if chosen.any():
            values[chosen] = read(softmaxes, arguments[chosen])
    return values


def _term_of(known: Assignment) -> Callable[[Array], Array]:
    """What the side adds to its sum for a logit, in a row whose maximum is 0."""

    def term(logits: Array) -> Array:
        z = rounded(logits, known[c.SHIFTED]) if known.get(c.SHIFTED) else logits
        e: Array = known[c.EXP](z, Place(np.zeros(len(z), int)))
        return rounded(e, known[c.EXPONENTIALS]) if known.get(c.EXPONENTIALS) else e

    return term


def _one_logit(term: Callable[[Array], Array], fractions: Array) -> tuple[Array, Array]:
    """The logits whose terms are nearest to the fractions, and those terms."""
    wanted = np.maximum(fractions, np.finfo(fractions.dtype).eps ** 2)[:, None]
    logit = np.log(wanted)
    for _ in range(2):  # for a crude exp
        logit += np.nan_to_num(np.log(wanted / term(logit)), posinf=0)
    step = np.maximum(np.abs(np.spacing(logit)), np.spacing(wanted) / 2)
    nearby = np.minimum(logit + np.arange(-4, 5, dtype=fractions.dtype) * step, 0)
    terms = term(nearby)
    nearest = np.abs(terms - wanted).argmin(1)
    return at(nearby, nearest), at(terms, nearest)


def _several_logits(term: Callable[[Array], Array], fractions: Array, unit: Array) -> Array:
    """For a fraction that no single term gives: again and again, the largest whole number of units that fits."""
    logits = np.full((len(fractions), _MOST_FRACTIONS), ABSENT, fractions.dtype)
    left = np.rint(fractions.astype(np.float64) / unit)
    offsets = np.concatenate(
        [[0], np.geomspace(np.finfo(fractions.dtype).eps, 2.0**-8, 32), np.geomspace(2.0**-8, 4, 96)]
    )
    for place in range(_MOST_FRACTIONS):
        if not (rows := np.flatnonzero(left > 0)).size:
            break
        tried = (np.log(left[rows] * unit[rows])[:, None] - offsets).astype(fractions.dtype)
        units = term(tried).astype(np.float64) / unit[rows, None]
        sizes, off = np.rint(units), np.abs(units - np.rint(units))
        fits = (sizes > 0) & (sizes <= left[rows, None])
        least = np.where(fits, off, 1).min(1, keepdims=True)  # coarse logits may have no term that is so near
        sizes = np.where(fits & (off <= np.maximum(least, _WHOLE)), sizes, 0)
        best = sizes.argmax(1)
        logits[rows, place] = np.where(at(sizes, best) > 0, at(tried, best), ABSENT)
        left[rows] -= at(sizes, best)
    return logits


def rows_with_sums(model: _Model, known: Assignment, sums: Array) -> tuple[_Model, Array]:
    """A row of zeros and a few more logits has any wanted sum, in any order. It may need a model with more classes."""
    if sums.min() < 1 or sums.max() > 1 << 16:
        raise Inconclusive("no row of probes has that sum")
    if (needed := int(sums.max()) + _MOST_FRACTIONS) > model.classes:
        classes = 1 << needed.bit_length()
        model = model.in_shape(max(model.call.input.size // classes, 8), classes)
    whole, term = np.floor(sums), _term_of(known)
    x = np.where(np.arange(model.classes) < whole[:, None], 0, ABSENT).astype(sums.dtype)
    x[:, -1], terms = _one_logit(term, sums - whole)
    if (missed := np.abs(terms - (sums - whole)) >= np.spacing(sums) / 2).any():
        x[missed, -_MOST_FRACTIONS:] = _several_logits(term, (sums - whole)[missed], np.spacing(sums)[missed])
    return model, x


def read_log(model: Logits, ask: Ask, known: Assignment, sums: Array) -> Array:
    model, x = rows_with_sums(model, known, sums)
    focus = np.zeros(len(x), int)
    return np.asarray(np.abs(at(model.on_rows(ask, x, focus)[model.call.main_output], focus)))
