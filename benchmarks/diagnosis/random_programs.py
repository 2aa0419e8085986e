"""Diagnoses seeded random kernels, and holds each answer against the faults that were planted."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.diagnosis.random_kernels import FAULTS, Kernel, random_kernel
from harness.backends.functional import FunctionalBackend, reference_backend
from harness.cases.inputs import generate
from harness.diagnose.classify import diagnose
from harness.diagnose.lab import Lab, differing
from harness.findings import Diagnosis
from harness.ops import Call, TensorSpec, bind


class Verdict(NamedTuple):
    seed: int
    kernel: Kernel
    diagnosis: Diagnosis
    shown: set[str]  # the causes of the faults that change the case's own outputs

    @property
    def wrong(self) -> bool:
        """A proof of a cause that was not planted, or one that leaves out a cause that the case shows."""
        return (
            self.diagnosis.evidence == "proven" and not self.shown <= set(self.diagnosis.causes) <= self.kernel.causes
        )

    @property
    def right(self) -> bool:
        return self.diagnosis.evidence == "proven" and not self.wrong


def _call(kernel: Kernel) -> Call:
    x = TensorSpec(kernel.shape, kernel.dtype)
    return bind(kernel.function, [x, TensorSpec(kernel.shape[:1], "int64")][: 1 + (kernel.function == "cross_entropy")])


def _side(kernel: Kernel) -> FunctionalBackend:
    return FunctionalBackend("cpu", kernel.functions, trusted=False)


def verdicts(dtype: str, seeds: range, forward_only: bool = False) -> Iterator[Verdict]:
    """One for each seed whose kernel differs from PyTorch on its case."""
    for seed in seeds:
        kernel = random_kernel(seed, dtype)
        call, lab = _call(kernel), Lab(_side(kernel), reference_backend("cpu", "torch"))
        call = call.made(gradients="none") if forward_only else call
        trial = lab.trial(call, generate(call, "normal", 10**6 + seed))
        if trial.failing:
            alone = {
                name: Kernel(kernel.function, dtype, kernel.shape, {name: kernel.faults[name]})
                for name in kernel.faults
            }
            shown = {
                FAULTS[name][0]
                for name in kernel.faults
                if differing(_side(kernel.without(name)).run(call, trial.inputs), trial.actual)
                and differing(_side(alone[name]).run(call, trial.inputs), trial.expected)
            }
            yield Verdict(seed, kernel, diagnose(lab, trial), shown)
