"""Choices as verb phrases, programs as pseudo-code, and trees as drawings."""

from collections.abc import Iterator
from typing import Any

from harness.arithmetic.choices import Choice
from harness.arithmetic.program import Axes, Op, Program, Step


def deed(choice: Choice, value: Any) -> str:
    """What a side does at a choice, as a verb phrase."""
    if choice.kind == "listed":
        return choice.deeds[value]
    if choice.kind == "order":
        return f"adds {value.words}"
    if choice.kind == "rounding":
        return f"rounds {choice.subject} to {value}" if value else f"does not round {choice.subject} to a narrower type"
    return f"uses {value.words}"


_INFIX = {Op.ADD: "+", Op.SUB: "-", Op.MUL: "*", Op.DIV: "/", Op.EQUAL: "=="}
_SPELLINGS = {Op.ONLINE: "sum_of_exp_from_max", Op.LARGER: "max"}


def _spelling(step: Step, axes: Axes) -> str:
    if step.op is Op.FUNCTION:
        return str(step.details[0].kind)
    if step.op is not Op.REDUCE:
        return _SPELLINGS.get(step.op, step.op.value)
    if step.along == axes[-1:]:
        return "sum" if len(step.operands) == 1 else "dot"
    if step.along[0] == axes[0]:
        return "sum_over_rows" if step.axes else "sum_over_batch"
    return f"sum_over_{'_and_'.join(step.along)}"


def pseudo_code(program: Program) -> dict[str, str]:
    """One line for each named step that an output needs, by its name."""
    names: dict[int, str] = {}
    lines: dict[str, str] = {}
    wanted = program.names | {step: name for name, step in program.outputs.items()}

    def spelled(step: int, remarks: list[str], nested: bool = False) -> str:
        if step in wanted:
            return line(step)
        text = expression(step, remarks)
        return f"({text})" if nested and program.steps[step].op in _INFIX else text

    def expression(step: int, remarks: list[str]) -> str:
        op, operands, _, _, _, details = program.steps[step]
        if op in (Op.INPUT, Op.CONSTANT):
            return str(details[0])
        parts = [spelled(operand, remarks, op in _INFIX or op is Op.NEG) for operand in operands]
        if op in _INFIX:
            return f" {_INFIX[op]} ".join(parts)
        if op is Op.NEG:
            return f"-{parts[0]}"
        if op in (Op.ROUND, Op.CAST):
            return f"{details[0]}({parts[0]})"
        if details and not isinstance(details[0], int):
            remarks.append("; ".join(detail.words for detail in details))
        else:
            parts += map(str, details)
        return f"{_spelling(program.steps[step], program.axes)}({', '.join(parts)})"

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
