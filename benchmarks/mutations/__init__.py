"""Faults of the sort that ship in CUDA and Triton kernels, to measure how many of them a sweep catches.

Each mutant is one of PyTorch's functions with one fault. It gives PyTorch's bits, forward and backward, wherever that
fault does not bite. The faults are model-labelled and were written without reading the default sweep.
`Mutant.round` tells apart the first set of 80 and three more of 40. Each fault of the third set needs a size, a dtype
and an option together to bite. The fourth is in linear layers, attention and the functions of a language model's head.

Some mutants remember earlier calls. `Mutant.reset()` puts one back as it was in a fresh process.
"""

from . import (
    backward,
    dtypes,
    indexing,
    options,
    round2_losses,
    round2_reductions,
    round2_softmax,
    round3_losses,
    round3_norms,
    round3_reductions,
    round3_softmax,
    round4_attention,
    round4_linear,
    round4_log_probs,
    round4_losses,
    state,
    strides,
    tails,
)
from .registry import MUTANTS, Mutant

__all__ = [
    "MUTANTS",
    "Mutant",
    "backward",
    "dtypes",
    "indexing",
    "options",
    "round2_losses",
    "round2_reductions",
    "round2_softmax",
    "round3_losses",
    "round3_norms",
    "round3_reductions",
    "round3_softmax",
    "round4_attention",
    "round4_linear",
    "round4_log_probs",
    "round4_losses",
    "state",
    "strides",
    "tails",
]
