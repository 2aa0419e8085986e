"""Attention's exact program, its five sums, and the softmax inside it."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.diagnose.fused.parts import (
    OPERANDS,
    InnerSum,
    Parts,
    Point,
    Roundings,
    Shaping,
    Stage,
    filled,
    narrower,
    one_hot,
    stored,
    times,
)
from harness.errors import InvalidCall
from harness.ops import GRADIENT, Call, Inputs, Outputs, TensorSpec, bind
from harness.ops.dtypes import Array, convert
from harness.ops.products import AttentionCall
from harness.ops.products.base import in_type

_NORMALISED, _WHOLE = "normalised", "whole"
_MOST_KEYS, _WIDEST = 640, 256  # of a small call, beyond the usual tiles; and of a head that kernels take
_VISIBLE = 16  # a score that stands out from any number of zeros


class _Scale(Point):
    """Its value is the operand that takes the scale, and the dtype of that."""

    def values(self, call: Any) -> list[Any]:
        return [None, *((where, dtype) for where in ("query", "key", "both") for dtype in narrower(call.dtype))]

    def deed(self, value: Any) -> str:
        if not value:
            return "rounds no operand after it applies the scale"
        if value[0] == "both":
            return f"multiplies the query and the key by its root, and rounds them to {value[1]}"
        return f"applies it to the {value[0]}, and rounds that to {value[1]}"


class _Weights(Point):
    """Its value is the form in which the softmax meets the values, and the dtype of that."""

    def values(self, call: Any) -> list[Any]:
        forms = [_NORMALISED, _WHOLE, *(1 << bits for bits in range(4, 12) if 1 << bits < call.scores_shape[-1])]
        return [None, *((form, dtype) for form in forms for dtype in narrower(call.dtype))]

    def deed(self, value: Any) -> str:
        if not value or value[0] == _NORMALISED:
            return super().deed(value and value[1])
        if value[0] == _WHOLE:
            return f"rounds exp(score - max) to {value[1]}, and divides by the sum after the product"
        return f"goes online through tiles of {value[0]} keys, and rounds exp(score - running max) to {value[1]}"


SCALE = _Scale("Scale", "", is_forward=True)
SCORES = Point("Scores", "them", is_forward=True)
UNSCALED = Point("Scale", "the scores, before it is applied,", is_forward=True)
WEIGHTS = _Weights("Probabilities", "them", is_forward=True)
FOR_VALUES = Point("Value's gradient", "the probabilities in it")
OF_PROBABILITIES = Point("Gradient of the probabilities", "it")
SAVED = Point("Backward pass of the softmax", "the probabilities in it")
FROM_RESULT = Point("Backward pass of the softmax", "the result, from which it takes each row's mean gradient,")
SLOPES = Point("Gradient of the scores", "it")
SCALED_SLOPES = Point("Gradient of the scores", "its product with the scale")
BY_HEAD = Point("Grouped heads", "each head's part of the key's and the value's gradient")


def _weights(scores: Array, exponentials: Array, how: Any) -> Array:
    """What multiplies the values."""
    form, dtype = how or (_NORMALISED, None)
    sums = np.maximum(exponentials.sum(-1, keepdims=True), 1)
    if form in (_NORMALISED, _WHOLE):
        return stored(exponentials / sums, dtype) if form == _NORMALISED else stored(exponentials, dtype) / sums
    keys, lowest = scores.shape[-1], np.finfo(float).min
    ends = np.minimum((np.arange(keys) // int(form) + 1) * int(form), keys) - 1
    running = np.maximum(np.maximum.accumulate(scores, -1)[..., ends], lowest)
    return np.asarray(stored(np.exp(scores - running), dtype) * np.exp(running - running[..., -1:]) / sums)


class AttentionParts(Parts[AttentionCall]):
    POINTS = (
        OPERANDS,
        SCALE,
        SCORES,
        UNSCALED,
        WEIGHTS,
        FOR_VALUES,
        OF_PROBABILITIES,
        SAVED,
        FROM_RESULT,
        SLOPES,
        SCALED_SLOPES,
        BY_HEAD,
    )
    SHAPED = "Scores"

    def _added(self, inputs: Inputs) -> Array:
        queries, keys = self.call.scores_shape[-2:]
        mask = np.tri(queries, keys) > 0 if self.call.is_causal else inputs.tensors.get("mask")
        if mask is None:
            return np.zeros(())
        return np.where(mask, 0, -np.inf) if mask.dtype == bool else in_type(mask, float)

    def run(self, inputs: Inputs, roundings: Roundings, shaping: Shaping) -> Outputs:
        def at(point: Point, values: Array) -> Array:
            return stored(values, roundings.get(point))

        call, product = self.call, partial(times, roundings=roundings)
        q, k, v, g = (in_type(inputs.arrays[role], float) for role in ("input", "key", "value", "upstream"))
        if call.group > 1:
            k, v = (np.repeat(each, call.group, -3) for each in (k, v))
        where, dtype = roundings.get(SCALE) or ("", None)
        root = math.sqrt(abs(call.scale))
        factors = {"query": (call.scale, 1, 1), "key": (1, call.scale, 1), "both": (root, root, np.sign(call.scale))}
        of_q, of_k, left = factors.get(where, (1, 1, call.scale))
        q_type, k_type = (dtype if where in (own, "both") else None for own in ("query", "key"))
        q, k = stored(q * of_q, q_type), stored(k * of_k, k_type)
        scores, slope = shaping.of(at(SCORES, at(UNSCALED, product(q, k.swapaxes(-1, -2))) * left))
        scores = at(SCORES, scores + self._added(inputs))
        exponentials = np.exp(scores - np.maximum(scores.max(-1, keepdims=True), np.finfo(float).min))
        out = product(_weights(scores, exponentials, roundings.get(WEIGHTS)), v)
        if not call.gradients:
            return {"out": out}
        p, dp = _weights(scores, exponentials, None), at(OF_PROBABILITIES, product(g, v.swapaxes(-1, -2)))
        saved = at(SAVED, p)
        mean = (g * at(FROM_RESULT, out) if roundings.get(FROM_RESULT) else saved * dp).sum(-1, keepdims=True)
        slopes = at(SCALED_SLOPES, at(SLOPES, saved * (dp - mean) * slope) * left)

        def over_group(parts: Array) -> Array:
            grouped = (-1, call.group, *parts.shape[-2:])
            return np.asarray(at(BY_HEAD, parts).reshape(grouped).sum(1)) if call.group > 1 else parts

        return {
            "out": out,
            GRADIENT: stored(product(slopes, k), q_type) * of_q,
            "key_grad": over_group(stored(product(slopes.swapaxes(-1, -2), q), k_type) * of_k),
            "value_grad": over_group(product(at(FOR_VALUES, p).swapaxes(-1, -2), g)),
        }

    def starts(self) -> Iterator[Roundings]:
        yield {}
        for dtype in narrower(self.call.dtype):
            yield {WEIGHTS: (_WHOLE, dtype), **dict.fromkeys((FOR_VALUES, FROM_RESULT, SLOPES), dtype)}
            eager = (SCORES, UNSCALED, FOR_VALUES, OF_PROBABILITIES, SLOPES, SCALED_SLOPES)
            yield {WEIGHTS: (_NORMALISED, dtype), **dict.fromkeys(eager, dtype)}

    def of_shape(self, heads: int, queries: int, keys: int, width: int, dtype: str, **options: Any) -> AttentionCall:
        key = TensorSpec((1, heads // options.pop("group", 1), keys, width), dtype)
        plain = {"attn_mask": None, "is_causal": False, "enable_gqa": key.shape[1] != heads}
        return self.call.rebind(
            query=TensorSpec((1, heads, queries, width), dtype), key=key, value=key, **plain | options
        )

    def small(self) -> AttentionCall:
        """It keeps its width, on which the scale depends, and many of its keys, so that tiles show."""
        call, (queries, keys) = self.call, self.call.scores_shape[-2:]
        few, keys = min(queries, 16), min(max(keys, 16), _MOST_KEYS)
        if call.is_causal:  # a query sees no more keys than its own number
            few = keys = min(max(queries, 16), 144)
        group, mask = min(call.group, 2), call.tensors.get("mask")
        options = {"attn_mask": mask and TensorSpec((few, keys), mask.dtype), "is_causal": call.is_causal}
        heads = max(group, 16 // few // group * group)
        return self.of_shape(heads, few, keys, call.input.shape[-1], call.dtype, group=group, **options)

    def sums(self) -> Iterator[InnerSum]:
        call = self.call.rebind(attn_mask=None, is_causal=False)
        (queries, keys), width, value_width = call.scores_shape[-2:], call.input.shape[-1], call.spec("out").shape[-1]
        if keys < 2 or not call.scale:
            return
        marked = one_hot(keys, -1)[:, None] * one_hot(value_width, 0)  # every other key's score gets the same gradient
        head = (0,) * (len(call.input.shape) - 2)

        def of_scores(terms: Array, small: float) -> Inputs:
            factor = 2.0 ** round(math.log2(_VISIBLE / small / abs(call.scale))) * np.sign(call.scale)
            return filled(call, input=terms, key=one_hot(keys, -1)[:, None] * factor, value=marked)

        def of_values(terms: Array, small: float) -> Inputs:
            return filled(call, value=terms.T)

        def of_upstream(terms: Array, small: float) -> Inputs:
            return filled(call, upstream=terms.T)

        def of_keys(terms: Array, small: float) -> Inputs:
            return filled(call, key=np.pad(terms.T, ((0, 1), (0, 0))), value=marked)

        def of_queries(terms: Array, small: float) -> Inputs:
            return filled(call, input=terms.T, value=marked)

        for stage, noun, name, shape, inputs in (
            ("Result, over keys", "keys", "out", (value_width, keys), of_values),
            ("Query's gradient, over keys", "keys", GRADIENT, (width, keys - 1), of_keys),
            ("Key's gradient, over queries", "queries", "key_grad", (width, queries), of_queries),
            ("Value's gradient, over queries", "queries", "value_grad", (value_width, queries), of_upstream),
        ):

            def read(outputs: Outputs, name: str = name) -> Array:
                return np.asarray(outputs[name][head][0])

            yield InnerSum(stage, noun, (name,), call, shape, inputs, read, lacks_last=name == GRADIENT)
        stage, shape = "Scores, over the width", (queries, width)
        yield InnerSum(stage, "features", call.wanted, call, shape, of_scores, lambda found: found["out"][head][:, 0])

    def stage(self) -> Stage:
        def enclosing(softmax: Call, inputs: Inputs) -> tuple[Call, Inputs]:
            if softmax.op != "softmax" or len(softmax.input.shape) != 2 or softmax.input.shape[1] > _WIDEST:
                raise InvalidCall("no attention of a usual width holds this call.")
            queries, keys = softmax.input.shape
            call = self.of_shape(1, queries, keys, keys, softmax.dtype, scale=1.0).made(gradients="none")
            identity = convert(np.eye(keys), softmax.dtype)
            return call, filled(call, input=inputs.x, key=identity, value=identity)

        scores = TensorSpec((16, min(self.call.scores_shape[-1], _WIDEST)), self.call.dtype)
        return Stage(bind("softmax", [scores]).made(gradients="none"), enclosing, "the identity as its key and value")
