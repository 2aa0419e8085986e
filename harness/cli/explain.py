"""The explain command: one case, run again and taken apart."""

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from harness.arithmetic.describe import draw
from harness.arithmetic.storing import pseudo_code_of
from harness.cases.case import Case, config_line
from harness.cases.inputs import inputs_of
from harness.cases.lines import read_stored_line
from harness.cli.console import say, say_table
from harness.compare import bits, compare, index_text, number, ulp_distance, unequal
from harness.devices.user.inspection import Inspection, inspected
from harness.diagnose.lab import Lab, Trial
from harness.diagnose.model import WHOLE_ELEMENTS
from harness.diagnose.reproducer import script
from harness.diagnose.shrink import shrink
from harness.diagnose.verify import observed
from harness.errors import NoCounterpart, UsageError, brief, error_text
from harness.evaluate.causes import explain_residual
from harness.evaluate.conduct import misconduct
from harness.evaluate.evaluation import agreed_call
from harness.evaluate.sides import Sides
from harness.files import replacing
from harness.findings import Diagnosis, Finding
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import Array, name_of, widen
from harness.ops.exact import exact
from harness.report.text import emit_options
from harness.store.folder import RunFolder, StoredRun
from harness.store.moved import found_here, settings_here, with_tensor_file
from harness.store.results import COMPUTED, Result

_WORST = 5


def _find(run: StoredRun, prefix: str, modes: Sequence[str]) -> list[Result]:
    found = [r for r in run.results if r.case_id.startswith(prefix.lower()) and r.mode in modes]
    ids = sorted({result.case_id for result in found})
    if not ids:
        raise UsageError(
            f"{run.folder} has no case {brief(prefix)} in {' or '.join(modes)} mode. Take an id from results.csv."
        )
    if len(ids) > 1:
        raise UsageError(f"{brief(prefix)} starts {len(ids)} ids, such as {ids[0]} and {ids[1]}. Give more of it.")
    return found


def _show_worst(lab: Lab, trial: Trial) -> None:
    small = trial.call.largest_size <= WHOLE_ELEMENTS
    truth = exact(trial.call, trial.inputs, lab.meaning(trial.call)).values if small else {}
    rows = []
    for name in trial.failing:
        actual, expected = trial.actual[name].reshape(-1), trial.expected[name].reshape(-1)
        places = np.flatnonzero(unequal(actual, expected))
        distances = ulp_distance(actual[places], expected[places])
        for order in np.argsort(distances, kind="stable")[::-1][:_WORST]:
            place = places[order]
            sides = [
                f"{number(side[place])} (0x{bits(side)[place]:0{2 * side.itemsize}x})" for side in (actual, expected)
            ]
            has_nan = np.isnan(widen(actual[place])) or np.isnan(widen(expected[place]))
            digits = np.format_float_scientific(truth[name].flat[place], 19) if name in truth else "-"
            where = name + (index_text(place, trial.actual[name].shape) if trial.actual[name].shape else "")
            rows.append((where, "NaN" if has_nan else f"{int(distances[order]):,}", *sides, digits))
    say("\nWorst elements")
    say_table(["Element", "ULP", "Candidate", "Reference", "Exact"], rows)


def _show_programs(programs: Sequence[tuple[str, str]]) -> None:
    say("\nPrograms. A * marks the lines that differ; each operation rounds once.")
    rows = [("*" * (theirs != ours), theirs, ours) for theirs, ours in programs]
    say_table(["", "Candidate", "Reference"], rows)


def _show_trees(finding: Finding) -> None:
    say(f"\n{finding.stage}. Each + adds its branches from top to bottom, and a line from left to right.")
    for who, tree in zip(("Candidate", "Reference"), finding.trees or (), strict=True):
        say(f"{who}:\n" + "\n".join(f"  {line}" for line in draw(tree)))


def _investigate(sides: Sides, case: Case, result: Result, trial: Trial) -> Trial:
    """Prints the evidence, and returns the smallest trial that fails alike."""
    lab, explain = sides.labs[result.mode], partial(explain_residual, sides, result.mode, errors=result.errors)
    diagnosis = explain(trial)
    say("\nExperiments")
    for place, note in enumerate(diagnosis.experiments, start=1):
        say(f"  {place}. {note}")
    if str(diagnosis) != str(Diagnosis(result.findings)):  # the records differ where a stored tree has lists
        say(str(diagnosis))
    if diagnosis.programs:
        _show_programs(pseudo_code_of(diagnosis.programs))
    _show_worst(lab, trial)
    family = None if case.saved else case.variation.values
    both = sides.candidates[result.mode], sides.references[result.mode]
    small, its_diagnosis = shrink(*both, explain, trial, diagnosis, family)
    say(f"\nShrunk to {small.call.input.size:,} of {trial.call.input.size:,} elements, with the same cause")
    say(f"  {config_line(small.call)}\n  {compare(small.actual, small.expected)}\n  {its_diagnosis}")
    drawn = {finding.stage: finding for finding in (*its_diagnosis.findings, *diagnosis.findings) if finding.trees}
    for finding in drawn.values():
        _show_trees(finding)
    return small


def _write_reproducer(run: StoredRun, sides: Sides, result: Result, call: Call, inputs: Inputs) -> None:
    settings, mode = sides.settings, result.mode
    names = {"candidate": settings.candidate, "reference": "torch" if settings.recorded else settings.reference}
    both = {"reference": sides.references[mode], "candidate": sides.candidates[mode]}
    try:
        text = script(call, inputs, both, {**names, "mode": mode, "device": sides.device, "target": sides.target})
    except NoCounterpart:  # the result already says which option is lacking
        return
    path = run.folder / f"reproduce_{result.case_id}_{mode}.py"
    with replacing(path) as file:
        file.write(text)
    say(f"\nReproduce: python {shlex.quote(str(path))}")


def _dump(path: Path, arrays: dict[str, Array]) -> None:
    """NumPy's format has no bfloat16, so those go as float32, which holds them exactly."""
    kept = {name: widen(a) if name_of(a.dtype) == "bfloat16" else a for name, a in arrays.items()}
    try:
        with path.open("wb") as file:
            np.savez(file, **kept)  # type: ignore[arg-type]
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
    say(f"\nSaved {', '.join(kept)} in {path}")


def _rerun(run: StoredRun, sides: Sides, case: Case, result: Result, call: Call, inputs: Inputs) -> dict[str, Array]:
    """Returns both sides' outputs, named for the dump."""
    smallest, expected = (call, inputs), sides.references[result.mode].run(call, inputs)
    actual: Outputs = {}
    candidate, inspection = sides.candidates[result.mode], Inspection()
    try:
        actual, inspection = inspected(lambda: candidate.run(call, inputs))
    except Exception as error:
        say(f"\nRun again: {error_text(error)}")
    comparison = compare(actual, expected)
    failing = comparison.failing
    seen = [*map(observed, inspection.findings), *misconduct(candidate.traces(), actual, expected, comparison)]
    if seen:  # its arithmetic means nothing until these are mended
        say(f"\nRun again. {Diagnosis(tuple(seen))}")
    elif failing and not any(difference.malformed for difference in failing):
        with np.errstate(all="ignore"):
            smallest = _investigate(sides, case, result, Trial(call, inputs, actual, expected))[:2]
    elif not failing and result.status != "strict_pass":
        say("\nRun again, alone, the candidate agrees with the reference here.")
    if failing or seen:
        _write_reproducer(run, sides, result, *smallest)
    results = {"reference": expected, "candidate": actual}
    return {f"{who}_{name}": array for who, outputs in results.items() for name, array in outputs.items()}


def explain_case(folder: Path, prefix: str, modes: Sequence[str], dump: Path | None) -> None:
    run = RunFolder(folder).read()
    results = _find(run, prefix, modes)
    say(f"{results[0].case_id}  {results[0].config}\nFrom {results[0].source}")
    for each in results:
        say(f"\n{each.mode}: {each.status}" + (f"\n{each.message}" if each.message else ""))
    result = next((each for each in reversed(results) if each.status != "strict_pass"), results[-1])
    if result.status in ("skipped", "invalid_config"):
        if dump:
            raise UsageError(f"{result.case_id} did not run, so there is nothing to dump.")
        return
    case = read_stored_line(result.case_id, with_tensor_file(result.config, found_here), result.source)
    assert case.call is not None
    inputs, outputs, sides = inputs_of(case), {}, Sides.set_up(settings_here(run.info.settings))
    if sides.settings.candidate != run.info.settings.candidate:
        say(f"\nThe run's candidate is not at {run.info.settings.candidate}. Using {sides.settings.candidate}.")
    call = agreed_call(sides, case.call, result.mode)
    if sides.describe()["candidate_version"] != run.info.environment["candidate_version"]:
        say("\nThe candidate has changed since the run. What follows is about its present version.")
    if sides.recording:
        say("\nThe run's reference was a recording. What follows is against PyTorch on this machine.")
    if result.status in COMPUTED:
        outputs = _rerun(run, sides, case, result, call, inputs)
    else:  # running it here could take this process down
        _write_reproducer(run, sides, result, call, inputs)
    if result.programs and result.evidence == "proven" and (options := emit_options(sides.settings)):
        command = ["zeroulp", "emit", "--case", result.config, *options, "--out", str(folder / f"kernel_{case.id}")]
        say(f"Write a kernel with the reference's bits: {shlex.join(command)}")
    if dump:
        _dump(dump, {"x" if role == "input" else role: array for role, array in inputs.arrays.items()} | outputs)
