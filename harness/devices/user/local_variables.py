"""Fills the local variables that have no initialiser with poison, so that a result which depends on one shows."""

import re
from collections.abc import Iterator, Sequence

from harness.devices.user.declarations import CLASS_KEYS, leaves, outline, split, start_of_statement
from harness.devices.user.tokens import BRACKETS, Token, closing, closing_angle, quoted

# A statement with one of these before its first declarator is no declaration, or not of a thread's own variable.
_CONTROL = {"if", "else", "for", "while", "do", "switch", "case", "default", "goto", "return", "throw", "delete"}
_NOT_LOCAL = {"typedef", "using", "static", "extern", "__shared__", "constexpr", "namespace", "friend"}
_DECLARATOR = re.compile(r"(?:[\w$]+ |:: |[*&] )*?([\w$]+) (?:\[ )*")


def _holds_statements(tokens: Sequence[Token], enclosing: int, brace: int) -> bool:
    """False for the braces of a class or a namespace, whose variables are not local."""
    start = brace
    while start > enclosing + 1 and tokens[start - 1].text not in (";", "{", "}"):
        start -= 1
    head = tokens[start:brace]
    words = {head[position].text for position in outline(head)}
    return "(" in words or not words & {*CLASS_KEYS, "namespace", "extern"}


def _statement_starts(tokens: Sequence[Token]) -> Iterator[int]:
    brackets = [(-1, False)]  # each open one's position, and whether it holds statements
    for position, token in enumerate(tokens[:-1]):
        if token.text in BRACKETS:
            brackets.append((position, token.text == "{" and _holds_statements(tokens, brackets[-1][0], position)))
        elif token.text in BRACKETS.values():
            brackets.pop()
        ends_label = token.text == ":" and tokens[start_of_statement(tokens, position)].text in ("case", "default")
        opens_loop = token.text == "(" and tokens[position - 1].text == "for"
        if opens_loop or (brackets[-1][1] and (token.text in ("{", "}", ";") or ends_label)):
            yield position + 1


def _end_of_initialiser(tokens: Sequence[Token], position: int) -> int:
    while tokens[position].text not in (",", ";", *BRACKETS.values()):
        if tokens[position].text in BRACKETS:
            position = closing(tokens, position)
        elif tokens[position].text == "<":
            position = closing_angle(tokens, position)
        position += 1
    return position


def _declarators(tokens: Sequence[Token], start: int) -> Iterator[tuple[Token | None, int]]:
    """Of the declaration at `start`, if it is one: each name, or None if it is initialised, and where it ends."""
    is_first = True
    while is_first or tokens[start - 1].text == ",":
        head: list[Token] = []
        for end in outline(tokens, start):
            text = tokens[end].text
            if tokens[end - 1].text == "<":
                return  # a shift or a comparison, which the outline passes over
            if text == "{" and any(token.text in CLASS_KEYS for token in head):
                head = [tokens[end]._replace(text="type")]  # as in `union { ... } bits;`
            elif text in ("::", "*", "&", "[") or (tokens[end].is_name and text not in _CONTROL | _NOT_LOCAL):
                head.append(tokens[end])
            else:
                break
        if not _DECLARATOR.fullmatch("".join(f"{token.text} " for token in head)) or text not in "=({,;":
            return
        *before, name = [token for token in head if token.text != "["]
        has_type = any(token.is_name for token in before) or tokens[start].text == "decltype"
        if (is_first and not has_type) or (before and before[-1].text in ("::", *CLASS_KEYS)):
            return
        start = _end_of_initialiser(tokens, end) + 1
        yield name if text in ",;" else None, start - 1
        is_first = False


def _poisoning(name: Token, scope: str = "") -> str:
    return f"::host::poison_local({scope}{name.text}, {quoted(f'{name.text}, declared at {name.place},')})"


def _unset_members(tokens: Sequence[Token]) -> Iterator[tuple[Token, str]]:
    """The brace of each constructor that takes arguments, and the poison for the members that its list leaves out."""
    for kind in (d for _, d in leaves(split(tokens)) if d.is_class and not {"union", "enum"} & set(d.head)):
        opening = next(position for position in outline(kind.tokens) if kind.tokens[position].text == "{")
        members = split(kind.tokens[opening + 1 : closing(kind.tokens, opening)])
        fields = [name for m in members if m.words[-1:] == [";"] for name, _ in _declarators(m.tokens, 0) if name]
        for member in members:
            name = "".join(member.head[-1:])
            is_constructor = member.is_function and name in kind.names and member.words[-1] == "{"
            if is_constructor and any(member.parameters()) and member.words.count(name) == 1:  # or it delegates
                listed = member.words[len(member.head) :]
                calls = (f"{_poisoning(field, 'this->')}; " for field in fields if field.text not in listed)
                yield member.tokens[max(outline(member.tokens))], "".join(calls)


def with_poisoned_locals(tokens: Sequence[Token]) -> list[Token]:
    bodies = {id(brace): text for brace, text in _unset_members(tokens)}
    insertions = {position + 1: bodies[id(token)] for position, token in enumerate(tokens) if id(token) in bodies}
    for start in _statement_starts(tokens):
        declarators = list(_declarators(tokens, start))
        if not declarators or tokens[declarators[-1][1]].text != ";":
            continue  # such as the list {a * b, c}
        # A declarator runs before the next one's initialiser, but unlike a statement no `case` may jump over it.
        as_declarators = tokens[start - 1].text == "(" or any(name is None for name, _ in declarators)
        for name, end in declarators:
            if name:
                call = _poisoning(name)
                end = end if as_declarators else declarators[-1][1]
                text = f", *{name.text}_poisoned_ = ({call}, nullptr)" if as_declarators else f"; {call}"
                insertions[end] = insertions.get(end, "") + text
    poisoned = list(tokens)
    for position in sorted(insertions, reverse=True):
        poisoned.insert(position, tokens[position].saying(insertions[position]))
    return poisoned
