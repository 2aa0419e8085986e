"""Rewrites the few constructs of CUDA that no header can give a C++ compiler.

What cannot run on the host becomes a call to a function that does not exist. The linker then complains only if the
kernel can reach it, and not about an overload or a template's branch that this kernel never uses.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from harness.devices.user.card_limits import room_for, with_limits_checked
from harness.devices.user.declarations import (
    ATTRIBUTES,
    Declaration,
    leaves,
    outline,
    parted_at_commas,
    split,
    start_of_statement,
)
from harness.devices.user.local_variables import with_poisoned_locals
from harness.devices.user.tokens import Token, closing, quoted

REFUSAL = "zeroulp_refusal_"

# What headers/toolkit/cub_on_host.h has.
_OF_CUB = r"BlockReduce|BlockReduceAlgorithm|BLOCK_REDUCE_\w+|WarpReduce|Sum|Max|Min|ArgMax|ArgMin|KeyValuePair"
_UNAVAILABLE = {
    rf"hipcub::\w+|cub::(?!({_OF_CUB})\b)\w+": "CUB",
    r"thrust::\w+": "Thrust",
    r"(nvcuda|wmma)::\w+": "tensor cores",
    r"(cute|cutlass)::\w+": "CUTLASS",
    r"cuda::(?!(std|maximum|minimum)\b)\w+": "libcu++",
    r"__nv_fp[46]\w*|__nv_fp8\w*(e8m0|_t)|__nv_cvt_\w+|(c10|at)::Float[48]\w+": "8-bit and narrower floats",
    r"curand\w+": "cuRAND",
    r"__pipeline_\w+|(\w+::)?memcpy_async": "asynchronous copies",
    r"(\w+::)?(this_cluster|cluster_group)": "clusters",
    r"tex[123]D\w*|cudaTextureObject_t": "textures",
    r"(torch|at)::\w*(Tensor|Accessor)\w*": "PyTorch's tensors",
}
_ANY_UNAVAILABLE = re.compile("|".join(_UNAVAILABLE))
_BEFORE_A_BLOCK = {")", "else", "do", "const", "noexcept", "mutable"}
_NOT_OF_THE_TYPE = {"__shared__", "__device__", "static", "extern"}


def _unavailable(tokens: Sequence[Token], position: int) -> str:
    """Why the name at this position cannot be built, if it cannot."""
    token = tokens[position]
    if not token.is_name:
        return ""
    following = [t.text for t in tokens[position + 1 : position + 3]]
    name = token.text + "".join(following) if following[:1] == ["::"] else token.text
    if not _ANY_UNAVAILABLE.fullmatch(name):
        return ""
    library = next(library for pattern, library in _UNAVAILABLE.items() if re.fullmatch(pattern, name))
    return f"{token.place}: {name} ({library}) cannot run on the host"


def _enclosing_block(tokens: Sequence[Token], position: int) -> int | None:
    """The `{` of the innermost block of statements around a position."""
    depth = 0
    for earlier in range(position - 1, 0, -1):
        depth += (tokens[earlier].text == "}") - (tokens[earlier].text == "{")
        if depth < 0 and tokens[earlier - 1].text in _BEFORE_A_BLOCK and not _opens_class(tokens, earlier):
            return earlier
        depth = max(depth, 0)
    return None


def _opens_class(tokens: Sequence[Token], brace: int) -> bool:
    """As in `struct alignas(16) {`."""
    return any(token.text in ATTRIBUTES for token in tokens[max(brace - 4, 0) : brace - 2])


def _without_attributes(tokens: Sequence[Token]) -> Iterator[Token]:
    position = 0
    while position < len(tokens):
        if tokens[position].text in ATTRIBUTES:
            position = closing(tokens, position + 1)
        elif tokens[position].text == "{":
            yield from tokens[position : closing(tokens, position) + 1]
            position = closing(tokens, position)
        elif tokens[position].text not in _NOT_OF_THE_TYPE:
            yield tokens[position]
        position += 1


def _shared_from_runtime(statement: Sequence[Token], mentions: Counter[str]) -> list[Token]:
    """`__shared__ float a[8]` becomes a type and a reference to memory that the runtime guards and poisons."""
    is_dynamic, first = any(token.text == "extern" for token in statement), statement[0]
    rewritten, references = [first.saying("typedef")], []
    for declarator in parted_at_commas(list(_without_attributes(statement))):
        last = [position for position in outline(declarator) if declarator[position].is_name][-1]
        name = declarator[last].text
        declarator[last] = declarator[last].saying(kind := f"{name}_type_")
        rewritten += [*declarator, declarator[-1].saying(",")]
        if is_dynamic:
            memory = f"dynamic_shared({quoted(name)})"
        else:
            references.append(f"; {room_for('shared', name, kind)}")
            room = f"{name}_shared_room_" if mentions[name] > 1 else "nullptr"  # nvcc drops one that is never used
            memory = f"shared_variable(sizeof({kind}), {quoted(name)}, {room})"
        references.append(f"; static {kind}& {name} = *({kind}*)::host::{memory}")
    return [*rewritten[:-1], statement[-1].saying("".join(references))]


@dataclass
class HostText:
    tokens: list[Token]
    refusals: list[str] = field(default_factory=list)  # the reason behind each missing function
    left_out: list[str] = field(default_factory=list)  # the reason for each declaration that was dropped

    @classmethod
    def of(cls, tokens: Sequence[Token], approximate_division: bool) -> "HostText":
        text = cls([token for token in tokens if not re.match(r"#\s*pragma\s+(?!pack)", token.text)])
        text._refuse_unavailable()
        text.tokens = list(text._declarations(split(text.tokens), in_class=False))
        text.tokens = list(with_limits_checked(with_poisoned_locals(text.tokens)))
        text._rewrite_statements()
        if approximate_division:
            text._route_divisions()
        return text

    def _refusal(self, reason: str) -> str:
        self.refusals.append(reason)
        return f"{REFUSAL}{len(self.refusals) - 1}()"

    def refuse_block(self, position: int, reason: str) -> bool:
        """Empties the block of statements around a position. False if there is none."""
        opening = _enclosing_block(self.tokens, position)
        if opening is not None:
            call = self.tokens[opening].saying(f"{self._refusal(reason)};")
            self.tokens[opening + 1 : closing(self.tokens, opening)] = [call]
        return opening is not None

    def leave_out(self, position: int, reason: str) -> bool:
        """Drops the type or variable around a position, so that any use of it is an error. False for anything else:
        without an overload or a specialisation, another would silently take its place."""
        token = self.tokens[position]
        declaration = next((d for _, d in leaves(split(self.tokens)) if any(t is token for t in d.tokens)), None)
        if declaration is None or declaration.is_function or "template" in declaration.head:
            return False
        dropped = set(map(id, declaration.tokens))
        self.tokens = [token for token in self.tokens if id(token) not in dropped]
        self.left_out.append(reason)
        return True

    def _refuse_unavailable(self) -> None:
        position = 0
        while position < len(self.tokens):
            reason = _unavailable(self.tokens, position)
            opening = _enclosing_block(self.tokens, position) if reason else None
            if opening is not None:
                self.refuse_block(position, reason)
                position = opening
            position += 1

    def _declarations(self, declarations: Sequence[Declaration], in_class: bool) -> Iterator[Token]:
        """Drops those that still name what is unavailable, and puts __device__ variables in their section."""
        for declaration in declarations:
            tokens, words = declaration.tokens, set(declaration.head)
            if declaration.members is not None:
                inner = [*tokens, *self._declarations(declaration.members, in_class=False)]
                yield from [*inner, inner[-1]._replace(text="}")]
                continue
            is_class = declaration.is_class and "enum" not in words
            end = next(p for p in outline(tokens) if tokens[p].text == "{") if is_class else len(tokens)
            if reason := next(filter(None, (_unavailable(tokens, position) for position in range(end))), ""):
                self.left_out.append(reason)
            elif is_class:
                members = split(tokens[end + 1 : closing(tokens, end)])
                yield from tokens[: end + 1]
                yield from self._declarations(members, in_class=True)
                yield from tokens[closing(tokens, end) :]
            else:
                is_fixed = words & {"const", "constexpr", "__shared__", "template", "extern"}
                if "__device__" in words and not (in_class or declaration.is_function or is_fixed):
                    yield tokens[0].saying("DEVICE_VARIABLE")
                yield from tokens

    def _rewrite_statements(self) -> None:
        tokens, mentions = self.tokens, Counter(token.text for token in self.tokens)
        for position in reversed(range(len(tokens))):
            token = tokens[position] if position < len(tokens) else tokens[-1]
            if token.text == "__shared__":
                start = start_of_statement(tokens, position)
                end = next(p for p in outline(tokens, position) if tokens[p].text == ";")
                tokens[start:end] = _shared_from_runtime(tokens[start:end], mentions)
            elif token.text in ("asm", "__asm", "__asm__"):
                opening = next(p for p in range(position, len(tokens)) if tokens[p].text == "(")
                end = closing(tokens, opening)
                code = "".join(t.text[1:-1] for t in _leading_strings(tokens[opening + 1 : end])).strip()
                if code:
                    instruction = re.search(r"(?<![.%\w])[a-z]\w*(\.[\w:]+)+|^\w+;?$", re.sub(r"\\[nt]", " ", code))
                    named = f" ({instruction[0]})" if instruction else ""
                    reason = f"{token.place}: inline PTX{named} cannot run on the host"
                    tokens[position : end + 1] = [token.saying(self._refusal(reason))]
                else:
                    tokens[position : end + 1] = [token.saying("void()")]

    def _route_divisions(self) -> None:
        """See the end of math_functions.h."""
        routes = {"/": "/ ::host::Over() /", "/=": "/= ::host::Over() ="}
        for position, token in enumerate(self.tokens):
            if token.text in routes and self.tokens[position - 1].text != "operator":
                self.tokens[position] = token.saying(routes[token.text])


def _leading_strings(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        if not token.text.endswith('"'):
            return
        yield token
