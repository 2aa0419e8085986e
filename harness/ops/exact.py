"""The exact value of a call, in NumPy's long double.

That has 64 significant bits on x86-64 and 113 on Linux for Arm, against float64's 53.
"""

from typing import Any, NamedTuple

import numpy as np

from harness.ops.call import GRADIENT, Call
from harness.ops.dtypes import epsilon
from harness.ops.inputs import Inputs, Outputs


class Exact(NamedTuple):
    values: Outputs
    scales: Outputs  # rounding errors are a few epsilons of these, even where terms cancel and the value is tiny


def error_dtype(call: Call, name: str) -> str:
    """In whose epsilons an output's error is counted. After a cast down, the gradient has come through that type."""
    own = call.spec(name).dtype
    return max(own, call.dtype, key=epsilon) if name == GRADIENT else own


def exact(call: Call, inputs: Inputs, meaning: Any = None, work: type = np.longdouble) -> Exact:
    """Every output and wanted gradient, unrounded. `work=np.float64` is quicker, where that is enough."""
    with np.errstate(all="ignore"):
        found = call.exact(inputs, work, meaning)
        scales = {name: value.scale(error_dtype(call, name)) for name, value in found.items()}
    return Exact({name: value.exact for name, value in found.items()}, scales)
