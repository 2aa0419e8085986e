"""The errors that users are meant to read. Anything else that escapes is a fault of ours."""

import difflib
from collections.abc import Iterable


class ZeroulpError(Exception):
    """Base of every error whose message names the cause and the remedy."""


class UsageError(ZeroulpError):
    """A file, an option or the machine's set-up keeps the command from starting or going on."""


class InvalidCall(ZeroulpError, ValueError):
    """A call breaks its operation's contract, or a config line does not parse."""


class Unsupported(ZeroulpError):
    """A well-formed call that this side has no implementation for. A module raises it to decline a call."""


class MissingFunction(Unsupported):
    """A module has no function for the operation at all."""


class NoCounterpart(ZeroulpError):
    """The call cannot be put to this side faithfully."""


class MalformedOutput(ZeroulpError):
    """What came back is not a tensor of the shape that PyTorch gives."""


class LaunchError(ZeroulpError, RuntimeError):
    """A kernel could not be launched, or its threads broke CUDA's rules."""


class RankError(ZeroulpError, RuntimeError):
    """Another rank died, went silent or disagrees about the call."""


def error_text(error: BaseException, limit: int = 600) -> str:
    text = " ".join(str(error).split())
    text = text if isinstance(error, ZeroulpError) else f"{type(error).__name__}: {text}"
    return text if len(text) <= limit else text[: limit - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def one_of(choices: Iterable[object], conjunction: str = "or") -> str:
    """`a, b or c`."""
    *most, last = (str(choice) for choice in choices)
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def suggest(found: object, choices: Iterable[str]) -> str:
    """The sentence that follows a rejected word: the nearest choice, then all of them."""
    choices = list(choices)
    near = difflib.get_close_matches(str(found).lower(), choices, n=1, cutoff=0.7)
    return (f"Did you mean {near[0]}? " if near else "") + f"Use {one_of(choices)}."


def brief(value: object, limit: int = 60) -> str:
    """A value as a message quotes it, cut short."""
    text = f'"{value}"' if isinstance(value, str) else repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."
