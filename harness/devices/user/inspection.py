"""Runs a side, and reports what its own CUDA kernels showed on the host. It costs nothing if it launches none."""

from collections.abc import Callable
from typing import NamedTuple

from harness.compare import compare
from harness.devices.user.host_kernel import Watch, watching
from harness.findings import Finding
from harness.ops import Outputs


class Inspection(NamedTuple):
    findings: tuple[Finding, ...] = ()  # races and memory faults, not yet marked as proven. Equal bits are then luck
    unstable: str = ""  # "contraction" or "atomics"
    unstable_ulp: float = 0  # how far fusing moves the outputs
    notes: tuple[str, ...] = ()


def inspected(run: Callable[[], Outputs]) -> tuple[Outputs, Inspection]:
    with watching(Watch()) as watch:
        outputs = run()
    if watch == Watch():
        return outputs, Inspection()
    notes = tuple(dict.fromkeys(watch.notes))
    if watch.findings:
        first_of_each = {finding.key: finding for finding in reversed(watch.findings)}
        return outputs, Inspection(tuple(reversed(first_of_each.values())), notes=notes)
    if watch.atomic:
        note = f"The bits of {_listed(watch.atomic)} depend on the order of its atomics, which a GPU does not fix."
        return outputs, Inspection((), "atomics", 0, (note, *notes))
    if watch.contracting:
        with watching(Watch(other_contraction=True)):
            comparison = compare(outputs, run())
        if comparison.failing:
            ulp = max(difference.max_ulp for difference in comparison.differences)
            note = (
                f"Fusing products into sums in {_listed(watch.contracting)} moves the result by up to "
                f"{ulp:,} ULP, and nvcc fuses as it chooses. Spell each rounding out: "
                "fmaf(a, b, c) or __hfma to fuse, __fmul_rn(a, b) or __hmul_rn not to."
            )
            return outputs, Inspection((), "contraction", ulp, (note, *notes))
    return outputs, Inspection(notes=notes)


def _listed(kernels: list[str]) -> str:
    return " and ".join(dict.fromkeys(kernels))
