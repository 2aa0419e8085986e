"""Writes the CUDA kernels that have a target's bits, and checks them.

requests.py finds the function calls of a case, and emission.py takes each from its recovered program to a verdict.
stages.py cuts a program into kernels. kernels.py writes them, from the steps of expressions.py, the functions of
forms.py, and the orders of serial.py, teams.py, moments.py and rescaling.py. source.py makes one file of those, and
module.py the module that launches it. builds.py builds both for the host, and checks.py decides whether they hold.
An input with no elements has no program, and takes the short way through empty.py.
"""
