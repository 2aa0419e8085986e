"""What no card builds or launches, and the text that lets the host's compiler measure a kernel against it.

The limits are those of compute capability 9.0 in the CUDA C++ Programming Guide. No card has larger ones.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.devices.user.declarations import Declaration, leaves, outline, parted_at_commas, split
from harness.devices.user.tokens import Token, closing

MAX_SHARED_BYTES = 227 * 1024  # static and dynamic together


class Memory(NamedTuple):
    limit: int
    words: str
    remedy: str

    def excess(self, size: int) -> list[str]:
        message = f"It has {size:,} bytes of {self.words}, and no card allows more than {self.limit:,}. {self.remedy}"
        return [message] if size > self.limit else []


STATIC_SHARED = Memory(48 * 1024, "static shared memory", "Use extern __shared__ and shared_mem for more.")
CONSTANT = Memory(64 * 1024, "__constant__ memory", "Use __device__ for more.")
PARAMETERS = Memory(32_764, "parameters", "Pass a pointer to an array for more.")
LOCAL = Memory(512 * 1024, "local memory for each thread", "Pass an array for scratch space.")


def room_for(space: str, name: str, kind: str) -> str:
    """Declares as many bytes as the type has. checking/rooms.ld gathers those of each space that the kernel reaches."""
    return f"alignas(alignof({kind})) static char {name}_{space}_room_[sizeof({kind})]"


def _bounds(kernel: Declaration) -> list[Token]:
    """The arguments of its __launch_bounds__, in their parentheses."""
    tokens = kernel.tokens
    for position in range(next(p for p in outline(tokens) if tokens[p].text in ("{", ";"))):
        if tokens[position].text.strip("_") == "launch_bounds" and tokens[position + 1].text == "(":
            return tokens[position + 1 : closing(tokens, position + 1) + 1]
    return []


def _template_parameters(kernel: Declaration) -> list[str]:
    tokens = kernel.tokens
    if tokens[0].text != "template":
        return []
    after = list(outline(tokens))[1]
    end = max(position for position in range(after) if tokens[position].text == ">")
    return [name for parameter in parted_at_commas(tokens[2:end]) for name in Declaration(parameter).head[-1:]]


def _signature(kernel: Declaration) -> list[object]:
    """Equal for a kernel's prototype and its definition, whose parameters may have other names."""
    numbers = {name: str(number) for number, name in enumerate(_template_parameters(kernel))}
    types = [
        [numbers.get(word, word) for word in Declaration(parameter).head if word != name and "restrict" not in word]
        for parameter, name in zip(kernel.parameters(), kernel.parameter_names(), strict=True)
    ]
    return [kernel.head[-1], len(numbers), types]


def _checks_of_bounds(declarations: list[tuple[str, Declaration]]) -> Iterator[tuple[Token, str]]:
    kernels = [(scope, d) for scope, d in declarations if d.is_function and "__global__" in d.words]
    for scope, kernel in kernels:
        bounded = [k for s, k in kernels if _bounds(k) and (s, _signature(k)) == (scope, _signature(kernel))]
        if bounded and "{" in kernel.words:
            source = kernel if _bounds(kernel) else bounded[0]
            renamed = dict(zip(_template_parameters(source), _template_parameters(kernel), strict=True))
            arguments = "".join(" " * token.spaced + renamed.get(token.text, token.text) for token in _bounds(source))
            body = next(kernel.tokens[p] for p in outline(kernel.tokens) if kernel.tokens[p].text == "{")
            yield body, f"::host::check_launch_bounds{arguments}"


def _rooms_of_constants(declarations: list[tuple[str, Declaration]]) -> Iterator[tuple[Token, str]]:
    for _, declaration in declarations:
        if "__constant__" in declaration.head and not {"template", "extern"} & set(declaration.head):
            names = [Declaration(declarator).head[-1] for declarator in parted_at_commas(declaration.tokens)]
            rooms = (f"{room_for('constant', name, f'decltype({name})')} __attribute__((used))" for name in names)
            yield declaration.tokens[-1], "; ".join(rooms)


def with_limits_checked(tokens: Sequence[Token]) -> Iterator[Token]:
    """The compiler works out each bound and size, whatever macros, constants and templates they are made of."""
    declarations = list(leaves(split(tokens)))
    after = {id(token): text for token, text in [*_checks_of_bounds(declarations), *_rooms_of_constants(declarations)]}
    for token in tokens:
        yield token
        if id(token) in after:
            yield from (token.saying(after[id(token)]), token._replace(text=";"))
