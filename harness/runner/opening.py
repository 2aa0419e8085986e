"""What a run checks before its first case: that its folder is free, or that the run in it can go on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from harness.cases.case import Case
from harness.cases.collect import MOST_UNSUPPORTED_ROWS, Collection, collect, is_unsupported
from harness.errors import UsageError, counted
from harness.runner.request import Request
from harness.runner.slot import changes
from harness.runner.workforce import Workforce
from harness.sides.module_files import fingerprint_of
from harness.sides.recording import Recording
from harness.store.folder import RunInfo
from harness.store.results import Result
from harness.store.settings import BUILT_IN_CANDIDATES, DECISIVE


def _refuse(request: Request, reasons: Sequence[str]) -> None:
    if reasons:
        raise UsageError(
            f"Cannot continue the run in {request.folder.path}: {'; '.join(reasons)}. "
            "Put that back, or start a new run with another --out."
        )


def _changed_files(results: Iterable[Result]) -> list[str]:
    """Of those that the candidate read only once it was called."""
    read = {pair for result in results for pair in result.files_read}
    return sorted(name for name, digest in read if not Path(name).is_file() or fingerprint_of([Path(name)]) != digest)


def _collected(request: Request) -> Collection:
    products = request.settings.candidate not in BUILT_IN_CANDIDATES  # those cases are for users' kernels
    return collect(request.inputs, request.lines, request.settings.seed, MOST_UNSUPPORTED_ROWS, products)


def _identities(cases: Iterable[Case], unsupported_lines: Iterable[str]) -> set[str]:
    """An unsupported line is the same input whether it became a case or was only counted."""
    return {*(case.config if is_unsupported(case) else case.former_id or case.id for case in cases), *unsupported_lines}


def continued(request: Request, workforce: Workforce) -> tuple[RunInfo, list[Case]]:
    """The stored run, if nothing that decides its results has changed."""
    folder, settings, info = request.folder, request.settings, request.folder.read_info()
    old, new = ({name: getattr(each, name) for name in DECISIVE} for each in (info.settings, settings))
    _refuse(request, changes(old, new))
    cases = folder.planned_cases()
    if request.inputs or request.lines:
        given = _collected(request)
        planned = _identities(cases, folder.unsupported_lines() if info.unsupported else ())
        if other := len(_identities(given.cases, given.unsupported) ^ planned):
            _refuse(request, [f"its inputs or their seeds changed ({counted(other, 'case')} came or went)"])
    now = workforce.description.environment
    before = now | info.environment  # earlier formats lack some keys
    if stale := _changed_files(folder.read_journal().values()):
        before["candidate_version"] += f" with another {stale[0]}"
    earlier = info.earlier_candidates
    if request.retest and before["candidate_version"] != now["candidate_version"]:
        # Retesting after a fix is the point. The run remembers it, and the gate will not vouch for the mix.
        earlier = (*earlier, before["candidate_version"])
        before |= {key: now[key] for key in ("candidate_version", "offers", "borrowed", "caveats")}
    _refuse(request, changes(before, now))
    return replace(info, settings=settings, environment=now, finished=False, earlier_candidates=earlier), cases


def started(request: Request, workforce: Workforce) -> tuple[RunInfo, Collection]:
    """A new run. Nothing is written yet."""
    found = _collected(request)
    environment = workforce.description.environment
    if request.settings.recorded:
        recording = Recording.read(Path(request.settings.reference))
        if not any(recording.cases.keys() & {case.id, case.former_id} for case in found.cases):
            raise UsageError(
                f"{recording.path} was made from other inputs: it has none of these cases. Use its inputs and --seed."
            )
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    info = RunInfo(request.settings, environment, len(found.cases), now, found.summary)
    return replace(info, unsupported=found.unsupported_counts), found


def check_folder(request: Request) -> None:
    folder = request.folder
    if folder.holds_a_run and not (request.continues or request.overwrite):
        raise UsageError(f"{folder.path} already holds a run. Use --resume, --retest, --overwrite or another --out.")
    if request.retest and not folder.holds_a_run:
        raise UsageError(f"{folder.path} holds no run to retest. Give the --out of an earlier run.")
    if not (folder.holds_a_run or request.overwrite) and (files := folder.files_in_the_way()):
        others = f" and {len(files) - 1} more" * (len(files) > 1)
        raise UsageError(f"A run in {folder.path} would replace {files[0]}{others}. Use another --out, or --overwrite.")
