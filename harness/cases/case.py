"""A case: a call, and a seed or a file for its values. Nothing else decides its id or its inputs."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from harness.cases.saved import SUFFIXES, Saved, digest_of, examine, is_tensor_file
from harness.errors import InvalidCall, brief, one_of, suggest
from harness.ops import OPERATIONS, Call, Inputs
from harness.ops.infer import family_of
from harness.ops.manner import GRADIENTS, LAYOUTS, PLAIN, UPSTREAM, USAGES
from harness.ops.registry import REQUIRED

FAMILIES = tuple(dict.fromkeys(values for op in OPERATIONS for values in family_of(op).VALUES))
MAX_LOSS_SCALE = 2**24
RANK_FORMS = ("threads", "processes")
_BARE_WORD = re.compile(r"[\w./+-]+", re.ASCII)


class Variation(NamedTuple):
    """Where a case's values come from, and how its ranks run. A config line carries it in a trailing comment."""

    values: str = "normal"  # a family, or the path of a file of tensors
    seed: int = 0
    ranks: str = "threads"
    loss_scale: int = 1  # multiplies the upstream gradient, as in mixed-precision training

    @property
    def comment(self) -> str:
        return _comment(_changed(self))


class Rejection(NamedTuple):
    status: str  # invalid_config or skipped
    message: str


class Case(NamedTuple):
    id: str
    api: str
    config: str  # a config line that gives this case again
    source: str  # file and line
    call: Call | None  # None if the case was rejected before it could be bound
    variation: Variation = Variation()
    rejection: Rejection | None = None
    saved: Saved | None = None
    former_id: str = ""  # of a line with strides, in format 1, which ignored them
    required: bool = True  # the user listed it, so a module that lacks its operation fails it
    quick: bool = False  # a small residual may be explained by the same call at a small shape


def _changed(record: Any) -> dict[str, Any]:
    return {key: value for key, value in record._asdict().items() if value != record._field_defaults[key]}


def _comment(settings: dict[str, Any]) -> str:
    words = {key: v if _BARE_WORD.fullmatch(str(v)) else json.dumps(v) for key, v in settings.items()}
    return "  # " + " ".join(f"{key}={word}" for key, word in words.items()) if words else ""


def _manner_settings(call: Call) -> dict[str, Any]:
    if call.manner == PLAIN:
        return {}
    settings = _changed(call.manner._replace(placements=()))
    if upstream := dict(call.manner.placements).get(UPSTREAM):
        settings["upstream_strides"] = "x".join(map(str, upstream.strides))
    return settings


def literal(value: Any) -> str:
    if isinstance(value, tuple):
        return repr(list(value))
    return f'"{value}"' if isinstance(value, str) else repr(value)


def call_text(call: Call, spell: Callable[[Any], str] = literal) -> str:
    """The call in its operation's signature, with defaults left out. Ids rest on this text, so it may never change."""
    operation, placements = call.operation, dict(call.manner.placements)
    parts: list[str] = []
    for role, spec in call.tensors.items():
        text, name = repr(spec), operation.roles[role]
        if placement := placements.get(role):
            offset = f",offset={placement.offset}" if placement.offset else ""
            text = f"{text[:-1]},is_contiguous=False,strides={list(placement.strides)}{offset})"
        by_position = operation.arguments[name].default is REQUIRED and list(operation.arguments)[len(parts)] == name
        parts.append(text if by_position else f"{name}={text}")
    parts += [f"{name}={spell(value)}" for name, value in call.options.items()]
    return f"{operation.spelled}({', '.join(parts)}, )"


def config_line(call: Call, variation: Variation = Variation(), text: str | None = None) -> str:  # noqa: B008
    return (text or call_text(call)) + _comment(_changed(variation) | _manner_settings(call))


def _identify(text: str) -> str:
    # The letter keeps a spreadsheet from reading an id as a number.
    return "c" + hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=8).hexdigest()[1:]


def _check_word(key: str, word: str, choices: tuple[str, ...]) -> None:
    if word not in choices:
        raise InvalidCall(f"{key}={brief(word)} is not known. {suggest(word, choices)}")


def checked_manner(call: Call) -> Call:
    """The call with its manner in the shortest form, so that one case has one id."""
    manner = call.manner
    if manner == PLAIN:
        return call
    _check_word("layout", manner.layout, LAYOUTS)
    _check_word("usage", manner.usage, USAGES)
    if manner.gradients not in ("", "none", *GRADIENTS):
        for role in manner.gradients.split("+"):
            _check_word("gradients", role, tuple(dict.fromkeys([*GRADIENTS, *call.differentiable_roles])))
    for role, (strides, offset) in manner.placements:
        if len(strides) != len(call.spec(role).shape) or min(offset, *strides, 0) < 0:
            raise InvalidCall(f"strides={list(strides)} do not fit {call.spec(role)}. Use one from 0 up for each axis.")
    placements = [(role, p) for role, p in manner.placements if not p.is_packed(call.spec(role).shape)]
    spellings = ("", "input", "all", "+".join(call.gradients.values()) or "none")
    gradients = next(word for word in spellings if call.made(gradients=word).gradients == call.gradients)
    return call.made(placements=tuple(sorted(placements)), gradients=gradients)


def check_variation(call: Call, variation: Variation) -> None:
    _check_word("ranks", variation.ranks, RANK_FORMS)
    if not 1 <= variation.loss_scale <= MAX_LOSS_SCALE:
        raise InvalidCall(f"loss_scale={variation.loss_scale} is out of range. Use 1 to {MAX_LOSS_SCALE}.")
    if is_tensor_file(variation.values):
        call.check_values("normal")
    elif variation.values in call.VALUES:
        call.check_values(variation.values)
    else:
        raise InvalidCall(
            f"values={brief(variation.values)} is not a family of {call.op}'s. "
            f"{suggest(variation.values, call.VALUES)} Or name a {one_of(SUFFIXES)} file."
        )


def _checked_file(call: Call, path: Path) -> Saved:
    saved, specs = examine(call.operation, path)
    for role, spec in specs.items():
        wanted = call.spec(role) if role == UPSTREAM else call.tensors.get(role)
        if spec != wanted:
            raise InvalidCall(f"the {role} in {saved.path} is {spec}, but the call's is {wanted}. Make them agree.")
    return saved


def make_case(call: Call, variation: Variation, source: str, text: str | None = None, folder: Path = Path()) -> Case:
    """`text` is the call as the user wrote it, which reports repeat. A file of tensors is looked for in `folder`."""
    check_variation(call, variation)
    call = checked_manner(call)
    if is_tensor_file(variation.values):
        saved = _checked_file(call, folder / variation.values)
        case_id = _identify(config_line(call, variation._replace(values=saved.digest)))
        variation = variation._replace(values=str(saved.path))
        return Case(case_id, call.op, config_line(call, variation, text), source, call, variation, saved=saved)
    canonical = config_line(call, variation)
    former_id = _identify(config_line(call.made(placements=()), variation)) if call.manner.placements else ""
    config = config_line(call, variation, text) if text else canonical
    return Case(_identify(canonical), call.op, config, source, call, variation, former_id=former_id)


def given_case(call: Call, inputs: Inputs) -> Case:
    """A case whose values are in memory, and in no file."""
    call = checked_manner(call)
    case_id = _identify(config_line(call, Variation(digest_of(inputs.arrays))))
    return Case(case_id, call.op, config_line(call), "", call, Variation("given"))


def rejected_case(api: str, config: str, source: str, status: str, message: str) -> Case:
    return Case(_identify(config), api, config, source, None, rejection=Rejection(status, message))
