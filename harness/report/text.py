"""Keeping users' text as text, wherever it is shown."""

import re
import shlex
from pathlib import Path

from harness.store.moved import from_here
from harness.store.settings import Settings

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"([\\`*\[\]<>|&~#!$@]|(?<!\w)_|_(?!\w))")


def printable(text: str) -> str:
    """Control characters spelled out: they drive terminals, and XML cannot hold them."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def cell(text: str) -> str:
    """A spreadsheet would run a cell that starts with one of these as a formula."""
    text = one_line(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: f"&#{ord(match[0])};", one_line(text))


def emit_options(settings: Settings) -> list[str]:
    """Those that give `emit` a run's reference. There are none if that cannot be run alone."""
    if settings.recorded or settings.reference == "rowwise" or settings.reference.startswith("<"):
        return []
    like = ["--like", from_here(settings.reference), *["--forward-only"] * settings.forward_only]
    return like if settings.meaning == "torch" else []


def explain_command(folder: Path, case_id: str, mode: str) -> str:
    return shlex.join(["zeroulp", "explain", str(folder), case_id, "--mode", mode])
