"""The target's program for a call. A diagnosis needs it to hold on one case's values, and a kernel on all."""

from contextlib import suppress

from harness.arithmetic.choices import Assignment
from harness.diagnose.draws import fitting_draws
from harness.diagnose.lab import Lab
from harness.diagnose.model import AnyModel, Inconclusive
from harness.diagnose.recovery.alternatives import Effort
from harness.diagnose.recovery.recover import expected_of, recover
from harness.diagnose.recovery.search import Search
from harness.diagnose.samples import observe
from harness.emit.checks import families_of
from harness.emit.source import Missing
from harness.errors import one_of
from harness.ops.seeded import generate


def _fitted_to_unusual_values(lab: Lab, model: AnyModel, assignment: Assignment) -> Assignment:
    """Only they show a clamp, a flush to zero, or what becomes of an infinite maximum."""
    unusual = [generate(model.call, values, 0) for values in families_of(model.call)]
    with suppress(Inconclusive):
        samples = [observe(lab, lab.reference, model, draws) for draws in (fitting_draws(lab, model), unusual)]
        search = Search(samples, lambda choice: choice.is_listed, last_resorts=True, unusual_inputs=True)
        if search.fit(assignment).misfit:
            return search.run(assignment, Effort.SHORT).assignment
    return assignment


def choices_of(lab: Lab, model: AnyModel) -> Assignment:
    """Of the lab's reference. Raises Missing."""
    recovered = recover(lab, lab.reference, model)
    if unproven := [name for name in model.outputs if name not in recovered.replayed]:
        raise Missing(f"no program was found that gives the target's {one_of(unproven, 'and')}")
    if recovered.assignment == expected_of(lab, lab.reference, model):
        return recovered.assignment
    return _fitted_to_unusual_values(lab, model.for_call(model.call), recovered.assignment)
