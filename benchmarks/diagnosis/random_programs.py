"""Diagnoses seeded random kernels, and holds each answer against the faults that were planted."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.diagnosis.random_kernels import FAULTS, Kernel, random_kernel
from harness.diagnose.classify import diagnose
from harness.diagnose.lab import Lab, differing
from harness.findings import Diagnosis, Finding
from harness.ops import Call, TensorSpec, bind
from harness.ops.seeded import generate
from harness.sides.functional import FunctionalSide, pytorch_side

_STAGES = {
    "class_tree": ["Sum over classes"],
    "backward_tree": ["Backward sum over classes"],
    "batch_tree": ["Sum over the batch"],
    "exp": ["Exponentials"],
    "log": ["Logarithm"],
    "wide_sum": ["Sum over classes"],
    "narrow": ["Shifted logits", "Exponentials", "Sum over classes"],
    "last_step": ["Probabilities", "Log-probabilities"],
    "backward_formula": ["Backward pass", "Backward pass of the softmax", "Backward pass of the loss"],
    "reciprocal_mean": ["Mean", "Backward pass of the mean"],
}


class Verdict(NamedTuple):
    seed: int
    kernel: Kernel
    diagnosis: Diagnosis
    shown: set[str]  # the causes of the faults that change the case's own outputs

    def _is_planted(self, finding: Finding) -> bool:
        return any(finding.cause == FAULTS[name][0] and finding.stage in _STAGES[name] for name in self.kernel.faults)

    @property
    def wrong(self) -> bool:
        """A proof that blames a step with no such fault, or one that leaves out a cause that the case shows."""
        is_true = all(map(self._is_planted, self.diagnosis.findings)) and self.shown <= set(self.diagnosis.causes)
        return self.diagnosis.evidence == "proven" and not is_true

    @property
    def right(self) -> bool:
        return self.diagnosis.evidence == "proven" and not self.wrong


def _call(kernel: Kernel) -> Call:
    x = TensorSpec(kernel.shape, kernel.dtype)
    return bind(kernel.function, [x, TensorSpec(kernel.shape[:1], "int64")][: 1 + (kernel.function == "cross_entropy")])


def _side(kernel: Kernel) -> FunctionalSide:
    return FunctionalSide("cpu", kernel.functions, trusted=False)


def verdicts(dtype: str, seeds: range, forward_only: bool = False) -> Iterator[Verdict]:
    """One for each seed whose kernel differs from PyTorch on its case."""
    for seed in seeds:
        kernel = random_kernel(seed, dtype)
        call, lab = _call(kernel), Lab(_side(kernel), pytorch_side("cpu", "torch"))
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
