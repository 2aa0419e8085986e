"""Why two sides differ. Start at classify.py, which has the order of the experiments.

verify.py is the one place that may say "proven". All else only proposes:

    calls/      is it how the call was made: strides, a second use, earlier calls, the batch?
    recovery/   each side's arithmetic as a program, guessed or read from the side
    hints/      what can still be said without a proof

large.py takes a case that is too large to experiment on. lab.py runs the sides and counts the cost.
model.py is what a family of operations must tell the diagnosis.
"""
