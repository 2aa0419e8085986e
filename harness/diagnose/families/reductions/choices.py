"""The points at which kernels for sum, mean and logsumexp differ. The first value of a list is PyTorch's."""

from dataclasses import replace

from harness.arithmetic.choices import Choice, order_choice, rounding_choice
from harness.diagnose.families.softmax import choices as softmax

WIDTH = Choice(
    "Working precision", "precision", deeds={"float32": "computes in float32", "float64": "computes in float64"}
)
EVERY_STEP = rounding_choice("Working precision", "every step")
INPUT = rounding_choice("Input", "the input")
ORDER = order_choice("Sum")
TOTAL = rounding_choice("Sum", "the finished sum")
RANGE = Choice(
    "Sum",
    "precision",
    deeds={
        "wide": "divides the sum while it is wide",
        "float16": "lets the sum overflow float16 before it divides",
    },
    rare=True,
)

COUNT = rounding_choice("Mean", "the count n")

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
        "steps_reciprocal": "computes exp(x - max) * (g * (1 / sum))",
        "divide": "computes g * (exp(x - max) / sum)",
        "reciprocal": "computes g * (exp(x - max) * (1 / sum))",
    },
    incidental=("steps",),
)
SAVED_RESULT = rounding_choice("Backward pass", "the result that it reads")
BACKWARD_EXP = Choice("Backward pass's exponentials", "math_function", "exp")
