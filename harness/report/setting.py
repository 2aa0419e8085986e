"""What a run compared with what, and what it left out: in the words that the gate and every report share."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import PurePath
from typing import Any

from harness.errors import counted, one_of
from harness.store.folder import StoredRun
from harness.store.results import Result

_LIBRARIES = {"torch": "PyTorch", "paddle": "Paddle"}
_REFERENCES = {
    "torch": "PyTorch",
    "torch-cuda": "the torch-cuda prediction",
    "rowwise": "the candidate row by row",
    "kernels": "the compatible kernels",
    "paddle": "Paddle",
}
_SKIP_REASONS, _UNSUPPORTED_NAMES = 5, 3


def short_name(side: str) -> str:
    """A file without its folder, which differs between machines."""
    return PurePath(side).name


def reference_name(run: StoredRun) -> str:
    """A recording holds PyTorch's own results, so it is PyTorch."""
    name = "torch" if run.info.environment["recording"] else run.info.settings.reference
    return _REFERENCES.get(name) or f"the module {short_name(name)}"


def is_failure(run: StoredRun, result: Result) -> bool:
    """A call that PyTorch itself rejects is not held against the candidate. Any other reference must answer."""
    if result.status == "reference_error":
        return run.info.settings.reference_kind != "pytorch"
    return result.status != "skipped" and not result.aligned


def is_forward_only(run: StoredRun) -> bool:
    """By the flag, or because a side has no gradients to give."""
    return run.info.settings.forward_only or any(result.forward_only for result in run.results)


def _place(reference: Mapping[str, Any]) -> str:
    switches = [f"{name}={value}" for name, value in (reference.get("switches") or {}).items()]
    return f"{reference['device']} ({', '.join([reference['processor'], *switches])})"


def environment_of(run: StoredRun) -> str:
    """What a baseline is tied to. Versions of the candidate are not part of it: they are what is judged."""
    environment = run.info.environment
    reference = environment["reference"]
    release = ".".join(reference["torch"].split(".")[:2])
    parts = [f"torch {release} on {_place(reference)}"]
    if reference["meaning"] == "paddle":
        parts.append("Paddle's meaning")
    parts.append(f"candidate on {environment['device']}")
    if (name := reference_name(run)) != "PyTorch":
        parts.append(f"against {name}")
    if is_forward_only(run):
        parts.append("forward only")
    return ", ".join(parts)


def _reference(run: StoredRun) -> str:
    name, environment = run.info.settings.reference, run.info.environment
    torch = f"PyTorch {environment['reference']['torch']} on {_place(environment['reference'])}"
    if environment["recording"]:
        return f"{torch}, recorded in {short_name(name)}"
    if name == "torch":
        return torch
    if name == "torch-cuda":
        return f"{torch}: a prediction by zeroulp's kernels"
    if name == "rowwise":
        return "the candidate itself, one sample at a time"
    version = environment.get("reference_version")
    return f"{_REFERENCES.get(name) or f'the module {name}'}" + (f" ({version})" if version else "")


def facts(run: StoredRun) -> list[tuple[str, str]]:
    """On what the run ran. The reference and the candidate come first."""
    settings, environment = run.info.settings, run.info.environment
    place = f"the GPU ({environment['gpu']})" if environment["gpu"] else "the host CPU, no GPU"
    comparison = f"atol={settings.atol:g}, rtol={settings.rtol:g}, {_LIBRARIES[settings.meaning]}'s meaning"
    return [
        ("Reference", _reference(run)),
        ("Candidate", f"{settings.candidate} ({environment['candidate_version']}) on {place}"),
        ("Comparison", f"{comparison}, forward only" if is_forward_only(run) else comparison),
        ("Versions", ", ".join(f"{name} {version}" for name, version in environment["versions"].items())),
        ("Cases", run.info.summary),
        ("Started", run.info.started + (f", took {run.info.seconds:g} s" if run.info.finished else "")),
    ]


def messages_of(results: Iterable[Result], status: str) -> list[str]:
    """One for each case with this status, however many modes it has."""
    return list({r.case_id: r.message for r in results if r.status == status}.values())


def skips(results: Iterable[Result], unsupported: Mapping[str, int] | None = None) -> list[str]:
    """A paragraph on the skipped cases, if there are any, with a line for each reason: no share counts them."""
    messages = {r.case_id: r.message.removeprefix(f"{r.source}: ") for r in results if r.status == "skipped"}
    reasons = Counter(messages.values())
    if unsupported:
        names = [f"{name} ({count:,})" for name, count in islice(unsupported.items(), _UNSUPPORTED_NAMES)]
        if len(unsupported) > len(names):
            names.append(counted(len(unsupported) - len(names), "other"))
        reasons[f"Unsupported operations: {one_of(names, 'and')}."] = sum(unsupported.values())
    if not reasons:
        return []
    heading = f"{counted(reasons.total(), 'case')} skipped"
    if len(reasons) == 1:
        return [f"{heading}: {next(iter(reasons))}"]
    ranked = reasons.most_common()
    lines = [f"  {count:,}: {reason}" for reason, count in ranked[:_SKIP_REASONS]]
    if rest := ranked[_SKIP_REASONS:]:
        lines.append(f"  {sum(count for _, count in rest):,}: for {counted(len(rest), 'other reason')}")
    return ["\n".join([f"{heading}, by reason:", *lines])]


def cautions(run: StoredRun) -> list[str]:
    """What the run's passes do not stand for."""
    sentences = []
    if is_forward_only(run):
        sentences.append("This run is forward only: no gradient was compared.")
    if run.info.uncalled:
        sentences.append(f"No case called the candidate's {one_of(run.info.uncalled)}.")
    if any(result.old_unit for result in run.results):
        sentences.append("Its errors are in an earlier release's unit, which hid missing terms in long rows.")
    return [*sentences, *run.info.environment.get("caveats", ())]
