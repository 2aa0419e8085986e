"""Saying which rows and classes a large difference touches."""

from collections.abc import Mapping

import numpy as np

from harness.arithmetic.rounding import epsilon
from harness.diagnose.model import AnyModel
from harness.ops import Inputs
from harness.ops.dtypes import HALVES, Array


def some(noun: str, nouns: str, touched: Array) -> str:
    places, size = np.flatnonzero(touched), touched.size
    if len(places) == size:
        return f"every {noun}"
    if len(places) == 1:
        return f"{noun} {places[0]:,} of {size:,}"
    if places[-1] - places[0] + 1 == len(places):
        return f"{nouns} {places[0]:,} to {places[-1]:,} of {size:,}"
    return f"{len(places):,} of {size:,} {nouns}, from {places[0]:,} to {places[-1]:,}"


def steady_ratio(actual: Array, expected: Array, dtype: str) -> float | None:
    """The factor between nearly all the values, if rounding cannot explain it."""
    usable = np.isfinite(actual) & np.isfinite(expected) & (expected != 0)
    if np.count_nonzero(usable) < 8:
        return None
    low, ratio, high = np.quantile(actual[usable].astype(np.float64) / expected[usable], [0.1, 0.5, 0.9])
    noise = max(high - low, epsilon(dtype) * (2 if dtype in HALVES else 64))
    return (
        float(ratio) if abs(ratio - 1) > noise and high - low <= max(abs(ratio - 1) / 100, 8 * epsilon(dtype)) else None
    )


def along(mask: Array, axis: int) -> Array:
    """Whether it is true anywhere, for each place along one axis."""
    return np.asarray(np.moveaxis(mask, axis, 0).reshape(mask.shape[axis], -1).any(1))


def places(model: AnyModel, inputs: Inputs, touched: Array) -> str:
    """Of a mask over the model's axes."""
    words = []
    if len(touched) > 1:
        rows = along(touched, 0)
        groups = (name for name, group in model.row_groups(inputs).items() if not group.all() and group[rows].all())
        group = next(groups, None)
        words.append(f"only {group} ({some('row', 'rows', rows)})" if group else some("row", "rows", rows))
    for axis, name in enumerate(model.sizes):
        if axis and touched.shape[axis] > 1:
            nouns = ("class", "classes") if name == "classes" else (f"{name} index", f"{name} indices")
            words.append(some(*nouns, along(touched, axis)))
    return " and ".join(words)


def where(
    model: AnyModel, inputs: Inputs, pairs: Mapping[str, tuple[Array, Array]], masks: Mapping[str, Array] | None = None
) -> str:
    """A sentence for each output's (candidate, reference) values. Without `masks`, it takes what is far apart."""
    sentences = []
    for name, (actual, expected) in pairs.items():
        dtype = model.call.spec(name).dtype
        close = np.isclose(actual, expected, epsilon(dtype) * (4 if dtype in HALVES else 256), 0, equal_nan=True)
        touched = masks[name] if masks else ~close
        if not touched.any():
            continue
        if actual.size == 1:
            sentences.append(f"It makes {name} {actual.item():.6g} in place of {expected.item():.6g}.")
            continue
        ratio = steady_ratio(actual[touched], expected[touched], dtype)
        scaled = "" if ratio is None else f", which are {ratio:.{3 if dtype in HALVES else 6}g} times the reference's"
        sentences.append(f"In {name} it touches {places(model, inputs, touched)}{scaled}.")
    return " ".join(sentences)
