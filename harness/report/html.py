"""report.html: one file that needs no network."""

import base64
import hashlib
import json
import math
import shlex
from bisect import bisect_left
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.errors import counted
from harness.files import replacing
from harness.findings import CAUSES, Diagnosis
from harness.report.summary import NOT_COMPARED, Summary, facets
from harness.report.text import printable
from harness.store.folder import Run
from harness.store.settings import Settings

_TEMPLATES = Path(__file__).with_name("templates")
_ULP_EDGES = (0, 1, 2, 4, 16, 256, 65536, 2**64, math.inf)
_ULP_LABELS = ("0", "1", "2", "3 to 4", "5 to 16", "17 to 256", "257 to 65,536", "more", "NaN on one side")
_MAX_VALUES = 12  # of one facet; those with the most failures are shown
_COLUMNS = (
    "case_id",
    "mode",
    "status",
    "api",
    "dtype",
    "shape",
    "cause",
    "causes",
    "evidence",
    "closer",
    "max_ulp",
    "config",
)


class Rate(NamedTuple):
    value: str
    by_mode: list[tuple[int, int]]  # strict passes, and cases compared


def _histogram(run: Run) -> list[tuple[str, list[int]]]:
    counts = Counter((bisect_left(_ULP_EDGES, r.max_ulp), r.mode) for r in run.results if r.max_ulp is not None)
    return [
        (label, [counts[place, mode] for mode in run.info.settings.modes]) for place, label in enumerate(_ULP_LABELS)
    ]


def _pass_rates(run: Run) -> dict[str, tuple[list[Rate], int]]:
    """For each facet that varies: its values' rates, and how many values were left out."""
    compared = [result for result in run.results if result.status not in NOT_COMPARED]
    kinds = Counter((r.api, r.dtype, r.shape, r.options, r.mode, r.aligned) for r in compared)
    examples = {(r.api, r.dtype, r.shape, r.options): r for r in compared}
    tallies: dict[str, dict[str, Counter[tuple[str, bool]]]] = defaultdict(lambda: defaultdict(Counter))
    for kind, count in kinds.items():
        for facet in facets(examples[kind[:4]]):
            name, _, value = facet.partition("=")
            tallies[name][value][kind[4:]] += count
    modes, rates = run.info.settings.modes, {}
    for name, values in tallies.items():
        worst = sorted(values.items(), key=lambda item: [-item[1][mode, False] for mode in reversed(modes)])[
            :_MAX_VALUES
        ]
        rows = [Rate(value, [(t[mode, True], t[mode, True] + t[mode, False]) for mode in modes]) for value, t in worst]
        if len(values) > 1 or name in ("dtype", "shape"):
            rates[name] = (sorted(rows), len(values) - len(rows))
    return rates


def _rerun_options(settings: Settings) -> str:
    default = Settings()
    changed = [
        name
        for name in ("candidate", "reference", "meaning", "atol", "rtol")
        if getattr(settings, name) != getattr(default, name)
    ]
    return "".join(f" --{name} {shlex.quote(str(getattr(settings, name)))}" for name in changed)


def _table_data(run: Run) -> str:
    """The case table as JSON. Each distinct text is stored once, and rows hold numbers."""
    texts: dict[Any, int] = {}
    rows = []
    for result in run.results:
        observed, explained = result.message, ""
        if result.findings:
            observed, explained = result.observed, str(Diagnosis(result.findings))
        values = [getattr(result, name) for name in _COLUMNS]
        values += [observed, explained, "\n".join(result.experiments), result.source]
        rows.append([texts.setdefault(value, len(texts)) for value in values])
    data = {
        "columns": [*_COLUMNS, "observed", "explained", "experiments", "source"],
        "texts": [printable(t) if isinstance(t, str) else "" if t is None else str(t) for t in texts],
        "rows": rows,
        "folder": shlex.quote(str(run.folder)),
        "options": _rerun_options(run.info.settings),
    }
    # Nothing in it can then end the script element that holds it.
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def write_html(run: Run, summary: Summary) -> None:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "count": "{:,}".format, "counted": counted}
    script, histogram = (_TEMPLATES / "report.js").read_text("utf-8"), _histogram(run)
    page = environment.get_template("report.html").generate(
        summary=summary,
        causes=CAUSES,
        histogram=histogram,
        tallest=max(1, *(count for _, counts in histogram for count in counts)),
        rates=_pass_rates(run),
        data=_table_data(run),
        style=(_TEMPLATES / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(run.folder / "report.html") as file:
        file.writelines(page)
