"""The program of the norms, its choices and its probes."""
