"""Where two runs of a model part, and why. The later run is the candidate, and the earlier one the reference.

models/follower.py makes each call of a module a step, and tells a listener: the writer of a plain trace, or the
comparer here, whose answers replace the tensors. `zeroulp diff` replays a stored trace to the same comparer.

In the order of use:

names, lining_up, pairing, slices        which module, call, step and part of a tensor stands for which
comparing, backward, operands, weights   the differences at each boundary of a module
blaming, narrowing                       whose code made each difference, and which call there
explaining                               the experiments: recognising, proving, standing_in, then float64 in reruns
shares, concluding                       each group's share of the final difference, and the result

Only boundaries and an attention's operands decide whether there is a source. A slice that was guessed can show that two
tensors are equal, but where they differ they count as unpaired.
"""
