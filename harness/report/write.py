"""Every report of a run, from its results alone."""

from harness.report.html import write_html
from harness.report.markdown import write_markdown
from harness.report.summary import Summary, summarise
from harness.report.tables import write_config_lines, write_junit, write_results_csv, write_summary_csv
from harness.store.folder import StoredRun


def write_reports(run: StoredRun) -> Summary:
    summary = summarise(run)
    write_results_csv(run)
    write_summary_csv(run, summary)
    write_html(run, summary)
    write_markdown(run, summary)
    write_junit(run)
    write_config_lines(run)
    return summary
