"""What the page's script gets: every result, and the parts of the commands that run one again."""

import json
import math
import shlex
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from harness.findings import CAUSES
from harness.report.labels import DISTANCES, facets, verdict_labels
from harness.report.text import emit_options, printable
from harness.store.folder import StoredRun
from harness.store.moved import from_here, with_tensor_file
from harness.store.results import Result
from harness.store.settings import Settings

_FIELDS = (
    "case_id",
    "mode",
    "status",
    "api",
    "dtype",
    "shape",
    "causes",
    "evidence",
    "closer",
    "max_ulp",
    "config",
    "source",
    "experiments",
    "errors",
    "maps",
)
_COLUMNS = (*_FIELDS, "programs", "line", "observed", "findings", "error", "facets", "verdict")
_RERUN_OPTIONS = ("candidate", "reference", "device", "meaning", "atol", "rtol", "max_elements", "probe_budget")


def _portable(value: Any) -> Any:
    """As JSON holds it and a page shows it."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, tuple | list):
        return [_portable(part) for part in value]
    if value is None:
        return ""
    return str(value) if value == math.inf or value > 2**53 else value  # JavaScript would round it


def _frozen(tree: Any) -> Any:
    return tuple(map(_frozen, tree)) if isinstance(tree, tuple | list) else tree


def _findings(result: Result) -> tuple[Hashable, ...]:
    return tuple((f.cause, f.evidence, f.sentence, f.experiment, f.outputs, _frozen(f.trees)) for f in result.findings)


def _row(result: Result, more_labels: Sequence[str]) -> list[Hashable]:
    return [
        *(getattr(result, name) for name in _FIELDS),
        result.pseudo_code,
        with_tensor_file(result.config, from_here),
        result.observed if result.findings else result.message,  # format 1 has only the message
        _findings(result),
        max((error.candidate for error in result.errors), default=None),
        tuple(facets(result)),
        (*verdict_labels(result), *more_labels),
    ]


def _rerun_options(settings: Settings) -> list[str]:
    """Files are named from the project's root, which lies elsewhere on the machine that downloads the report."""
    words = ["--forward-only"] if settings.forward_only else []
    for name in _RERUN_OPTIONS:
        if (value := getattr(settings, name)) != getattr(Settings, name):
            words += [f"--{name.replace('_', '-')}", from_here(str(value))]
    return words


def page_data(run: StoredRun, more_labels: Mapping[tuple[str, str], Sequence[str]]) -> str:
    """JSON in which each distinct value is stored once, and rows hold numbers. `more_labels` are by a result's key."""
    values: dict[Hashable, int] = {}
    rows = [
        [values.setdefault(value, len(values)) for value in _row(result, more_labels.get(result.key, ()))]
        for result in run.results
    ]
    data = {
        "columns": _COLUMNS,
        "values": [_portable(value) for value in values],
        "rows": rows,
        "causes": CAUSES,
        "distances": list(DISTANCES.values()),
        "options": shlex.join(_rerun_options(run.info.settings)),
        "emit": shlex.join(emit_options(run.info.settings)),
    }
    # Nothing in it can then end the script element that holds it.
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
