"""A case too large to experiment on: its programs come from a slice, and are then replayed on all of it in pieces."""

from collections.abc import Sequence

import numpy as np

from harness.arithmetic.choices import Assignment, Choice
from harness.arithmetic.describe import deed
from harness.arithmetic.functions import is_table
from harness.arithmetic.pieces import Pieces
from harness.arithmetic.program import Program, differences
from harness.arithmetic.rounding import are_equal
from harness.arithmetic.storing import pack
from harness.compare import unequal
from harness.diagnose.draws import simpler_models
from harness.diagnose.lab import Lab, Trial
from harness.diagnose.model import WHOLE_ELEMENTS, AnyModel
from harness.diagnose.recovery.recover import expected_of, recover
from harness.diagnose.recovery.replay import established
from harness.diagnose.verify import Proof, replayed_in_pieces
from harness.findings import Diagnosis, Finding
from harness.ops.cutting import take
from harness.ops.dtypes import widen


def slice_of(lab: Lab, trial: Trial, elements: int) -> Trial | None:
    """The samples around the first difference, run alone. None if even those are too many elements."""
    call, inputs = trial.call, trial.inputs
    name = max(trial.failing, key=lambda name: trial.actual[name].size)
    place = np.unravel_index(unequal(trial.actual[name], trial.expected[name]).argmax(), trial.actual[name].shape)
    first = dict(zip(call.axes_of(name), place, strict=True))
    for axis in trial.call.sample_axes:
        size = call.input.shape[axis]
        if (count := max(elements * size // call.input.size, 2)) < size:
            start = min(int(first.get(axis, 0)) // count * count, size - count)
            call, inputs = take(call, inputs, axis, np.arange(start, start + count))
    if call.input.size > WHOLE_ELEMENTS:
        return None
    sliced = lab.trial(call, inputs)
    lab.notes.append(f"A slice of shape {list(call.input.shape)} {'still fails' if sliced.failing else 'passes'}.")
    return sliced


def _of_the_whole(
    lab: Lab, model: AnyModel, part: AnyModel, proof: Proof | None
) -> tuple[list[Assignment], dict[Choice, Finding]]:
    """Both sides' choices, and the findings that have evidence. A call with few classes shows those of the batch."""
    sides, simpler = (lab.candidate, lab.reference), simpler_models(lab, model)
    assignments = list(proof.assignments if proof else (recover(lab, side, part).assignment for side in sides))
    findings = dict(proof.findings) if proof else {}
    by_rows = [each for each in simpler if each.classes == model.classes]
    of_rows = {choice for each in by_rows for a in assignments for choice in each.program(a, each.outputs).decisions}
    for narrow in (each for each in simpler if each not in by_rows and each.call.input.size <= WHOLE_ELEMENTS):
        own = established(lab, narrow)
        pair = own.assignments if own else [recover(lab, side, narrow).assignment for side in sides]
        for number, of_batch in enumerate(pair):
            kept = {choice: value for choice, value in assignments[number].items() if choice in of_rows}
            assignments[number] = {c: value for c, value in of_batch.items() if c not in of_rows} | kept
        findings = {c: f for c, f in findings.items() if c in of_rows}
        findings |= {c: f._replace(detail="") for c, f in (own.findings.items() if own else ()) if c not in of_rows}
    if recover(lab, lab.reference, part).assignment == (expected := expected_of(lab, lab.reference, part)) and expected:
        assignments[1] = {**assignments[1], **expected_of(lab, lab.reference, model)}  # its launch follows the shape
    return assignments, findings


def _give_the_bits(model: AnyModel, trial: Trial, programs: Sequence[Program]) -> bool:
    names, inputs = trial.failing, {name: array[None] for name, array in model.arrays(trial.inputs).items()}
    observed = [{name: model.shaped(name, side[name]) for name in names} for side in (trial.actual, trial.expected)]
    for rows, results in Pieces(inputs, model.samples, model.inner).run(programs, names):
        for replayed, own in zip(results, observed, strict=True):
            for name, values in own.items():
                if not are_equal(replayed[name][0], widen(values[rows] if len(values) > 1 else values)):
                    return False
    return True


def proven_in_pieces(lab: Lab, model: AnyModel, trial: Trial, part: AnyModel, proof: Proof | None) -> Diagnosis | None:
    """`proof` is that of the slice, whose model is `part`."""
    (theirs, ours), findings = _of_the_whole(lab, model, part, proof)
    names = trial.failing
    if not set(names) <= set(model.outputs) or any(map(is_table, (*theirs.values(), *ours.values()))):
        return None  # a table would have to be read for every element
    unequal_choices = differences(model.program(theirs, names), model.program(ours, names))
    theirs = {**theirs, **{choice: pair[1] for choice, pair in unequal_choices.items() if choice not in findings}}
    programs = [model.program(each, names) for each in (theirs, ours)]
    holds = bool(findings) and _give_the_bits(model, trial, programs)
    lab.notes.append(
        f"Replayed in pieces, the programs {'give' if holds else 'miss'} both sides' bits on the whole case."
    )
    if not holds:
        return None
    found = []
    for choice, finding in findings.items():
        if choice.kind == "order" and choice in unequal_choices:
            finding = finding._replace(reference=deed(choice, unequal_choices[choice][1]))
        if choice in unequal_choices or (not finding.reference and choice in programs[0].decisions):
            outputs = tuple(name for name in names if choice in model.program(theirs, [name]).decisions)
            found.append(replayed_in_pieces(finding._replace(outputs=outputs, trees=None)))
    return Diagnosis(tuple(found), programs=pack(programs)) if found else None
