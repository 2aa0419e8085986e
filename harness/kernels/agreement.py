"""Ranks compare their calls before any kernel runs, so that a disagreement is an error and not a hang."""

import hashlib

import numpy as np

from harness.devices.base import Device
from harness.errors import RankError
from harness.kernels.collectives import Collectives
from harness.kernels.numerics import Shard
from harness.ops.dtypes import Array
from harness.ops.losses import LossCall

_TOPICS = ("the shape before the last axis", "the dtype", "the labels", "ignore_index, label_smoothing or numerics")
_WITHDRAWN = -1


def _fingerprint(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=7).digest())


def _gather(device: Device, group: Collectives, own: list[int]) -> Array:
    table = np.zeros((group.size, 1 + len(_TOPICS)), np.int64)
    table[group.rank, : len(own)] = own
    return device.to_host(group.all_reduce(device.from_host(table), "sum"))


def withdraw(device: Device, group: Collectives) -> None:
    """Tell the ranks waiting in `agree` that this one's call was invalid."""
    _gather(device, group, [_WITHDRAWN])


def agree(device: Device, group: Collectives, call: LossCall, label: Array, numerics: str) -> Shard:
    """Learn every rank's width, and check that they are all making the same call."""
    leading = list(call.input.shape[:-1])
    facts = (leading, call.dtype, label.tobytes(), (call.ignore_index, call.smoothing, numerics))
    prints = [_fingerprint(fact if isinstance(fact, bytes) else repr(fact).encode()) for fact in facts]
    table = _gather(device, group, [call.slices.classes, *prints])
    widths = table[:, 0].tolist()
    if _WITHDRAWN in widths:
        raise RankError(f"rank {widths.index(_WITHDRAWN)} was given an invalid call; its own error says why.")
    for topic, column in zip(_TOPICS, table[:, 1:].T, strict=True):
        others = np.flatnonzero(column != column[group.rank]).tolist()
        if others:
            raise RankError(
                f"rank {others[0]} disagrees with rank {group.rank} on {topic}. Rank {group.rank} has the logits "
                f"{call.input}; ranks may differ only in the size of the last axis."
            )
    return Shard(group, sum(widths[: group.rank]), sum(widths))
