"""Gathering the cases of a command's inputs."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from harness.cases.case import Case
from harness.cases.lines import CAPTURE_HEADER, read_line, read_lines
from harness.cases.paddleapitest import with_full_lines
from harness.cases.text import read_config_lines, read_text
from harness.errors import UsageError, counted
from harness.ops import OPERATIONS

MOST_UNSUPPORTED_ROWS = 1000  # a run with more lines of unsupported operations only counts them
_YAML = (".yaml", ".yml")
_READABLE = (*_YAML, ".txt")


@dataclass(frozen=True)
class Collection:
    cases: list[Case]
    duplicates: int
    dropped: Counter[str]  # impossible combinations, by reason
    unsupported: dict[str, str] = field(default_factory=dict)  # lines that are only counted, to their operations

    @property
    def unsupported_counts(self) -> dict[str, int]:
        """By name, the commonest first."""
        return dict(Counter(self.unsupported.values()).most_common())

    @property
    def summary(self) -> str:
        notes = [f"{counted(self.duplicates, 'duplicate')} counted once"] if self.duplicates else []
        if self.dropped:
            reason = self.dropped.most_common(1)[0][0].split(". ")[0].rstrip(".")
            notes.append(f"{counted(self.dropped.total(), 'impossible combination')} dropped, such as: {reason}")
        found = counted(len(self.cases), "case")
        if self.unsupported:
            operations = counted(len(self.unsupported_counts), "unsupported operation")
            found += f", and {counted(len(self.unsupported), 'line')} of {operations}"
        return f"{found} ({'; '.join(notes)})" if notes else found


def is_unsupported(case: Case) -> bool:
    """Whether its line calls an operation that zeroulp does not have."""
    return case.call is None and bool(case.api) and case.api not in OPERATIONS


def bundled(name: str) -> Path:
    """A file or folder of the repository's configs/ or cases/. A wheel carries them inside the package."""
    package = Path(__file__).parents[1]
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / name


def _files(path: Path) -> list[Path]:
    if not path.exists() and path.parent.name in ("configs", "cases") and bundled(str(path)).is_file():
        return [bundled(str(path))]  # an installed zeroulp has no checkout around it
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give a YAML sweep, a text file of config lines or a folder of them.")
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in _READABLE
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not files:
        raise UsageError(f"{path} holds no .yaml, .yml or .txt file.")
    return files


def _read(file: Path, name: str, seed: int | None, dropped: Counter[str], products: bool) -> Iterator[Case]:
    """Our own files and captures list every operation, so a module need not offer all that they name."""
    if file.suffix.lower() in _YAML:
        from harness.cases.sweep import read_sweeps  # pydantic takes a tenth of a second to load

        text = read_text(file)
        cases = read_sweeps(text, name, seed, dropped)
    else:
        text = with_full_lines(file, read_config_lines(file))
        cases = read_lines(text, name, seed)
    is_ours = file.resolve().parent in (bundled("configs").resolve(), bundled("cases").resolve())
    if is_ours and not products:
        cases = (case for case in cases if not (case.call and case.call.HAS_PRODUCTS))
    return (case._replace(required=False) for case in cases) if is_ours or text.startswith(CAPTURE_HEADER) else cases


def collect(
    inputs: Sequence[Path],
    lines: Sequence[str] = (),
    seed: int | None = None,
    most_unsupported: int | None = None,
    products: bool = True,
) -> Collection:
    """With no input and no line, the default sweep. `seed` overrides the files' own.

    Where more than `most_unsupported` lines are of unsupported operations, none of them becomes a case.
    Without `products`, our own files give no case with a matrix product.
    """
    named = [(file, str(file)) for path in inputs for file in _files(path)]
    if not inputs and not lines:
        named = [(bundled("configs/default.yaml"), "configs/default.yaml")]
    dropped: Counter[str] = Counter()
    from_files = (case for file, name in named for case in _read(file, name, seed, dropped, products))
    unique: dict[str, Case] = {}
    unsupported: dict[str, str] = {}
    found, only_counted = 0, False
    for case in chain(from_files, (read_line(line, seed=seed) for line in lines)):
        found += 1
        if most_unsupported is not None and is_unsupported(case):
            unsupported[case.config] = sys.intern(case.api)
            if only_counted := len(unsupported) > most_unsupported:
                continue
        if not unique.setdefault(case.id, case).required and case.required:  # the user's own wins over a bundled one
            unique[case.id] = case
    if not found:
        reason = f" Every combination is impossible: {next(iter(dropped))}" if dropped else ""
        raise UsageError(f"No cases in {', '.join(name for _, name in named)}.{reason}")
    if not only_counted:
        return Collection(list(unique.values()), found - len(unique), dropped)
    cases = [case for case in unique.values() if not is_unsupported(case)]
    return Collection(cases, found - len(cases) - len(unsupported), dropped, unsupported)
