"""Fills the local variables that have no initialiser with poison, so that a result which depends on one shows."""

import re
from collections.abc import Iterator, Sequence

from harness.devices.user.declarations import CLASS_KEYS, outline, start_of_statement
from harness.devices.user.tokens import BRACKETS, Token, closing, closing_angle, quoted

# A statement with one of these before its first declarator is no declaration, or not of a thread's own variable.
_OTHER_STATEMENTS = {"if", "else", "for", "while", "do", "switch", "case", "default", "goto", "return", "throw"}
_OTHER_STATEMENTS |= {"delete", "typedef", "using", "static", "extern", "__shared__", "constexpr", "namespace"}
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
            elif text in ("::", "*", "&", "[") or (tokens[end].is_name and text not in _OTHER_STATEMENTS):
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


def with_poisoned_locals(tokens: Sequence[Token]) -> list[Token]:
    insertions: dict[int, str] = {}
    for start in _statement_starts(tokens):
        declarators = list(_declarators(tokens, start))
        if not declarators or tokens[declarators[-1][1]].text != ";":
            continue  # such as the list {a * b, c}
        # A declarator runs before the next one's initialiser, but unlike a statement no `case` may jump over it.
        as_declarators = tokens[start - 1].text == "(" or any(name is None for name, _ in declarators)
        for name, end in declarators:
            if name:
                call = f"::host::poison_local({name.text}, {quoted(f'{name.text}, declared at {name.place},')})"
                end = end if as_declarators else declarators[-1][1]
                text = f", *{name.text}_poisoned_ = ({call}, nullptr)" if as_declarators else f"; {call}"
                insertions[end] = insertions.get(end, "") + text
    poisoned = list(tokens)
    for position in sorted(insertions, reverse=True):
        poisoned.insert(position, tokens[position].saying(insertions[position]))
    return poisoned
