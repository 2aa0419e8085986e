"""The first release had these names here."""

from harness.store.folder import RUN_FORMAT, Run, RunFolder, RunInfo, in_planned_order

__all__ = ["RUN_FORMAT", "Run", "RunFolder", "RunInfo", "in_planned_order"]
