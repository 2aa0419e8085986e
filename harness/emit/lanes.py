"""The loops by which one lane takes its terms."""

from collections.abc import Callable
from typing import TypeAlias

from harness.arithmetic.orders import Lanes

# Gives the statements for some terms, from the first one, their number, and maybe a format for a test that one exists.
Deal: TypeAlias = Callable[[str, int, str], str]


def loop(head: str, body: str) -> str:
    return f"{head} {{\n{body}\n}}" if "\n" in body or len(head + body) > 110 else f"{head} {body}"


def _loop(start: str, condition: str, step: str, body: str) -> str:
    return loop(f"for (Index i = {start}; {condition}; i {step})", body)


def _after(start: str, offset: str) -> str:
    if start.startswith("-"):
        return f"{offset} - {start[1:]}"
    return f"{start} + {offset}" if start else offset


def each_term(statement: Callable[[str, str], str]) -> Deal:
    """`statement` gets a term's number, and its place in its vector."""

    def deal(first: str, size: int, exists: str) -> str:
        place = first if size == 1 else f"{first} + k"
        body = statement(place, "0" if size == 1 else "k")
        if exists:
            body = f"if ({exists.format(place)}) " + (f"{{\n{body}\n}}" if "\n" in body else body)
        return body if size == 1 else loop(f"for (int k = 0; k < {size}; ++k)", body) + "\n"

    return deal


def has_aligned_vectors(lanes: Lanes, count: int) -> bool:
    """In every row of a packed tensor."""
    if lanes.width == 1 or lanes.width & (lanes.width - 1) or lanes.ends == "backwards":
        return False
    peels = lanes.head not in ("", "masked") and lanes.ends != "padded" and lanes.count % lanes.width == 0
    return peels or count % lanes.width == 0


def lane_loops(lanes: Lanes, deal: Deal, loads_vectors: bool = False) -> str:
    """For the lane `lane` of a sum of `n` terms."""
    count, width = lanes.count, lanes.width
    round_size, own = count * width, "lane" if width == 1 else f"lane * {width}"
    if lanes.ends == "backwards":
        empty = f"const Index empty = ({round_size} - n % {round_size}) % {round_size} / {width} * {width};"
        last = f"(n - 1) / {round_size} * {round_size} + {own} - empty"
        return f"{empty}\n{_loop(last, 'i >= 0', f'-= {round_size}', deal('i', width, '{} < n'))}"
    lines, begin, head = [], "", lanes.head if width > 1 else ""
    tests = ["{0} < n"] if lanes.ends == "padded" and width > 1 and not loads_vectors else []

    def singly(start: str, end: str, in_the_first_lane: bool, exists: str = "") -> str:
        if in_the_first_lane:
            return _loop(start or "0", f"lane == 0 && i < {end}", "+= 1", deal("i", 1, ""))
        return _loop(_after(start, "lane"), f"i < {end}", f"+= {count}", deal("i", 1, exists))

    if head:
        lines.append(f"const Index unaligned = least(({width} - row * n % {width}) % {width}, n);")
        if head not in ("single", "first_lane"):
            lines.append(f"const Index shift = ({width} - unaligned) % {width};")
        begin = {"masked": "-shift", "round": "begin"}.get(head, "unaligned")
        if head == "round":
            taken = (
                f"{count} - shift" if count >= width else f"({count} - shift > unaligned ? {count} - shift : unaligned)"
            )
            lines.append(f"const Index begin = unaligned ? least({taken}, n) : 0;")
        if head == "masked":
            tests.append("{0} >= 0")
        elif head in ("single", "first_lane"):
            lines.append(singly("", begin, head == "first_lane"))
        else:
            lines.append(singly("-shift", begin, False, "{} >= 0"))
    block, end = {"padded": 1, "rounds": round_size}.get(lanes.ends, width), "n"
    if block > 1:
        end = "end"
        lines.append(f"const Index end = n - {f'(n - {begin})'.replace('- -', '+ ') if begin else 'n'} % {block};")
    body = deal("first" if loads_vectors else "i", width, " && ".join(tests))
    if loads_vectors:
        remark = "This is i. Seeing that it is aligned, the compiler loads whole vectors."
        body = f"// {remark}\nconst Index first = ((row * n + i) & -{width}) - row * n;\n{body}"
    lines.append(_loop(_after(begin, own), f"i < {end}", f"+= {round_size}", body))
    if block > 1:
        lines.append(singly("end", "n", lanes.ends == "first_lane", "{} >= 0" if head == "masked" else ""))
    return "\n".join(lines)
