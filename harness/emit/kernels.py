"""A program as CUDA kernels, and the launches that run them."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from harness.arithmetic.functions import HalfRsqrt, WithLeftovers
from harness.arithmetic.library_orders import TorchDot
from harness.arithmetic.orders import Kept, Lanes, Order
from harness.arithmetic.program import Axes, Op, Program, Step
from harness.arithmetic.rescaling import Online
from harness.arithmetic.rounding import HALVES
from harness.arithmetic.welford import Welford
from harness.emit.forms import applied
from harness.emit.lanes import has_aligned_vectors
from harness.emit.launcher import Launch
from harness.emit.moments import moments_type, online_sum, welford
from harness.emit.source import OWN_NAME, Missing, Source, comment, library, unique
from harness.emit.stages import REDUCTIONS, Schedule, Stage
from harness.emit.teams import WARP, Team, threads_for
from harness.emit.terms import REALS, Adder, Terms, function_of, fuses, power_of_two

SAMPLES, CLASSES = BOTH = "samples", "classes"
_INDEX, _SIZE = {SAMPLES: "row", CLASSES: "c"}, {SAMPLES: "rows", CLASSES: "classes"}
_TYPES = REALS | {"bool": "bool", "int64": "Index", "int32": "int", "uint8": "unsigned char"}
_STORED = _TYPES | {"float16": "__half", "bfloat16": "__nv_bfloat16"}
_WIDENED = {"float16": "__half2float", "bfloat16": "__bfloat162float"}
_NARROWED = {"float16": "__float2half_rn", "bfloat16": "__float2bfloat16_rn"}
_CALLS = {Op.ADD: "add", Op.SUB: "sub", Op.MUL: "mul", Op.DIV: "divide", Op.FMA: "fused", Op.LARGER: "larger"}
_CALLS |= {Op.ABS: "magnitude", Op.FLUSH: "flushed"}
_NOUNS = {Op.ADD: "added", Op.SUB: "difference", Op.MUL: "product", Op.DIV: "quotient", Op.NEG: "negated"}
_NOUNS |= {Op.REDUCE: "sum", Op.ONLINE: "sum", Op.MAX: "maximum", Op.ROUND: "rounded", Op.WHERE: "chosen"}
_NOUNS |= {Op.COUNT: "count", Op.PICK: "at_label", Op.EQUAL: "is_equal", Op.WELFORD: "moments"}
_SUMS = (Op.REDUCE, Op.ONLINE, Op.WELFORD)
_RESERVED = {"row", "c", "i", "j", "at", "rows", "classes", "inner", "exp", "log", "class", "ignore_index"}
_ROWS_IN_A_BLOCK = 64  # where each thread has a row of its own
_FOR_LONG_ROWS = 128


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


class Lowered(NamedTuple):
    forward: list[Launch]
    backward: list[Launch]
    scratch: dict[str, tuple[int, str]]  # each buffer's size and dtype


def literal(number: float, dtype: str) -> str:
    value = np.dtype(dtype).type(number)
    if np.isfinite(value):
        return f"{value!s}{'f' if dtype == 'float32' else ''}"
    text = "not_a_number()" if np.isnan(value) else "infinity()" if value > 0 else "-infinity()"
    return text if dtype == "float32" else f"double({text})"


def _operand(text: str) -> str:
    """In brackets, unless it is a name, a number, a call or an element."""
    flat = text
    while (inner := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", flat)) != flat:
        flat = inner
    return text if re.fullmatch(r"[\w.]*", flat) else f"({text})"


class _Lowering:
    """What the kernels of one program share. They are written last to first, so that each knows what to save."""

    def __init__(self, source: Source, program: Program, setting: Setting) -> None:
        self.source, self.steps, self.setting = source, program.steps, setting
        self.schedule, self._given = Schedule(program, setting.forward), program.names
        self.saved: dict[int, str] = {}
        self.scratch: dict[str, tuple[int, str]] = {}
        self.sizes = {SAMPLES: setting.rows, CLASSES: setting.classes}
        self.taken = {*_RESERVED, *setting.dtypes, *setting.numbers, *(each.name for each in library())}
        self._names: dict[int, str] = {}
        for step in sorted(program.names):
            self.name(step)

    def is_named(self, number: int) -> bool:
        return number in self._given

    def name(self, number: int) -> str:
        if number not in self._names:
            step = self.steps[number]
            noun = _NOUNS.get(step.op, "value")
            if step.op is Op.FUNCTION:
                noun = {"exp": "exponential", "log": "logarithm"}.get(step.details[0].kind, step.details[0].kind)
            elif step.op is Op.INPUT:
                noun = {"label": "index", "label_or_0": "index"}.get(step.details[0], step.details[0])
                noun = f"{noun}_at" if noun in self.taken else noun
            self._names[number] = unique(self._given.get(number, noun), self.taken)
        return self._names[number]

    def buffer(self, name: str, axes: Axes, dtype: str) -> str:
        self.scratch[name] = math.prod(self.sizes[axis] for axis in axes), dtype
        return name

    def order_of(self, step: Step) -> Order:
        order, count = step.details[0], math.prod(self.sizes[axis] for axis in step.along)
        if step.op is Op.WELFORD:
            return Lanes(order.lanes or 1) if isinstance(order, Welford) else order.order
        return order.as_lanes(count) if isinstance(order, TorchDot) else order  # type: ignore[no-any-return]


class _Kernel:
    def __init__(self, lowering: _Lowering, number: int) -> None:
        self.shared, self.number, self.setting, self.steps = lowering, number, lowering.setting, lowering.steps
        self.schedule, self.stage = lowering.schedule, lowering.schedule.stages[number]
        self.free = self.stage.free
        self.to_save = [step for step in sorted(lowering.saved) if self.schedule.home(step) == number]
        self.team = Team(lowering.source, self._threads(self.stage))
        self.lines: list[str] = []
        self.pointers: dict[str, str] = {}  # each one's type
        self.numbers: dict[str, str] = {}
        self._defined, self._read_by_element = set[int](), set[str]()
        self._uses, self._hoisted = Counter[int](), set[int]()
        for step in (*self.stage.reductions, *self.stage.outputs.values(), *self.to_save):
            self._count_uses(step)

    def _inner_of(self, step: Step) -> tuple[str, int]:
        """As interpreter.py has it: an expression, and its value."""
        if step.along == (CLASSES,) and self.setting.inner > 1:
            return "inner", self.setting.inner
        return ("classes", self.setting.classes) if self.free == (CLASSES,) else ("1", 1)

    def _loads_vectors(self, step: Step) -> bool:
        if step.op not in _SUMS or self.free != (SAMPLES,) or self.setting.stride > 1:
            return False
        order = self.shared.order_of(step)
        order = order.order if isinstance(order, Online) else order
        return isinstance(order, Lanes) and has_aligned_vectors(order, self.setting.classes)

    def _alignments(self) -> list[str]:
        if not any(self._loads_vectors(self.steps[number]) for number in self.stage.reductions):
            return []
        read = {name: kind for name, kind in self.pointers.items() if name in self._read_by_element}
        return [f"{name} = static_cast<{kind}>(__builtin_assume_aligned({name}, 16));" for name, kind in read.items()]

    def _threads(self, stage: Stage) -> int:
        sizes, wanted, longest = self.shared.sizes, 1, 1
        for step in (self.steps[number] for number in stage.reductions):
            count = math.prod(sizes[axis] for axis in step.along)
            longest = max(longest, count)
            if step.op in _SUMS:
                order = self.shared.order_of(step)
                order = order.order if isinstance(order, Kept | Online) else order
                wanted = max(wanted, threads_for(order, count, self._inner_of(step)[1] > 1))
        if any(self.steps[step].axes == BOTH for step in stage.outputs.values()):
            longest = max(longest, sizes[CLASSES])
        walks_apart = self.free != (SAMPLES,) or self.setting.stride > 1  # neighbouring teams read neighbours
        if longest < WARP or (wanted == 1 and walks_apart):
            return 1
        return max(WARP, power_of_two(wanted)) if wanted > 1 or longest < 1024 else _FOR_LONG_ROWS

    def _is_loaded(self, number: int) -> bool:
        return self.schedule.home(number) not in (None, self.number)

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
        is_shared = self._uses[number] > 1 or number in self._hoisted
        return is_shared or self.shared.is_named(number) or step.op in REDUCTIONS

    def value(self, number: int, at: Mapping[str, str] = _INDEX) -> str:
        """An expression for the step where each axis has the index `at`."""
        if not self._has_a_line(number):
            return self._expression(number, at)
        name, varying = self.shared.name(number), self._varying(number)
        if number not in self._defined:
            self._defined.add(number)
            step, value = self.steps[number], self._expression(number, _INDEX)
            if varying:
                indices = ", ".join(f"Index {_INDEX[axis]}" for axis in varying)
                self.lines.append(f"const auto {name} = [&]({indices}) {{ return {value}; }};")
            else:
                kind = moments_type(self.team, REALS[step.dtype]) if step.op is Op.WELFORD else _TYPES[step.dtype]
                self.lines.append(f"const {kind} {name} = {value};")
        return f"{name}({', '.join(at[axis] for axis in varying)})" if varying else name

    def _element(self, name: str, dtype: str, axes: Axes, at: Mapping[str, str], is_written: bool = False) -> str:
        self.pointers[name] = f"{'' if is_written else 'const '}{_STORED[dtype]}*"
        if axes != BOTH:
            return f"{name}[{at[axes[0]] if axes else 0}]"
        if not is_written:
            self._read_by_element.add(name)
        row, c = (_operand(at[axis]) for axis in BOTH)
        if self.setting.stride == 1:
            return f"{name}[{row} * classes + {c}]"
        return f"{name}[({row} / inner * classes + {c}) * inner + {row} % inner]"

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
        value, stored = self._element(role, dtypes[role], step.axes, at), dtypes[role]
        value = f"{_WIDENED[stored]}({value})" if stored in HALVES else value
        value = value if _TYPES.get(stored, "float") == REALS[step.dtype] else f"{REALS[step.dtype]}({value})"
        narrow = self.setting.converts_to
        return f"as_{narrow}({value})" if role == "input" and narrow in HALVES and narrow != stored else value

    def _constant(self, step: Step) -> str:
        number, real = step.details[0], REALS[step.dtype]
        if number in (0, 1, 2):
            return literal(number, step.dtype)
        for axis, size in reversed(self.shared.sizes.items()):
            if number == size:
                return f"{real}({_SIZE[axis]})"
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
        if self._is_loaded(number):
            name = self.shared.saved.setdefault(number, f"saved_{self.shared.name(number)}")
            axes = self.schedule.axes(number)
            return self._element(self.shared.buffer(name, axes, dtype), dtype, axes, at)
        if op in _CALLS:
            return f"{_CALLS[op]}({', '.join(self._as(dtype, operand, at) for operand in operands)})"
        match op:
            case Op.INPUT:
                return self._input(step, at)
            case Op.CONSTANT:
                return self._constant(step)
            case Op.NEG:
                return f"-{_operand(self.value(operands[0], at))}"
            case Op.EQUAL:
                return " == ".join(_operand(self.value(operand, at)) for operand in operands)
            case Op.WHERE:
                a, b = (_operand(self._as(dtype, operand, at)) for operand in operands[1:])
                return f"{_operand(self.value(operands[0], at))} ? {a} : {b}"
            case Op.SPREAD | Op.CAST:
                return self._as(dtype, operands[0], at)
            case Op.ROUND:
                value = self._as("float32", operands[0], at)
                value = f"as_{step.details[0]}({value})" if step.details[0] in HALVES else value
                return value if dtype == "float32" else f"double({value})"
            case Op.FUNCTION:
                return self._function(step, self.value(operands[0], at), at)
            case Op.PICK:
                return self.value(operands[0], {**at, CLASSES: self.value(operands[1], at)})
            case Op.COLUMN:
                return f"{self.value(operands[0], at)}.{('mean', 'squares')[step.details[0]]}"
            case Op.LEFTOVER:
                return self._in_leftover_column(step.details[0], at)
            case Op.REDUCE | Op.ONLINE | Op.MAX | Op.COUNT | Op.WELFORD:
                return self._reduction(number)
        raise Missing(f"its program has a step of the kind {op.value}, which is not written as CUDA")

    def _in_leftover_column(self, block: int, at: Mapping[str, str]) -> str:
        return f"{_operand(at[SAMPLES])} % inner >= inner - inner % {block}"

    def _function(self, step: Step, x: str, at: Mapping[str, str]) -> str:
        function, row = step.details[0], _operand(at[SAMPLES])
        if isinstance(function, HalfRsqrt):
            root = f"square_root({x})"
            return f"divide(1.0f, {row} >= rows - rows % 32 ? as_{function.dtype}({root}) : {root})"
        if not isinstance(function, WithLeftovers):
            return applied(function, step.dtype, x)
        c, count = (_operand(at[CLASSES]), "classes") if CLASSES in step.axes else ("0", "1")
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

    def _reduction(self, number: int) -> str:
        step, team = self.steps[number], self.team
        at, index, real = dict(_INDEX), _INDEX[step.along[0]], REALS[step.dtype]
        if step.along == BOTH:  # in the order of memory
            index, at = "i", {SAMPLES: "i / classes", CLASSES: "i % classes"}
            if self.setting.inner > 1:
                at = {SAMPLES: "i / (classes * inner) * inner + i % inner", CLASSES: "i / inner % classes"}
        count, (inner, distance) = math.prod(self.shared.sizes[axis] for axis in step.along), self._inner_of(step)
        size, row = " * ".join(_SIZE[axis] for axis in step.along), _INDEX[self.free[0]] if self.free else "0"
        terms = Terms(size, count, "", Adder(real), "", "", row, inner, distance > 1, self._loads_vectors(step))
        if step.op is Op.COUNT:
            marks = function_of(index, f"Index({self.value(step.operands[0], at)})")
            return f"{real}({team.in_any_order(terms._replace(term=marks, adder=Adder('Index', 'plus', noun='count')), '')})"
        factors = [self._as(step.dtype, each, at) for each in step.operands if self.steps[each].dtype != "bool"]
        terms = terms._replace(term=function_of(index, factors[0]))
        if step.op is Op.MAX:
            lowest = literal(-math.inf, step.dtype)
            return team.in_any_order(terms._replace(adder=Adder(real, "larger", lowest, "maximum")), "")
        if step.op is Op.WELFORD:
            return welford(team, step.details[0], terms)
        if step.op is Op.ONLINE:
            return self._online(step, terms)
        order = self.shared.order_of(step)
        if len(factors) == 2 and fuses(order):
            terms = terms._replace(factor=function_of(index, factors[1]))
        elif len(factors) == 2:
            terms = terms._replace(term=function_of(index, f"mul({factors[0]}, {factors[1]})"))
        if len(factors) < len(step.operands):
            terms = terms._replace(kept=function_of(index, self.value(step.operands[-1], at)))
        if isinstance(order, Kept):
            order, terms = order.order, self._packed(number, terms) if terms.kept else terms
        return team.sum(order.order if isinstance(order, Online) else order, terms)

    def _online(self, step: Step, terms: Terms) -> str:
        online, exp = step.details
        if isinstance(exp, WithLeftovers):
            raise Missing(f"no loops are known for an online sum that uses {exp.words}")

        def exponential(x: str) -> str:
            return f"double({applied(exp, 'float32', f'float({x})')})" if online.wide else applied(exp, step.dtype, x)

        return online_sum(self.team, online, exponential, terms)

    def _packed(self, number: int, terms: Terms) -> Terms:
        """The kept terms alone, which one thread first moves together."""
        dtype, name = self.steps[number].dtype, f"kept_for_{self.shared.name(number)}"
        place = self._element(self.shared.buffer(name, (SAMPLES,), dtype), dtype, (SAMPLES,), {SAMPLES: "j"}, True)
        count = unique("kept_count", self.shared.taken)
        self.lines += [
            f"Index {count} = 0;",
            "for (Index row = 0; row < rows; ++row) {",
            f"if (!{_operand(terms.kept)}(row)) continue;",
            f"{self._first_thread}{name}[{count}] = {_operand(terms.term)}(row);",
            f"++{count};\n}}",
            "__syncthreads();" if self.team.threads > 1 else "",
        ]
        return terms.of(count, terms.most, place)

    @property
    def _first_thread(self) -> str:
        return "if (threadIdx.x == 0) " if self.team.threads > 1 else ""

    def _store(self, name: str, dtype: str, number: int) -> str:
        step = self.steps[number]
        if dtype in HALVES and (step.op, step.details) == (Op.ROUND, (dtype,)) and self._uses[number] == 1:
            value = self._as("float32", step.operands[0], _INDEX) if not self._is_loaded(number) else self.value(number)
        else:
            value = self.value(number)
        value = f"{_NARROWED[dtype]}({value})" if dtype in HALVES else value
        return f"{self._element(name, dtype, self.schedule.axes(number), _INDEX, True)} = {value};"

    def _write_results(self) -> None:
        results = [(name, self.setting.dtypes[name], step) for name, step in self.stage.outputs.items()]
        results += [(self.shared.saved[step], self.steps[step].dtype, step) for step in self.to_save]
        stores = [(self._store(*result), bool(self._varying(result[2]))) for result in results]
        self.lines += [self._first_thread + store for store, varies in stores if not varies]
        steps = "c = 0; c < classes; ++c"
        if self.team.threads > 1:
            steps = f"c = threadIdx.x; c < classes; c += {self.team.threads}"
        self.lines += [f"for (Index {steps}) {store}" for store, varies in stores if varies]

    def launch(self) -> Launch:
        self._write_results()
        setting, threads, stage = self.setting, self.team.threads, self.stage
        teams, head, who = 1, [], "One thread" if threads == 1 else f"One block of {threads} threads"
        if self.free:
            teams, index, size = self.shared.sizes[self.free[0]], _INDEX[self.free[0]], _SIZE[self.free[0]]
            head, who = [f"const Index {index} = blockIdx.x;"], f"{who} for each {'row' if index == 'row' else 'class'}"
            if threads == 1:
                teams, threads = -(-teams // _ROWS_IN_A_BLOCK), _ROWS_IN_A_BLOCK
                head = [
                    f"const Index {index} = Index(blockIdx.x) * {threads} + threadIdx.x;",
                    f"if ({index} >= {size}) return;",
                ]
        body = "\n".join([*head, *self._alignments(), *self.lines])
        sizes = {"rows": setting.rows, "classes": setting.classes, "inner": setting.inner, **setting.numbers}
        used = [name for name in ("rows", "classes", "inner", "ignore_index") if re.search(rf"\b{name}\b", body)]
        pointers = sorted(self.pointers, key=lambda name: self.pointers[name].startswith("const"))
        kinds = {name: self.pointers[name] for name in pointers} | dict.fromkeys(used, "Index") | self.numbers
        parameters = ", ".join(f"{kind} {name}" for name, kind in kinds.items())
        words = comment(f"{who}. {self._summary()}")
        text = f'{words}\nextern "C" __global__ void __launch_bounds__({threads}, 1)\n{OWN_NAME}({parameters}) {{\n{body}\n}}'
        part = {(): "_total", (CLASSES,): "_columns"}.get(self.free, "")
        name = f"{setting.name}_{'backward' if stage.is_backward else 'forward'}{part}_{setting.dtypes['input']}"
        arguments = tuple(name if name in pointers else sizes[name] for name in kinds)
        return Launch(self.shared.source.declare(name, text), teams, threads, arguments)

    def _summary(self) -> str:
        sums = [step for step in self.stage.reductions if self.steps[step].op in _SUMS]
        return " ".join(f"For {self.shared.name(n)} it adds {self.steps[n].details[0].words}." for n in sums)


def role_of(input_name: str) -> str:
    return {"x": "input", "g": "upstream"}.get(input_name, input_name)


def lowered(source: Source, program: Program, setting: Setting) -> Lowered:
    """Declares the kernels in `source`. Raises Missing."""
    if program.axes != BOTH:
        raise Missing("its program does not work row by row")
    lowering = _Lowering(source, program, setting)
    stages = lowering.schedule.stages
    launches = [_Kernel(lowering, number).launch() for number in reversed(range(len(stages)))][::-1]
    forward = sum(not stage.is_backward for stage in stages)
    return Lowered(launches[:forward], launches[forward:], lowering.scratch)
