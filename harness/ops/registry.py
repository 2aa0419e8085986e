"""The operations of ops.yaml."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from harness.errors import InvalidCall, Unsupported, brief, suggest
from harness.ops.arguments import CHECKS
from harness.ops.signature import Signature

REQUIRED = object()


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str
    default: Any = REQUIRED
    role: str | None = None
    aliases: Sequence[str] = ()
    indexes: str = ""
    stays: bool = False


class Spelling(NamedTuple):
    """One of PyTorch's functions for an operation."""

    op: str
    name: str  # dotted
    parameters: Mapping[str, Any]  # in positional order, each with its default or REQUIRED


@dataclass(frozen=True)
class Operation:
    name: str
    family: str
    signature: Signature
    modules: Sequence[str]
    arguments: Mapping[str, Argument]
    keywords: Mapping[str, str]  # every accepted keyword, aliases too, to its argument
    roles: Mapping[str, str]  # each tensor's role to its argument
    torch: Sequence[Spelling]
    gradients: str
    sweep: Mapping[str, Sequence[str]]
    operators: Sequence[str]

    def __reduce__(self) -> tuple[Any, ...]:
        return operation, (self.name,)  # every case that goes to a worker points here

    @property
    def spelled(self) -> str:
        """Its dotted name in a case's line."""
        return f"{self.modules[0]}.{self.name}" if self.modules else self.torch[0].name

    def role_of(self, keyword: str) -> str:
        """Of the tensor that goes by this keyword. Nothing for any other."""
        return (keyword in self.keywords and self.arguments[self.keywords[keyword]].role) or ""

    def check_arguments(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Every argument by its own name, checked, with defaults filled in and noise left out."""
        if len(positional) > len(self.arguments):
            raise InvalidCall(
                f"{self.name} takes at most {len(self.arguments)} arguments "
                f"({', '.join(self.arguments)}), but got {len(positional)}."
            )
        given = dict(zip(self.arguments, positional, strict=False))
        for keyword, value in keywords.items():
            name = self.keywords.get(keyword)
            if name is None:
                raise InvalidCall(f"{self.name} has no argument {brief(keyword)}. {suggest(keyword, self.arguments)}")
            if name in given:
                raise InvalidCall(f"{name} is given twice. Keep one.")
            given[name] = value
        checked = {}
        for name, argument in self.arguments.items():
            if argument.kind == "ignored":
                continue
            value = given.get(name, argument.default)
            if value is REQUIRED:
                example = ', a tensor such as Tensor([4, 3],"float32")' if argument.role else ""
                raise InvalidCall(f"{self.name} needs {name}{example}.")
            checked[name] = value if value is argument.default else CHECKS[argument.kind](name, value)
        return checked


def _read_spelling(op: str, text: str) -> Spelling:
    tree = ast.parse(text, mode="eval").body
    assert isinstance(tree, ast.Call)
    parameters = dict.fromkeys(map(ast.unparse, tree.args), REQUIRED)
    parameters |= {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in tree.keywords}
    return Spelling(op, ast.unparse(tree.func), parameters)


def _read_operation(name: str, entry: dict[str, Any]) -> Operation:
    arguments = {key: Argument(key, **fields) for key, fields in entry["arguments"].items()}
    roles = {key: argument.role for key, argument in arguments.items() if argument.role}
    return Operation(
        name=name,
        family=entry["family"],
        signature=Signature.read(entry["signature"], roles, entry.get("along", "")),
        modules=entry.get("modules", ()),
        arguments=arguments,
        keywords={word: key for key, argument in arguments.items() for word in (key, *argument.aliases)},
        roles={role: key for key, role in roles.items()},
        torch=[_read_spelling(name, text) for text in entry.get("torch", ())],
        gradients=entry.get("gradients", "input"),
        sweep=entry.get("sweep", {}),
        operators=entry.get("operators", ()),
    )


OPERATIONS = {
    name: _read_operation(name, entry)
    for name, entry in yaml.safe_load(Path(__file__).with_name("ops.yaml").read_text("utf-8")).items()
}
TORCH_SPELLINGS = {spelling.name: spelling for entry in OPERATIONS.values() for spelling in entry.torch}


def operation(name: str) -> Operation:
    if name not in OPERATIONS:
        raise Unsupported(f"{brief(name)} is not a supported operation. {suggest(name, OPERATIONS)}")
    return OPERATIONS[name]
