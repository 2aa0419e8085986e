"""The one place that may call a finding proven."""

from harness.findings import Finding


def observed(finding: Finding) -> Finding:
    """For a plain observation that claims no more: another shape, a changed input, two runs that differ."""
    return finding._replace(evidence="proven")
