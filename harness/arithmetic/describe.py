"""The one describer: orders and choices as verb phrases, programs as pseudo-code, and trees as drawings."""

from collections.abc import Iterator
from typing import Any

from harness.arithmetic.library_orders import NllCascade, NumpySum, TorchSum
from harness.arithmetic.orders import (
    Accumulator,
    Ascending,
    Bisect,
    ByRow,
    Chain,
    Compensated,
    Halve,
    Kept,
    Lanes,
    Leftover,
    Order,
    Pairs,
    Parts,
    Reversed,
    Runs,
    StaysWide,
)
from harness.arithmetic.program import Choice, Program
from harness.arithmetic.rescaling import OfLogs, Online

_FIXED = {
    Chain: "first to last",
    Halve: "upper half onto lower half",
    Pairs: "neighbours in pairs",
    TorchSum: "in torch.sum's order",
    NumpySum: "in numpy.sum's order",
    NllCascade: "in nll_loss's order, which carries partial sums every 16 samples",
}
_MERGES = {
    "running": "online, rescaling as the maximum grows",
    "local": "online, each from its own maximum and rescaled at every merge",
    "once": "each from its own maximum, rescaled once at the end",
}
_ENDS = {
    "padded": " taking vectors of {}",
    "single": " taking vectors of {} and then the leftover terms",
    "aligned": " taking aligned vectors of {}",
}
_FUSED = {"": "", "all": ", fusing each product", "leftover": ", fusing the products of the last partial block"}


def _inner(order: Order) -> str:
    words = how(order)
    return f"({words})" if "," in words else words


def _lanes(lanes: Lanes) -> str:
    words = f"in {lanes.count} lanes" if lanes.count > 1 else "first to last" if lanes.width == 1 else "in one lane"
    if lanes.width > 1:
        words += _ENDS[lanes.ends].format(lanes.width)
    if lanes.pack:
        words += f", each vector summed {_inner(lanes.pack)}"
    if lanes.within != Chain():
        words += f", each lane {_inner(lanes.within)}"
    words += _FUSED[lanes.fused]
    if lanes.count == 1:
        return words
    top = 1 << (lanes.count - 1).bit_length() - 1
    if lanes.count > 2 and lanes.join in (Halve(), Pairs()):
        return f"{words}, then at distances {f'{top} to 1' if lanes.join == Halve() else f'1 to {top}'}"
    if lanes.join == Runs(32, Halve(), Halve()):
        return f"{words}, then at distances 16 to 1 within warps and again across them"
    return words if lanes.count == 2 else f"{words}, then the lanes {_inner(lanes.join)}"


def how(order: Order) -> str:
    """Completes "adds ..."."""
    match order:
        case Lanes():
            return _lanes(order)
        case Runs(1, _, across):
            return how(across)
        case Runs(size, within, across, centred):
            padding = ", padded at both ends" if centred else ""
            return f"in tiles of {size}{padding}, each {_inner(within)}, then the tiles {_inner(across)}"
        case Parts(count, within, across):
            return f"in {count} parts, each {_inner(within)}, then the parts {_inner(across)}"
        case Leftover(block, body, rest):
            last = "one by one" if rest == "last" else "as a sum of their own"
            return f"{how(body)}, then the terms left over from blocks of {block} {last}"
        case Online(shape, merge, two_passes=True):
            when = "at every merge" if merge == "local" else "once at the end"
            return f"{how(shape)}; each lane from its own maximum, rescaled {when}"
        case OfLogs(Runs(size, within, across), by_logaddexp, is_padded):
            joined = "logaddexp, first to last" if by_logaddexp else f"a second logsumexp, {_inner(across)}"
            tiles = f"{'padded ' if is_padded else ''}tiles of {size}"
            return f"in {tiles}, each {_inner(within)}; the tiles' logsumexps then meet by {joined}"
        case StaysWide(dtype):
            return f"in {dtype}, and keeps the sum that wide for its reciprocal or its log"
        case Online(shape, merge, fused):
            return f"{how(shape)}; {_MERGES[merge]}{' by an fma' if fused else ''}"
        case Bisect(round_up):
            return f"by splitting in the middle, recursively, with the larger half {'first' if round_up else 'last'}"
        case Reversed(Chain()):
            return "last to first"
        case Reversed(forwards):
            return f"backwards {how(forwards)}"
        case Ascending(then):
            return f"from the smallest term up, {how(then)}"
        case Kept(then):
            return f"only the kept terms, {how(then)}"
        case Accumulator("float64" | "longdouble" as dtype, Chain()):  # too wide for its order to show
            return f"in {'float64' if dtype == 'float64' else 'a type wider than float64'}"
        case Accumulator(dtype, then):
            return f"in {dtype}, {how(then)}"
        case ByRow(orders):
            return f"in {len(orders)} orders that depend on the row's place, the first {_inner(orders[0])}"
        case Compensated(at_end):
            return f"with {'Neumaier' if at_end else 'Kahan'}'s compensation"
    return _FIXED.get(type(order)) or getattr(order, "words", "in a fixed order with no regular pattern")


def deed(choice: Choice, value: Any) -> str:
    """What a side does at a choice, as a verb phrase."""
    if choice.kind == "listed":
        return choice.deeds[value]
    if choice.kind == "order":
        return f"adds {how(value)}"
    if choice.kind == "rounding":
        return f"rounds {choice.subject} to {value}" if value else f"does not round {choice.subject} to a narrower type"
    return f"uses {value.words}"


_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "equal": "=="}
_SPELLINGS = {"online": "sum_of_exp_from_max", "total": "sum_over_batch", "down": "sum_over_rows", "larger": "max"}


def _remark(op: str, detail: Any) -> str:
    if op in ("online", "logsumexp"):
        return "; ".join([how(detail[0]), *(function.words for function in detail[1:])])
    return how(detail) if isinstance(detail, Order) else getattr(detail, "words", "")


def pseudo_code(program: Program) -> dict[str, str]:
    """One line for each named step that an output needs, by its name."""
    names: dict[int, str] = {}
    lines: dict[str, str] = {}
    wanted = program.names | {step: name for name, step in program.outputs.items()}

    def spelled(step: int, remarks: list[str], nested: bool = False) -> str:
        if step in wanted:
            return line(step)
        text = expression(step, remarks)
        return f"({text})" if nested and program.steps[step][0] in _INFIX else text

    def expression(step: int, remarks: list[str]) -> str:
        op, operands, detail = program.steps[step]
        if op in ("input", "constant"):
            return str(detail[0] if isinstance(detail, tuple) else detail)
        parts = [spelled(operand, remarks, op in _INFIX or op == "neg") for operand in operands]
        if op in _INFIX:
            return f" {_INFIX[op]} ".join(parts)
        if op == "neg":
            return f"-{parts[0]}"
        if op in ("round", "cast"):
            return f"{detail}({parts[0]})"
        if remark := _remark(op, detail):
            remarks.append(remark)
        elif detail is not None:
            parts.append(str(detail))
        return f"{_SPELLINGS.get(op, op)}({', '.join(parts)})"

    def line(step: int) -> str:
        if step not in names:
            remarks: list[str] = []
            text, name = expression(step, remarks), wanted[step]
            if text != name:
                while name in lines:
                    name += "'"
                lines[name] = f"{name} = {text}" + (f"  # {'; '.join(dict.fromkeys(remarks))}" if remarks else "")
            names[step] = name
        return names[step]

    for step in program.outputs.values():
        line(step)
    return lines


def side_by_side(first: Program, second: Program) -> tuple[tuple[str, str], ...]:
    """Both programs' lines, with those of one name on one row."""
    left, right = pseudo_code(first), pseudo_code(second)
    rows, waiting = [], list(right)
    for name, text in left.items():
        while name in waiting and waiting[0] != name and waiting[0] not in left:
            rows.append(("", right[waiting.pop(0)]))
        if name in waiting and waiting[0] == name:
            rows.append((text, right[waiting.pop(0)]))
        else:
            rows.append((text, ""))
    return (*rows, *(("", right[name]) for name in waiting))


def draw(tree: Any) -> Iterator[str]:
    """Of nested lists of term numbers. Each `+` adds its branches from top to bottom, and a line from left to right."""
    if isinstance(tree, int) or all(isinstance(branch, int) for branch in tree):
        yield " + ".join(map(str, [tree] if isinstance(tree, int) else tree))
        return
    leading = next(place for place, branch in enumerate(tree) if not isinstance(branch, int))
    branches = [tree[:leading], *tree[leading:]] if leading else tree
    yield "+"
    for place, branch in enumerate(branches):
        last = place == len(branches) - 1
        for row, line in enumerate(draw(branch)):
            yield (("└─ " if last else "├─ ") if row == 0 else "   " if last else "│  ") + line
