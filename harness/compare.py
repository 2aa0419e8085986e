"""Comparing two sides' outputs: shape, dtype, values and ULP distance."""

import hashlib
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.ops import Outputs
from harness.ops.dtypes import Array, name_of, widen

_CHUNK = 1 << 17  # elements compared at a time, so that the temporaries stay in the processor's cache


class Tolerance(NamedTuple):
    atol: float = 0.0
    rtol: float = 0.0


@dataclass(frozen=True, slots=True)
class Difference:
    """How one output of the candidate stands to the reference's."""

    name: str
    size: int
    mismatched: int = 0
    beyond_tolerance: int = 0
    zero_signs: int = 0  # equal values with other bits
    max_ulp: float = 0  # an int, or infinity where one side is NaN
    max_abs_diff: float = 0.0
    worst: str = ""
    malformed: str = ""  # why the two cannot be compared at all
    other_nans: int = 0  # NaN on both sides, with another sign or payload

    @property
    def equal(self) -> bool:
        return not self.mismatched and not self.malformed

    def __str__(self) -> str:
        if self.malformed:
            return f"{self.name}: {self.malformed}."
        return f"{self.name}: {self.mismatched:,} of {self.size:,} elements differ; worst {self.worst}."


@dataclass(frozen=True, slots=True)
class Comparison:
    differences: tuple[Difference, ...]

    @property
    def failing(self) -> list[Difference]:
        return [difference for difference in self.differences if not difference.equal]

    @property
    def status(self) -> str:
        failing = self.failing
        if not failing:
            return "strict_pass"
        return "mismatch" if any(d.malformed or d.beyond_tolerance for d in failing) else "within_tolerance"

    @property
    def bit_identical(self) -> bool:
        return self.identical_but_for_nans and not any(difference.other_nans for difference in self.differences)

    @property
    def identical_but_for_nans(self) -> bool:
        return all(difference.equal and not difference.zero_signs for difference in self.differences)

    def __str__(self) -> str:
        return " ".join(map(str, self.failing))


def bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def unequal(actual: Array, expected: Array) -> Array:
    """Where values differ. NaN equals NaN, and -0 equals +0."""
    actual, expected = widen(actual), widen(expected)
    return np.asarray((actual != expected) & ((actual == actual) | (expected == expected)))


def ulp_distance(actual: Array, expected: Array) -> Array:
    """Representable numbers between each pair, unsigned. Meaningless where either is NaN."""
    width = actual.itemsize

    def place(values: Array) -> Array:
        """On the line of all numbers, with both zeros at 0."""
        signed = values.view(f"i{width}")
        sign = signed >> (8 * width - 1)
        return np.asarray(((signed & np.iinfo(signed.dtype).max) ^ sign) - sign)

    a, b = place(actual), place(expected)
    return np.asarray(np.maximum(a, b) - np.minimum(a, b)).view(f"u{width}")


def digest(array: Array) -> str:
    """Of its dtype, shape and every bit."""
    hashed = hashlib.sha256(_describe(array).encode())
    hashed.update(np.ascontiguousarray(bits(array)).data)
    return hashed.hexdigest()[:12]


def number(value: Array) -> str:
    """The shortest digits that tell this value from its neighbours."""
    return str(widen(np.asarray(value))[()])


def index_text(flat: int, shape: tuple[int, ...]) -> str:
    return str([int(i) for i in np.unravel_index(flat, shape)])


def same_bits(actual: Array, expected: Array) -> bool:
    if actual.shape != expected.shape:
        return False
    if actual.size <= _CHUNK:
        return actual.tobytes() == expected.tobytes()
    return np.array_equal(bits(actual), bits(expected))


def _describe(array: Array) -> str:
    return f"{name_of(array.dtype)} {list(array.shape)}"


def compare_arrays(name: str, actual: Array, expected: Array, tolerance: Tolerance) -> Difference:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        malformed = f"the candidate gives {_describe(actual)}, the reference {_describe(expected)}"
        return Difference(name, expected.size, malformed=malformed)
    if same_bits(actual, expected):
        return Difference(name, expected.size)
    shape, actual, expected = actual.shape, actual.reshape(-1), expected.reshape(-1)
    mismatched = beyond = zero_signs = other_nans = worst = 0
    max_ulp: float = 0
    max_abs_diff = 0.0
    for start in range(0, actual.size, _CHUNK):
        a, b = actual[start : start + _CHUNK], expected[start : start + _CHUNK]
        wide_a, wide_b = widen(a), widen(b)
        differing, other_bits = unequal(wide_a, wide_b), bits(a) != bits(b)
        count = int(np.count_nonzero(differing))
        if count < np.count_nonzero(other_bits):
            equal_with_other_bits = wide_a[other_bits & ~differing]
            zero_signs += int(np.count_nonzero(equal_with_other_bits == 0))
            other_nans += int(np.count_nonzero(equal_with_other_bits != 0))
        if not count:
            continue
        with np.errstate(all="ignore"):
            gaps = np.abs(np.subtract(wide_a, wide_b, dtype=np.float64))
            if np.isnan(gaps.max()):
                gaps[~differing] = 0
            if any(tolerance):
                allowed = np.isfinite(gaps) & (gaps <= tolerance.atol + tolerance.rtol * np.abs(b.astype(np.float64)))
                beyond -= int(np.count_nonzero(allowed & differing))
        largest, distances = float(gaps.max()), ulp_distance(a, b) * differing
        place = int(np.isnan(gaps).argmax() if math.isnan(largest) else distances.argmax())
        distance = math.inf if math.isnan(largest) else int(distances[place])
        if distance > max_ulp:
            max_ulp, worst = distance, start + place
        max_abs_diff = max(max_abs_diff, math.inf if math.isnan(largest) else largest)
        mismatched, beyond = mismatched + count, beyond + count
    size = "NaN on one side" if max_ulp == math.inf else f"{max_ulp:,} ULP"
    where = f" at {index_text(worst, shape)}" if shape else ""
    text = f"{size}{where} (candidate {number(actual[worst])}, reference {number(expected[worst])})"
    return Difference(name, actual.size, mismatched, beyond, zero_signs, max_ulp, max_abs_diff, text, "", other_nans)


def compare(actual: Outputs, expected: Outputs, tolerance: Tolerance = Tolerance()) -> Comparison:  # noqa: B008
    """Every output that either side has. One that only one side has is a mismatch."""
    differences = []
    for name in expected | actual:
        if name in actual and name in expected:
            differences.append(compare_arrays(name, actual[name], expected[name], tolerance))
        else:
            side = "candidate" if name in expected else "reference"
            differences.append(Difference(name, 0, malformed=f"the {side} does not give it"))
    return Comparison(tuple(differences))
