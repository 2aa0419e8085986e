"""Why two sides differ, as records. The journal stores them, and sentences are made from them at the edge."""

from typing import Any, NamedTuple

CAUSES = {
    "reduction_order": "same terms, another summation tree",
    "math_function": "another exp, log or root",
    "precision": "an accumulator or intermediate of another width",
    "formula": "equal in algebra, rounded differently",
    "nondeterministic": "one side differs from itself between runs",
    "non_finite": "NaN or infinity on one side where the exact value is finite",
    "semantics": "a different function",
    "layout": "right on packed tensors, wrong on strided, offset or broadcast ones",
    "side_effect": "it changes an input, or depends on earlier calls or on whether a gradient is wanted",
    "batch_dependence": "a sample's bits depend on the other samples or their number",
    "race": "the result depends on the order of the threads",
    "memory": "a read or write that is out of bounds, misaligned or uninitialised",
    "shape_or_dtype": "outputs that cannot be compared",
    "api_mapping": "the call has no faithful counterpart",
    "reference_limit": "PyTorch rejects a valid call",
    "unexplained": "no experiment showed a cause",
}


class Finding(NamedTuple):
    """One difference."""

    cause: str
    stage: str  # such as "Sum over classes"
    candidate: str  # what the candidate does there, as a verb phrase: "adds first to last"
    reference: str = ""  # likewise. Either may be empty
    outputs: tuple[str, ...] = ()  # those that it touches
    evidence: str = "indicated"  # only diagnose/verify.py says "proven"
    experiment: str = ""  # what showed it
    detail: str = ""  # whole sentences on this case alone: which rows, classes or values
    trees: tuple[Any, Any] | None = None  # a small sum's order on each side: nested lists of term numbers

    @property
    def key(self) -> tuple[str, ...]:
        """What it has in common with the same finding in another case."""
        return self.cause, self.stage, self.candidate, self.reference

    def only_indicated(self, where: str) -> "Finding":
        """For what was shown elsewhere than on the case itself, such as "on a slice"."""
        return self._replace(evidence="indicated", experiment=f"{where}, {self.experiment}")

    @property
    def sentence(self) -> str:
        sides = (("the candidate", self.candidate), ("the reference", self.reference))
        deeds = "; ".join(f"{side} {deed}" for side, deed in sides if deed)
        return f"{self.stage}: {deeds}. {self.detail}".strip()


class Diagnosis(NamedTuple):
    findings: tuple[Finding, ...] = ()  # the main one first
    experiments: tuple[str, ...] = ()  # each one and its outcome, in order
    programs: str = ""  # the candidate's and the reference's, as arithmetic/storing.py packs them

    @property
    def cause(self) -> str:
        return self.findings[0].cause if self.findings else "unexplained"

    @property
    def causes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(finding.cause for finding in self.findings)) or (self.cause,)

    @property
    def evidence(self) -> str:
        """The weakest finding's: a case is explained only as well as all of its differences are."""
        if not self.findings:
            return "none"
        return next((f.evidence for f in self.findings if f.evidence == "indicated"), self.findings[0].evidence)

    def __str__(self) -> str:
        if not self.findings:
            return "Cause: unexplained (no experiment showed one)."
        sentences = " ".join(finding.sentence for finding in self.findings)
        return f"Cause: {self.cause} ({self.evidence}: {self.findings[0].experiment}). {sentences}"
