"""Follows each page of the manual from top to bottom, in a scratch folder.

An `sh` block is run. A `text` block quotes whole lines of what the last block printed, with `...` for any that it
leaves out between them. A YAML or Python block that starts with a file's name in a comment is saved under it; any
other Python block is run. A `diff` block is applied.
"""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness.cases.case import FAMILIES
from harness.cases.schema import KEYS
from harness.findings import CAUSES
from harness.store.results import STATUSES
from tests.support import COMMAND, ROOT, needs_avx2, rows_of, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SLOW = ("tutorials/capture", "tutorials/cuda", "tutorials/trace", "emit", "ranks")  # models, builds or processes
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These are checked without being run: other tests or `make gate` run them, or they are benchmarks.
DRY = {
    r"make (.*)": rf"make --dry-run --directory {ROOT} \1",
    r"pytest (\S+).*": rf"test -e {ROOT}/\1",
    r"python (benchmarks/\S+).*": rf"python {ROOT}/\1 --help",
    r"zeroulp (bench.*|doctor --compile.*|.* --ray .*|.* reports/gate .*|run paddleapitest.*)": r"zeroulp \1 --help",
    r"zeroulp (record .* configs/default.*)": r"zeroulp \1 --help",
    r"source .*": "true",
}


def shell(command, status=0):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", command], capture_output=True, text=True, env=environment, timeout=300)
    assert done.returncode == status and "Traceback" not in done.stderr, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def follow(command, zeroulp):
    status = int(command.endswith("# exits with 1"))
    command = shlex.join(shlex.split(command, comments=True))
    for words, package in (("--candidate paddle", "paddle"), ("capture_gpt2", "transformers")):
        if words in command and not importlib.util.find_spec(package):
            pytest.skip(f"needs {package}")
    for pattern, dry in DRY.items():
        if match := re.fullmatch(pattern, command):
            command = match.expand(dry)
    if command.startswith("zeroulp ") and not command.startswith("zeroulp capture"):
        return "".join(zeroulp(*shlex.split(command)[1:], status=status)[1:])
    return shell(re.sub("^zeroulp", shlex.join(COMMAND), command), status)


def apply_edits(text):
    """Under each `--- file`, the `-` lines of a paragraph must be in that file once, whatever their indentation."""
    for file, edits in re.findall(r"^--- (.*)\n((?:(?!--- ).*\n)*)", text, re.MULTILINE):
        for edit in edits.split("\n\n"):
            old, new = (re.findall(rf"^\{sign}(.*)", edit, re.MULTILINE) for sign in "-+")
            edited, count = re.subn(r"\s+".join(map(re.escape, old)), "\n".join(new), Path(file).read_text())
            assert count == 1, edit
            Path(file).write_text(edited)


def is_quoted_from(quote, printed):
    """True if the quote is whole lines of the output, in their order. Indentation and blank lines do not count."""

    def lines_of(text):
        return [line.strip() for line in text.splitlines() if line.strip()]

    pattern = "".join(r"(?:.*\n)*?" if line == "..." else re.escape(f"{line}\n") for line in lines_of(quote))
    return bool(re.search(f"^{pattern}", "".join(f"{line}\n" for line in lines_of(printed)), re.MULTILINE))


@pytest.mark.parametrize(
    ("quote", "accepted"),
    [
        ("two (proven)\nthree", True),
        ("one\n...\nthree", True),
        ("(proven)", False),
        ("two (proven", False),
        ("one\nthree", False),
        ("three\n...\none", False),
    ],
)
def test_a_quote_is_whole_lines_in_order_with_its_gaps_marked(quote, accepted):
    assert is_quoted_from(quote, "one\n  two (proven)\n\nthree\n") == accepted


def name_of(page):
    return page.stem if page.parent.name != "tutorials" else f"tutorials/{page.stem}"


def marked(page):
    return pytest.param(page, id=name_of(page), marks=[pytest.mark.slow] if name_of(page) in SLOW else [])


@needs_avx2
@pytest.mark.parametrize("page", list(map(marked, PAGES)))
def test_the_commands_work_and_print_what_the_page_quotes(page, zeroulp, capsys):
    for folder in ("examples", "configs"):
        shutil.copytree(ROOT / folder, folder)
    printed, variables = "", {}
    for language, text in BLOCK.findall(page.read_text()):
        if language == "sh":
            printed = "".join(follow(command, zeroulp) for command in text.splitlines())
        elif language == "text":
            assert is_quoted_from(text, printed), f"The page quotes:\n{text}\nThis was printed:\n{printed}"
        elif named := re.match(r"# (\S+\.(?:py|yaml))\n", text):
            write(named[1], text)
        elif language == "diff":
            apply_edits(text)
        elif language == "python":
            if "from transformers" in text:
                pytest.importorskip("transformers")
            capsys.readouterr()
            exec(text, variables)
            printed = capsys.readouterr().out
        else:
            assert language == ""


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page

        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


@pytest.mark.parametrize(
    ("page", "names"), [("sweeps", [*KEYS, *FAMILIES]), ("causes", CAUSES), ("command-line", STATUSES)]
)
def test_the_tables_leave_nothing_out(page, names):
    text = (ROOT / f"docs/{page}.md").read_text()

    assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.slow
def test_the_workflows_steps_make_a_summary_and_a_report_and_end_red(tmp_path, monkeypatch, zeroulp):
    workflow = yaml.safe_load((ROOT / "examples/github-workflow.yml").read_text())
    steps = {step.get("name"): step for step in workflow["jobs"]["bits"]["steps"]}
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    for name, value in (workflow["env"] | {"GITHUB_STEP_SUMMARY": "job.md"}).items():
        monkeypatch.setenv(name, value)
    zeroulp("run", "sweep.yaml", "--candidate", "torch.nn.functional", "--device", "auto", "--out", "good")
    zeroulp("gate", "good", "--baseline", "baseline.json", "--update")

    shell(f"{steps['Sweep']['run']}\n{steps['Job summary']['run']}")

    assert "semantics" in (tmp_path / "job.md").read_text()
    assert len(rows_of(steps["Keep the report"]["with"]["path"])) == 24
    assert "stopped passing" in shell(steps["Gate"]["run"], status=1)
