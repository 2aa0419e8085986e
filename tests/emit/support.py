import re

import numpy as np

from harness.arithmetic.trees import Tree
from harness.devices.nvrtc import compile_text, nvrtc_version


def random_tree(count, seed):
    rng, roots, pairs = np.random.default_rng(seed), list(range(count)), []
    while len(roots) > 1:
        pairs.append(tuple(roots.pop(rng.integers(len(roots))) for _ in range(2)))
        roots.append(count + len(pairs) - 1)
    return Tree(count, tuple(pairs))


def spilled_bytes(text):
    """Of the file as it stands, compiled for sm_90."""
    uncached = ["--no-cache"] if tuple(map(int, nvrtc_version().split("."))) >= (12, 9) else []
    log = compile_text(text, "emitted", "sm_90", ["--std=c++17", "--ptxas-options=-v", *uncached]).log
    spills = re.findall(r"(\d+) bytes spill", log)
    assert spills and "warning" not in log, log
    return sum(map(int, spills))
