"""The points at which kernels for a loss differ, after the softmax stage. The first value of a list is PyTorch's."""

from dataclasses import replace

from harness.arithmetic.choices import Choice, formula_choice, meaning_choice, order_choice, rounding_choice

IGNORED = meaning_choice(
    "Ignored rows",
    dropped="drops the rows whose label is ignore_index",
    counted="keeps the rows whose label is ignore_index",
    class_zero="scores the ignored rows as class 0",
    smoothed="takes label smoothing's uniform term over the ignored rows too",
)
WEIGHTING = meaning_choice(
    "Class weights",
    per_class="weighs each class's term",
    unused="does not apply them",
    per_sample="scales the sample's whole loss by dot(label, weight)",
    label_only="scales the sample's whole loss by its label's weight",
)
SMOOTHING = meaning_choice(
    "Label smoothing",
    uniform="spreads it over all classes",
    unused="does not apply it",
    other_classes="spreads it over the other classes only",
    label_unscaled="does not take it from the label's own share",
    last_dimension="divides it by the last dimension, which is not the classes'",
)
DENOMINATOR = meaning_choice(
    "Mean",
    standard="divides by the weight of the rows that are not ignored (for soft labels, by their number)",
    samples="divides by the number of all rows, ignored ones included",
    kept="divides by the number of kept rows, not by their weight",
    targets="divides by the sum of dot(label, weight) over the rows",
    all_weights="divides by a total weight that includes the ignored rows",
    elements="divides by rows times classes",
    targets_by_class="divides by the sum of dot(label, weight), taken once for each class",
    one="does not divide",
)
DENOMINATOR = replace(
    DENOMINATOR,
    shared={
        ("samples", "kept"): "divides by the number of rows",
        ("samples", "all_weights"): DENOMINATOR.deeds["samples"],
        ("standard", "all_weights"): "divides by the total weight of the rows",
        ("elements", "targets_by_class"): DENOMINATOR.deeds["elements"],
    },
)
UNIFORM_COUNT = meaning_choice(
    "Ignored rows",
    kept="averages smoothing's term over the kept rows",
    samples="averages smoothing's term over all rows",
)
EMPTY_MEAN = Choice("Mean over nothing", "semantics", deeds={"nan": "gives NaN", "zero": "gives 0"}, rare=True)
LOG_OF_ZERO = Choice(
    "Logarithm", "semantics", deeds={0: "gives -inf for the log of 0", -1e20: "gives -1e20 for the log of 0"}, rare=True
)
ZERO_TARGET = Choice(
    "Classes with no target",
    "non_finite",
    deeds={"multiplied": "multiplies 0 by their -inf, or divides it by their 0", "skipped": "skips them"},
    rare=True,
)
IGNORED_GRADIENT = Choice(
    "Ignored rows",
    "non_finite",
    deeds={
        "multiplied": "multiplies their softmax by 0, which keeps a NaN",
        "zeroed": "writes zeros as their gradient",
    },
    rare=True,
)
UPSTREAM_USED = meaning_choice(
    "Backward pass", used="multiplies by the upstream gradient", unused="leaves out the upstream gradient"
)

STORED_GRADIENT = Choice(
    "Backward pass",
    "precision",
    deeds={
        False: "applies the upstream gradient before it rounds the gradient",
        True: "rounds the gradient for an upstream gradient of 1 to the half type, and multiplies that later",
    },
)
LOSS_STEPS = rounding_choice("Loss from the log-probabilities", "every step")
READ_LOGS = rounding_choice("Log-probabilities", "the copy that the loss reads")
CONSTANTS = Choice(
    "Label smoothing",
    "precision",
    deeds={
        "double": "forms its constants in double",
        "argument": "rounds label_smoothing to float32",
        "float32": "forms its constants in float32",
    },
)
SPREAD = rounding_choice("Label smoothing", "each class's share")
SMOOTHED_LABEL = formula_choice(
    "Smoothed label",
    unfused="computes label * (1 - e) + e / classes",
    fused="computes fma(label, 1 - e, e / classes)",
    filled="fills in 1 - e + e / classes and e / classes, each rounded once",
)
LABEL_LOSS = formula_choice(
    "Loss at the label",
    picked="negates the label's log-probability",
    max_last="adds the maximum last: (log(sum) - x) + max",
    softplus="adds the maximum before it subtracts the logit, in softplus(log(sum of the others) + max - x)",
)
SOFTPLUS_EXP = Choice("Exponential in the softplus", "math_function", "exp")
LOG1P = Choice("Logarithm in the softplus", "math_function", "log1p")
TERMS = formula_choice(
    "Each row's loss",
    blend="blends the label's loss with a sum of the log-probabilities",
    class_mean="blends the label's loss with a mean of the log-probabilities",
    mean_of_logs="blends the label's loss with a mean of log(softmax), taking the log of each probability",
    lerp="moves the label's loss towards a mean of the log-probabilities: loss + e * (mean - loss)",
    logits="blends the label's loss with logsumexp and a sum of the logits",
    from_lse="computes (logsumexp - e * sum(x) / classes) - (1 - e) * x[label]",
    mean_logit="blends the label's loss with logsumexp less a mean of the logits",
    mean_shifted="blends the label's loss with log(sum) less a mean of the shifted logits",
    shifted="subtracts a blend of the shifted logits from log(sum)",
    label="sums (log p * label) * weight",
    targets="folds smoothing and weights into one target and sums target * log p",
    expanded="computes logsumexp * sum(target) - sum(target * x)",
    lse_once="computes logsumexp - sum(target * x), which is the loss only if the label sums to 1",
    log_sum_once="computes log(sum) - sum(target * (x - max)), which is the loss only if the label sums to 1",
)
TERMS = replace(TERMS, unfaithful=("lse_once", "log_sum_once"))
TERMS_SUM = order_choice("Sum of a row's terms")
SHARE_SUM = order_choice("Sum of label * weight")
LOSSES = rounding_choice("Each row's loss", "it")
REDUCING = Choice(
    "Sum over the batch",
    "reduction_order",
    deeds={
        "terms": "sums the terms across the batch, and never forms a row's loss",
        "losses": "forms each row's loss first",
    },
)
BATCH_SUM = order_choice("Sum over the batch")
UNIFORM_SUM = order_choice("Sum of smoothing's term over the batch")
WEIGHT_SUM = order_choice("Sum of the weights")
UNIFORM_WEIGHT_SUM = order_choice("Sum of the weights for smoothing's term")
TOTALS = rounding_choice("Totals of the batch", "them")
COUNT = rounding_choice("Mean", "the denominator")
# Its values, and the first two of SCALE, are those of families/mean.py.
MEAN = formula_choice(
    "Mean",
    divide="divides the total once",
    reciprocal="multiplies the total by the denominator's reciprocal",
    each="divides each loss before adding them",
    each_reciprocal="multiplies each loss by the denominator's reciprocal before adding them",
)
MEAN_WIDTH = Choice(
    "Mean",
    "precision",
    deeds={
        "same": "rounds its totals before it divides",
        "float64": "adds and divides in float64",
        "wide": "divides its totals before it rounds them to the half type",
    },
)
SCALE = formula_choice(
    "Backward pass of the mean",
    divide="divides the upstream gradient by the denominator",
    reciprocal="multiplies the upstream gradient by the denominator's reciprocal",
    last="divides each element, and multiplies by the upstream gradient last",
    after="multiplies each element by the upstream gradient, and divides last",
)
_THROUGH_LOGS = "forms the gradient of the log-probabilities and sends it back through them"
_OTHERS = "computes p * g, and -(sum of the others) / sum * g at the label"
# With class indices and no options, most of the formulas below are one and the same.
PLAIN_BACKWARD = formula_choice(
    "Backward pass of the loss",
    through_logs=_THROUGH_LOGS,
    minus_target="computes (p - one_hot) * g",
    scaled="computes p * g - one_hot * g",
    others=_OTHERS,
)
LOSS_BACKWARD = Choice(
    "Backward pass of the loss",
    "formula",
    deeds={
        "through_logs": _THROUGH_LOGS,
        "minus_target": "computes fma(p, sum(target), -target) * g",
        "minus_target_unfused": "computes (p * sum(target) - target) * g",
        "minus_label": "computes (p - label) * g, which is the derivative only if the label sums to 1",
        "scaled": "computes p * g - label * g, which is the derivative only if the label sums to 1",
        "others": _OTHERS,
        "label_then_spread": "computes ((p - (1 - e) * one_hot) - e / classes) * g",
        "spread_then_label": "computes ((p - e / classes) - (1 - e) * one_hot) * g",
        "through_logsumexp": "differentiates logsumexp, the label's logit and the logits' mean one by one",
        "target_first": "forms the slope at each target first, and multiplies by g last",
    },
    unfaithful=("minus_label", "scaled"),
)
