"""The plan of fixes in words, as the page, the Markdown and the terminal show it."""

from typing import NamedTuple

from harness.errors import counted
from harness.report.plan import Fix, plan_of_fixes
from harness.store.folder import StoredRun


class Item(NamedTuple):
    mode: str
    number: int
    fix: Fix
    gained: int  # strict passes beyond those of the fixes above

    @property
    def label(self) -> str:
        return f"fix={self.number}"

    @property
    def cases(self) -> str:
        return counted(len(self.fix.case_ids), "case")

    @property
    def proof(self) -> str:
        if self.fix.proven == len(self.fix.case_ids):
            return "proven"
        return f"{self.fix.proven:,} proven" if self.fix.proven else "indicated"

    @property
    def payoff(self) -> str:
        """Empty where no replay shows that it completes a case."""
        if not self.gained:
            return ""
        subject = "This fix makes" if self.number == 1 else "With those above, it makes"
        return f"{subject} {counted(self.fix.strict, 'case')} strict."

    @property
    def figures(self) -> str:
        return f"{self.cases}, {self.fix.finding.cause}, {self.proof}. {self.payoff}".strip()


def work_lists(run: StoredRun) -> dict[str, list[Item]]:
    """For each mode that has findings."""
    lists = {}
    for mode in run.info.settings.modes:
        if fixes := plan_of_fixes(result for result in run.results if result.mode == mode):
            before = [0, *(fix.strict for fix in fixes)]
            lists[mode] = [Item(mode, n + 1, fix, fix.strict - before[n]) for n, fix in enumerate(fixes)]
    return lists
