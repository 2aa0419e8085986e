"""The model of a sweep file. Its JSON Schema, sweep.schema.json, is generated from it."""

from collections.abc import Callable
from functools import cache
from itertools import takewhile
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from harness.cases.case import FAMILIES, MAX_LOSS_SCALE, RANK_FORMS
from harness.cases.saved import SUFFIXES, is_tensor_file
from harness.cases.yaml_tree import Document
from harness.errors import brief, suggest
from harness.ops import OPERATIONS
from harness.ops.arguments import BATCH_REDUCTIONS, REDUCTIONS
from harness.ops.dtypes import FLOATS, INDICES, canonical
from harness.ops.manner import GRADIENTS, LAYOUTS, USAGES

Key = tuple[Any, str | tuple[str, ...]]  # its type, and the words for what it takes


def _word(choices: tuple[str, ...], normalise: Callable[[str], str] = str.lower) -> Any:
    return Annotated[Literal[choices], BeforeValidator(lambda v: normalise(v) if isinstance(v, str) else v)]


def _choice(words: tuple[str, ...]) -> Key:
    return _word(words, canonical), words


def _family_or_file(text: Any) -> Any:
    return text.lower() if isinstance(text, str) and not is_tensor_file(text) else text


_Api: Any = _word(tuple(OPERATIONS), canonical)
_Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]
_Count = Annotated[int, Field(ge=0, lt=2**63)]
_File = Annotated[str, Field(pattern=rf"\.({'|'.join(suffix[1:] for suffix in SUFFIXES)})$")]
_Values: Any = Annotated[Literal[FAMILIES] | _File, BeforeValidator(_family_or_file)]

# An argument's key, by its kind in ops.yaml. Where operations share a key, the later kind here takes in the earlier.
_KINDS: dict[str, Key] = {
    "tensor": (bool, "true or false"),
    "flag": (bool, "true or false"),
    "integer": (_Whole, "a whole number, such as 0 or -100"),
    "axis": (_Whole, "a whole number, such as -1"),
    "axes": (_Whole | list[_Whole] | None, "a whole number, such as -1; for a reduction also a list, or null for all"),
    "shape": (_Count | list[_Count], "a size, or a list of sizes"),
    "fraction": (Annotated[float, Field(ge=0, le=1)], "a number from 0 to 1"),
    "number": (Annotated[float, Field(allow_inf_nan=False)], "a number"),
    "number_or_none": (Annotated[float, Field(allow_inf_nan=False)] | None, "a number, or null for PyTorch's default"),
    "reduction": _choice(REDUCTIONS),
    "batch_reduction": _choice(BATCH_REDUCTIONS),
    "dtype": _choice((*FLOATS, "same")),
}
_COMMON: dict[str, Key] = {
    "api": (_Api, tuple(OPERATIONS)),
    "shape": (list[_Count], "a list of sizes, such as [4, 3]"),
    "dtype": (_word((*FLOATS, *INDICES), canonical), FLOATS),
    "values": (_Values, (*FAMILIES, "a file of tensors")),
    "seed": (_Count, "a whole number from 0 up"),
    "loss_scale": (Annotated[int, Field(ge=1, le=MAX_LOSS_SCALE)], f"a whole number from 1 to {MAX_LOSS_SCALE}"),
    "layout": _choice(LAYOUTS),
    "usage": _choice(USAGES),
    "gradients": _choice((*GRADIENTS, "none")),
}
_RANK_KEYS: dict[str, Key] = {
    "nranks": (Annotated[int, Field(ge=1)], "a whole number from 1 up"),
    "rank": (_Count, "a whole number from 0 up"),
    "ring_id": (_Count, "a whole number from 0 up"),
    "ranks": _choice(RANK_FORMS),
}
# A matrix's loops nest in this order, with any other key inside them, whatever the order in the file.
_NESTING = (
    *("api", "shape", "dtype", "out_dtype", "axis", "label", "label_dtype", "soft_label", "weight", "ignore_index"),
    *("reduction", "label_smoothing", "use_softmax", "numeric_stable_mode", "return_softmax", "nranks", "rank"),
    *("ring_id", "ranks", "values", "seed"),
)


@cache
def keys_of(api: str) -> dict[str, Key]:
    """The keys that mean something for an operation."""
    operation, keys = OPERATIONS[api], dict(_COMMON)
    for name, argument in operation.arguments.items():
        if argument.kind == "dtype":
            keys["out_dtype"] = _KINDS["dtype"]
        elif argument.kind != "ignored" and (argument.role is None or argument.default is None):
            keys |= dict.fromkeys([name] if argument.role else [name, *argument.aliases], _KINDS[argument.kind])
    keys |= {name.lstrip("*"): (_Count, "a size, such as 7") for name in operation.signature.other_names}
    if "nranks" in keys:
        keys |= _RANK_KEYS
    return keys | {key: _choice(tuple(words)) for key, words in operation.sweep.items()}


def _all_keys() -> dict[str, Key]:
    ranks = {words: rank for rank, (_, words) in enumerate(_KINDS.values())}
    pairs = [pair for api in OPERATIONS for pair in keys_of(api).items()]
    keys = dict(sorted(pairs, key=lambda pair: ranks.get(pair[1][1], 0)))
    return {key: keys[key] for key in [*_NESTING, *dict(pairs)]}


KEYS = _all_keys()
_STRICT = ConfigDict(extra="forbid", frozen=True)


def _as_list(key: str) -> BeforeValidator:
    def wrap(value: Any) -> Any:
        one_shape = key == "shape" and isinstance(value, list) and value and not any(isinstance(v, list) for v in value)
        return [value] if one_shape or not isinstance(value, list) else value

    kind: Any = KEYS[key][0]
    return BeforeValidator(wrap, json_schema_input_type=list[kind] | kind)


_entry_fields: dict[str, Any] = {key: (kind, None) for key, (kind, _) in KEYS.items()}
Entry: Any = create_model("Entry", __config__=_STRICT, **_entry_fields)
_Entries = Annotated[list[Entry], BeforeValidator(lambda entries: [] if entries is None else entries)]

_matrix_fields: dict[str, Any] = {
    key: (Annotated[list[kind], Field(min_length=1), _as_list(key)], None)  # type: ignore[valid-type]
    for key, (kind, _) in KEYS.items()
}
# GitHub Actions keeps these two inside the matrix, so they are welcome there too.
Matrix: Any = create_model(
    "Matrix", __config__=_STRICT, include=(_Entries, []), exclude=(_Entries, []), **_matrix_fields
)


class Sweep(BaseModel):
    """A zeroulp sweep: every combination of the matrix, less `exclude`, plus `include`."""

    model_config = _STRICT

    format: Annotated[int, Field(ge=1, le=1)] = 1
    name: str = ""
    api: _Api = "cross_entropy"
    seed: _Count = 0
    diagnosis: Literal["full", "quick"] = "full"
    matrix: Matrix = Matrix()
    exclude: _Entries = []
    include: _Entries = []


_EXPECTED = {
    **{key: words for key, (_, words) in KEYS.items()},
    "format": "1, the only format that this release reads",
    "name": "a word",
    "diagnosis": ("full", "quick"),
    "matrix": "a mapping from keys to lists of values",
    "include": "a list of mappings, such as - {shape: [4, 3]}",
    "exclude": "a list of mappings, such as - {dtype: float16}",
}


def _complaint(problem: Any) -> str:
    path, found = problem["loc"], problem["input"]
    keys = [part for part in path if isinstance(part, str)]
    if problem["type"] == "extra_forbidden":
        model = Sweep if len(keys) == 1 else Matrix if keys[-2] == "matrix" else Entry
        hint = " It belongs under matrix." if model is Sweep and keys[-1] in KEYS else ""
        return f"{brief(keys[-1])} is not a key here.{hint} {suggest(keys[-1], model.model_fields)}"
    if not keys:
        return f"found {brief(found)}, not a sweep. Use a mapping with the keys api and matrix."
    if problem["type"] == "too_short":
        return "the list is empty, which leaves no case. Give it a value, or remove the key."
    expected = _EXPECTED[keys[-1]]
    remedy = f"Use {expected}." if isinstance(expected, str) else suggest(found, expected)
    return f"{'an empty value' if found is None else brief(found)} is not a valid {keys[-1]}. {remedy}"


def validate(document: Document) -> Sweep:
    try:
        return Sweep.model_validate(document.data)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] != "extra_forbidden":  # the path of a union's error goes on with the names of its types
            problem["loc"] = tuple(takewhile(lambda part: isinstance(part, int) or part in _EXPECTED, problem["loc"]))
        raise document.error(problem["loc"], _complaint(problem)) from None


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Sweep.model_json_schema()}
