"""Whether an emitted module has the target's bits for a call. A recovered program is only a guess; this decides."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count

import numpy as np

from harness.arithmetic.choices import Assignment
from harness.arithmetic.orders import Kept
from harness.compare import compare
from harness.devices.user.inspection import Inspection, inspected
from harness.diagnose.draws import draw_count
from harness.diagnose.lab import Lab
from harness.diagnose.model import AnyModel
from harness.emit.source import Missing
from harness.errors import InvalidCall, ZeroulpError, error_text
from harness.ops import Call, Inputs
from harness.ops.seeded import generate
from harness.sides.base import Side

_FIRST_SEED = 1 << 40  # above those that programs are fitted to
_SHARP_ROWS = 48
_MOST_SHARP_DRAWS = 8


def families_of(call: Call) -> Iterator[str]:
    for values in call.VALUES:
        with suppress(InvalidCall):
            call.check_values(values)
            yield values


def draws_of_each_family(call: Call, first_seed: int = _FIRST_SEED) -> Iterator[tuple[str, Inputs]]:
    for seed, values in enumerate(families_of(call), first_seed):
        yield f"values={values}", generate(call, values, seed)


def _few_rows_kept(call: Call, inputs: Inputs, share: float, rng: np.random.Generator) -> Inputs:
    label, ignored = inputs.tensors["label"], call.arguments["ignore_index"]
    if not np.can_cast(np.min_scalar_type(ignored), label.dtype):
        return inputs
    return inputs.changed(label=np.where(rng.random(label.shape) < share, label, ignored).astype(label.dtype))


def fresh_draws(lab: Lab, model: AnyModel, assignment: Assignment) -> Iterator[tuple[str, Inputs]]:
    """Inputs that no program was fitted to, each with words for them. Ordinary rows alone would hide an order."""
    call, seeds, rng = model.call, count(_FIRST_SEED), np.random.default_rng(_FIRST_SEED)
    program, values = model.program(assignment, model.outputs), lab.values

    def drawn() -> Inputs:
        return generate(call, values, next(seeds))

    ordinary = draw_count(lab, model, model.outputs)
    yield from (("fresh values", drawn()) for _ in range(ordinary))
    sharp = max(ordinary, min(-(-_SHARP_ROWS // model.samples), _MOST_SHARP_DRAWS) if model.classes < 1 << 13 else 1)
    for probe in model.probes(rng, sharp):
        yield from ((f"rows that show this alone: {probe.choice.stage}", draw) for draw in probe.draws)
    yield from (("rows that show its functions", draw) for draw in (*model.sharp_draws(rng), *model.telling_draws(rng)))
    for choice in (choice for choice in program.decisions if not choice.is_listed):
        for way in (1, 2):
            inputs = drawn()
            if (sharpened := model.sharpened(choice, inputs, way, rng)) is not inputs:
                yield f"rows on which this decides: {choice.stage}", sharpened
    if any(isinstance(detail, Kept) for step in program.steps for detail in step.details):
        for share in (0.5, 0.2, 0.05) * 2:  # a target may pick its order by the number of kept terms
            yield "a batch with many ignored rows", _few_rows_kept(call, drawn(), share, rng)
    yield from draws_of_each_family(call, next(seeds))


def check(emitted: Side, target: Side, call: Call, words: str, inputs: Inputs, for_faults: bool = False) -> None:
    """Raises Missing unless the bits are equal. `for_faults` also looks for races, bad accesses and contraction."""
    try:
        expected = target.run(call, inputs)
    except Exception as error:
        raise Missing(f"the target refuses {words}: {error_text(error, 200)}") from error
    try:
        run = partial(emitted.run, call, inputs)
        actual, inspection = inspected(run) if for_faults else (run(), Inspection())
    except ZeroulpError as error:
        raise Missing(f"the kernel that was written does not run: {error_text(error, 300).rstrip('.')}") from error
    if faults := [*(f"{each.stage} {each.candidate}" for each in inspection.findings), *inspection.notes]:
        raise Missing(f"the kernel that was written has a fault: {faults[0]}")
    if (comparison := compare(actual, expected)).failing:
        raise Missing(f"the recovered program does not hold on {words}. {str(comparison).rstrip('.')}")
