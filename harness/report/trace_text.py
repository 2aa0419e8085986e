"""The sentences of a trace's result, which the terminal, the gate and the page share."""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import counted
from harness.report.text import printable
from harness.store.traces import CASES, Gap, Parting, Remark, Source

_MOST_NAMES = 3
_NUMBER = re.compile(r"(?<![^.])\d+(?![^.])")


def shown(module: str) -> str:
    return module or "the model"


def names_text(modules: Sequence[str]) -> str:
    """Layers that differ only in their number are named once, with a *."""
    patterns: dict[str, list[str]] = {}
    for module in dict.fromkeys(modules):
        patterns.setdefault(_NUMBER.sub("*", module), []).append(module)
    names = [shown(own[0]) if len(own) == 1 else f"{pattern} ({len(own):,})" for pattern, own in patterns.items()]
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def size_text(relative: float) -> str:
    return "without bound" if relative == math.inf else f"by {relative:.2g}"


def gap_text(gap: Gap) -> str:
    if not gap.size:
        return ""
    count = f"{gap.differing:,} of {gap.size:,} elements" if gap.size > 1 else "it"
    return f"{count} differ{'s' * (gap.differing == 1)}, {size_text(gap.relative)} relative"


class Group(NamedTuple):
    sources: Sequence[Source]
    share: float | None

    @property
    def example(self) -> Source:
        """One with the most findings, and of those the largest."""
        return max(self.sources, key=lambda source: (len(source.findings), source.gap.relative))

    @property
    def title(self) -> str:
        first = self.sources[0]
        count = counted(len({source.module for source in self.sources}), "module")
        return (
            f"{first.kind}{f' ({first.operation})' if first.operation else ''}, {count}{', backward' * first.backward}"
        )

    @property
    def verdict(self) -> str:
        first, proven = self.sources[0], sum(source.evidence == "proven" for source in self.sources)
        evidence = f"proven in {proven:,}" if 0 < proven < len(self.sources) else first.evidence
        return first.cause if first.cause == "unexplained" else f"{first.cause}, {evidence}"

    @property
    def sentences(self) -> list[str]:
        """Each finding once, with the number of modules if not all have it."""
        sentences = []
        findings = {finding.key: finding for source in (*self.sources, self.example) for finding in source.findings}
        for key, finding in findings.items():
            count = sum(any(each.key == key for each in source.findings) for source in self.sources)
            sentences.append(finding.sentence + (f" (In {count:,} of them.)" if count < len(self.sources) else ""))
        return sentences

    @property
    def where(self) -> str:
        return names_text([source.module for source in self.sources])

    @property
    def seen(self) -> str:
        source = self.example
        if not source.place:
            return "No output differed for it."
        size = f": {gap_text(source.gap)}" if source.gap.size else ""
        return f"Seen in {shown(source.module)}, at {source.place}{size}."

    @property
    def cases(self) -> list[str]:
        return [source.case for source in self.sources if source.case]


def groups_of(parting: Parting) -> list[Group]:
    groups = parting.groups
    shares = parting.shares if len(parting.shares) == len(groups) else [None] * len(groups)
    return [Group(*each) for each in zip(groups, shares, strict=True)]


def remark_lines(remarks: Sequence[Remark]) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for remark in remarks:
        reasons.setdefault(remark.reason, []).append(remark.module)
    return [f"{names_text(modules)}: {reason}." for reason, modules in reasons.items()]


def headline(parting: Parting) -> str:
    calls = counted(sum(row.compared for row in parting.modules), "call")
    compared = f"{calls} of {counted(sum(bool(row.compared) for row in parting.modules), 'module')}"
    compared += f" and {counted(parting.gradients, 'gradient')}" if parting.gradients else ""
    if parting.sources:
        return (
            f"{counted(len(parting.sources), 'source')} in {counted(len(parting.groups), 'group')}, among {compared}."
        )
    return f"No source among {compared}{'.' if parting.agrees else ', but not all could be compared.'}"


def run_command(folder: Path) -> str:
    return f"zeroulp run {shlex.quote(str(folder / CASES))} --candidate YOUR_KERNELS.py"


def _group_lines(number: int, group: Group) -> Iterator[str]:
    share = "" if group.share is None else f"; {group.share:.0%} of the final difference"
    yield f"{number}. {group.title}: {group.verdict}{share}"
    yield from (f"   {line}" for line in (group.where, *group.sentences, group.seen))


def _remarks(parting: Parting) -> Iterator[str]:
    for heading, remarks in (("Could not be paired:", parting.unpaired), ("Could not be told:", parting.untold)):
        if remarks:
            yield heading
            yield from (f"   {line}" for line in remark_lines(remarks))
    yield from parting.notes


def paragraphs(folder: Path, parting: Parting) -> list[str]:
    lines = [headline(parting)]
    if parting.final is not None:
        lines.append(f"With nothing replaced, the model's result differs {size_text(parting.final)} relative.")
    for number, group in enumerate(groups_of(parting), start=1):
        lines += _group_lines(number, group)
    lines += _remarks(parting)
    if any(source.case for source in parting.sources):
        lines.append(f"Saved as cases: {run_command(folder)}")
    return [printable(line) for line in lines]


def first_source(parting: Parting) -> list[str]:
    """For two plain traces, in which every later module may inherit the first difference."""
    if not parting.sources:
        return [headline(parting), *_remarks(parting)]
    first, *others = parting.sources
    group = Group([first], None)
    lines = [f"First source: {shown(first.module)} ({first.kind}{', backward' * first.backward}): {group.verdict}"]
    lines += [f"   {line}" for line in (*group.sentences, group.seen)]
    if later := {each.module for each in others} | {each.module for each in parting.untold}:
        lines.append(f"{counted(len(later), 'later module')} may only inherit it.")
    lines += ["Could not be paired:"] * bool(parting.unpaired) + [
        f"   {each}" for each in remark_lines(parting.unpaired)
    ]
    return [*lines, *parting.notes, "For every source and its cause, trace the later run with against=."]
