"""Writing a page: one file that needs no network, in which users' text stays text."""

import base64
import hashlib
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.errors import counted
from harness.files import replacing
from harness.report.text import printable

_TEMPLATES = Path(__file__).with_name("templates")


def _joined(names: tuple[str, ...]) -> str:
    return "".join((_TEMPLATES / name).read_text("utf-8") for name in names)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "count": "{:,}".format, "counted": counted}
    return environment


def write_page(
    path: Path, template: str, styles: tuple[str, ...], scripts: tuple[str, ...], /, **values: object
) -> None:
    script = _joined(scripts)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = (
        _environment()
        .get_template(template)
        .generate(values, style=_joined(styles), script=script, script_hash=script_hash)
    )
    with replacing(path) as file:
        file.writelines(page)
