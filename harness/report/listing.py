"""Paragraphs that name cases, for the gate and for diff."""

from collections import Counter
from collections.abc import Mapping, Sequence

from harness.store.results import Result

_LISTED, _DETAILED = 15, 3


def listing(
    heading: str, entries: Sequence[Result | str], detail: bool = True, reasons: Mapping[str, str] | None = None
) -> list[str]:
    """One paragraph that names the cases and their causes, or nothing if there are none. `reasons` are by id."""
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
        if reasons and reasons.get(entry.case_id):
            lines.append(f"      {reasons[entry.case_id]}")
        if detail and entry.message and place < _DETAILED:
            lines.append(f"      {entry.message}")
    if len(entries) > _LISTED:
        lines.append(f"  and {len(entries) - _LISTED:,} more")
    return ["\n".join(lines)]
