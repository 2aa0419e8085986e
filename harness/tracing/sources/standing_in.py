"""Diagnosing an operation through sides that stand in for the two runs, since they give their recorded bits.

That opens the experiments which must ask both sides about other inputs. What those show is shown of the stand-ins, so
it is only indicated for the runs.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import torch

from harness.diagnose.lab import Trial, differing
from harness.evaluate.causes import explain_residual
from harness.evaluate.sides import Sides
from harness.findings import Finding
from harness.ops import Outputs
from harness.sides.base import Side
from harness.sides.functional import FunctionalSide, pytorch_side
from harness.store.settings import Settings
from harness.tracing.models.own_code import FUSED_ATTENTION

_MODE = "compatible"
_WHERE = "with code that gives each run's recorded bits in its place"


def attention_in_steps(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """As models write it out: each step in the input's dtype, but the softmax in float32 at least."""
    if enable_gqa:
        key, value = (each.repeat_interleave(query.shape[-3] // each.shape[-3], -3) for each in (key, value))
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
    if attn_mask is not None:
        scores = scores.masked_fill(~attn_mask, -math.inf) if attn_mask.dtype == torch.bool else scores + attn_mask
    return scores.softmax(-1, dtype=torch.promote_types(query.dtype, torch.float32)).to(query.dtype) @ value


def _gives(side: Side, trial: Trial, outputs: Outputs) -> bool:
    with suppress(Exception):  # it may refuse the call in any way
        return not differing(side.run(trial.call, trial.inputs), outputs)
    return False


def by_stand_ins(trials: Sequence[Trial], live: Side | None, device: str) -> list[Sequence[Finding]]:
    """For each of the calls, which are alike but for their values. `live` computes the candidate's first."""
    first, known = trials[0], list[Side]([pytorch_side(device, "torch")])
    if first.call.op == FUSED_ATTENTION:
        known.append(FunctionalSide(device, {FUSED_ATTENTION: attention_in_steps}, trusted=False))
    reference = next((side for side in known if _gives(side, first, first.expected)), None)
    candidate = reference and next((s for s in (*known, live) if s and _gives(s, first, first.actual)), None)
    if candidate is None or reference is None:
        return [() for _ in trials]
    sides = Sides(
        Settings("<candidate>", (_MODE,), device, "<reference>"), device, {_MODE: candidate}, {_MODE: reference}, {}
    )
    findings = [each.only_indicated(_WHERE) for each in explain_residual(sides, _MODE, first).findings]
    return [findings if _gives(candidate, t, t.actual) and _gives(reference, t, t.expected) else () for t in trials]
