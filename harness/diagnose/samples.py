"""A side's outputs on several draws of a call's inputs, and how near a program comes to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.arithmetic.interpreter import Interpreter
from harness.arithmetic.program import Program
from harness.arithmetic.rounding import are_equal, epsilon, misfit
from harness.diagnose.lab import Lab
from harness.diagnose.model import AnyModel, Lens
from harness.ops import Inputs, Outputs
from harness.ops.dtypes import HALVES, Array
from harness.sides.base import Side


def interpreter_for(model: AnyModel, draws: Sequence[Inputs]) -> Interpreter:
    arrays = [model.arrays(draw) for draw in draws]
    return Interpreter({name: np.stack([a[name] for a in arrays]) for name in arrays[0]}, model.samples, model.inner)


def is_gross(replayed: Array, observed: Array, dtype: str, terms: int = 0) -> bool:
    """Further apart than a few roundings in `dtype`, and a serial sum of `terms`, can take the largest values."""
    gaps = np.abs(np.where((replayed == observed) | (np.isnan(replayed) & np.isnan(observed)), 0, replayed - observed))
    size = np.abs(observed).max(initial=0, where=np.isfinite(observed))
    return not gaps.max(initial=0) <= size * epsilon(dtype) * (4 if dtype in HALVES else max(32, 2 * math.sqrt(terms)))


@dataclass(frozen=True)
class Sample:
    """One side's outputs, as (draws, *the program's axes)."""

    model: AnyModel
    interpreter: Interpreter
    outputs: Outputs
    lens: Lens | None = None
    # Each output's latest comparison. Most switches leave most outputs as they were.
    _compared: dict[str, tuple[Array, Array, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, model: AnyModel, interpreter: Interpreter, results: Sequence[Outputs]) -> "Sample":
        stacked = {name: np.stack([model.view(name, each[name]) for each in results]) for name in model.outputs}
        return cls(model, interpreter, stacked)

    @property
    def elements(self) -> int:
        return math.prod(self.model.sizes.values()) * self.interpreter.draws

    def only(self, names: Sequence[str], lens: Lens | None = None) -> "Sample":
        outputs = {name: lens(self.outputs[name]) if lens else self.outputs[name] for name in names}
        return replace(self, outputs=outputs, lens=lens)

    def replay(self, program: Program) -> Outputs:
        replayed = self.interpreter.run(program, self.outputs.keys())
        return {name: self.lens(values) for name, values in replayed.items()} if self.lens else replayed

    def misfits(self, program: Program) -> dict[str, float]:
        """Zero for each output whose bits the program gives."""
        return {name: self._misfit(name, replayed) for name, replayed in self.replay(program).items()}

    def is_given_by(self, program: Program) -> bool:
        """True if every output matches exactly. It stops at the first that does not."""
        assert self.lens is None
        replays = ((name, self.interpreter.run(program, [name])[name]) for name in self.outputs)
        return all(are_equal(replayed, self.outputs[name]) for name, replayed in replays)

    def _misfit(self, name: str, replayed: Array) -> float:
        observed, latest = self.outputs[name], self._compared.get(name)
        if latest is None or latest[0] is not replayed or latest[1] is not observed:
            latest = self._compared[name] = replayed, observed, misfit(replayed, observed, self.model.dtypes[name])
        return latest[2]

    def far_from(self, program: Program) -> bool:
        differing = ((name, got) for name, got in self.replay(program).items() if self._misfit(name, got))
        terms = max(self.model.classes, self.model.samples if self.model.totals else 0)
        return any(is_gross(got, self.outputs[name], self.model.dtypes[name], terms) for name, got in differing)


def observe(lab: Lab, side: Side, model: AnyModel, draws: Sequence[Inputs]) -> Sample:
    return Sample.of(model, interpreter_for(model, draws), [lab.probe(side, model.call, draw) for draw in draws])
