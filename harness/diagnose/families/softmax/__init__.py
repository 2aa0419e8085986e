"""The program of the softmax, its choices and its probes."""
