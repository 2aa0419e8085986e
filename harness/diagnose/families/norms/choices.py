"""The points at which kernels for layer_norm and rms_norm differ. The first value of a list is PyTorch's.

z is the normalised row, r the reciprocal root, and h the upstream gradient times the weight.
"""

from harness.arithmetic.choices import Choice, formula_choice, meaning_choice, order_choice, rounding_choice


def _fusing(stage: str, what: str) -> Choice:
    return formula_choice(stage, fused=f"fuses {what}", unfused=f"does not fuse {what}")


HALF_PATH = Choice(
    "Working precision",
    "precision",
    deeds={"half": "has steps of its own for half tensors", "float32": "takes the steps that suit float32 tensors"},
)
BIASED_INPUT = rounding_choice("Additions before the norm", "input + bias")
ADDED_INPUT = rounding_choice("Additions before the norm", "their sum")
CENTRING = meaning_choice("Mean", centred="subtracts it", plain="does not subtract it")
MEAN_SUM = order_choice("Sum for the mean")
MEAN = rounding_choice("Mean", "it")
VARIANCE = formula_choice(
    "Variance",
    welford="finds it with the mean by Welford's update, in vector lanes",
    two_passes="takes two passes: the mean, then E[(x - mean)^2]",
    squares="takes it as E[x^2] - E[x]^2",
    corrected="takes two passes, and corrects the mean by the deviations' own mean",
    shifted="takes two passes: the mean, then E[d^2] - E[d]^2 of the deviations d",
    serial="finds it with the mean by Welford's update, first to last",
    serial_fused="finds it with the mean by Welford's update, first to last and with an fma",
    lanes="finds it with the mean by Welford's update in each thread, and merges the threads' moments",
)
WELFORD_LANES = order_choice("Welford's update")
WELFORD_STEP = formula_choice("Welford's update", divide="divides by the count", reciprocal="multiplies by 1 / count")
WELFORD_MERGE = formula_choice(
    "Welford's update",
    step="merges by a step from one mean to the other",
    weighted="merges by a weighted sum of the means",
)
WELFORD_FMA = _fusing("Welford's update", "its products")
SECOND_PASS = Choice(
    "Variance",
    "formula",
    deeds={"never": "reads a row once", "large": "reads a row again if its mean is over half a standard deviation"},
    rare=True,
)
SQUARED_MEAN = formula_choice(
    "Variance",
    unfused="rounds both E[x^2] and E[x]^2",
    mean="fuses the mean's square into the subtraction",
    squares="fuses E[x^2]'s multiplication by 1 / n into the subtraction",
)
NEGATIVE_VARIANCE = Choice(
    "Variance", "formula", deeds={"clamped": "clamps it at 0", "kept": "lets it go negative"}, rare=True
)
SQUARES = rounding_choice("Sum of squares", "each square")
SQUARES_SUM = order_choice("Sum of squares")
DEGREES = Choice("Variance", "semantics", deeds={0: "divides by n", 1: "divides by n - 1, as an unbiased one does"})
MEAN_SQUARE = rounding_choice("Variance", "it")

EPSILON = meaning_choice(
    "Epsilon",
    inside="adds it under the root",
    outside="adds it outside the root",
    ignored="leaves it out",
    floor="takes the larger of it and the variance",
    to_sum="adds it to the sum of squares, before dividing by n",
)
EPSILON_VALUE = Choice(
    "Epsilon",
    "semantics",
    deeds={"given": "uses the call's", "float32": "rounds it to float32", "stored": "uses that of the input's dtype"}
    | {
        value: f"uses {value:g} in place of the call's"
        for value in (1e-5, 1e-6, 1e-3, 1e-4, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12)
    },
)
EPSILON_FMA = _fusing("Epsilon", "its addition with the multiplication by 1 / n")
RSQRT = Choice("Reciprocal root", "math_function", "rsqrt")
ROOT = Choice("Root", "math_function", "root")
SCALE = rounding_choice("Reciprocal root", "it")
NORMALISING = formula_choice(
    "Normalising",
    scaled="multiplies by the reciprocal root",
    divided="divides by the root",
    shifted="computes fma(x, r, -mean * r)",
    shifted_unfused="computes x * r - mean * r",
)
NORMALISED = rounding_choice("Before the weight", "the normalised row")
WEIGHT = meaning_choice(
    "Weight", itself="multiplies by it", plus_one="multiplies by 1 + weight", ignored="leaves it out"
)
WEIGHT_ROUNDING = rounding_choice("Weight", "it")
WEIGHTING = formula_choice(
    "Weight",
    last="applies it to the normalised row",
    folded="multiplies it into the reciprocal root first",
    first="applies it before normalising by the root",
    affine="folds it, the mean and the bias into one multiply-add: x * s + (bias - mean * s), with s = r * weight",
)
AFFINE_FMA = _fusing("Weight", "mean * s into the shift")
BIAS = meaning_choice("Bias", added="adds it", ignored="leaves it out")
BIAS_FMA = _fusing("Bias", "its addition with the weight's multiplication")
LONE_BIAS_FMA = _fusing("Bias", "its addition with the multiplication by the reciprocal root")
WEIGHTED = rounding_choice("Before the bias", "the result")

BACKWARD = Choice(
    "Backward pass",
    "formula",
    deeds={
        "linear": "computes r * h + slope * x + offset, from sum(h * x) and sum(h)",
        "steps": "differentiates the forward steps one by one",
        "projection": "subtracts from h its part along z, as in (h - z * mean(h * z)) * r",
        "scaled_by_n": "multiplies through by n, as in (n * h - z * sum(h * z)) * (r / n)",
        "cubed": "computes r * h - r * (r^2 / n * sum(h * x) * x)",
    },
    incidental=("steps",),
)
BACKWARD_WEIGHT = meaning_choice("Backward pass", applied="applies the weight", left_out="leaves the weight out")
LINEAR_WEIGHT = formula_choice(
    "Backward pass of the weight",
    inside="multiplies by it within each sum and term",
    first="multiplies the upstream gradient by it first",
)
SAVED = rounding_choice("Backward pass", "the saved mean and reciprocal root")
WEIGHTED_UPSTREAM = rounding_choice("Backward pass", "g * weight")
PATHS = rounding_choice("Backward pass", "the direct gradient and that through the variance, before adding them,")
BACKWARD_SUM = order_choice("Backward sums along a row")
BACKWARD_FMA = _fusing("Backward pass", "the product that carries the variance's gradient")
MEAN_TERM = formula_choice(
    "Backward pass of the mean",
    first="subtracts mean(h) first",
    together="adds mean(h) to the part along z, and subtracts both",
    last="subtracts mean(h) last",
)
ROOT_SLOPE = formula_choice(
    "Backward pass of the root",
    cube="multiplies by -r^3 / 2",
    cube_in_pairs="multiplies by r, and by -r^2 / 2",
    quotient="multiplies by -(r / variance) / 2",
    root="differentiates the root and the division in two steps",
    squared="differentiates the division with 1 / root^2, and the root with 0.5 / root",
)
SQUARE_SLOPE = formula_choice(
    "Backward pass of the squares",
    doubled="multiplies by 2 * x",
    twice="adds the two factors' gradients one after the other",
    whole="differentiates the variance as one step, with the factor 2 / n",
    apart="differentiates a second x - mean, apart from the first",
    stopped="sends no gradient from the variance to the mean",
)
GATHERING = formula_choice(
    "Backward pass",
    mean_last="adds the gradient through the mean last",
    variance_last="adds the gradient through the variance last",
    direct_last="adds the gradients through the mean and the variance first",
)
PARAMETER_Z = formula_choice(
    "Weight's gradient",
    shifted="normalises again, as fma(x, r, -mean * r)",
    forward="normalises as its forward pass does",
)
WEIGHT_TERMS = rounding_choice("Weight's gradient", "each product g * z")
WEIGHT_SUM = order_choice("Weight's gradient, summed over rows")
BIAS_SUM = order_choice("Bias's gradient, summed over rows")
