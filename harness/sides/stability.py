"""The calls for which PyTorch's bits are not a fixed target."""

EXPLANATIONS = {
    "atomics": "PyTorch adds this total by atomics, in an order that changes between runs, so a pass is luck.",
    "processor": "PyTorch's CPU exp, log and matrix products come from libraries that may differ between processors.",
}
