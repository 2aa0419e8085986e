"""Cutting a program into kernels. Only what a sum leads to is passed on in memory; the rest is computed again."""

from dataclasses import dataclass, field

from harness.arithmetic.program import Axes, Op, Program

REDUCTIONS = {Op.REDUCE, Op.ONLINE, Op.LOGSUMEXP, Op.MAX, Op.COUNT, Op.WELFORD, Op.IS_ARGMAX}
_NONE = -1


@dataclass
class Stage:
    """One kernel. A team of threads takes each place along `free`: a row, a column, or with no axis the whole."""

    free: Axes
    is_backward: bool
    reductions: list[int] = field(default_factory=list)
    outputs: dict[str, int] = field(default_factory=dict)


class Schedule:
    def __init__(self, program: Program, forward: list[str]) -> None:
        self.program, self.stages = program, list[Stage]()
        self._ready: dict[int, int] = {}  # the last stage that each step waits for
        self._needs_upstream: set[int] = set()
        for is_backward in (False, True):
            for name, step in program.outputs.items():
                if (name not in forward) == is_backward:
                    axes = program.steps[step].axes
                    stage = self._stage_for(axes[:1], self._visit(step, is_backward), is_backward)
                    self.stages[stage].outputs[name] = step
        # The backward pass reads a whole result from memory, and does not compute it again.
        self.results = {program.outputs[name]: name for name in forward if len(self.axes(program.outputs[name])) > 1}

    def operands(self, number: int) -> tuple[int, ...]:
        """Those whose values it needs."""
        step = self.program.steps[number]
        return step.operands[: {Op.SPREAD: 1, Op.LEFTOVER: 0}.get(step.op)]

    def axes(self, number: int) -> Axes:
        """Those along which it varies. Welford's two moments count as one value."""
        step = self.program.steps[number]
        if step.op in (Op.WELFORD, Op.LEFTOVER):
            return tuple(axis for axis in step.axes if axis not in step.along)
        return step.axes

    def _stage_for(self, free: Axes, earliest: int, is_backward: bool) -> int:
        for number, stage in enumerate(self.stages):
            if number >= earliest and (stage.free, stage.is_backward) == (free, is_backward):
                return number
        self.stages.append(Stage(free, is_backward))
        return len(self.stages) - 1

    def _visit(self, number: int, is_backward: bool) -> int:
        if number not in self._ready:
            step, operands = self.program.steps[number], self.operands(number)
            ready = max([self._visit(operand, is_backward) for operand in operands], default=_NONE)
            if (step.op, step.details) == (Op.INPUT, ("g",)) or self._needs_upstream.intersection(operands):
                self._needs_upstream.add(number)
            if step.op in REDUCTIONS:
                ready = self._stage_for(tuple(axis for axis in step.axes if axis not in step.along), ready, is_backward)
                self.stages[ready].reductions.append(number)
            self._ready[number] = ready
        return self._ready[number]

    def home(self, number: int) -> int | None:
        """The stage that computes this step for later ones, if any can."""
        ready, op = self._ready[number], self.program.steps[number].op
        if ready == _NONE or op is Op.WELFORD or self.axes(number) != self.stages[ready].free:
            return None
        if op not in (*REDUCTIONS, Op.COLUMN, Op.FUNCTION) and number not in self.program.names:
            return None  # cheap to compute again, and a buffer for it would have no telling name
        return None if number in self._needs_upstream and not self.stages[ready].is_backward else ready
