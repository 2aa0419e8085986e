"""How often the diagnosis is proven, and whether a proof is ever wrong. Run `python -m benchmarks.diagnosis`."""
