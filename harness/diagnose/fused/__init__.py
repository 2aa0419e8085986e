"""Why two sides differ in linear, a fused head or attention. Each module calls only those below it.

explain.py    the order of the experiments
proof.py      linear's orders, recovered and put to the verifier
large.py      an error that no rounding explains
stages.py     the softmax stage alone, between products with the identity
meanings.py   a temperature, a soft cap, and dropped gradients
scale.py      where attention applies its scale
holding.py    where a side rounds, by holding it against exact programs
sums.py       what one sum inside a kernel shows: its chunks and its order
linear.py, head.py, attention.py    each operation's exact program, and the ways to reach its sums
parts.py      what those three give
"""
