"""The variants in which our CUDA files are built."""

import itertools
from collections.abc import Iterator

from harness.devices.modules import C_TYPES, Module
from harness.ops.dtypes import FLOATS, HALVES


def all_modules() -> Iterator[Module]:
    """Every variant that a launch plan can ask for."""
    neither, both = (False,), (False, True)
    for file, layouts, rules in [
        ("compatible_distributions.cu", neither, both),
        ("compatible_gradient.cu", both, both),
        ("compatible_parts.cu", both, both),
        ("compatible_reductions.cu", neither, both),
        ("compatible_sharded.cu", neither, both),
        ("compatible_softmax.cu", both, both),
        ("compatible_steps.cu", neither, both),
        ("fast_distributions.cu", neither, neither),
        ("fast_loss.cu", both, neither),
        ("fast_norms.cu", neither, neither),
        ("fast_reductions.cu", both, neither),
        ("fast_sharded.cu", neither, neither),
        ("fast_softmax.cu", both, neither),
        ("movement.cu", neither, neither),
        ("residual.cu", neither, neither),
        ("torch_cpu_layer_norm.cu", neither, neither),
        ("torch_cpu_reduce.cu", neither, neither),
        ("torch_cuda_reduce.cu", neither, (True,)),
    ]:
        for dtype, columns, torch_cuda in itertools.product(FLOATS, layouts, rules):
            yield Module(file, dtype, columns, torch_cuda)
    for columns in both:
        yield Module("compatible_softmax.cu", "float32", columns, True, "float16")
    for half in HALVES:
        yield Module("fast_norms.cu", half, source_dtype="float32")
        yield from (Module("fast_reductions.cu", "float32", columns, source_dtype=half) for columns in both)
    for dtype in ("float32", "float64"):
        yield Module("torch_cpu_rms_norm.cu", dtype)
    for dtype, source_dtype in itertools.product(FLOATS, C_TYPES):
        if source_dtype != dtype:
            yield Module("movement.cu", dtype, source_dtype=source_dtype)
