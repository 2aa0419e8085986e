"""Attention's input values. At the call's own scale, ordinary scores have a standard deviation of 2."""

import math
from typing import TYPE_CHECKING

import numpy as np

from harness.errors import InvalidCall
from harness.ops.draws import bell
from harness.ops.dtypes import Array, convert, largest

if TYPE_CHECKING:
    from harness.ops.products.attention import AttentionCall

_SPREADS = {"uniform": 0.25, "peaked": 12.0, "zeros": 0.0}
_LEVELS = {"large": 120.0, "very_negative": -120.0}  # beyond the range of exp in float32
_OF_MASKS = ("masked_slices", "masked_head", "masked_tail", "lowest")
VALUES = ("normal", *_SPREADS, *_LEVELS, "rising", "large_mean", *_OF_MASKS)
_RISE = 24.0


def check(call: "AttentionCall", values: str) -> None:
    mask = call.tensors.get("mask")
    if values in _OF_MASKS and not mask:
        raise InvalidCall(f"values={values} needs a mask. Use another family.")
    if values == "lowest" and mask and mask.dtype == "bool":
        raise InvalidCall("values=lowest needs an additive mask. Use another family.")


def _hidden(rng: np.random.Generator, rows: int, keys: int, values: str) -> Array:
    if values in ("masked_head", "masked_tail"):
        head = np.arange(keys) < np.resize([keys * 7 // 8, keys - 1, keys // 2], (rows, 1))
        return head if values == "masked_head" else head[:, ::-1]
    hidden = rng.random((rows, keys), np.float32) < 0.3
    hidden[np.arange(rows), (rng.random(rows) * keys).astype(np.int64)] = False
    if values == "masked_slices":
        hidden[::3] = True
    return hidden


def _mask(rng: np.random.Generator, shape: tuple[int, ...], dtype: str, values: str) -> Array:
    hidden = _hidden(rng, math.prod(shape[:-1]), shape[-1], values).reshape(shape)
    if dtype == "bool":
        return np.ascontiguousarray(~hidden)
    added = bell(rng, shape, dtype)
    added[hidden] = -largest(dtype) if values == "lowest" else -np.inf
    return convert(added, dtype)


def draw(rng: np.random.Generator, call: "AttentionCall", values: str) -> dict[str, Array]:
    dtype, width, scale = call.dtype, call.input.shape[-1], call.scale or 1.0
    spread = math.sqrt(_SPREADS.get(values, 2.0) / abs(scale) / math.sqrt(width))
    query, key = (bell(rng, call.spec(role).shape, dtype, spread) for role in ("input", "key"))
    value = bell(rng, call.spec("value").shape, dtype)
    if values in _LEVELS:  # one feature that every key has alike
        query[..., 0], key[..., 0] = _LEVELS[values] / 16 / scale, 16
    elif values == "rising":  # each tile of keys has a higher maximum than the last
        query[..., 0], key[..., 0] = 2 / scale, np.arange(key.shape[-2]) * (_RISE / 2 / key.shape[-2])
    elif values == "large_mean":  # so an error in a row's sum shows in every result
        value += 8
    drawn = {"input": convert(query, dtype), "key": convert(key, dtype), "value": convert(value, dtype)}
    if mask := call.tensors.get("mask"):
        drawn["mask"] = _mask(rng, mask.shape, mask.dtype, values)
    return drawn
