"""The program of the losses, its choices and its probes."""
