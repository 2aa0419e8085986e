"""The result of a comparison, once the candidate has ended."""

from collections.abc import Sequence
from dataclasses import replace

from harness.errors import counted, error_text, one_of
from harness.store.traces import ModuleRow, Parting, Remark, Source
from harness.tracing.models.files import Ending, StoredTrace
from harness.tracing.sources.blaming import Blame, Suspect
from harness.tracing.sources.comparing import Comparer
from harness.tracing.sources.differences import Difference
from harness.tracing.sources.explaining import Explainer, LiveModel
from harness.tracing.sources.names import NameMap, Names
from harness.tracing.sources.shares import measure_shares
from harness.tracing.sources.weights import tensor_names


def _unpaired(comparer: Comparer, ending: Ending) -> tuple[list[Remark], list[str]]:
    unpaired, notes = comparer.pairing.aligner.leftovers()
    unpaired += [*comparer.pairing.unpaired(), *comparer.unpaired, *comparer.backward.finish()]
    for who, faults in (("candidate", ending.faults), ("reference", comparer.reference.ending.faults)):
        unpaired += [Remark("", f"was not followed everywhere in the {who}: {fault}") for fault in faults[:3]]
    for who, steps in (("candidate", comparer.pairing.steps), ("reference", comparer.reference.steps)):
        if not steps:
            remedy = "Call it inside the `with`; if it is compiled, give trace() the compiled module"
            unpaired.append(Remark("", f"was never called in the {who}. {remedy}"))
    return list(dict.fromkeys(unpaired)), notes


def _notes(comparer: Comparer) -> list[str]:
    notes, reference = [], comparer.reference
    for who in ("candidate", "reference"):
        if paths := [path for path, side in comparer.one_sided if side == who]:
            notes.append(
                f"Some inner modules give {one_of(paths[:5], 'and')} only in the {who}, so that was not compared."
            )
    if count := comparer.weights.uncompared():
        notes.append(f"Not compared: {counted(count, 'parameter')} with no counterpart in the reference.")
    values = (value for step in reference.steps.values() for value in step.outputs.values())
    first = next(
        (
            s
            for s in reference.steps.values()
            for v in s.outputs.values()
            if v.digest and v.digest not in reference.data
        ),
        None,
    )
    if first:
        count = sum(value.digest not in reference.data for value in values)
        notes.append(
            f"The reference reached its disk limit, and has only the digests of {counted(count, 'output')}. Those show "
            "whether values differ, but not by how much or why, and cannot replace them. Raise max_bytes there."
        )
    return notes


def _with_shares(
    parting: Parting, comparer: Comparer, ending: Ending, live: LiveModel, suspects: Sequence[Suspect]
) -> Parting:
    groups: dict[object, list[Difference]] = {}
    for source, suspect in zip(parting.sources, suspects, strict=True):
        groups.setdefault(source.group, []).extend(suspect.differences)
    if live.updated:
        return parting
    try:
        found = measure_shares(live.model, ending.modules, comparer, live.snapshots.calls, list(groups.values()))
    except Exception as error:
        return replace(parting, notes=(*parting.notes, f"The model could not be run again: {error_text(error, 200)}"))
    if found is None:
        return parting
    modules = tuple(row._replace(carried=found.carried.get(row.name)) for row in parting.modules)
    return replace(parting, modules=modules, final=found.final, shares=found.shares)


def conclude(comparer: Comparer, ending: Ending, live: LiveModel | None) -> Parting:
    """Without `live`, nothing is run again."""
    unpaired, notes = _unpaired(comparer, ending)
    blame, explainer = Blame(comparer, ending.modules), Explainer(comparer, ending.modules, live)
    suspects = blame.suspects(ending.state)
    sources: list[Source] = explainer.sources(suspects)
    first_steps = {step.module: step.id for step in reversed(comparer.pairing.steps.values())}
    parting = Parting(
        against=str(comparer.reference.folder),
        machines=(ending.machine, comparer.reference.ending.machine),
        modules=tuple(
            ModuleRow(name, info.kind, comparer.compared[name], first_steps.get(name, -1), info.is_compiled, None)
            for name, info in ending.modules.items()
            if info.is_followed
        ),
        gradients=comparer.backward.compared,
        sources=tuple(sources),
        unpaired=tuple(unpaired),
        untold=tuple(blame.untold),
        notes=(*notes, *_notes(comparer), *explainer.notes),
    )
    return _with_shares(parting, comparer, ending, live, suspects) if live and sources else parting


def compare_stored(
    reference: StoredTrace, candidate: StoredTrace, names: NameMap | None, offset: int | None
) -> Parting:
    """Nothing is replaced, so only the first source is sure to be found."""
    tensors = tensor_names(candidate), tensor_names(reference)
    comparer = Comparer(
        reference, Names(candidate.ending.modules, reference.ending.modules, tensors, names), offset, False
    )
    candidate.replay(comparer)
    return conclude(comparer, candidate.ending, None)
