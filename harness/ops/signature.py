"""An operation's signature over named axes, such as `x: [m, k], weight: [n, k] -> [m, n]`. ops.yaml has the rules."""

import ast
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from harness.errors import InvalidCall

Shape: TypeAlias = tuple[int, ...]
Form: TypeAlias = tuple[str, ...]  # a tensor's axes by name. One name may start with *, for any number of axes


class Signature(NamedTuple):
    tensors: Mapping[str, tuple[Form, ...]]  # by role, each with the forms that it may take
    outputs: Mapping[str, tuple[Form, ...]]  # the first receives the upstream gradient
    along: str = ""  # the name whose place among the input's axes the call's arguments choose

    @classmethod
    def read(cls, text: str, roles: Mapping[str, str], along: str) -> "Signature":
        """`roles` are by argument."""
        given, _, results = text.partition("->")
        tensors = {roles[name]: forms for name, forms in _named_forms(given).items()}
        return cls(tensors, _named_forms(results if ":" in results else f"out: {results}"), along)

    def form(self, name: str, form: int = 0) -> Form:
        return (self.tensors.get(name) or self.outputs[name])[form]

    @property
    def other_names(self) -> list[str]:
        """Those that the input lacks. A sweep gives their sizes as keys."""
        names = (name for forms in self.tensors.values() for name in forms[0] if name not in self.form("input"))
        return list(dict.fromkeys(names))

    def placed(self, shape: Shape, along: tuple[int, ...]) -> "Axes":
        """For an input with the name `along` on these axes, and its other name on the rest."""
        rest = tuple(axis for axis in range(len(shape)) if axis not in along)
        return Axes(
            self, {name: along if name.lstrip("*") == self.along else rest for name in self.form("input")}, shape
        )

    def matched(self, shapes: Mapping[str, Shape]) -> "Axes":
        """For tensors whose axes stand in the written order. Raises InvalidCall."""
        numbers, sizes = dict[str, tuple[int, ...]](), list[int]()
        for role in sorted(shapes, key=lambda role: role != "input"):
            for name, own in _sizes_by_name(role, self.form(role), shapes[role]).items():
                if name not in numbers:
                    numbers[name], sizes = tuple(range(len(sizes), len(sizes) + len(own))), [*sizes, *own]
                elif own != (known := tuple(sizes[axis] for axis in numbers[name])):
                    raise InvalidCall(
                        f"{role} has the shape {list(shapes[role])}, but its {name.lstrip('*')} must be {list(known)}."
                    )
        return Axes(self, numbers, tuple(sizes))


class Axes(NamedTuple):
    """One call's axes. The input's are numbered as in its shape, and those of other tensors follow."""

    signature: Signature
    numbers: Mapping[str, tuple[int, ...]]  # by name
    sizes: Shape  # by number

    def of(self, name: str, form: int = 0, keepdim: bool = False) -> tuple[int | None, ...]:
        """Of a tensor or an output. With `keepdim`, None stands for each axis of the input that it lacks."""
        own = [axis for each in self.signature.form(name, form) for axis in self.numbers[each]]
        if keepdim:
            return tuple(axis if axis in own else None for axis in range(len(self.of("input"))))
        return tuple(sorted(own) if self.signature.along else own)

    def shape(self, name: str, form: int = 0, keepdim: bool = False) -> Shape:
        return tuple(1 if axis is None else self.sizes[axis] for axis in self.of(name, form, keepdim))


def _sizes_by_name(role: str, form: Form, shape: Shape) -> dict[str, Shape]:
    spare, has_group = len(shape) - len(form), any(name.startswith("*") for name in form)
    if spare < -1 if has_group else spare:
        raise InvalidCall(f"{role} has the shape {list(shape)}. Use the axes [{', '.join(form)}].")
    sizes = {}
    for name in form:
        count = 1 + spare if name.startswith("*") else 1
        sizes[name], shape = shape[:count], shape[count:]
    return sizes


def _forms(node: ast.expr) -> tuple[Form, ...]:
    if isinstance(node, ast.BinOp):
        return *_forms(node.left), *_forms(node.right)
    assert isinstance(node, ast.List), f"{ast.unparse(node)} is no list of axes"
    return (tuple(map(ast.unparse, node.elts)),)


def _named_forms(text: str) -> dict[str, tuple[Form, ...]]:
    tree = ast.parse(f"{{{text}}}", mode="eval").body
    assert isinstance(tree, ast.Dict)
    return {ast.unparse(key): _forms(value) for key, value in zip(tree.keys, tree.values, strict=True) if key}
