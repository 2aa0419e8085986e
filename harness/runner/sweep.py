"""A whole run: start or resume a folder, admit its cases, and fill the journal."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

from harness.cases.case import Case
from harness.runner.admission import rejection
from harness.runner.attempt import starting
from harness.runner.opening import check_folder, continued, started
from harness.runner.request import Request
from harness.runner.slot import Slot, Task
from harness.runner.workforce import Workforce, workforce_of
from harness.store.folder import RunInfo, StoredRun, in_planned_order
from harness.store.results import COMPUTED, Result, result_of

Progress = Callable[[int, int], None]  # results so far, and results in all
_Results = dict[tuple[str, str], Result]


def _open(request: Request, workforce: Workforce, lock: Callable[[], None]) -> tuple[RunInfo, list[Case], _Results]:
    """Makes the folder ready for results, and returns those that it has."""
    folder = request.folder
    if request.continues:
        info, cases = continued(request, workforce)
        results = folder.read_journal()
        folder.write_info(info)
        ordered = in_planned_order([case.id for case in cases], request.settings.modes, results)
        folder.rewrite_journal(ordered)  # drops a torn last line
        return info, cases, results
    info, found = started(request, workforce)
    lock()
    folder.start(info, found.cases, found.unsupported)
    return info, found.cases, {}


def _shows_a_change(before: Result | None, after: Result) -> bool:
    """Whether a retest's verdict proves that the candidate changed, in a file that its version does not cover."""
    repeatable = before and before.status in ("mismatch", "within_tolerance", "candidate_error") and not before.unstable
    return bool(repeatable) and after.status == "strict_pass"


def _with_coverage(info: RunInfo, cases: Sequence[Case], results: Collection[Result]) -> RunInfo:
    """Notes what the cases did not reach of a user's module."""
    if not info.environment["offers"]:
        return info

    def functions(statuses: Collection[str]) -> set[str]:
        ids = {result.case_id for result in results if result.status in statuses}
        return {name for case in cases if case.call and case.id in ids for name in case.call.functions}

    called, compared = functions((*COMPUTED, "candidate_error", "crash", "timeout")), functions(COMPUTED)
    return replace(
        info,
        uncalled=tuple(name for name in info.environment["offers"] if name not in called),
        only_pytorchs=tuple(sorted(compared)) if compared <= set(info.environment["borrowed"]) else (),
    )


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
    then: Callable[[StoredRun], None],
    slot: Slot | None = None,
) -> StoredRun:
    """`then` gets the finished run while the folder is still locked.

    Given a `slot`, every case runs there, on this thread, and no worker starts. The caller closes it.
    """
    folder, began = request.folder, time.monotonic()
    with ExitStack() as locks:

        @cache
        def lock() -> None:
            locks.enter_context(folder.locked())
            check_folder(request)

        if folder.path.exists():
            lock()
        else:  # it is made only once the inputs are read, so that bad input leaves nothing behind
            check_folder(request)
        with ExitStack() as stack:
            with starting(folder, request.overwrite, request.links_latest):
                workforce = workforce_of(request, slot, stack)
                info, cases, results = _open(request, workforce, lock)
                announce(info)
            ids, modes = [case.id for case in cases], request.settings.modes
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
        info = _with_coverage(info, cases, results.values())
        del cases, tasks
        ordered = in_planned_order(ids, modes, results)
        if replaced:
            folder.rewrite_journal(ordered)
        info = replace(info, finished=True, seconds=round(info.seconds + time.monotonic() - began, 1))
        folder.write_info(info)
        run = StoredRun(folder.path, info, ordered)
        then(run)
    return run
