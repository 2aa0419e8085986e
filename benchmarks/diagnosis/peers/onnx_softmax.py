"""ONNX Runtime's Softmax and LogSoftmax, forward only."""

import os
from functools import cache
from typing import Any

import numpy as np
import onnx.parser

import zeroulp

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its builds send usage events unless this is set before they load
import onnxruntime

ARRAYS = "numpy"


@cache
def _session(operator: str, axis: int) -> Any:
    graph = f'<ir_version: 8, opset_import: ["": 13]> g (float[] x) => (float[] y) {{ y = {operator}<axis={axis}>(x) }}'
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(onnx.parser.parse_model(graph).SerializeToString(), options)


def _run(operator: str, x: np.ndarray, dim: int) -> np.ndarray:
    if x.dtype != np.float32:
        raise zeroulp.Unsupported("this graph takes float32")
    return np.asarray(_session(operator, dim).run(None, {"x": x})[0])


def softmax(x: np.ndarray, dim: int) -> np.ndarray:
    return _run("Softmax", x, dim)


def log_softmax(x: np.ndarray, dim: int) -> np.ndarray:
    return _run("LogSoftmax", x, dim)
