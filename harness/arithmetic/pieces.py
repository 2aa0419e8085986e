"""Running programs on a few rows at a time, where all the steps of all the rows would not fit in memory."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from harness.arithmetic.interpreter import Interpreter
from harness.arithmetic.program import Op, Program, Step
from harness.arithmetic.rounding import Array

_PIECE_ELEMENTS = 1 << 19
_BLOCK = 32  # rows. A function that treats a tensor's last few elements apart must find none in an earlier piece


class Pieces:
    """For one draw. The arrays are as the Interpreter takes them."""

    def __init__(self, inputs: Mapping[str, Array], samples: int, inner: int) -> None:
        self.inputs, self.samples, self.inner = dict(inputs), samples, inner
        row = max(array.size // array.shape[1] for array in inputs.values())
        self.rows = -(-max(_PIECE_ELEMENTS // row, 1) // _BLOCK) * _BLOCK

    def _interpreters(self) -> Iterator[tuple[slice, Interpreter]]:
        for first in range(0, self.samples, self.rows):
            rows = slice(first, min(first + self.rows, self.samples))
            inputs = {name: array[:, rows] if array.shape[1] > 1 else array for name, array in self.inputs.items()}
            yield rows, Interpreter(inputs, rows.stop - first, self.inner, first)

    def _kept(self, step: Step, value: Array) -> Step:
        """A step that reads a value which has been computed."""
        name = f"kept {len(self.inputs)}"
        self.inputs[name] = value
        return Step(Op.INPUT, (), step.dtype, step.axes, (), (name,))

    def _across_the_rows(self, program: Program, number: int) -> Array:
        """A step that needs every row. Only its operands are held whole."""
        step, steps, whole = program.steps[number], list(program.steps), dict(self.inputs)
        operands = program._replace(outputs={str(operand): operand for operand in step.operands})
        parts = [interpreter.run(operands, operands.outputs) for _, interpreter in self._interpreters()]
        for name, operand in operands.outputs.items():
            has_rows = program.axes[0] in steps[operand].axes
            whole[name] = np.concatenate([part.pop(name) for part in parts], 1) if has_rows else parts[0][name]
            steps[operand] = Step(Op.INPUT, (), steps[operand].dtype, steps[operand].axes, (), (name,))
        alone = program._replace(steps=steps, outputs={"": number})
        return Interpreter(whole, self.samples, self.inner).run(alone, [""])[""]

    def _by_rows(self, program: Program, names: Sequence[str]) -> Program:
        """The same program, in which each step across the rows that these outputs need has been computed."""
        needed = {program.outputs[name] for name in names}
        for number in reversed(range(len(program.steps))):
            needed |= set(program.steps[number].operands) if number in needed else set()
        for number in sorted(needed):
            if program.axes[0] in program.steps[number].along:
                steps = list(program.steps)
                steps[number] = self._kept(steps[number], self._across_the_rows(program, number))
                program = program._replace(steps=steps)
        return program

    def run(self, programs: Sequence[Program], names: Sequence[str]) -> Iterator[tuple[slice, list[dict[str, Array]]]]:
        """Each piece's rows, and each program's outputs there. An output without rows is whole in every piece."""
        prepared = [self._by_rows(program, names) for program in programs]
        for rows, interpreter in self._interpreters():
            yield rows, [interpreter.run(program, names) for program in prepared]
