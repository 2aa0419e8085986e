"""A call of scaled_dot_product_attention: two products around a softmax."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.errors import InvalidCall, Unsupported, one_of
from harness.ops.arguments import TensorSpec
from harness.ops.call import check_scores
from harness.ops.cutting import take
from harness.ops.dtypes import Array
from harness.ops.inputs import Inputs
from harness.ops.products import attention_drawing
from harness.ops.products.attention_exact import exact_attention
from harness.ops.products.base import ProductCall, check_alike
from harness.ops.registry import Operation
from harness.ops.signature import Axes
from harness.ops.values import Piece

_ATOMIC_KEYS = 128  # with more, over two blocks of a GPU's fused backward pass add to each query's gradient


def _check_keys(query: TensorSpec, key: TensorSpec, value: TensorSpec, grouped: bool) -> None:
    if len(key.shape) != len(query.shape) or key.shape[:-3] != query.shape[:-3] or key.shape[-1] != query.shape[-1]:
        raise InvalidCall(f"key is {key} beside the query {query}. Use the query's batch axes and its last size.")
    if value.shape[:-1] != key.shape[:-1]:
        raise InvalidCall(f"value is {value} beside the key {key}. Use the key's sizes on all but the last axis.")
    heads, key_heads = (math.prod(tensor.shape[-3:-2]) for tensor in (query, key))
    if grouped and len(query.shape) < 3:
        raise InvalidCall(f"enable_gqa needs an axis of heads, and query is {query}. Use three or more axes.")
    if key_heads not in (1, heads) and not (grouped and key_heads and heads % key_heads == 0):
        raise InvalidCall(
            f"query has {heads} heads and key has {key_heads}. Use as many, or a divisor with enable_gqa=True."
        )
    if not (key.size and value.size and heads):
        raise InvalidCall(f"key is {key} and value is {value}. Use at least one head, key and feature.")


def _check_mask(mask: TensorSpec, scores: tuple[int, ...], dtype: str, is_causal: bool) -> None:
    if is_causal:
        raise InvalidCall("attn_mask and is_causal=True are both given. Keep one.")
    if mask.dtype not in (dtypes := dict.fromkeys(("bool", dtype, "float32"))):
        raise InvalidCall(f"attn_mask has the dtype {mask.dtype}. Use {one_of(dtypes)}.")
    pairs = zip(reversed(mask.shape), reversed(scores), strict=False)
    if not 2 <= len(mask.shape) <= len(scores) or any(own not in (1, size) for own, size in pairs):
        raise InvalidCall(f"attn_mask is {mask}. Use two or more axes that broadcast to {list(scores)}.")


@dataclass(frozen=True)
class AttentionCall(ProductCall):
    VALUES = attention_drawing.VALUES

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        query, key, value = (arguments[name] for name in ("query", "key", "value"))
        check_scores("query", query, min_rank=2)
        check_alike("key", key, query)
        check_alike("value", value, query)
        _check_keys(query, key, value, arguments["enable_gqa"])
        if mask := arguments["attn_mask"]:
            _check_mask(mask, (*query.shape[:-1], key.shape[-2]), query.dtype, arguments["is_causal"])
        return cls(operation, arguments, query, {"out": TensorSpec((*query.shape[:-1], value.shape[-1]), query.dtype)})

    @classmethod
    def from_torch(cls, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments.pop("dropout_p", 0):
            raise Unsupported("attention with dropout is random, so it has no bits to compare. Use dropout_p=0.")
        return arguments

    @classmethod
    def from_sweep(cls, operation: Operation, x: TensorSpec, keys: Mapping[str, Any]) -> dict[str, Any]:
        check_scores("query", x, min_rank=2)
        batch, heads, (queries, width) = x.shape[:-3], x.shape[-3:-2], x.shape[-2:]
        key_heads, count = tuple(keys.get("key_heads", size) for size in heads), keys.get("keys", queries)
        arguments: dict[str, Any] = {
            "key": TensorSpec((*batch, *key_heads, count, width), x.dtype),
            "value": TensorSpec((*batch, *key_heads, count, keys.get("value_width", width)), x.dtype),
            "enable_gqa": keys.get("enable_gqa", key_heads != heads),
        }
        if (kind := keys.get("mask", "boolean" if keys.get("attn_mask") else "none")) != "none":
            one = (1,) * len(heads)
            shapes = {"matrix": (queries,), "keys": (*batch, *one, 1), "batch": (*batch, *one, queries)}
            shape = (*shapes.get(keys.get("mask_shape", "matrix"), x.shape[:-1]), count)
            arguments["attn_mask"] = TensorSpec(shape, "bool" if kind == "boolean" else x.dtype)
        return arguments

    @property
    def scores_shape(self) -> tuple[int, ...]:
        return *self.input.shape[:-1], self.spec("key").shape[-2]

    @property
    def group(self) -> int:
        """The query's heads that share one head of keys."""
        return self.input.shape[-3] // self.spec("key").shape[-3] if len(self.input.shape) > 2 else 1

    @property
    def scale(self) -> float:
        given: float | None = self.arguments["scale"]
        return 1 / math.sqrt(self.input.shape[-1]) if given is None else given

    @property
    def is_causal(self) -> bool:
        return bool(self.arguments["is_causal"])

    @cached_property
    def axes(self) -> Axes:
        """Unless heads are grouped, the keys' heads are the query's own axis."""
        shape, value = self.input.shape, self.spec("value").shape
        own, rank = tuple(range(len(shape))), len(shape)
        numbers = {"*batch": own[:-3], "heads": own[-3:-2], "queries": own[-2:-1], "width": own[-1:]}
        numbers |= {"keys": (rank,), "value_width": (rank + 1,), "key_heads": own[-3:-2]}
        if self.group == 1:
            return Axes(self.operation.signature, numbers, (*shape, *value[-2:]))
        return Axes(self.operation.signature, numbers | {"key_heads": (rank + 2,)}, (*shape, *value[-2:], value[-3]))

    def axes_of(self, name: str) -> tuple[int | None, ...]:
        if self.entry_of(name)[0] != "mask":
            return super().axes_of(name)
        shape = self.spec(name).shape
        pairs = zip(self.axes.of("mask")[-len(shape) :], shape, self.scores_shape[-len(shape) :], strict=True)
        return tuple(axis if own == size else None for axis, own, size in pairs)

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        numbers = self.axes.numbers
        return numbers["width"] if self.group == 1 else numbers["heads"] + numbers["width"]

    @property
    def batch_axes(self) -> tuple[int, ...]:
        """One query at a time, with all its heads, as a model decodes."""
        return self.axes.numbers["*batch"] + self.axes.numbers["queries"]

    def as_sample(self, inputs: Inputs, axis: int, place: int) -> tuple[Self, Inputs]:
        if not self.is_causal or (axis,) != self.axes.numbers["queries"]:
            return self, inputs
        seen = np.arange(min(place + 1, self.scores_shape[-1]))
        return take(self.rebind(is_causal=False), inputs, self.axes.numbers["keys"][0], seen)

    @property
    def facets(self) -> dict[str, object]:
        mask = self.tensors.get("mask")
        kind = "causal" if self.is_causal else "none" if not mask else "boolean" if mask.dtype == "bool" else "additive"
        return {"mask": kind, "grouped": self.group > 1}

    @property
    def largest_size(self) -> int:
        return max(math.prod(self.scores_shape), *(spec.size for spec in self.tensors.values()))

    def instability(self, cuda: bool) -> str:
        is_atomic = cuda and "grad" in self.gradients and self.scores_shape[-1] > _ATOMIC_KEYS
        return "atomics" if is_atomic and self.dtype != "float64" else super().instability(cuda)

    def check_values(self, values: str) -> None:
        attention_drawing.check(self, values)

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        return attention_drawing.draw(rng, self, values)

    def pieces(self, inputs: Inputs, work: type) -> Iterator[Piece]:
        found = exact_attention(self, inputs, work)
        for name in self.wanted:
            yield Piece(name, (), found[name])
