"""The points at which kernels for the softmax stage differ. The first value of a list is PyTorch's, if it has one."""

from dataclasses import replace
from functools import cache

from harness.arithmetic.choices import Choice, formula_choice, order_choice, rounding_choice

RUNS_AS = Choice(
    "Working precision",
    "precision",
    deeds={
        "float32": "computes in float32",
        "float64": "computes in float64",
        "float16": "takes its tensors as float16",
        "bfloat16": "takes its tensors as bfloat16",
    },
)
STAGE_WIDTH = Choice(
    "Softmax stage",
    "precision",
    deeds={"same": "computes it as wide as the rest", "float64": "computes it in float64"},
)
EVERY_STEP = rounding_choice("Softmax stage", "every step")
INPUT = rounding_choice("Input", "the input")
PADDING = Choice(
    "Padding",
    "semantics",
    deeds={0: "counts only the real classes"}
    | dict.fromkeys(
        [1 << bits for bits in range(13)], "pads each row with zeros, and counts the padding as classes of logit 0"
    ),
)
MAXIMUM = Choice(
    "Maximum",
    "formula",
    deeds={
        "row": "subtracts each row's maximum",
        "none": "does not subtract the maximum",
        "from_zero": "subtracts a maximum that starts from 0",
    },
    rare=True,
)
CLAMP = Choice(
    "Softmax",
    "semantics",
    deeds={0: "has no lower limit on x - max", -64: "clamps x - max at -64, as Paddle does on the CPU"},
    rare=True,
)
SHIFTED = rounding_choice("Shifted logits", "x - max")
EXP = Choice("Exponentials", "math_function", "exp")
SUBNORMALS = Choice(
    "Subnormals", "precision", deeds={"kept": "keeps them", "flushed": "flushes them to zero"}, rare=True
)
BACKWARD_SUBNORMALS = replace(SUBNORMALS, stage="Subnormals in the backward pass")
EXPONENTIALS = rounding_choice("Exponentials", "each exponential")
PARKED = Choice(
    "Exponentials",
    "precision",
    deeds={0: "divides the same exponentials that it added", 1: "rounds them to the output's type after adding them"}
    | {
        block: f"rounds those of the columns left over from blocks of {block} to the output's type after adding them"
        for block in (16, 32)
    },
)
CLASS_SUM = order_choice("Sum over classes")
SUM = rounding_choice("Sum over classes", "the finished sum")
LOG = Choice("Logarithm", "math_function", "log")
LARGEST_TERM = formula_choice(
    "Logarithm of the sum",
    added="takes the log of all the terms",
    apart="leaves the maximum's 1 out of the sum, and takes log1p",
    ties_apart="leaves every maximum out of the sum, and takes log1p(sum / ties) + log(ties)",
)
LOG1P = Choice("Logarithm of the sum", "math_function", "log1p")
LOG_SUM = rounding_choice("Logarithm", "log(sum)")
LOG_FORMULA = formula_choice(
    "Log-probabilities",
    shifted="computes (x - max) - log(sum)",
    late="adds the maximum back before it subtracts: x - (max + log(sum))",
    last="subtracts the maximum last: (x - log(sum)) - max",
    log_of_softmax="computes log(softmax(x))",
)
LOG_PROBABILITIES = rounding_choice("Log-probabilities", "them")

_PROBABILITIES = {
    "reciprocal": "multiplies each exponential by 1 / sum",
    "divide": "divides each exponential by the sum",
    "exp_of_log": "takes exp of the log-probabilities",
    "exp_of_late": "computes exp(x - (max + log(sum)))",
}
PROBABILITY = Choice("Probabilities", "formula", deeds=_PROBABILITIES)
RECIPROCAL = Choice("Reciprocal of the sum", "math_function", "reciprocal")
PROBABILITIES = rounding_choice("Probabilities", "them")
LOG_OF_P = Choice("Logarithm of the probabilities", "math_function", "log")
SECOND_EXP = Choice("Exponential of the log-probabilities", "math_function", "exp")

SAVED = Choice(
    "Backward pass",
    "formula",
    deeds={"saved": "reads its forward pass's values", "again": "computes the softmax stage again in another way"},
    last_resort=True,
)
BACKWARD_WIDTH = replace(STAGE_WIDTH, stage="Backward pass")
BACKWARD_STEPS = rounding_choice("Backward pass", "every step")
UPSTREAM = rounding_choice("Backward pass", "the gradient that reaches the softmax stage")
BACKWARD_PROBABILITY = Choice("Backward pass's probabilities", "formula", deeds=_PROBABILITIES)
EXP_AGAIN = Choice("Backward pass's exponentials", "math_function", "exp")
BACKWARD_PROBABILITIES = rounding_choice("Backward pass's probabilities", "them")
BACKWARD_SUM = order_choice("Backward sum over classes")
LOG_BACKWARD = Choice(
    "Backward pass",
    "formula",
    deeds={
        "fused": "computes fma(-p, sum(g), g)",
        "unfused": "computes g - p * sum(g) without fusing",
        "steps": "differentiates log, sum and exp one by one: g - e * (sum(g) / sum)",
        "steps_fused": "differentiates log, sum and exp one by one: fma(e, -sum(g) / sum, g)",
        "through_softmax": "differentiates log and softmax one after the other",
    },
    incidental=("unfused", "steps", "through_softmax"),
)
SOFTMAX_BACKWARD = Choice(
    "Backward pass of the softmax",
    "formula",
    deeds={
        "difference": "computes (g - sum(g * p)) * p",
        "products": "computes g * p - p * sum(g * p)",
        "products_fused": "computes fma(-p, sum(g * p), g * p)",
        "steps": "differentiates the division, sum and exp one by one: (g / sum - sum(g * (e / sum / sum))) * e",
        "steps_squared": "differentiates the division, sum and exp one by one: (g / sum - sum(g / sum^2 * e)) * e",
        "steps_reciprocal": "differentiates the reciprocal, sum and exp one by one: (g * r - sum(g * e) * r^2) * e",
        "steps_by_reciprocals": "differentiates step by step with r = 1 / sum: (g * r - sum(g / sum^2 * e)) * e",
        "steps_fused": "differentiates step by step with r = 1 / sum: fma(g, r, -sum(g / sum^2 * e)) * e",
        "through_log": "differentiates exp and log_softmax one after the other",
    },
    incidental=("steps", "through_log"),
)
EXP_SLOPE = formula_choice(
    "Backward pass of exp", itself="multiplies by exp", base_two="multiplies by exp2, by log 2 and by log2 e"
)
LOG_SLOPE = Choice(
    "Backward pass of log",
    "formula",
    deeds={0: "divides by the sum"} | {base: f"differentiates log{base}(sum) * log {base}" for base in (2, 10)},
)
PRODUCTS = rounding_choice("Backward pass of the softmax", "g * p")
TOP_CLASS = formula_choice(
    "Backward pass of the softmax",
    alike="treats the likeliest class as any other",
    apart="gives the likeliest class k the value p[k] * sum(p * (g[k] - g))",
)
THROUGH_MAXIMUM = formula_choice(
    "Backward pass of the maximum",
    stopped="sends no gradient through it",
    flows="sends minus the row's sum through it",
    twice="sends minus the sum of g, and minus that of the exponentials' gradient, through it",
)
GRADIENT_ROUNDING = rounding_choice("Gradient", "it")


@cache
def again(purpose: str, choice: Choice) -> Choice:
    """The same choice in a second softmax stage."""
    return replace(choice, stage=f"{choice.stage}, {purpose}") if purpose else choice
