"""A result's labels, each `key=value`. The page filters by them, and counts with them, so the two always agree."""

from bisect import bisect_left
from urllib.parse import quote

from harness.store.results import ULP_EDGES, Result

# Neither says anything about the candidate.
NOT_COMPARED = ("skipped", "invalid_config", "reference_error")
NO_CAUSE = "none"
# For each of ULP_EDGES, its label's value and its name.
DISTANCES = {
    "0": "0",
    "1": "1",
    "2": "2",
    "3-4": "3 to 4",
    "5-16": "5 to 16",
    "17-256": "17 to 256",
    "257-65536": "257 to 65,536",
    "more": "over 65,536",
    "nan": "NaN on one side",
}
_DISTANCE_VALUES = tuple(DISTANCES)


def facets(result: Result) -> list[str]:
    """What a case is."""
    known = (("api", result.api), ("dtype", result.dtype), ("shape", result.shape))
    labels = [*(f"{key}={value}" for key, value in known if value), *result.options.split()]
    if result.options and not any(label.startswith("layout=") for label in labels):
        labels += ["layout=packed", "usage=plain"]  # a plain call stores neither, and must count beside the others
    return labels


def causes_of(result: Result) -> list[str]:
    """The main one first."""
    return (result.causes or result.cause or NO_CAUSE).split("+")


def distance_of(result: Result) -> str:
    return "" if result.max_ulp is None else _DISTANCE_VALUES[bisect_left(ULP_EDGES, result.max_ulp)]


def verdict_labels(result: Result) -> list[str]:
    """What became of it."""
    values = {
        "mode": result.mode,
        "status": result.status,
        "evidence": result.evidence,
        "closer": result.closer,
        "ulp": distance_of(result),
        "unstable": result.unstable,
        "backing": result.backing,
        "compared": str(result.status not in NOT_COMPARED).lower(),
        "luck": str(not result.aligned).lower() if result.status == "strict_pass" else "",
    }
    return [*(f"{key}={value}" for key, value in values.items() if value), *(f"cause={c}" for c in causes_of(result))]


def link(*labels: str) -> str:
    """The address, within the page, of the list of results that have all of these."""
    return "#" + "&".join(quote(label, safe="=", errors="backslashreplace") for label in labels)
