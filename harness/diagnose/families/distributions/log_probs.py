"""token_log_probs is minus a cross entropy, so it has that one's program and probes."""

from collections.abc import Sequence

import numpy as np

from harness.arithmetic.writing import Value, Writer
from harness.diagnose.families.losses.gradient import LossWithGradient
from harness.diagnose.families.softmax.model import LogitsModel
from harness.ops import GRADIENT, Inputs, TensorSpec
from harness.ops.distributions import TokenLogProbsCall
from harness.ops.dtypes import Array, convert
from harness.ops.losses.rows import loss_over_rows


class TokenLogProbsModel(LogitsModel[TokenLogProbsCall]):
    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        x, rows = self.rows(w)
        loss = LossWithGradient(w, loss_over_rows(self.call.input), x, rows)
        steps = {"out": "loss", GRADIENT: "gradient"}
        return {name: self.stored(w, -getattr(loss, steps[name]), rows, name) for name in steps if name in outputs}

    def arrays(self, inputs: Inputs) -> dict[str, Array]:
        arrays = super().arrays(inputs)
        kept = np.full(arrays["label"].shape, True)
        labels = {"label_or_0": arrays["label"], "kept": kept, "in_range": kept}
        return arrays | labels | {"class": np.arange(self.classes)[None]}

    def focus_of(self, inputs: Inputs, rng: np.random.Generator) -> Array:
        return inputs.tensors["label"].reshape(-1)

    def reshaped(self, samples: int, classes: int) -> TokenLogProbsCall:
        return self.call.rebind(logits=self.shape_for(samples, classes), index=TensorSpec((samples,), "int64"))

    def inputs(self, x: Array, focus: Array, g: Array | None = None) -> Inputs:
        shape, dtype = self.call.spec("out").shape, self.call.dtype
        tensors = {"input": self.tensor(x, dtype), "label": focus.astype(np.int64).reshape(shape)}
        return Inputs(tensors=tensors, upstream=convert(np.full(shape, -1.0), dtype))  # as a loss would send
