"""Holds the proofs about a module against the causes that its source is known to have."""

import re
from pathlib import Path

import yaml

from harness.findings import CAUSES
from harness.store.results import Result

_GROSS = 1000  # epsilons
_ROUNDINGS = {"reduction_order", "math_function", "precision", "formula"}


def causes_of(module: Path) -> set[str]:
    listed = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8")).get(module.stem, [])
    comments = re.findall(r"^# (\w+):", module.read_text("utf-8"), re.MULTILINE)
    return {*listed, *comments, module.stem.partition("__")[0]} & CAUSES.keys()


def is_wrong_proof(result: Result, true_causes: set[str]) -> bool:
    """It names a cause that the module lacks, or puts another function's gross error down to rounding."""
    if result.evidence != "proven" or result.status != "mismatch":
        return False
    named = set(result.causes.split("+"))
    is_gross = any(error.candidate > _GROSS + 10 * (error.reference or 0) for error in result.errors)
    return not named <= true_causes or (is_gross and "semantics" in true_causes and named <= _ROUNDINGS)
