"""A whole run: start or resume a folder, admit its cases, and fill the journal."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from harness.backends.module_files import fingerprint_of
from harness.backends.recording import Recording
from harness.cases import collect
from harness.cases.case import Case
from harness.errors import UsageError
from harness.runner.admission import rejection
from harness.runner.request import Request
from harness.runner.slot import Slot, Task
from harness.runner.workforce import GivenSlot, Workers, Workforce, changes
from harness.store.folder import Run, RunInfo, in_planned_order
from harness.store.results import Result, result_of
from harness.store.settings import DECISIVE

__all__ = ["Progress", "Request", "run_sweep"]

Progress = Callable[[int, int], None]  # results so far, and results in all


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


def _continued(request: Request, workforce: Workforce) -> tuple[RunInfo, list[Case]]:
    folder, settings, info = request.folder, request.settings, request.folder.read_info()
    old, new = ({name: getattr(each, name) for name in DECISIVE} for each in (info.settings, settings))
    _refuse(request, changes(old, new))
    cases = folder.planned_cases()
    if request.inputs or request.lines:
        given = collect.collect(request.inputs, request.lines, settings.seed).cases
        if other := len({c.former_id or c.id for c in given} ^ {c.former_id or c.id for c in cases}):
            _refuse(request, [f"its inputs or their seeds changed ({other:,} cases came or went)"])
    now = workforce.description.environment
    before = now | info.environment  # format 1 lacks some keys
    if stale := _changed_files(folder.read_journal().values()):
        before["candidate_version"] += f" with another {stale[0]}"
    earlier = info.earlier_candidates
    if request.retest and before["candidate_version"] != now["candidate_version"]:
        # Retesting after a fix is the point. The run remembers it, and the gate will not vouch for the mix.
        earlier, before = (
            (*earlier, before["candidate_version"]),
            before | {"candidate_version": now["candidate_version"]},
        )
    _refuse(request, changes(before, now))
    return replace(info, settings=settings, environment=now, finished=False, earlier_candidates=earlier), cases


def _started(request: Request, workforce: Workforce) -> tuple[RunInfo, list[Case]]:
    found = collect.collect(request.inputs, request.lines, request.settings.seed)
    environment = workforce.description.environment
    if request.settings.recorded:
        recording = Recording.read(Path(request.settings.reference))
        if not any(recording.cases.keys() & {case.id, case.former_id} for case in found.cases):
            raise UsageError(
                f"{recording.path} was made from other inputs: it has none of these cases. Use its inputs and --seed."
            )
    started = datetime.now().astimezone().isoformat(timespec="seconds")
    return RunInfo(request.settings, environment, len(found.cases), started, found.summary), found.cases


def _check_folder(request: Request) -> None:
    folder = request.folder
    if folder.holds_a_run and not (request.continues or request.overwrite):
        raise UsageError(f"{folder.path} already holds a run. Use --resume, --retest, --overwrite or another --out.")
    if request.retest and not folder.holds_a_run:
        raise UsageError(f"{folder.path} holds no run to retest. Give the --out of an earlier run.")
    if not (folder.holds_a_run or request.overwrite) and (files := folder.files_in_the_way()):
        others = f" and {len(files) - 1} more" * (len(files) > 1)
        raise UsageError(f"A run in {folder.path} would replace {files[0]}{others}. Use another --out, or --overwrite.")


def _shows_a_change(before: Result | None, after: Result) -> bool:
    """Whether a retest's verdict proves that the candidate changed, in a file that its version does not cover."""
    repeatable = before and before.status in ("mismatch", "within_tolerance", "candidate_error") and not before.unstable
    return bool(repeatable) and after.status == "strict_pass"


def _uncalled(info: RunInfo, cases: Sequence[Case], results: Iterable[Result]) -> tuple[str, ...]:
    if not info.environment["offers"]:
        return ()
    reached = {r.case_id for r in results if r.status not in ("skipped", "invalid_config", "reference_error")}
    called = {name for case in cases if case.call and case.id in reached for name in case.call.functions}
    return tuple(name for name in info.environment["offers"] if name not in called)


def _work(request: Request, workforce: Workforce, tasks: list[Task]) -> Iterator[list[Result]]:
    """Rejected cases at once, then the others as they end."""
    admitted, rejected, memory = [], [], workforce.case_memory
    for task in tasks:
        if verdict := rejection(task.case, request.settings.max_elements, memory):
            rejected += [result_of(task.case, mode, *verdict) for mode in task.modes]
        else:
            admitted.append(task)
    yield rejected
    yield from workforce.run(admitted)


def run_sweep(
    request: Request,
    announce: Callable[[RunInfo], None],
    progress: Progress,
    then: Callable[[Run], None],
    slot: Slot | None = None,
) -> Run:
    """`then` gets the finished run while the folder is still locked.

    Given a `slot`, every case runs there, on this thread, and no worker starts. The caller closes it.
    """
    folder, began = request.folder, time.monotonic()
    with ExitStack() as locks:
        if existed := folder.path.exists():
            locks.enter_context(folder.locked())
        _check_folder(request)
        with ExitStack() as stack:
            workforce = Workers(request, stack) if slot is None else GivenSlot(slot)
            continues = request.continues
            info, cases = (_continued if continues else _started)(request, workforce)
            if not existed:  # made only now, so that bad input leaves nothing behind
                locks.enter_context(folder.locked())
                _check_folder(request)
            ids, modes = [case.id for case in cases], request.settings.modes
            results = folder.read_journal() if continues else {}
            if continues:
                folder.write_info(info)
                folder.rewrite_journal(in_planned_order(ids, modes, results))  # drops a torn last line
            else:
                folder.start(info, cases)
            announce(info)

            settled = {key for key, result in results.items() if result.status not in request.retest}
            tasks = [Task(case, tuple(mode for mode in modes if (case.id, mode) not in settled)) for case in cases]
            done, replaced = len(settled), len(results) - len(settled)
            for batch in _work(request, workforce, [task for task in tasks if task.modes]):
                if not info.earlier_candidates and any(_shows_a_change(results.get(r.key), r) for r in batch):
                    info = replace(info, earlier_candidates=(info.environment["candidate_version"],))
                    folder.write_info(info)
                folder.append(batch)
                results.update((result.key, result) for result in batch)
                done += len(batch)
                progress(done, len(ids) * len(modes))
        info = replace(info, uncalled=_uncalled(info, cases, results.values()))
        del cases, tasks
        ordered = in_planned_order(ids, modes, results)
        if replaced:
            folder.rewrite_journal(ordered)
        info = replace(info, finished=True, seconds=round(info.seconds + time.monotonic() - began, 1))
        folder.write_info(info)
        run = Run(folder.path, info, ordered)
        then(run)
    return run
