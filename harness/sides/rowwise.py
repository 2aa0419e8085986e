"""The candidate itself, one sample at a time, as a reference."""

from dataclasses import dataclass

import numpy as np

from harness.errors import MalformedOutput, Unsupported
from harness.ops import Call, Inputs, Outputs
from harness.ops.cutting import take
from harness.sides.base import Side


def _sample(call: Call, inputs: Inputs, axis: int, place: int) -> tuple[Call, Inputs]:
    cut, values = take(call, inputs, axis, np.array([place]))
    return cut.as_sample(values, axis, place)


@dataclass(frozen=True)
class Rowwise(Side):
    side: Side

    def begin_case(self, call: Call) -> Call:
        axes = call.batch_axes
        if np.prod([call.input.shape[axis] for axis in axes]) < 2:
            raise Unsupported("needs two samples or more; one alone would only be compared with itself.")
        if call.manner.usage == "twice" or not call.manner.is_packed:
            raise Unsupported("cuts a batch into packed samples, and calls each once.")
        per_sample = {name for name in (*call.outputs, *call.gradients) if set(axes) <= set(call.axes_of(name))}
        if not per_sample >= call.outputs.keys():
            raise Unsupported(f"needs a result for each sample, and this {call.main_output} is one for all.")
        roles = [role for name, role in call.gradients.items() if name in per_sample]
        return call.made(gradients="+".join(roles) or "none")

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        return self._joined(call, inputs, call.batch_axes)

    def _joined(self, call: Call, inputs: Inputs, axes: tuple[int, ...]) -> Outputs:
        if not axes:
            return self.side.run(call, inputs)
        axis, size = axes[0], call.input.shape[axes[0]]
        parts = [self._joined(*_sample(call, inputs, axis, place), axes[1:]) for place in range(size)]
        try:
            return {name: np.concatenate([p[name] for p in parts], call.axes_of(name).index(axis)) for name in parts[0]}
        except ValueError as error:
            raise MalformedOutput(f"its samples' results do not fit together: {error}.") from None

    def fingerprint(self) -> str:
        return self.side.fingerprint()
