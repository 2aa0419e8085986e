"""A program as CUDA kernels, and the launches that run them."""

import math
import re
from functools import partial
from typing import NamedTuple

from harness.arithmetic.functions import WithLeftovers
from harness.arithmetic.orders import Kept, Lanes
from harness.arithmetic.program import Op, Program, Step
from harness.arithmetic.rescaling import OfLogs, Online
from harness.arithmetic.rounding import HALVES
from harness.emit.expressions import (
    BOTH,
    CLASSES,
    INDEX,
    NARROWED,
    SAMPLES,
    SIZE,
    Expressions,
    Lowering,
    Setting,
    bracketed,
    literal,
)
from harness.emit.forms import applied
from harness.emit.lanes import has_aligned_vectors, loop
from harness.emit.launcher import Launch
from harness.emit.moments import welford
from harness.emit.rescaling import logsumexp_of_tiles, online_sum
from harness.emit.source import OWN_NAME, Missing, Source, comment, unique
from harness.emit.stages import Stage
from harness.emit.teams import WARP, Team, threads_for
from harness.emit.terms import REALS, Adder, Terms, function_of, fuses, power_of_two
from harness.errors import one_of

_SUMS = (Op.REDUCE, Op.ONLINE, Op.LOGSUMEXP, Op.WELFORD)
_ROWS_IN_A_BLOCK = 64  # where each thread has a row of its own
_FOR_LONG_ROWS = 128
_LONGEST_ARGUMENT = 64  # in characters


class Lowered(NamedTuple):
    forward: list[Launch]
    backward: list[Launch]
    scratch: dict[str, tuple[int, str]]  # each buffer's size and dtype


class _Kernel(Expressions):
    def __init__(self, lowering: Lowering, number: int) -> None:
        super().__init__(lowering, number)
        self.team = Team(lowering.source, self._threads(self.stage))

    def _inner_of(self, step: Step) -> tuple[str, int]:
        """As interpreter.py has it: an expression, and its value."""
        if step.along == (CLASSES,) and self.setting.inner > 1:
            return "inner", self.setting.inner
        return ("classes", self.setting.classes) if self.free == (CLASSES,) else ("1", 1)

    def _loads_vectors(self, step: Step) -> bool:
        if step.op not in _SUMS or self.free != (SAMPLES,) or self.setting.stride > 1:
            return False
        order, is_padded = self.shared.order_of(step), self.shared.count(step)[1] > self.setting.classes
        order = order.order if isinstance(order, Online) else order
        return isinstance(order, Lanes) and has_aligned_vectors(order, self.setting.classes) and not is_padded

    def _alignments(self) -> list[str]:
        if not any(self._loads_vectors(self.steps[number]) for number in self.stage.reductions):
            return []
        read = {name: kind for name, kind in self.pointers.items() if name in self._read_by_element}
        return [f"{name} = static_cast<{kind}>(__builtin_assume_aligned({name}, 16));" for name, kind in read.items()]

    def _threads(self, stage: Stage) -> int:
        sizes, wanted, longest = self.shared.sizes, 1, 1
        for step in (self.steps[number] for number in stage.reductions):
            count = self.shared.count(step)[1]
            longest = max(longest, count)
            if step.op in _SUMS:
                order = self.shared.order_of(step)
                wanted = max(wanted, threads_for(order, count, self._inner_of(step)[1] > 1))
        if any(self.steps[step].axes == BOTH for step in stage.outputs.values()):
            longest = max(longest, sizes[CLASSES])
        walks_apart = self.free != (SAMPLES,) or self.setting.stride > 1  # neighbouring teams read neighbours
        if longest < WARP or (wanted == 1 and walks_apart):
            return 1
        return max(WARP, power_of_two(wanted)) if wanted > 1 or longest < 1024 else _FOR_LONG_ROWS

    def _reduction(self, number: int) -> str:
        step, team = self.steps[number], self.team
        at, index, real = dict(INDEX), INDEX[step.along[0]], REALS[step.dtype]
        if step.along == BOTH:  # in the order of memory
            index, at = "i", {SAMPLES: "i / classes", CLASSES: "i % classes"}
            if self.setting.inner > 1:
                at = {SAMPLES: "i / (classes * inner) * inner + i % inner", CLASSES: "i / inner % classes"}
        (size, count), (inner, distance) = self.shared.count(step), self._inner_of(step)
        row = INDEX[self.free[0]] if self.free else "0"
        terms = Terms(size, count, "", Adder(real), "", "", row, inner, distance > 1, self._loads_vectors(step))
        if step.op is Op.COUNT:
            marks = function_of(index, f"Index({self.value(step.operands[0], at)})")
            counting = Adder("Index", "plus", noun="count")
            return f"{real}({team.in_any_order(terms._replace(term=marks, adder=counting))})"
        factors = [self._as(step.dtype, each, at) for each in step.operands if self.steps[each].dtype != "bool"]
        terms = terms._replace(term=function_of(index, factors[0]))
        if step.op is Op.MAX:
            lowest = literal(-math.inf, step.dtype)
            return team.in_any_order(terms._replace(adder=Adder(real, "larger", lowest, "maximum")))
        if step.op is Op.WELFORD:
            return welford(team, step.details[0], terms)
        if step.op in (Op.ONLINE, Op.LOGSUMEXP):
            return self._rescaled(step, terms)
        order = self.shared.order_of(step)
        if len(factors) == 2 and fuses(order):
            terms = terms._replace(factor=function_of(index, factors[1]))
        elif len(factors) == 2:
            terms = terms._replace(term=function_of(index, f"mul({factors[0]}, {factors[1]})"))
        if len(factors) < len(step.operands):
            terms = terms._replace(kept=function_of(index, self.value(step.operands[-1], at)))
        terms = terms._replace(
            term=self._short(number, "term", terms.term), factor=self._short(number, "factor", terms.factor)
        )
        if isinstance(order, Kept):
            order, terms = order.order, self._packed(number, terms) if terms.kept else terms
        return team.sum(order.order if isinstance(order, Online | OfLogs) else order, terms)

    def _short(self, number: int, role: str, function: str) -> str:
        """A long lambda gets a line and a name, so that the call that takes it stays readable."""
        if len(function) <= _LONGEST_ARGUMENT:
            return function
        name = unique(f"{role}_of_{self.name(number)}", self.taken)
        self.lines.append(f"const auto {name} = {function};")
        return name

    def _rescaled(self, step: Step, terms: Terms) -> str:
        order, *functions = step.details
        for function in functions:
            if isinstance(function, WithLeftovers):
                raise Missing(f"no loops are known for a rescaled sum that uses {function.words}")
        exp, *log = (partial(applied, function, step.dtype) for function in functions)
        if isinstance(order, OfLogs):
            return logsumexp_of_tiles(self.team, order, exp, log[0], terms)
        if order.wide:
            return online_sum(
                self.team, order, lambda x: f"double({applied(functions[0], 'float32', f'float({x})')})", terms
            )
        return online_sum(self.team, order, exp, terms)

    def _packed(self, number: int, terms: Terms) -> Terms:
        """The kept terms alone, which one thread first moves together."""
        dtype, name = self.steps[number].dtype, unique(f"kept_for_{self.name(number)}", self.shared.taken)
        place = self._element(self.shared.buffer(name, (SAMPLES,), dtype), dtype, (SAMPLES,), {SAMPLES: "j"}, True)
        count = unique(f"count_for_{self.name(number)}", self.taken)
        self.lines += [
            f"Index {count} = 0;",
            "for (Index row = 0; row < rows; ++row) {",
            f"if (!{bracketed(terms.kept)}(row)) continue;",
            f"{self._first_thread}{name}[{count}] = {bracketed(terms.term)}(row);",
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
            value = self._as("float32", step.operands[0], INDEX) if not self._is_loaded(number) else self.value(number)
        else:
            value = self.value(number)
        value = f"{NARROWED[dtype]}({value})" if dtype in HALVES else value
        return f"{self._element(name, dtype, self.schedule.axes(number), INDEX, True)} = {value};"

    def _write_results(self) -> None:
        results = [(name, self.setting.dtypes[name], step) for name, step in self.stage.outputs.items()]
        results += [(self.shared.saved[step], self.steps[step].dtype, step) for step in self.to_save]
        stores = [(self._store(*result), bool(self._varying(result[2]))) for result in results]
        if once := "\n".join(store for store, varies in stores if not varies):
            self.lines.append(loop(self._first_thread.strip(), once) if self._first_thread else once)
        steps = "c = 0; c < classes; ++c"
        if self.team.threads > 1:
            steps = f"c = threadIdx.x; c < classes; c += {self.team.threads}"
        self.lines += [loop(f"for (Index {steps})", store) for store, varies in stores if varies]

    def launch(self) -> Launch:
        self._write_results()
        setting, threads, stage = self.setting, self.team.threads, self.stage
        teams, head, who = 1, [], "One thread" if threads == 1 else f"One block of {threads} threads"
        if self.free:
            teams, index, size = self.shared.sizes[self.free[0]], INDEX[self.free[0]], SIZE[self.free[0]]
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
        pointers = sorted(self.pointers, key=self._place_of)
        kinds = {name: self.pointers[name] for name in pointers} | dict.fromkeys(used, "Index") | self.numbers
        parameters = ", ".join(f"{kind} {name}" for name, kind in kinds.items())
        words = "\n".join(map(comment, (f"{who}. {self._summary()}", self._shapes(pointers))))
        text = f"""{words}
            extern "C" __global__ void __launch_bounds__({threads}, 1)
            {OWN_NAME}({parameters}) {{
            {body}
            }}"""
        part = {(): "_total", (CLASSES,): "_columns"}.get(self.free, "")
        name = f"{setting.name}_{'backward' if stage.is_backward else 'forward'}{part}_{setting.dtypes['input']}"
        arguments = tuple(name if name in pointers else sizes[name] for name in kinds)
        return Launch(self.shared.source.declare(name, text), teams, threads, arguments)

    def _summary(self) -> str:
        by_order: dict[str, list[str]] = {}
        for number in (number for number in self.stage.reductions if self.steps[number].op in _SUMS):
            by_order.setdefault(self.steps[number].details[0].words, []).append(self.name(number))
        return " ".join(f"For {one_of(names, 'and')} it adds {words}." for words, names in by_order.items())

    def _place_of(self, pointer: str) -> tuple[bool, int, str]:
        """Among the parameters: results before operands, and the call's own tensors before saved ones."""
        tensors = list(self.setting.dtypes)
        place = tensors.index(pointer) if pointer in tensors else len(tensors)
        return self.pointers[pointer].startswith("const"), place, pointer

    def _shapes(self, pointers: list[str]) -> str:
        by_shape: dict[str, list[str]] = {}
        for name in pointers:
            shape = ", ".join(SIZE[axis] for axis in self.shapes[name]) or "1"
            if self.shapes[name] == BOTH and self.setting.stride > 1:
                shape = "rows / inner, classes, inner"
            by_shape.setdefault(shape, []).append(name)
        return "; ".join(f"{', '.join(names)}: [{shape}]" for shape, names in by_shape.items()) + "."


def lowered(source: Source, program: Program, setting: Setting) -> Lowered:
    """Declares the kernels in `source`. Raises Missing."""
    if program.axes != BOTH:
        raise Missing("its program does not work row by row")
    lowering = Lowering(source, program, setting)
    stages = lowering.schedule.stages
    launches = [_Kernel(lowering, number).launch() for number in reversed(range(len(stages)))][::-1]
    forward = sum(not stage.is_backward for stage in stages)
    return Lowered(launches[:forward], launches[forward:], lowering.scratch)
