"""The plan of fixes in words, as the page, the Markdown and the terminal show it."""

from typing import NamedTuple

from harness.errors import counted
from harness.report.limits import epsilons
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
        """Only a replay shows what a fix gains, so the counts are of the replayed cases."""
        fix, sentences = self.fix, []
        if fix.error:
            sentences.append(f"The worst error in its cases is {epsilons(fix.error)}.")
        if not fix.replayed:
            sentences.append("No replay shows what it gains.")
        elif fix.replayed < len(fix.case_ids):
            sentences.append(f"Alone it makes {fix.alone:,} of {counted(fix.replayed, 'replayed case')} strict.")
        else:
            sentences.append(f"Alone it makes {counted(fix.alone, 'case') if fix.alone else 'no case'} strict.")
        if self.gained and fix.strict > fix.alone:
            sentences.append(f"With those above, it makes {counted(fix.strict, 'case')} strict.")
        return " ".join(sentences)

    @property
    def figures(self) -> str:
        return f"{self.cases}, {self.fix.finding.cause}, {self.proof}. {self.payoff}"


def work_lists(run: StoredRun) -> dict[str, list[Item]]:
    """For each mode that has findings."""
    lists = {}
    for mode in run.info.settings.modes:
        if fixes := plan_of_fixes(result for result in run.results if result.mode == mode):
            before = [0, *(fix.strict for fix in fixes)]
            lists[mode] = [Item(mode, n + 1, fix, fix.strict - before[n]) for n, fix in enumerate(fixes)]
    return lists
