"""The gate: may this run pass CI?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.errors import counted, one_of
from harness.report.baseline import Baseline, Standing, bits_text
from harness.report.limits import MaxError, broken_limits, check_limits
from harness.report.listing import listing
from harness.report.regressions import DEATHS, Bits, regression
from harness.report.setting import cautions, environment_of, is_failure, skips
from harness.store.folder import StoredRun
from harness.store.results import COMPUTED, Result
from harness.store.settings import ReferenceKind


@dataclass
class Verdict:
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _missing(standing: Standing, present: set[str]) -> list[str]:
    """A case that was compared may not leave the run: that would hide whatever became of it."""
    passed = [i for i in (*standing.passing, *standing.unstable) if i not in present and i not in standing.accepted]
    residuals = [i for i, was in standing.accepted.items() if i not in present and was["status"] in COMPUTED]
    return [
        *listing("passing cases that are no longer in the run", passed),
        *listing("accepted residuals that are no longer in the run", residuals),
    ]


def _against(standing: Standing, results: Sequence[Result]) -> Verdict:
    passing, unstable = set(standing.passing), set(standing.unstable)
    known = passing | unstable | standing.accepted.keys()
    worse: dict[str, list[Result]] = defaultdict(list)
    reasons, present = {}, set()
    changed, unmeasured, new_passes, new_failures = [], 0, [], []
    for result in results:
        case_id = result.former_id if result.case_id not in known and result.former_id in known else result.case_id
        was = standing.accepted.get(case_id)
        was_unstable = case_id in unstable and case_id not in passing
        bits = Bits(standing.bits.get(case_id, ""), standing.reference_bits.get(case_id, ""))
        present.add(case_id)
        if result.status in DEATHS and case_id not in passing and not (was and was["status"] in DEATHS):
            worse["new crashes and time-outs"].append(result)
        elif case_id in known and (found := regression(was, result, was_unstable, bits)):
            worse[found.kind].append(result)
            reasons[result.case_id] = found.reason
        elif result.status == "strict_pass":
            if case_id not in passing and not result.unstable:
                new_passes.append(result)
        elif case_id not in known:
            new_failures.append(result)
        elif was:
            comparable = "errors" in was and was.get("old_unit", False) == result.old_unit
            unmeasured += bool(result.errors) and was["status"] in COMPUTED and not comparable
            both_diagnosed = was["cause"] and result.cause
            if was["status"] != result.status or (both_diagnosed and was["cause"] != result.cause):
                changed.append(result)

    verdict = Verdict()
    stable = sum(result.status == "strict_pass" and not result.unstable for result in results)
    if stable < standing.strict_pass:
        verdict.failures.append(f"stable strict passes fell from {standing.strict_pass:,} to {stable:,}.")
    for heading, members in worse.items():
        verdict.failures += listing(heading, members, reasons=reasons)
    verdict.failures += _missing(standing, present)
    if not present & known and not verdict.failures:
        verdict.failures.append("the baseline holds none of this run's cases, so it cannot judge them.")
    verdict.notes += listing("accepted residuals with another status or cause", changed)
    verdict.notes += listing("new passes, which --update keeps", new_passes)
    verdict.notes += listing("new cases that do not pass", new_failures, detail=False)
    if unmeasured:
        verdict.notes.append(
            f"the baseline holds no errors for {counted(unmeasured, 'accepted residual')} in this run's unit, "
            "so only a large change would show. --update adds them."
        )
    return verdict


def _changed_bits(standing: Standing, results: Sequence[Result]) -> list[str]:
    compared = {i for i, was in standing.accepted.items() if was["status"] in COMPUTED}
    compared |= {*standing.passing, *standing.unstable} - standing.accepted.keys()
    reasons, unknown = {}, []
    for result in results:
        before, now = standing.bits.get(result.case_id, ""), bits_text(result)
        if before and now and before != now:
            names = {pair.partition("=")[0] for pair in set(before.split()) ^ set(now.split())}
            reasons[result.case_id] = f"Other bits in {one_of(sorted(names), 'and')}."
        elif not (before and now) and result.status in COMPUTED and compared & {result.case_id, result.former_id}:
            unknown.append(result)
    return [
        *listing("cases whose bits changed", [r for r in results if r.case_id in reasons], False, reasons),
        *listing("cases whose bits the baseline or the run does not hold; run again and --update", unknown, False),
    ]


def _unfit(run: StoredRun, modes: Sequence[str]) -> list[str]:
    """Why this run can vouch for nothing."""
    if run.superseded:
        return [run.superseded]
    if not run.complete:
        return [f"The run is unfinished ({run.missing:,} results are missing). Finish it with --resume."]
    if run.info.earlier_candidates:
        return ["The candidate changed before a retest, so some passes are an earlier version's. Run it all again."]
    if names := run.info.only_pytorchs:
        return [
            f"Every function that was compared is PyTorch's own ({one_of(names, 'and')}), so no kernel was checked. "
            "Give yours the name of its operation."
        ]
    failures = []
    for mode in modes:
        if mode not in run.info.settings.modes:
            failures.append(
                f"The run has no {mode} results. Use --mode {run.info.settings.modes[0]}, or run that mode."
            )
        elif not any(r.mode == mode and r.status in COMPUTED for r in run.results):
            heading = f"{mode}: no case was compared"
            failures += listing(heading, [r for r in run.results if r.mode == mode]) or [f"{heading}."]
    return failures


def _foreign(baseline: Baseline, environment: str, mode: str) -> str:
    if environment in baseline.environments:
        return f"{baseline.path} has no {mode} mode for this environment. Add it with --update."
    return (
        f"{baseline.path} is from another environment, so it cannot judge this run. Add this one with --update.\n"
        f"  this run:     {environment}\n" + "\n".join(f"  the baseline: {name}" for name in baseline.environments)
    )


def _over_limits(
    results: Sequence[Result], max_error: MaxError, as_accurate: float | None, reference: ReferenceKind
) -> list[str]:
    reasons = {r.case_id: " ".join(broken_limits(r, max_error, as_accurate, reference)) for r in results}
    limits = (("--max-error", max_error), ("--as-accurate", as_accurate))
    heading = "cases beyond " + " or ".join(flag for flag, limit in limits if limit is not None)
    return listing(heading, [result for result in results if reasons[result.case_id]], reasons=reasons)


def _luck(results: Sequence[Result]) -> dict[str, str]:
    return {r.case_id: f"It passed only by luck: {r.unstable}." for r in results if r.status == "strict_pass"}


def judge(
    run: StoredRun,
    modes: Sequence[str],
    min_strict_pass: int | None,
    baseline: Baseline | None,
    update: bool = False,
    *,
    max_error: MaxError = None,
    as_accurate: float | None = None,
    same_bits: bool = False,
) -> Verdict:
    """Every criterion that is given must hold, and with none every case must pass.

    With `update`, a run that meets the others becomes the baseline, and what that gives up is a note.
    """
    check_limits(max_error, as_accurate)
    verdict, environment = Verdict(_unfit(run, modes), cautions(run)), environment_of(run)
    if verdict.failures:
        return verdict
    for mode in modes:
        results = [result for result in run.results if result.mode == mode]
        strict = sum(result.aligned for result in results)
        failing = [r for r in results if is_failure(run, r)]
        notes = [
            f"{counted(strict, 'strict pass')} in {counted(len(results), 'case')}.",
            *skips(results, run.info.unsupported),
        ]
        failures: list[str] = []
        if min_strict_pass is not None and strict < min_strict_pass:
            failures.append(f"{strict:,} strict passes are fewer than --min-strict-pass {min_strict_pass:,}.")
            failures += listing("cases that do not pass", failing)
        if max_error is not None or as_accurate is not None:
            failures += _over_limits(
                [r for r in results if r.status == "strict_pass" or is_failure(run, r)],
                max_error,
                as_accurate,
                run.info.settings.reference_kind,
            )
        elif baseline is None and min_strict_pass is None:
            failures += listing(
                "with no baseline, minimum or limit every case must pass; these do not", failing, reasons=_luck(failing)
            )
        changes = Verdict()
        if baseline and (standing := baseline.environments.get(environment, {}).get(mode)):
            changes = _against(standing, results)
            changes.failures += _changed_bits(standing, results) if same_bits else []
        elif baseline and not update:
            verdict.failures.append(_foreign(baseline, environment, mode))
        verdict.notes += [f"{mode}: {text}" for text in (*notes, *changes.notes)]
        if baseline and update:
            baseline.environments.setdefault(environment, {})[mode] = Standing.of(results)
            verdict.notes += [f"Given up by --update. {mode}: {text}" for text in changes.failures]
        else:
            failures += changes.failures
        verdict.failures += [f"{mode}: {text}" for text in failures]
    if baseline and update and not verdict.failures:
        baseline.write()
        verdict.notes.append(f"Wrote {baseline.path} for {environment}.")
    return verdict
