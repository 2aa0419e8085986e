"""The gate: may this run pass CI?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.errors import counted
from harness.report.baseline import Baseline, Standing, environment_of
from harness.report.summary import skips
from harness.store.folder import Run
from harness.store.results import COMPUTED, Result

_LISTED = 15
_DEATHS = ("crash", "timeout")


@dataclass
class Verdict:
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def listing(heading: str, entries: Sequence[Result | str], detail: bool = True) -> list[str]:
    """One paragraph that names the cases and their causes, or nothing if there are none."""
    if not entries:
        return []
    causes = Counter(e.cause or e.status for e in entries if isinstance(e, Result) and e.status != "strict_pass")
    tally = f" ({', '.join(f'{count:,} {cause}' for cause, count in causes.most_common())})" if causes else ""
    lines = [f"{heading}: {len(entries):,}{tally}"]
    for place, entry in enumerate(entries[:_LISTED]):
        if isinstance(entry, str):
            lines.append(f"  {entry}")
            continue
        lines.append(f"  {entry.case_id}  {' '.join(filter(None, (entry.status, entry.cause)))}  {entry.config}")
        if detail and entry.message and place < 3:
            lines.append(f"      {entry.message}")
    if len(entries) > _LISTED:
        lines.append(f"  and {len(entries) - _LISTED:,} more")
    return ["\n".join(lines)]


def _against(standing: Standing, results: Sequence[Result], mode: str) -> Verdict:
    by_id, now = {result.case_id: result for result in results}, Standing.of(results)
    passed_before = set(standing.passing)
    broke = [r for r in results if r.case_id in passed_before and r.status != "strict_pass"]
    unchanged = {case_id for case_id, was in standing.accepted.items() if was["status"] in _DEATHS}
    died = [r for r in results if r.status in _DEATHS and r.case_id not in unchanged | passed_before]
    verdict = Verdict()
    if now.strict_pass < standing.strict_pass:
        verdict.failures.append(
            f"{mode}: stable strict passes fell from {standing.strict_pass:,} to {now.strict_pass:,}."
        )
    verdict.failures += listing(f"{mode}: cases that stopped passing", broke)
    verdict.failures += listing(
        f"{mode}: passing cases that are no longer in the run", [i for i in standing.passing if i not in by_id]
    )
    verdict.failures += listing(f"{mode}: new crashes and time-outs", died)

    residuals = [(standing.accepted[i], by_id[i]) for i in now.accepted if i in standing.accepted]
    changed = [(was["status"], r) for was, r in residuals if (was["status"], was["cause"]) != (r.status, r.cause)]
    raising = [r for was, r in changed if r.status == "candidate_error" and was in ("mismatch", "within_tolerance")]
    verdict.failures += listing(f"{mode}: accepted residuals that now raise", raising)
    named = {r.case_id for r in (*raising, *died)}
    verdict.notes += listing(
        f"{mode}: accepted residuals with another status or cause", [r for _, r in changed if r.case_id not in named]
    )

    known = passed_before | standing.accepted.keys() | set(standing.unstable)
    fresh = [
        by_id[case_id] for case_id in now.accepted if case_id not in known and by_id[case_id].status not in _DEATHS
    ]
    verdict.notes += listing(
        f"{mode}: new passes, which --update keeps", [by_id[i] for i in now.passing if i not in passed_before]
    )
    verdict.notes += listing(f"{mode}: new cases that do not pass", fresh, detail=False)
    return verdict


def _unfit(run: Run, modes: Sequence[str]) -> list[str]:
    """Why this run can vouch for nothing."""
    if not run.complete:
        return [f"The run is unfinished ({run.missing:,} results are missing). Finish it with --resume."]
    if run.info.earlier_candidates:
        return ["The candidate changed before a retest, so some passes are an earlier version's. Run it all again."]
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


def judge(
    run: Run, modes: Sequence[str], min_strict_pass: int | None, baseline: Baseline | None, update: bool = False
) -> Verdict:
    """With `update`, a run that is fit to vouch becomes the baseline, and what that gives up is a note."""
    verdict, environment = Verdict(_unfit(run, modes)), environment_of(run)
    if verdict.failures:
        return verdict
    for mode in modes:
        results = [result for result in run.results if result.mode == mode]
        strict = sum(result.aligned for result in results)
        verdict.notes.append(f"{mode}: {counted(strict, 'strict pass')} in {counted(len(results), 'case')}.")
        verdict.notes += [f"{mode}: {sentence}" for sentence in skips(results)]
        failing = [r for r in results if r.status not in ("strict_pass", "skipped", "reference_error")]
        if min_strict_pass is not None and strict < min_strict_pass:
            verdict.failures.append(
                f"{mode}: {strict:,} strict passes are fewer than --min-strict-pass {min_strict_pass:,}."
            )
            verdict.failures += listing(f"{mode}: cases that do not pass", failing)
        if baseline is None:
            if min_strict_pass is None:
                verdict.failures += listing(
                    f"{mode}: with no baseline or minimum every case must pass; these do not", failing
                )
            continue
        standing = baseline.environments.get(environment, {}).get(mode)
        if standing:
            changes = _against(standing, results, mode)
            verdict.notes += changes.notes + [f"Given up by --update. {text}" for text in changes.failures if update]
            verdict.failures += [] if update else changes.failures
        elif not update:
            verdict.failures.append(_foreign(baseline, environment, mode))
        if update:
            baseline.environments.setdefault(environment, {})[mode] = Standing.of(results)
    if baseline and update and not verdict.failures:
        baseline.write()
        verdict.notes.append(f"Wrote {baseline.path} for {environment}.")
    return verdict


def _foreign(baseline: Baseline, environment: str, mode: str) -> str:
    if environment in baseline.environments:
        return f"{baseline.path} has no {mode} mode for this environment. Add it with --update."
    return (
        f"{baseline.path} is from another environment, so it cannot judge this run. Add this one with --update.\n"
        f"  this run:     {environment}\n" + "\n".join(f"  the baseline: {name}" for name in baseline.environments)
    )
