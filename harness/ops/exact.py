"""The exact value of a call, in NumPy's long double.

That has 64 significant bits on x86-64 and 113 on Linux for Arm, against float64's 53.
"""

from typing import Any

import numpy as np

from harness.ops.call import Call, Exact
from harness.ops.inputs import Inputs

__all__ = ["Exact", "exact"]


def exact(call: Call, inputs: Inputs, meaning: Any = None, work: type = np.longdouble) -> Exact:
    """Every output and wanted gradient, unrounded. `work=np.float64` is quicker, where that is enough."""
    with np.errstate(all="ignore"):
        return call.exact(inputs, work, meaning)
