"""The steps of one kernel as C++. A value that varies within a team's work is a lambda, and any other a constant."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from harness.arithmetic.functions import HalfRsqrt, WithLeftovers
from harness.arithmetic.library_orders import TorchDot
from harness.arithmetic.orders import Lanes, Order
from harness.arithmetic.program import Axes, Op, Program, Step
from harness.arithmetic.rounding import HALVES
from harness.arithmetic.welford import Welford
from harness.emit.forms import applied
from harness.emit.moments import moments_type
from harness.emit.source import Missing, Source, library, unique
from harness.emit.stages import REDUCTIONS, Schedule
from harness.emit.terms import REALS

SAMPLES, CLASSES = BOTH = "samples", "classes"
INDEX, SIZE = {SAMPLES: "row", CLASSES: "c"}, {SAMPLES: "rows", CLASSES: "classes"}
_TYPES = REALS | {"bool": "bool", "int64": "Index", "int32": "int", "uint8": "unsigned char"}
STORED = _TYPES | {"float16": "__half", "bfloat16": "__nv_bfloat16"}
_WIDENED = {"float16": "__half2float", "bfloat16": "__bfloat162float"}
NARROWED = {"float16": "__float2half_rn", "bfloat16": "__float2bfloat16_rn"}
_CALLS = {Op.ADD: "add", Op.SUB: "sub", Op.MUL: "mul", Op.DIV: "divide", Op.FMA: "fused", Op.LARGER: "larger"}
_CALLS |= {Op.ABS: "magnitude", Op.FLUSH: "flushed"}
_NOUNS = {Op.ADD: "added", Op.SUB: "difference", Op.MUL: "product", Op.DIV: "quotient", Op.NEG: "negated"}
_NOUNS |= {Op.REDUCE: "sum", Op.ONLINE: "sum", Op.MAX: "maximum", Op.ROUND: "rounded", Op.WHERE: "chosen"}
_NOUNS |= {Op.COUNT: "count", Op.PICK: "at_label", Op.EQUAL: "is_equal", Op.WELFORD: "moments"}
_NOUNS |= {Op.LOGSUMEXP: "lse", Op.FMA: "added", Op.LARGER: "clamped"}
_PREFIXES = {Op.ROUND: "rounded", Op.NEG: "minus"}
_RESERVED = {"row", "c", "i", "j", "at", "rows", "classes", "inner", "exp", "log", "class", "ignore_index"}


class Setting(NamedTuple):
    """What a program does not say of its call."""

    name: str  # of the function
    rows: int
    classes: int
    inner: int  # as the target's orders see it
    stride: int  # between a row's elements in our memory
    dtypes: Mapping[str, str]  # of each tensor and result, by role or name
    converts_to: str  # the type that the input is rounded to as it is read, if any
    numbers: Mapping[str, float]  # options, and what follows from them. A constant that equals one is an argument
    forward: list[str]  # the outputs that are no gradients


def literal(number: float, dtype: str) -> str:
    value = np.dtype(dtype).type(number)
    if np.isfinite(value):
        return f"{value!s}{'f' if dtype == 'float32' else ''}"
    text = "not_a_number()" if np.isnan(value) else "infinity()" if value > 0 else "-infinity()"
    return text if dtype == "float32" else f"double({text})"


def bracketed(text: str) -> str:
    """In brackets, unless it is a name, a number, a call or an element."""
    flat = text
    while (inner := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", flat)) != flat:
        flat = inner
    return text if re.fullmatch(r"[\w.]*", flat) else f"({text})"


class Lowering:
    """What the kernels of one program share. They are written last to first, so that each knows what to save."""

    def __init__(self, source: Source, program: Program, setting: Setting) -> None:
        self.source, self.steps, self.setting = source, program.steps, setting
        self.schedule = Schedule(program, setting.forward)
        self._is_padded = any(step.op is Op.PAD for step in program.steps)
        self.saved: dict[int, str] = {}
        self.scratch: dict[str, tuple[int, str]] = {}
        self.sizes = {SAMPLES: setting.rows, CLASSES: setting.classes}
        self.taken = {*_RESERVED, *setting.dtypes, *setting.numbers, *(each.name for each in library())}
        self.names = {step: unique(name, self.taken) for step, name in sorted(program.names.items())}

    def noun(self, number: int) -> str:
        if number in self.names:
            return self.names[number]
        step = self.steps[number]
        if step.op is Op.FUNCTION:
            kind: str = step.details[0].kind
            return {"exp": "exponential", "log": "logarithm"}.get(kind, kind)
        if step.op is Op.INPUT:
            noun: str = {"label": "index", "label_or_0": "index"}.get(step.details[0], step.details[0])
            return f"{noun}_at" if noun in self.taken else noun
        if step.op is Op.COLUMN:
            return ("mean", "squares")[int(step.details[0])]
        if step.op in _PREFIXES and step.operands[0] in self.names:
            return f"{_PREFIXES[step.op]}_{self.names[step.operands[0]]}"
        if step.op is Op.REDUCE:
            first = self.steps[step.operands[0]]
            factors = [each for each in step.operands if self.steps[each].dtype != "bool"]
            factors = list(first.operands) if len(factors) == 1 and first.op is Op.MUL else factors
            if len(factors) == 2:
                return "sum_of_squares" if factors[0] == factors[1] else "dot"
            return f"sum_of_{self.names[factors[0]]}" if factors[0] in self.names else "sum"
        return _NOUNS.get(step.op, "value")

    def buffer(self, name: str, axes: Axes, dtype: str) -> str:
        self.scratch[name] = math.prod(self.sizes[axis] for axis in axes), dtype
        return name

    def _padding(self, number: int) -> int:
        step = self.steps[number]
        if step.op is Op.FIRST or CLASSES not in step.axes:
            return 0
        return int(step.details[0]) if step.op is Op.PAD else max(map(self._padding, step.operands), default=0)

    def count(self, step: Step) -> tuple[str, int]:
        """Of the elements that a step goes along: an expression, and its value."""
        padding = max(map(self._padding, step.operands)) if self._is_padded and CLASSES in step.along else 0
        text = " * ".join(SIZE[axis] for axis in step.along) + (f" + {padding}" if padding else "")
        return text, math.prod(self.sizes[axis] for axis in step.along) + padding

    def order_of(self, step: Step) -> Order:
        order, count = step.details[0], self.count(step)[1]
        if step.op is Op.WELFORD:
            return Lanes(order.lanes or 1) if isinstance(order, Welford) else order.order
        return order.as_lanes(count) if isinstance(order, TorchDot) else order


def role_of(input_name: str) -> str:
    return {"x": "input", "g": "upstream"}.get(input_name, input_name)


class Expressions(ABC):
    """Asking for a value adds the lines that it needs, and notes the parameters that those use."""

    def __init__(self, lowering: Lowering, number: int) -> None:
        self.shared, self.number, self.setting, self.steps = lowering, number, lowering.setting, lowering.steps
        self.schedule, self.stage = lowering.schedule, lowering.schedule.stages[number]
        self.free = self.stage.free
        self.to_save = [step for step in sorted(lowering.saved) if self.schedule.home(step) == number]
        self.lines: list[str] = []
        self.pointers: dict[str, str] = {}  # each one's type
        self.shapes: dict[str, Axes] = {}
        self.numbers: dict[str, str] = {}
        self._names, self.taken = dict(lowering.names), set(lowering.taken)
        self._defined, self._read_by_element = set[int](), set[str]()
        self._uses, self._hoisted = Counter[int](), set[int]()
        for step in (*self.stage.reductions, *self.stage.outputs.values(), *self.to_save):
            self._count_uses(step)

    @abstractmethod
    def _reduction(self, number: int) -> str:
        """The call that computes a sum, a maximum or a count."""

    def name(self, number: int) -> str:
        """The program's, or else one that only this kernel has to keep apart from its others."""
        if number not in self._names:
            self._names[number] = unique(self.shared.noun(number), self.taken)
        return self._names[number]

    def _is_loaded(self, number: int) -> bool:
        return self._is_the_result(number) or self.schedule.home(number) not in (None, self.number)

    def _is_the_result(self, number: int) -> bool:
        return self.stage.is_backward and number in self.schedule.results

    def _varying(self, number: int) -> Axes:
        return tuple(axis for axis in self.schedule.axes(number) if axis not in self.free)

    def _count_uses(self, number: int) -> None:
        self._uses[number] += 1
        if self._uses[number] == 1 and not self._is_loaded(number):
            for operand in self.schedule.operands(number):
                self._count_uses(operand)
                if self._varying(number) and not self._varying(operand):
                    self._hoisted.add(operand)

    def _has_a_line(self, number: int) -> bool:
        step = self.steps[number]
        if step.op in (Op.CONSTANT, Op.SPREAD) or (step.op, step.details) == (Op.INPUT, ("class",)):
            return False
        if self._is_loaded(number) and not self._is_the_result(number) and self._varying(number):
            return False  # saved_m[row] says it all
        is_shared = self._uses[number] > 1 or number in self._hoisted
        return is_shared or number in self.shared.names or step.op in REDUCTIONS

    def value(self, number: int, at: Mapping[str, str] = INDEX) -> str:
        """An expression for the step where each axis has the index `at`."""
        if not self._has_a_line(number):
            return self._expression(number, at)
        name, varying = self.name(number), self._varying(number)
        if number not in self._defined:
            self._defined.add(number)
            step, value = self.steps[number], self._expression(number, INDEX)
            if varying:
                indices = ", ".join(f"Index {INDEX[axis]}" for axis in varying)
                self.lines.append(f"const auto {name} = [&]({indices}) {{ return {value}; }};")
            else:
                kind = _TYPES[step.dtype]
                kind = moments_type(self.shared.source, kind) if step.op is Op.WELFORD else kind
                self.lines.append(f"const {kind} {name} = {value};")
        return f"{name}({', '.join(at[axis] for axis in varying)})" if varying else name

    def _element(self, name: str, dtype: str, axes: Axes, at: Mapping[str, str], is_written: bool = False) -> str:
        self.pointers[name] = f"{'' if is_written else 'const '}{STORED[dtype]}*"
        self.shapes[name] = axes
        if axes != BOTH:
            return f"{name}[{at[axes[0]] if axes else 0}]"
        if not is_written:
            self._read_by_element.add(name)
        row, c = (bracketed(at[axis]) for axis in BOTH)
        if self.setting.stride == 1:
            return f"{name}[{row} * classes + {c}]"
        return f"{name}[({row} / inner * classes + {c}) * inner + {row} % inner]"

    def _widened(self, name: str, step: Step, at: Mapping[str, str]) -> str:
        stored, real = self.setting.dtypes[name], REALS[step.dtype]
        value = self._element(name, stored, step.axes, at)
        value = f"{_WIDENED[stored]}({value})" if stored in HALVES else value
        return value if _TYPES.get(stored, "float") == real else f"{real}({value})"

    def _input(self, step: Step, at: Mapping[str, str]) -> str:
        name, dtypes = step.details[0], self.setting.dtypes
        if name == "class":
            return at[CLASSES]
        if step.dtype in ("int64", "bool"):
            label = f"Index({self._element('label', dtypes['label'], step.axes, at)})"
            label = label[6:-1] if dtypes["label"] == "int64" else label
            kept = f"{label} != ignore_index" if "ignore_index" in self.setting.numbers else "true"
            in_range = f"{label} >= 0 && {label} < classes"
            tests = {"kept": kept, "in_range": in_range, "label": in_range, "label_or_0": f"{in_range} && {kept}"}
            return tests[name] if step.dtype == "bool" else f"{tests[name]} ? {label} : Index(0)"
        role = role_of(name)
        value, stored = self._widened(role, step, at), dtypes[role]
        narrow = self.setting.converts_to
        return f"as_{narrow}({value})" if role == "input" and narrow in HALVES and narrow != stored else value

    def _constant(self, step: Step) -> str:
        number, real = step.details[0], REALS[step.dtype]
        if number in (0, 1, 2):
            return literal(number, step.dtype)
        for axis, size in reversed(self.shared.sizes.items()):
            if number == size:
                return f"{real}({SIZE[axis]})"
        if number == math.prod(self.shared.sizes.values()):
            return f"{real}(rows * classes)"
        for name, known in self.setting.numbers.items():
            if number == known and name != "ignore_index":
                return name if self.numbers.setdefault(name, real) == real else literal(number, step.dtype)
        return literal(number, step.dtype)

    def _as(self, dtype: str, number: int, at: Mapping[str, str]) -> str:
        value = self.value(number, at)
        return value if self.steps[number].dtype == dtype else f"{_TYPES[dtype]}({value})"

    def _expression(self, number: int, at: Mapping[str, str]) -> str:
        step = self.steps[number]
        op, operands, dtype = step.op, step.operands, step.dtype
        if self._is_the_result(number):
            return self._widened(self.schedule.results[number], step, at)
        if self._is_loaded(number):
            if number not in self.shared.saved:
                self.shared.saved[number] = unique(f"saved_{self.shared.noun(number)}", self.shared.taken)
            name, axes = self.shared.saved[number], self.schedule.axes(number)
            return self._element(self.shared.buffer(name, axes, dtype), dtype, axes, at)
        if op in _CALLS:
            return f"{_CALLS[op]}({', '.join(self._as(dtype, operand, at) for operand in operands)})"
        match op:
            case Op.INPUT:
                return self._input(step, at)
            case Op.CONSTANT:
                return self._constant(step)
            case Op.NEG:
                return f"-{bracketed(self.value(operands[0], at))}"
            case Op.EQUAL:
                return " == ".join(bracketed(self.value(operand, at)) for operand in operands)
            case Op.WHERE:
                a, b = (bracketed(self._as(dtype, operand, at)) for operand in operands[1:])
                return f"{bracketed(self.value(operands[0], at))} ? {a} : {b}"
            case Op.SPREAD | Op.CAST | Op.FIRST:
                return self._as(dtype, operands[0], at)
            case Op.ROUND:
                value = self._as("float32", operands[0], at)
                value = f"as_{step.details[0]}({value})" if step.details[0] in HALVES else value
                return value if dtype == "float32" else f"double({value})"
            case Op.FUNCTION:
                return self._function(step, self.value(operands[0], at), at)
            case Op.PAD:
                zero = literal(0, dtype)
                return f"{bracketed(at[CLASSES])} < classes ? {bracketed(self.value(operands[0], at))} : {zero}"
            case Op.PICK:
                return self.value(operands[0], {**at, CLASSES: self.value(operands[1], at)})
            case Op.COLUMN:
                return f"{self.value(operands[0], at)}.{('mean', 'squares')[step.details[0]]}"
            case Op.LEFTOVER:
                return self._in_leftover_column(step.details[0], at)
            case Op.REDUCE | Op.ONLINE | Op.LOGSUMEXP | Op.MAX | Op.COUNT | Op.WELFORD:
                return self._reduction(number)
        raise Missing(f"its program has a step of the kind {op.value}, which is not written as CUDA")

    def _in_leftover_column(self, block: int, at: Mapping[str, str]) -> str:
        return f"{bracketed(at[SAMPLES])} % inner >= inner - inner % {block}"

    def _function(self, step: Step, x: str, at: Mapping[str, str]) -> str:
        function, row = step.details[0], bracketed(at[SAMPLES])
        if isinstance(function, HalfRsqrt):
            root = f"square_root({x})"
            return f"divide(1.0f, {row} >= rows - rows % 32 ? as_{function.dtype}({root}) : {root})"
        if not isinstance(function, WithLeftovers):
            return applied(function, step.dtype, x)
        c, count = (
            (bracketed(at[CLASSES]), bracketed(self.shared.count(step)[0])) if CLASSES in step.axes else ("0", "1")
        )
        address, block = f"(({row} / inner * {count} + {c}) * inner + {row} % inner)", function.block
        tests = {
            "columns": self._in_leftover_column(block, at),
            "classes": f"{c} >= {count} - {count} % {block}",
            "elements": f"{address} >= rows * {count} - rows * {count} % {block}",
            "straddling_rows": f"{row} / {block} * {block} % inner + {block} > inner",
            "straddling_elements": f"{address} / {block} * {block} % inner + {block} > inner",
        }
        rest, body = (applied(each, step.dtype, x) for each in (function.rest, function.body))
        return f"{tests[function.along]} ? {rest} : {body}"
