"""The calls for which PyTorch's bits are not a fixed target."""

EXPLANATIONS = {
    "atomics": "PyTorch adds this total by atomics, in an order that changes between runs, so a pass is luck.",
    "processor": "PyTorch's CPU exp and log are closed source, and may differ between processors.",
}
