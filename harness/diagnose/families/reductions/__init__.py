"""The program of the reductions, its choices and its probes."""
