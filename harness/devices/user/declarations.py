"""Cuts a file into its declarations, and keeps those that one kernel needs.

Launchers, `main`, bindings and other kernels then cannot keep it from building, on the host or under NVRTC.
This reads C++ only as far as brackets and names go. In doubt it keeps a declaration, and the compiler decides.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from harness.devices.user.tokens import BRACKETS, Token, closing, closing_angle

ATTRIBUTES = {"__attribute__", "__align__", "__builtin_align__", "alignas", "__declspec", "__launch_bounds__"}
_NOT_PARAMETERS = {*ATTRIBUTES, "__maxnreg__", "__cluster_dims__", "decltype", "noexcept", "requires"}
CLASS_KEYS = {"struct", "class", "union", "enum"}
_TYPE_WORDS = {"int", "unsigned", "float", "double", "bool", "char", "void", "long", "const"}
_ON_DEVICE = {"__device__", "__global__", "constexpr", "consteval"}
_KNOWN_NAMESPACES = {"std", "cooperative_groups", "cub", "c10", "at", "torch"}
# Source that was written for NVRTC defines these itself, not always as the C library does.
_STANDARD_TYPES = re.compile(r"u?int(8|16|32|64|ptr)_t|size_t|ptrdiff_t")


def outline(tokens: Sequence[Token], start: int = 0) -> Iterator[int]:
    """The positions of the tokens outside all brackets, attributes and template arguments. An opener counts."""
    position, assigning = start, False
    while position < len(tokens):
        text, following = tokens[position].text, tokens[position + 1].text if position + 1 < len(tokens) else ""
        if text in _NOT_PARAMETERS and following == "(":
            position = closing(tokens, position + 1)
        elif text == "[" and following == "[":
            position = closing(tokens, position)
        elif text == "operator":
            yield position
            position += 2 if following == "(" else 1
            while position + 1 < len(tokens) and tokens[position + 1].text not in ("(", ";"):
                position += 1
        elif text == "<" and not assigning:
            position = closing_angle(tokens, position)
        elif not text.startswith("#"):
            yield position
            assigning |= text == "="
            position = closing(tokens, position) if text in BRACKETS else position
        position += 1


@dataclass
class Declaration:
    tokens: list[Token]  # of a namespace, only its opening
    members: list["Declaration"] | None = None  # of a namespace or an extern "C" block
    words: list[str] = field(init=False)  # the outline

    def __post_init__(self) -> None:
        self.words = [self.tokens[p].text for p in outline(self.tokens)] if self.members is None else []

    @cached_property
    def head(self) -> list[str]:
        """The words up to the name."""
        ends = (i for i, word in enumerate(self.words) if word in ("(", "[", "{", "=", ":", ";", ","))
        return self.words[: next(ends, len(self.words))]

    @cached_property
    def is_function(self) -> bool:
        if self.words[len(self.head) : len(self.head) + 1] != ["("] or {"typedef", "using"} & set(self.head):
            return False
        return self.head[-1:] != ["static_assert"]

    @property
    def is_host_function(self) -> bool:
        return self.is_function and not _ON_DEVICE & set(self.words)

    @property
    def is_class(self) -> bool:
        return bool(CLASS_KEYS & set(self.head)) and not self.is_function and "{" in self.words

    @cached_property
    def mentions(self) -> set[str]:
        pairs = pairwise([Token("", "", 0), *self.tokens])
        return {token.text for before, token in pairs if token.is_name and before.text not in (".", "->")}

    @cached_property
    def names(self) -> set[str]:
        """What it declares. A member that is defined outside its class goes by the class's name too."""
        if self.is_function:
            return {self.head[-1], self.head[-3]} if self.head[-2:-1] == ["::"] else set(self.head[-1:])
        if self.head[:1] == ["static_assert"]:
            return set()
        names = {
            a for a, b in pairwise(self.words) if b in ("[", "{", "=", ":", ";", ",", "final") and a.isidentifier()
        }
        if "=" in self.words and "," not in self.words:
            names = set(self.head[-1:]) | set(self.head[-3:-2] if self.head[-2:-1] == ["::"] else ())
        if "enum" in self.head or ("typedef" in self.head and "(" in self.words):
            names |= {a.text for a, b in pairwise(self.tokens) if a.is_name and b.text in (",", "=", "}", ")")}
        return names - CLASS_KEYS - _TYPE_WORDS

    def parameters(self) -> list[list[Token]]:
        opening = next(position for position in outline(self.tokens) if self.tokens[position].text == "(")
        return parted_at_commas(self.tokens[opening + 1 : closing(self.tokens, opening)])

    def parameter_names(self) -> list[str]:
        """Empty where a parameter has none."""
        names = []
        for parameter in self.parameters():
            words = [w for w in Declaration(parameter).head if w not in ("const", "__restrict__", "__restrict")]
            is_named = len(words) > 1 and words[-1].isidentifier() and words[-1] not in _TYPE_WORDS
            names.append(words[-1] if is_named else "")
        return names


def start_of_statement(tokens: Sequence[Token], position: int) -> int:
    while position and tokens[position - 1].text not in (";", "{", "}", ":"):
        position -= 1
    return position


def parted_at_commas(tokens: Sequence[Token]) -> list[list[Token]]:
    commas = [position for position in outline(tokens) if tokens[position].text == ","]
    return [list(tokens[after + 1 : end]) for after, end in pairwise([-1, *commas, len(tokens)])]


def _end_of_declaration(tokens: Sequence[Token], start: int) -> int:
    """The position after it."""
    has_parameters = assigning = initialising = False
    for position in outline(tokens, start):
        text = tokens[position].text
        if text == ";":
            return position + 1
        assigning |= text == "=" and not has_parameters
        has_parameters |= text == "("
        initialising |= text == ":" and has_parameters
        initialises_member = initialising and tokens[position - 1].text not in (")", "}")
        if text == "{" and has_parameters and not assigning and not initialises_member:
            return closing(tokens, position) + 1
    return len(tokens)


def _scope_opening(tokens: Sequence[Token], start: int) -> int | None:
    """The position of the `{`, if a namespace or an extern "C" block starts here."""
    texts = [token.text for token in tokens[start : start + 24]]
    if texts[0] == "extern" and texts[2:3] == ["{"]:
        return start + 2
    if "namespace" in texts[:2] and texts[0] != "using" and "{" in texts and ";" not in texts[: texts.index("{")]:
        return start + texts.index("{")
    return None


def _end_of_unknown_macro(tokens: Sequence[Token], start: int) -> int | None:
    """A macro from an empty header may stand alone, with no semicolon to part it from the next declaration."""
    if not re.fullmatch(r"[A-Z0-9]+(_[A-Z0-9]+)+", tokens[start].text) or start + 1 == len(tokens):
        return None
    end = closing(tokens, start + 1) + 1 if tokens[start + 1].text == "(" else start + 1
    stands_alone = end == len(tokens) or (tokens[end].is_name and tokens[end].line > tokens[end - 1].line)
    return end if stands_alone and (end > start + 1 or end == len(tokens) or tokens[end].text == "template") else None


def split(tokens: Sequence[Token]) -> list[Declaration]:
    declarations, start = [], 0
    while start < len(tokens):
        if tokens[start].text.startswith("#"):
            end = start + 1
            if re.match(r"#\s*pragma\s+pack", tokens[start].text):
                declarations.append(Declaration([tokens[start]]))
        elif (opening := _scope_opening(tokens, start)) is not None:
            end = closing(tokens, opening) + 1
            declarations.append(Declaration(list(tokens[start : opening + 1]), split(tokens[opening + 1 : end - 1])))
        elif after_macro := _end_of_unknown_macro(tokens, start):
            end = after_macro
        else:
            is_label = tokens[start].text in ("public", "protected", "private")
            end = start + 2 if is_label else _end_of_declaration(tokens, start)
            declarations.append(Declaration(list(tokens[start:end])))
        start = end
    return declarations


def leaves(declarations: Sequence[Declaration], scope: str = "") -> Iterator[tuple[str, Declaration]]:
    """Each one with its namespace, as `a::b::`."""
    for declaration in declarations:
        if declaration.members is None:
            yield scope, declaration
        else:
            names = (
                t.text for t in declaration.tokens if t.is_name and t.text not in ("inline", "namespace", "extern")
            )
            yield from leaves(declaration.members, scope + "".join(f"{name}::" for name in names))


def _without_host_members(declaration: Declaration) -> Declaration:
    if not declaration.is_class or "enum" in declaration.head:
        return declaration
    tokens = declaration.tokens
    opening = next(position for position in outline(tokens) if tokens[position].text == "{")
    end = closing(tokens, opening)
    kept = [
        token
        for member in split(tokens[opening + 1 : end])
        if not (member.is_host_function and member.tokens[-1].text == "}")
        for token in _without_host_members(member).tokens
    ]
    return Declaration([*tokens[: opening + 1], *kept, *tokens[end:]])


def _joined(declarations: Sequence[Declaration], kept: dict[int, Declaration]) -> Iterator[Token]:
    for declaration in declarations:
        if declaration.members is not None:
            inner = [*declaration.tokens, *_joined(declaration.members, kept)]
            yield from [*inner, inner[-1]._replace(text="}")]
        elif id(declaration) in kept:
            yield from kept[id(declaration)].tokens


class Catalogue:
    """A file's declarations by name, so that a file of many kernels is not searched anew for each."""

    def __init__(self, declarations: Sequence[Declaration]) -> None:
        self.declarations = declarations
        left = [
            d
            for _, d in leaves(declarations)
            if not d.is_host_function and not any(map(_STANDARD_TYPES.fullmatch, d.names))
        ]
        self._types = {name for d in left if d.is_class or {"typedef", "using"} & set(d.head) for name in d.names}
        self._namespaces = _KNOWN_NAMESPACES | {name for scope, _ in leaves(declarations) for name in scope.split("::")}
        self._nameless: list[Declaration] = []
        self._by_name: dict[str, list[Declaration]] = {}
        for declaration in left:
            if not declaration.words or "operator" in declaration.head or _is_using_namespace(declaration):
                self._nameless.append(declaration)
            else:
                for name in declaration.names:
                    self._by_name.setdefault(name, []).append(declaration)

    def _serves(self, nameless: Declaration, wanted: set[str]) -> bool:
        if _is_using_namespace(nameless):
            return nameless.head[-1] in self._namespaces
        if "operator" in nameless.head:  # no name leads to it, but its operands' types must be there
            signature = nameless.tokens[: next(p for p, t in enumerate(nameless.tokens) if t.text in "{;")]
            return {token.text for token in signature} & self._types <= wanted
        return True

    def needed_by(self, wanted: set[str]) -> list[Token]:
        """The text of the declarations that the names lead to, in their order and their namespaces."""
        kept: dict[int, Declaration] = {}
        while True:
            needed = [d for name in wanted for d in self._by_name.get(name, ())]
            needed += [d for d in self._nameless if self._serves(d, wanted)]
            found = {id(d): _without_host_members(d) for d in needed if id(d) not in kept}
            if not found:
                return list(_joined(self.declarations, kept))
            kept |= found
            wanted = wanted.union(*(d.mentions for d in found.values()))


def _is_using_namespace(declaration: Declaration) -> bool:
    return declaration.head[:2] == ["using", "namespace"]
