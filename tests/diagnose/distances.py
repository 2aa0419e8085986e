"""How far outputs are from the exact value, for tests that hold a kernel to a bound."""

import numpy as np

from harness.diagnose.distance import epsilons_off, gaps
from harness.ops.dtypes import epsilon, name_of, smallest_normal


def ulp_errors(values, exact):
    dtype = name_of(values.dtype)
    size = np.maximum(np.abs(np.nan_to_num(exact, nan=1, posinf=1, neginf=1)), smallest_normal(dtype))
    return gaps(values, exact) / np.ldexp(size.dtype.type(epsilon(dtype)), np.frexp(size)[1] - 1)


def errors_in_epsilons(outputs, exact):
    errors = {name: epsilons_off(values, exact.values[name], exact.scales[name]) for name, values in outputs.items()}
    return {name: float(each.max(initial=0)) for name, each in errors.items()}
