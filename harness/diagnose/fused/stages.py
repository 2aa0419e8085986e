"""The softmax or the loss inside a fused kernel. A product with the identity is exact, and so lays it bare."""

from dataclasses import dataclass

from harness.diagnose.changes import key_of
from harness.diagnose.classify import diagnose
from harness.diagnose.fused.parts import Stage
from harness.diagnose.lab import Lab
from harness.findings import Finding
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import HALVES
from harness.ops.seeded import generate
from harness.sides.base import Side


@dataclass(frozen=True)
class _Enclosed(Side):
    lab: Lab
    side: Side
    stage: Stage

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        outputs = self.lab.run(self.side, *self.stage.enclosing(call, inputs))
        return {name: outputs[name].reshape(call.spec(name).shape) for name in (*call.outputs, *call.gradients)}


def stage_findings(lab: Lab, stage: Stage) -> tuple[Finding, ...]:
    """What the stage's own diagnosis finds. Its rows count against the same budget."""

    def new_lab() -> Lab:
        sides = (_Enclosed(lab, side, stage) for side in (lab.candidate, lab.reference))
        return Lab(next(sides), next(sides), lab.device, probe_budget=lab.probe_budget and lab.probe_budget // 2)

    def compute() -> tuple[Finding, ...]:
        # What it learns is shared among calls, except under a budget, where each must pay for all that it uses.
        inner = new_lab() if lab.probe_budget is not None else lab.remember(("lab of", stage.call.op), new_lab)
        trial = inner.trial(stage.call, generate(stage.call, "normal", 0))
        findings = diagnose(inner, trial).findings if trial.failing else ()
        if stage.call.dtype in HALVES:  # there a hint mostly comes from float32, where the kernel may take other steps
            findings = tuple(f for f in findings if f.evidence == "proven" or f.cause == "semantics")
        return tuple(finding.only_indicated(f"with {stage.how}")._replace(detail="") for finding in findings)

    return lab.remember(("stage", key_of(stage.call)), compute)
