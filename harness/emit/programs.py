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
from harness.ops import Inputs
from harness.ops.seeded import generate
from harness.sides.user_module import UserModule


def _fitted_to_unusual_values(lab: Lab, model: AnyModel, assignment: Assignment) -> Assignment:
    """Only they show a clamp, a flush to zero, or what becomes of an infinite maximum.

    A family that no choice explains is passed over, so that the checks blame that one and not the first.
    """
    with suppress(Inconclusive):
        ordinary, explained = observe(lab, lab.reference, model, fitting_draws(lab, model)), list[Inputs]()
        for draw in (generate(model.call, values, 0) for values in families_of(model.call)):
            if Search([observe(lab, lab.reference, model, [draw])]).fit(assignment).misfit:
                samples = [ordinary, observe(lab, lab.reference, model, [*explained, draw])]
                search = Search(samples, lambda choice: choice.is_listed, last_resorts=True, unusual_inputs=True)
                if (fit := search.run(assignment, Effort.SHORT)).misfit:
                    continue
                assignment = fit.assignment
            explained.append(draw)
    return assignment


def choices_of(lab: Lab, model: AnyModel) -> Assignment:
    """Of the lab's reference. Raises Missing."""
    recovered = recover(lab, lab.reference, model)
    if unproven := [name for name in model.outputs if name not in recovered.replayed]:
        raise Missing(f"no program was found that gives the target's {one_of(unproven, 'and')}")
    if not isinstance(lab.reference, UserModule) and recovered.assignment == expected_of(lab, lab.reference, model):
        return recovered.assignment  # PyTorch's own. A module may have its bits on ordinary values alone
    return _fitted_to_unusual_values(lab, model.for_call(model.call), recovered.assignment)
