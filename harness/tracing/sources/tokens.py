"""A model's calls as rows of tokens: the ids or vectors along the first two axes of each call's first tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from harness.ops.dtypes import Array
from harness.tracing.models.records import Bytes, Step, Value
from harness.tracing.models.values import digest
from harness.tracing.sources.gaps import numbers


class Token(NamedTuple):
    content: object
    call: int  # the step
    place: int  # in the call
    position: int  # in the calls that continue one another


@dataclass
class ModelCall:
    step: Step
    size: tuple[int, int]  # rows and tokens
    rows: list[list[tuple[int, object]]]  # each real token's place and content
    is_masked: bool


def lead_of(step: Step) -> Value | None:
    return next(iter(step.inputs.values()), None)


def _real_tokens(step: Step, data: Bytes, size: tuple[int, ...]) -> Array | None:
    """By a mask among the inputs: attention_mask marks the real tokens, and a padding mask the others."""
    for path, value in list(step.inputs.items())[1:]:
        fits = len(value.shape) == 2 and value.shape[0] == size[0] and value.shape[1] >= size[1]
        is_about_rows = "padding" in path or path == "attention_mask" or size[0] != size[1]
        if "mask" in path and fits and is_about_rows and value.digest in data:
            marks = numbers(value, data[value.digest])[:, value.shape[1] - size[1] :]
            return np.asarray(marks == 0 if "padding" in path or (marks < 0).any() else marks != 0)
    return None


def masks_any(step: Step, data: Bytes) -> bool:
    shape = lead.shape if (lead := lead_of(step)) else ()
    masks = (_real_tokens(step, data, size) for size in ([shape[:2], shape[1::-1]] if len(shape) > 1 else ()))
    return any(real is not None and not real.all() for real in masks)


def call_of(step: Step, data: Bytes, token_axis: int) -> ModelCall | None:
    lead = lead_of(step)
    if lead is None or not lead.shape or 0 in lead.shape or lead.digest not in data:
        return None
    shape = lead.shape if len(lead.shape) > 1 else (1, *lead.shape)
    if len(lead.shape) <= 2:
        contents = numbers(lead, data[lead.digest]).reshape(shape).tolist()
    else:
        contents = [[digest(cell) for cell in row] for row in data[lead.digest].reshape(*shape[:2], -1)]
    rows = contents if token_axis else list(zip(*contents, strict=True))
    size = len(rows), len(rows[0])
    real = _real_tokens(step, data, size)
    kept = [[(at, each) for at, each in enumerate(row) if real is None or real[r, at]] for r, row in enumerate(rows)]
    return ModelCall(step, size, kept, real is not None)


def extended(rows: list[list[Token]], call: ModelCall, position: int) -> list[list[Token]]:
    for row, own in zip(rows, call.rows, strict=True):
        row += [Token(content, call.step.id, place, position + place) for place, content in own]
    return rows


def leading_run(tokens: Sequence[Token]) -> int:
    return next((count for count, token in enumerate(tokens) if token.content != tokens[0].content), len(tokens))


@dataclass
class Sequences:
    """The reference's calls, read along one axis. Neighbouring calls with equally many rows may continue each other."""

    token_axis: int
    calls: dict[int, ModelCall] = field(default_factory=dict)
    rows: list[tuple[int, list[Token]]] = field(default_factory=list)

    @classmethod
    def of(cls, steps: list[Step], data: Bytes, token_axis: int) -> "Sequences":
        new = cls(token_axis, {step.id: call for step in steps if (call := call_of(step, data, token_axis))})
        for (_, count), calls in groupby(new.calls.values(), lambda call: (call.step.module, call.size[0])):
            rows, position = [list[Token]() for _ in range(count)], 0
            for call in calls:
                extended(rows, call, position)
                position += call.size[1]
            new.rows += enumerate(rows)
        return new
