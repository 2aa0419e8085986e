"""Comparing the query, key and value of an attention, so that it is told apart from the code before it."""

import math

import numpy as np

from harness.ops.dtypes import Array
from harness.tracing.models.records import Bytes, Value
from harness.tracing.sources.gaps import Match, match
from harness.tracing.sources.pairing import Paired
from harness.tracing.sources.slices import Piece

ROLES = ("query", "key", "value")
ROUNDING = 0.05  # relative. Tensors so close are the same quantity in both runs, whatever their code is


def _with_heads(value: Value, rows: int) -> tuple[int, ...] | None:
    """Rows, heads, tokens and width."""
    heads, rest = divmod(math.prod(value.shape[:-2]), rows)
    return None if rest or not heads else (rows, heads, *value.shape[-2:])


def _like(ours: tuple[int, ...], theirs: Value, rows: int, data: Array) -> tuple[Value, Array] | None:
    """With as many heads as ours, since a run may repeat each key for the queries that share it."""
    if (shape := _with_heads(theirs, rows)) is None or max(shape[1], ours[1]) % min(shape[1], ours[1]):
        return None
    if shape[1] != ours[1]:
        heads = data.reshape(rows, shape[1], -1)
        data = np.take(heads, np.arange(ours[1]) * shape[1] // ours[1], 1).reshape(-1)
    return theirs._replace(shape=(rows, ours[1], *shape[2:])), data


def compare_operand(pair: Paired, role: str, value: Value, data: Bytes, their_data: Bytes) -> Match | None:
    """Only a difference of the size of rounding counts: any other may be another layout of the same attention."""
    found = _operand_match(pair, role, value, data, their_data) if role != "mask" else None
    if found is None or (found.is_guess and found.gap):
        return None
    pair.operands[role] = found.gap
    if role == "result" and found.gap and pair.lines_up:
        pair.attention_result = data[value.digest].copy()
    return found if role in ROLES and found.gap and found.gap.relative <= ROUNDING else None


def _operand_match(pair: Paired, role: str, value: Value, data: Bytes, their_data: Bytes) -> Match | None:
    others, arrays = list[tuple[Piece | None, Value]](), dict[str, Array]()
    for piece, step in pair.partners:
        theirs = step.attention.values.get(role) if step.attention and step.attention.end >= 0 else None
        if theirs == value and piece is None:
            return Match()
        if theirs is None or theirs.digest not in their_data or not (value.digest in data and data[value.digest].size):
            return None
        rows = piece.rows if piece else (1, 1)
        shape = _with_heads(value, rows[0])
        if shape is None or (like := _like(shape, theirs, rows[1], their_data[theirs.digest])) is None:
            return None
        arrays[theirs.digest] = like[1]
        others.append((piece and piece._replace(token_axis=2, key_count=0), like[0]))
    assert shape is not None
    return match(value._replace(shape=shape), data, others, arrays)
