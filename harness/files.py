"""Stored files: writing one so that a failure leaves the old one whole, and checking what is read back."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TextIO, TypeVar, cast

from harness.errors import UsageError

Record = TypeVar("Record")
_PROBLEMS = {  # by the first word of pydantic's name for the error
    "missing": "it is missing",
    "string": "it is not text",
    "int": "it is not a whole number",
    "float": "it is not a number",
    "bool": "it is not true or false",
    **dict.fromkeys(("list", "tuple"), "it is not a list"),
    **dict.fromkeys(("dict", "dataclass"), "it is not an object with keys"),
}


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    scratch = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # a tenth of a second, which a run that reads nothing back need not spend

    return TypeAdapter(kind)


def validated(kind: type[Record], fields: object, strict: bool = True) -> Record:
    """Stored data as a record. Raises a ValueError that says where it is wrong.

    Unless it is `strict`, text may stand for a number, as "inf" must.
    """
    from pydantic import ValidationError

    try:
        adapter = _adapter(cast(Any, kind))
        record: Record = (
            adapter.validate_json(json.dumps(fields), strict=True) if strict else adapter.validate_python(fields)
        )
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "its top level"
        words = _PROBLEMS.get(problem["type"].split("_")[0]) or problem["msg"].removeprefix("Value error, ")
        raise ValueError(f"{place}: {words}") from None
    return record


def check_format(path: Path, fields: object, latest: int) -> None:
    """Raises UsageError for a later release's file, and ValueError for one with no format."""
    found = fields.get("format") if isinstance(fields, dict) else None
    if type(found) is not int or found < 1:
        raise ValueError("it has no format number")
    if found > latest:
        raise UsageError(f"{path} has format {found}, from a later zeroulp. Upgrade to read it.")
