"""Config lines: one call each, in PaddleAPITest's spelling or PyTorch's, with settings in a trailing comment."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from harness.cases.case import FAMILIES, RANK_FORMS, Case, Variation, make_case, rejected_case
from harness.cases.saved import is_tensor_file
from harness.cases.syntax import EXAMPLE, PlacedSpec, parse_call, value_of
from harness.errors import InvalidCall, Unsupported, UsageError, brief, one_of
from harness.ops import OPERATIONS, Call, TensorSpec, bind
from harness.ops.infer import bind_torch, named_arguments
from harness.ops.manner import GRADIENTS, LAYOUTS, UPSTREAM, USAGES, Placement
from harness.ops.registry import TORCH_SPELLINGS

CAPTURE_HEADER, CAPTURE_FORMAT = "# zeroulp capture, format ", 1
_NAME = re.compile(r"([A-Za-z_][\w.]*)\s*\(")
_WORDS = {"values": FAMILIES, "ranks": RANK_FORMS, "layout": LAYOUTS, "usage": USAGES, "gradients": GRADIENTS}
_KEYS = (*_WORDS, "seed", "loss_scale", "upstream_strides")
_SETTING = re.compile(rf"""(?<![\w.])({"|".join(_KEYS)})\s*=\s*("(?:[^"\\]|\\.)*"|[^\s,]*)""")
_ASSIGNMENT = re.compile(r"(?<![\w.])(\w+)\s*=\s*([\w./-]*\w)")
_MODULES = ("", "F", "paddle.nn.functional", "paddle.nn.functional.loss", "paddle.nn.functional.activation")
_SUPPORTED = one_of(OPERATIONS)


def _operation_name(dotted: str) -> str | None:
    if dotted in TORCH_SPELLINGS:
        return TORCH_SPELLINGS[dotted].op
    module, _, name = dotted.rpartition(".")
    if name in OPERATIONS and not OPERATIONS[name].modules:  # Paddle's function of that name is another one
        return name if module in ("", "F") else None
    return name if name in OPERATIONS and (module in _MODULES or module in OPERATIONS[name].modules) else None


def _check_spelling(remark: str) -> None:
    """A comment is free text, but a near miss of a setting would quietly run another case."""
    for key, value in _ASSIGNMENT.findall(remark):
        meant = [name for name, words in _WORDS.items() if value in words]
        if value.isdecimal():
            meant += ["seed", "loss_scale"]
        if is_tensor_file(value) and key.lower() in ("file", "tensors"):
            raise InvalidCall(f"{brief(key)} is not a setting. Write values={value}.")
        if near := get_close_matches(key.lower(), ["values"] if is_tensor_file(value) else meant, 1, 0.75):
            raise InvalidCall(f"{brief(key)} is not a setting. Write {near[0]}={value}.")


def _settings(comment: str) -> dict[str, Any]:
    _check_spelling(_SETTING.sub("", comment))
    settings = {key: json.loads(word) if word.startswith('"') else word for key, word in _SETTING.findall(comment)}
    if not re.fullmatch(r"[0-9]{1,19}", written := settings.get("seed", "0")):
        raise InvalidCall(f"seed={brief(written)} is not a seed. Use a whole number from 0 up.")
    if not re.fullmatch(r"[0-9]{1,19}", scale := settings.get("loss_scale", "1")):
        raise InvalidCall(f"loss_scale={brief(scale)} is not a whole number. Use one such as 1024.")
    return settings | {"seed": int(written), "loss_scale": int(scale)}


def _in_its_manner(call: Call, settings: dict[str, Any]) -> Call:
    placed = {role: spec for role, spec in call.tensors.items() if isinstance(spec, PlacedSpec)}
    placements = [(role, spec.placement) for role, spec in placed.items()]
    if placed:
        call = call.rebind(**{call.operation.roles[role]: TensorSpec(*spec) for role, spec in placed.items()})
    if (strides := settings.get("upstream_strides")) is not None:
        if not re.fullmatch(r"[0-9]{1,18}(x[0-9]{1,18})*", strides):
            raise InvalidCall(f"upstream_strides={brief(strides)} are not strides. Write them like 1x4.")
        placements.append((UPSTREAM, Placement(tuple(map(int, strides.split("x"))))))
    manner = {key: settings[key] for key in ("layout", "usage", "gradients") if key in settings}
    return call.made(**manner, placements=tuple(placements)) if manner or placements else call


def _read(line: str, name: str, source: str, seed: int | None, folder: Path) -> Case:
    op = _operation_name(name)
    if name and op is None:  # whatever its arguments are
        raise Unsupported(f"{brief(name)} is not a supported operation. Use {_SUPPORTED}.")
    tree, text, comment = parse_call(line)
    if op is None:
        raise InvalidCall(f"{brief(line)} is not one call. Write it like {EXAMPLE}")
    positional, keywords = [value_of(node) for node in tree.args], {}
    for keyword in tree.keywords:
        if keyword.arg in keywords:
            raise InvalidCall(f"{keyword.arg} is given twice. Keep one.")
        keywords[keyword.arg or "**"] = value_of(keyword.value)
    if spelling := TORCH_SPELLINGS.get(name if OPERATIONS[op].modules else OPERATIONS[op].spelled):
        call = bind_torch(spelling, named_arguments(spelling, positional, keywords))
    else:
        call = bind(op, positional, keywords)
    settings = _settings(comment) if comment else {}
    if seed is not None:
        settings["seed"] = seed
    variation = Variation(**{key: settings[key] for key in Variation._fields if key in settings})
    return make_case(_in_its_manner(call, settings), variation, source, text, folder)


def read_line(line: str, source: str = "--case", seed: int | None = None, folder: Path = Path()) -> Case:
    """Always gives a case: one that cannot run carries the reason. `seed` overrides the line's own."""
    line = line.strip().encode("utf-8", "replace").decode().replace("\r", " ").replace("\n", " ")
    name = match[1] if (match := _NAME.match(line)) else ""
    try:
        return _read(line, name, source, seed, folder)
    except Unsupported as error:
        status, message = "skipped", str(error)
    except InvalidCall as error:
        status, message = "invalid_config", str(error)
    except (ValueError, RecursionError, MemoryError):  # the parser's own limits
        status, message = "invalid_config", f"the line is too deeply nested or too odd to read. Write it like {EXAMPLE}"
    return rejected_case(_operation_name(name) or name, line, source, status, f"{source}: {message}")


def read_stored_line(case_id: str, config: str, source: str) -> Case:
    """The case that a run's folder lists under `case_id`."""
    case = read_line(config, source)
    if case.id == case_id:
        return case
    if case.call is not None and not case.saved:  # format 1 ignored strides, and settings that it did not know
        packed = make_case(case.call.made(**case.call.manner._field_defaults), case.variation, source)
        if packed.id == case_id:
            return packed._replace(config=config)
    reason = case.rejection.message if case.rejection else f"its tensors in {case.variation.values} have changed."
    raise UsageError(f"Case {case_id} is no longer what the run had: {reason}")


def read_lines(text: str, file: str, seed: int | None = None) -> Iterator[Case]:
    if (header := re.match(rf"{CAPTURE_HEADER}([0-9]{{1,9}})", text)) and int(header[1]) > CAPTURE_FORMAT:
        raise UsageError(f"{file} has format {header[1]}, from a later zeroulp. Upgrade to read it.")
    folder = Path(file).parent
    for number, line in enumerate(text.split("\n"), start=1):
        if (line := line.strip()) and not line.startswith("#"):
            yield read_line(line, f"{file}:{number}", seed, folder)
