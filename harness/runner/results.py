"""The first release had these names here."""

from harness.store.results import COMPUTED, JOURNAL_FORMAT, STATUSES, Result, result_of

__all__ = ["COMPUTED", "JOURNAL_FORMAT", "STATUSES", "Result", "result_of"]
