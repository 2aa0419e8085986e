"""Programs as plain data. A program names its axes, and takes their sizes from the inputs that it is run on."""

from enum import StrEnum, auto
from typing import Any, NamedTuple, TypeAlias

from harness.arithmetic.choices import Choice, Decision

Axes: TypeAlias = tuple[str, ...]


class Op(StrEnum):
    """What a step does. Each comment gives the operands, and then the details in brackets."""

    INPUT = auto()  # [name]
    CONSTANT = auto()  # [number]

    # Element by element, rounded once. An operand is repeated along the axes that it lacks.
    ADD = auto()  # a, b
    SUB = auto()  # a, b
    MUL = auto()  # a, b
    DIV = auto()  # a, b
    FMA = auto()  # a, b, c: a * b + c
    NEG = auto()  # x
    ABS = auto()  # x
    LARGER = auto()  # a, b. NaN if either is
    EQUAL = auto()  # a, b
    WHERE = auto()  # condition, a, b
    SPREAD = auto()  # x, other: x with the other's axes
    FLUSH = auto()  # x: subnormals become 0
    ROUND = auto()  # x [dtype]: rounded to that type, and still held in the step's own
    CAST = auto()  # x [dtype]: held in that type

    # Along an axis, which the result keeps.
    FUNCTION = auto()  # x [function]: such as an exp, which may treat the end of the axis in another way
    IS_ARGMAX = auto()  # x: true at the first of the maxima
    PAD = auto()  # x [count]: with that many zeros at the end
    FIRST = auto()  # x [count]: the first elements alone
    WELFORD = auto()  # x [update]: two elements, the mean and the sum of squared deviations

    # Along an axis, which the result lacks.
    REDUCE = auto()  # terms, or two factors [order]: their sum. A further bool operand is false at skipped terms
    PRODUCT = auto()  # a, b, and maybe each column's start [order]: a matrix product, in a program of three axes
    ONLINE = auto()  # x [order, exp]: the sum of exp(x - max), with the maximum found in the same pass
    LOGSUMEXP = auto()  # x [order, exp, log]: from the logsumexps of tiles
    MAX = auto()  # x
    COUNT = auto()  # marks: how many are true
    PICK = auto()  # x, index
    COLUMN = auto()  # x [index]
    LEFTOVER = auto()  # x [block]: true for a row in a column of memory that is left over from whole blocks


class Step(NamedTuple):
    op: Op
    operands: tuple[int, ...]  # earlier steps
    dtype: str  # that holds the result. A half type is held in float32, and shows as a ROUND
    axes: Axes  # of the result
    along: Axes = ()  # one axis, or several that a REDUCE adds in the order of memory
    details: tuple[Any, ...] = ()


class Program(NamedTuple):
    axes: Axes  # every step has its axes in this order
    steps: list[Step]
    outputs: dict[str, int]
    names: dict[int, str]  # of the steps that get a line of their own in pseudo-code
    decisions: dict[Choice, Decision]  # how it was written, in the order of the arithmetic. They are not stored

    @property
    def assignment(self) -> dict[Choice, Any]:
        return {choice: decision.value for choice, decision in self.decisions.items()}


def differences(first: Program, second: Program) -> dict[Choice, tuple[Any, Any]]:
    """Each program's value where they differ. A choice that only one of them has belongs to the formula around it."""
    pairs = ((choice, a, second.decisions.get(choice)) for choice, a in first.decisions.items())
    return {
        choice: (a.value, b.value)
        for choice, a, b in pairs
        if b and a.value != a.would_read(b.value) and b.value != b.would_read(a.value)
        if a.allows(choice, b.value) and b.allows(choice, a.value)
    }
