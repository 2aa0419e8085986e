"""Recording the reference's results for a set of cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from harness.cases.case import Case
from harness.cases.inputs import inputs_of
from harness.errors import NoCounterpart, UsageError, error_text
from harness.runner.admission import rejection, usable_memory
from harness.sides.base import Side
from harness.sides.environment import reference_environment, resolve_device
from harness.sides.functional import pytorch_side
from harness.sides.gpu_health import is_cuda_error, is_out_of_memory, settle_gpu, usable_gpu_memory
from harness.sides.recording import digest_of_inputs, digest_of_output, write_recording


def _entry(reference: Side, case: Case) -> dict[str, Any]:
    assert case.call is not None
    inputs = inputs_of(case)
    entry = {"case_id": case.id, "inputs": digest_of_inputs(inputs)}
    try:
        outputs = reference.run(case.call, inputs)
        settle_gpu()
    except (RuntimeError, ValueError, IndexError, MemoryError, NoCounterpart) as error:
        if is_out_of_memory(error) or is_cuda_error(error):  # this machine's trouble, not a limit of PyTorch
            raise UsageError(
                f"Cannot record {case.config}: {error_text(error)} Nothing was written. "
                "Free the device's memory, or leave the case out, as with --max-elements."
            ) from error
        return entry | {"error": error_text(error), "no_counterpart": isinstance(error, NoCounterpart)}
    return entry | {"outputs": {name: digest_of_output(array) for name, array in outputs.items()}}


def record(cases: Sequence[Case], path: Path, device: str, meaning: str, max_elements: int | None) -> int:
    """Returns how many cases were recorded: those that a run here would admit."""
    import harness.backends.pinned_torch  # noqa: F401

    device, memory = resolve_device(device, needs_cupy=False), usable_memory()
    if device == "cuda":
        memory = min(memory, usable_gpu_memory(torch.cuda.get_device_properties(0).total_memory))
    reference = pytorch_side(device, meaning)
    entries = (_entry(reference, case) for case in cases if rejection(case, max_elements, memory) is None)
    return write_recording(path, reference_environment(device, meaning), entries)
