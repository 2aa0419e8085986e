"""A script that reproduces a residual, with its inputs inside it. Each side writes its own part."""

import base64
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.cases.case import config_line
from harness.cases.lines import read_line
from harness.ops import Call, Inputs
from harness.ops.dtypes import Array, name_of, widen
from harness.sides.base import Script, Side
from harness.sides.named import candidate_named, reference_named
from harness.sides.plan import other_values, plan_of
from harness.sides.tensors import from_tensor, to_tensor

_READABLE = 64  # elements up to which an input is written out in digits


def _literal(array: Array) -> str:
    dtype = f"torch.{name_of(array.dtype)}"
    if array.size <= _READABLE:  # a double's digits hold any narrower value exactly
        return f"torch.tensor({widen(array).tolist()!r}, dtype={dtype}).reshape({array.shape})"
    lines = "".join(f'    "{line}"\n' for line in textwrap.wrap(base64.b64encode(array.tobytes()).decode(), 100))
    return f"torch.frombuffer(bytearray(base64.b64decode(\n{lines})), dtype={dtype}).reshape({array.shape})"


def rerun(
    who: str, names: Mapping[str, Any], config: str, values: Mapping[str, torch.Tensor], upstream: torch.Tensor
) -> dict[str, torch.Tensor]:
    """What a reproducer calls for a side that only zeroulp can run."""
    call, device, target = read_line(config).call, names["device"], names["target"]
    assert call is not None
    side = None
    if who == "candidate" or names["reference"] == "rowwise":
        side = candidate_named(names["candidate"], names["mode"], device, target)
    if who == "reference" or side is None:
        side = reference_named(names["reference"], device, target, side)
    inputs = Inputs(
        tensors={role: from_tensor(value) for role, value in values.items()}, upstream=from_tensor(upstream)
    )
    return {name: to_tensor(array.copy()) for name, array in side.run(call, inputs).items()}


def _through_zeroulp(who: str, names: Mapping[str, Any]) -> Script:
    imports = "from harness.diagnose.reproducer import rerun\n\n"
    return Script((), f"{imports}return rerun({who!r}, {dict(names)!r}, CONFIG, VALUES, UPSTREAM)")


def script(call: Call, inputs: Inputs, sides: Mapping[str, Side], names: Mapping[str, Any]) -> str:
    """`sides` are the reference and the candidate. `names` has all that `rerun` needs to build them again."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["repr"] = repr
    scripts = {who: side.script(call) or _through_zeroulp(who, names) for who, side in sides.items()}
    others = other_values(call, inputs)
    return environment.get_template("reproducer.py.jinja").render(
        config=config_line(call),
        device=names["device"],
        plan=plan_of(call),
        values={role: _literal(array) for role, array in inputs.tensors.items()},
        upstream=_literal(inputs.upstream),
        other_values=others and {role: _literal(array) for role, array in others.items()},
        scripts=scripts,
        definitions=dict.fromkeys(text for each in scripts.values() for text in each.definitions),
    )
