"""Which cases may run at all, and how much memory each needs."""

import math
from contextlib import suppress
from pathlib import Path

import psutil

from harness.cases.case import Case, Rejection
from harness.ops import Call
from harness.ops.dtypes import itemsize
from harness.ops.manner import UPSTREAM

_USABLE_SHARE = 0.8
_INPUT_COPIES = 3  # the values, the reference's process, and the candidate's own
_RESULT_COPIES = 3  # the reference's, the candidate's, and one on its way between them
_INTERMEDIATES = 2  # tensors of the input's size, in the dtype that the operation runs in
_DIAGNOSIS_BYTES, _DIAGNOSIS_ELEMENTS = 200, 1 << 22  # an element of the exact value's arrays, and their cap


def usable_memory() -> int:
    """From the machine's or container's total, not what is free now, so that the same cases always run."""
    total = psutil.virtual_memory().total
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path(limit).read_text()))
    return int(total * _USABLE_SHARE)


def elements(call: Call) -> int:
    """Of the largest tensor. With an empty input that may be the label, the loss or the weight."""
    return max(spec.size for spec in (*call.tensors.values(), *call.outputs.values()))


def memory_needed(case: Case) -> int:
    call = case.call
    assert call is not None

    def size(name: str) -> int:
        spec = call.spec(name)
        placement = call.manner.placement(name, spec.shape)
        # Laying a tensor out takes its storage, and an index of 8 bytes for each place in it.
        return spec.size * itemsize(spec.dtype) + (placement.span(spec.shape) * 16 if placement else 0)

    gradients = call.gradients
    needed = _INPUT_COPIES * sum(map(size, (*call.tensors, UPSTREAM)))
    needed += _RESULT_COPIES * sum(
        spec.size * itemsize(spec.dtype) for spec in map(call.spec, (*call.outputs, *gradients))
    )
    needed += (_INTERMEDIATES if gradients else 1) * call.largest_size * itemsize(call.dtype)
    if call.manner.usage == "twice":
        needed *= 3
    return needed + min(elements(call), _DIAGNOSIS_ELEMENTS) * _DIAGNOSIS_BYTES


def rejection(case: Case, max_elements: int | None, memory: int) -> Rejection | None:
    if case.call is None:
        return case.rejection
    count, shape = elements(case.call), case.call.input.shape
    if max_elements is not None and count > max_elements:
        return Rejection("skipped", f"It has {count:,} elements, over --max-elements {max_elements:,}.")
    if math.prod(size for size in shape if size) >= 2**60:
        return Rejection("skipped", "Its sizes multiply to more than any memory can address.")
    if (needed := memory_needed(case)) > memory:
        return Rejection(
            "skipped", f"It needs about {needed / 1e9:,.1f} GB of memory, and {memory / 1e9:.1f} GB can be used."
        )
    return None
