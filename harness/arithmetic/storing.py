"""Programs as the journal holds them: JSON, deflated and in base64. Two sides' programs are much alike, and shrink."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import fields
from functools import lru_cache
from typing import Any

from harness.arithmetic import library_orders, products, rescaling, tensor_cores, trees  # noqa: F401  their orders must be known by name
from harness.arithmetic.describe import side_by_side
from harness.arithmetic.functions import FUNCTIONS, Function, HalfRsqrt, Table, WithLeftovers
from harness.arithmetic.orders import Order
from harness.arithmetic.program import Op, Program, Step
from harness.arithmetic.welford import Welford, WelfordInLanes


def _encoded(detail: Any) -> dict[str, Any]:
    if isinstance(detail, Function):
        return {"is": "Function", "id": detail.id}
    names = (field.name for field in fields(detail) if field.name != "read")  # a table's way to ask its side
    return {"is": type(detail).__name__, **{name: getattr(detail, name) for name in names}}


def _decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return tuple(map(_decoded, value)) if isinstance(value, list) else value
    name = value.pop("is")
    if name == "Function":
        return FUNCTIONS[value["id"]]
    others = Table, WithLeftovers, HalfRsqrt, Welford, WelfordInLanes
    kinds: dict[str, Any] = {kind.__name__: kind for kind in (*Order.__subclasses__(), *others)}
    return kinds[name](**{key: _decoded(part) for key, part in value.items()})


def pack(programs: Sequence[Program]) -> str:
    records = [{"axes": p.axes, "steps": p.steps, "outputs": p.outputs, "names": p.names} for p in programs]
    text = json.dumps(records, default=_encoded, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _program(axes: list[str], steps: list[Any], outputs: dict[str, int], names: dict[str, str]) -> Program:
    decoded = [Step(Op(op), *map(_decoded, rest)) for op, *rest in steps]
    return Program(tuple(axes), decoded, outputs, {int(step): name for step, name in names.items()}, {})


def unpack(text: str) -> list[Program]:
    """Raises ValueError for damaged text, and for an operation, order or function that this release lacks."""
    try:
        return [_program(**record) for record in json.loads(zlib.decompress(base64.b64decode(text)))]
    except (zlib.error, KeyError, TypeError) as error:
        raise ValueError(f"these are no stored programs: {error!r}") from error


@lru_cache(maxsize=4096)
def pseudo_code_of(text: str) -> tuple[tuple[str, str], ...]:
    """The lines of two packed programs, side by side. There are none if the programs cannot be read."""
    try:
        return side_by_side(*unpack(text)) if text else ()
    except ValueError:
        return ()
