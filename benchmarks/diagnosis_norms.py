"""How well reductions and norms are diagnosed: on real kernels, and on the default sweep.

python -m benchmarks.diagnosis_norms peers     each finding, to be read beside the kernel's source
python -m benchmarks.diagnosis_norms kernels   our `fast` kernels on the default sweep; also `paddle`, or a module
"""

import argparse
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

import zeroulp
from harness.cases.sweep import read_sweeps
from harness.evaluate.evaluation import OWN_FAULT, evaluate
from harness.evaluate.sides import Sides
from harness.ops.norms import NormCall
from harness.ops.reductions import ReductionCall
from harness.store.settings import Settings

SWEEP = Path(__file__).parents[1] / "configs" / "default.yaml"
Shape = tuple[int, ...]


def llama(x: torch.Tensor, normalized_shape: Shape, weight: torch.Tensor, eps: float) -> Any:
    from transformers.models.llama.modeling_llama import LlamaRMSNorm

    return torch.func.functional_call(LlamaRMSNorm(x.shape[-1], eps), {"weight": weight}, x)


def jax_standardize(x: Any, normalized_shape: Shape, weight: Any, bias: Any, eps: float) -> Any:
    import jax

    return jax.nn.standardize(x, epsilon=eps) * weight + bias


def jax_formula(x: Any, normalized_shape: Shape, weight: Any, bias: Any, eps: float) -> Any:
    import jax.numpy as jnp

    deviations = x - x.mean(-1, keepdims=True)
    return deviations / jnp.sqrt((deviations**2).mean(-1, keepdims=True) + eps) * weight + bias


@cache
def _onnx_session(eps: float, kind: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its builds send usage events unless this is set before they load
    import onnx.parser
    import onnxruntime

    graph = (
        f'<ir_version: 8, opset_import: ["": 17]> g ({kind}[] x, {kind}[] w, {kind}[] b) => ({kind}[] y) '
        f"{{ y = LayerNormalization<epsilon={eps:.9e}>(x, w, b) }}"
    )
    return onnxruntime.InferenceSession(onnx.parser.parse_model(graph).SerializeToString())


def onnx_runtime(x: Any, normalized_shape: Shape, weight: Any, bias: Any, eps: float) -> Any:
    kinds = {"float32": "float", "float16": "float16"}
    if x.dtype.name not in kinds:
        raise zeroulp.Unsupported(f"this graph takes no {x.dtype.name}")
    return _onnx_session(eps, kinds[x.dtype.name]).run(None, {"x": x, "w": weight, "b": bias})[0]


PEERS: dict[str, tuple[Callable[..., Any], str, str]] = {
    "LlamaRMSNorm": (llama, "rms_norm", "torch"),
    "ONNX Runtime": (onnx_runtime, "layer_norm", "numpy"),
    "JAX, two passes": (jax_formula, "layer_norm", "jax"),
    "jax.nn.standardize": (jax_standardize, "layer_norm", "jax"),
}


def diagnose_peer(name: str, dtype: str, shape: Shape = (16, 768)) -> Any:
    function, op, arrays = PEERS[name]
    rng = np.random.default_rng(0)
    shapes = shape, shape[-1:], shape[-1:]
    x, weight, bias = (torch.tensor(rng.standard_normal(each)).to(getattr(torch, dtype)) for each in shapes)
    parameters = (weight, bias) if op == "layer_norm" else (weight,)
    return zeroulp.compare(function, op, x, shape[-1:], *parameters, eps=1e-6, arrays=arrays)


def _peers(names: list[str]) -> Iterator[str]:
    for name in names or PEERS:
        for dtype in ("float32", "bfloat16"):
            start, result = time.process_time(), diagnose_peer(name, dtype)
            yield f"{name}, {dtype}: {result.status} {result.evidence} ({time.process_time() - start:.1f} CPU-seconds)"
            yield from (f"    {finding.cause}: {finding.sentence}" for finding in result.findings)


def _sweep(candidate: str) -> Iterator[str]:
    mode, counts = "fast" if candidate == "kernels" else "compatible", Counter[str]()
    cases = read_sweeps(SWEEP.read_text("utf-8"), SWEEP.name, None, Counter())
    sides, seconds = Sides.set_up(Settings(candidate, (mode,), "cpu")), 0.0
    for case in (case for case in cases if isinstance(case.call, ReductionCall | NormCall)):
        for step in evaluate(sides, case, [mode]):
            if not step.final:
                seconds -= time.process_time()
            elif step.result.experiments:
                seconds += time.process_time()
        result = step.result
        counts[f"{result.status} {result.evidence}".strip()] += 1
        counts["faults of zeroulp's"] += any(note.startswith(OWN_FAULT) for note in result.experiments)
    yield from (f"{count:5} {what}" for what, count in counts.most_common())
    yield f"{seconds:5.1f} CPU-seconds of diagnosis"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("candidate")
    parser.add_argument("peers", nargs="*", help=f"some of: {'; '.join(PEERS)}")
    options = parser.parse_args()
    for line in _peers(options.peers) if options.candidate == "peers" else _sweep(options.candidate):
        print(line, flush=True)


if __name__ == "__main__":
    main()
