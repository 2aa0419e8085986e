"""ONNX Runtime's Softmax as a candidate. NumPy arrays have no gradient, so only the forward pass is compared."""

import os

import numpy as np
import onnx.parser

import zeroulp

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its builds send usage events unless this is set before they load
import onnxruntime

ARRAYS = "numpy"


def softmax(x: np.ndarray, dim: int) -> np.ndarray:
    if x.dtype != np.float32 or not x.ndim:
        raise zeroulp.Unsupported("this graph takes float32 tensors with at least one axis")
    graph = f'<ir_version: 8, opset_import: ["": 13]> g (float[] x) => (float[] y) {{ y = Softmax<axis={dim}>(x) }}'
    session = onnxruntime.InferenceSession(onnx.parser.parse_model(graph).SerializeToString())
    return np.asarray(session.run(None, {"x": x})[0])
