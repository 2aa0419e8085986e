"""The points at which kernels for sum, mean and logsumexp differ. The first value of a list is PyTorch's."""

from dataclasses import replace

from harness.arithmetic.program import Choice
from harness.diagnose.families.softmax import choices as softmax

WIDTH = Choice(
    "Working precision", "precision", deeds={"float32": "computes in float32", "float64": "computes in float64"}
)
EVERY_STEP = Choice("Working precision", "precision", "rounding", subject="every step")
INPUT = Choice("Input", "precision", "rounding", subject="the input")
ORDER = Choice("Sum", "reduction_order", "order")
TOTAL = Choice("Sum", "precision", "rounding", subject="the finished sum")
RANGE = Choice(
    "Sum",
    "precision",
    deeds={
        "wide": "divides the sum while it is wide",
        "float16": "lets the sum overflow float16 before it divides",
    },
    rare=True,
)

_DIVISIONS = {
    "divide": "divides by n",
    "reciprocal": "multiplies by 1 / n",
    "wide_reciprocal": "multiplies by 1 / n in float64",
}
_TERM_BY_TERM = {"each": "divides each term by n", "each_reciprocal": "multiplies each term by 1 / n"}
DIVISION = Choice("Mean", "formula", deeds=_DIVISIONS | _TERM_BY_TERM)
BACKWARD_DIVISION = Choice("Backward pass of the mean", "formula", deeds=_DIVISIONS)
COUNT = Choice("Mean", "precision", "rounding", subject="the count n")

MAXIMUM = replace(softmax.MAXIMUM, rare=False)  # the result shows it on any input
INFINITE_MAXIMUM = Choice(
    "Maximum",
    "semantics",
    deeds={
        "kept": "gives an infinite maximum as the result",
        "nan": "subtracts an infinite maximum too, which gives NaN",
    },
    rare=True,
)
LOGSUMEXP_BACKWARD = Choice(
    "Backward pass",
    "formula",
    deeds={
        "result": "computes g * exp(x - result)",
        "log_softmax": "computes g * exp((x - max) - log(sum))",
        "steps": "computes exp(x - max) * (g / sum)",
        "divide": "computes g * (exp(x - max) / sum)",
        "reciprocal": "computes g * (exp(x - max) * (1 / sum))",
    },
    incidental=("steps",),
)
SAVED_RESULT = Choice("Backward pass", "precision", "rounding", subject="the result that it reads")
BACKWARD_EXP = Choice("Backward pass's exponentials", "math_function", "exp")
