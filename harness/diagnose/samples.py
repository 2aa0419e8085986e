"""Draws of a call's inputs, a side's outputs on them, and how near a program comes to those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.arithmetic.interpreter import Interpreter
from harness.arithmetic.program import Program
from harness.arithmetic.rounding import epsilon, misfit
from harness.cases.inputs import generate
from harness.diagnose.lab import Lab
from harness.diagnose.model import LARGE, WIDE, AnyModel, Lens
from harness.ops import Inputs, Outputs
from harness.ops.dtypes import HALVES, Array, convert, name_of, widen

_ROWS, _FEWEST_ROWS, _ELEMENTS, _MOST_DRAWS = 192, 12, 1 << 14, 12
_BUDGET_SHARE = 12  # a case takes about this many samples


def totals_in(model: AnyModel) -> list[str]:
    """The outputs that are one sum over the samples."""
    return [name for name in model.outputs if model.call.spec(name).size == 1 < model.samples]


def is_wide(model: AnyModel) -> bool:
    return model.call.input.size > WIDE and model.classes > 256


def draw_count(lab: Lab, model: AnyModel, outputs: Sequence[str]) -> int:
    """Enough that a wrong program is unlikely to pass: many rows, or many totals where an output is one number."""
    rows = max(_FEWEST_ROWS // (2 if model.classes > _ELEMENTS else 1), min(_ROWS, _ELEMENTS // model.classes))
    count = min(-(-lab.affordable(rows, _BUDGET_SHARE) // model.samples), _MOST_DRAWS)
    if model.call.input.size > 4 * LARGE:  # its simpler calls have had the many draws
        return 1
    if set(totals_in(model)) & set(outputs):
        if is_wide(model):
            return max(count, 3)
        return max(count, _MOST_DRAWS if model.call.input.size <= LARGE and lab.probe_budget is None else 8)
    return max(count, 1)


def ordinary_draws(model: AnyModel, count: int, series: int) -> list[Inputs]:
    """Two series share no draw."""
    return [generate(model.call, "normal", 1000 * series + draw) for draw in range(count)]


def alike(inputs: Inputs, seed: int) -> Inputs:
    """Other values with the case's own signs, sizes, masks and labels."""
    rng = np.random.default_rng(seed)

    def shaken(array: Array) -> Array:
        if array.dtype.kind in "iub":
            return array
        return np.asarray(convert(widen(array) * (1 - rng.random(array.shape, np.float32) / 64), name_of(array.dtype)))

    return inputs.changed(input=shaken(inputs.x), upstream=shaken(inputs.upstream))


def interpreter_for(model: AnyModel, draws: Sequence[Inputs]) -> Interpreter:
    arrays = [model.arrays(draw) for draw in draws]
    return Interpreter({name: np.stack([a[name] for a in arrays]) for name in arrays[0]}, model.samples, model.inner)


def is_gross(replayed: Array, observed: Array, dtype: str) -> bool:
    """Further apart than a few roundings in `dtype` can take the largest values."""
    gaps = np.abs(np.where((replayed == observed) | (np.isnan(replayed) & np.isnan(observed)), 0, replayed - observed))
    size = np.abs(observed).max(initial=0, where=np.isfinite(observed))
    return not gaps.max(initial=0) <= size * epsilon(dtype) * (4 if dtype in HALVES else 32)


@dataclass(frozen=True)
class Sample:
    """One side's outputs, as (draws, samples, classes)."""

    model: AnyModel
    interpreter: Interpreter
    outputs: Outputs
    lens: Lens | None = None

    @classmethod
    def of(cls, model: AnyModel, interpreter: Interpreter, results: Sequence[Outputs]) -> "Sample":
        stacked = {name: np.stack([model.view(name, each[name]) for each in results]) for name in model.outputs}
        return cls(model, interpreter, stacked)

    def only(self, names: Sequence[str], lens: Lens | None = None) -> "Sample":
        outputs = {name: lens(self.outputs[name]) if lens else self.outputs[name] for name in names}
        return replace(self, outputs=outputs, lens=lens)

    def replay(self, program: Program) -> Outputs:
        replayed = self.interpreter.run(program, self.outputs.keys())
        return {name: self.lens(values) for name, values in replayed.items()} if self.lens else replayed

    def misfits(self, program: Program) -> dict[str, float]:
        """Zero for each output whose bits the program gives."""
        spec = self.model.call.spec
        return {name: misfit(got, self.outputs[name], spec(name).dtype) for name, got in self.replay(program).items()}

    def far_from(self, program: Program) -> bool:
        spec = self.model.call.spec
        return any(is_gross(got, self.outputs[name], spec(name).dtype) for name, got in self.replay(program).items())
