"""Writes the CUDA kernels that have a target's bits, and checks them.

requests.py finds the function calls of a case, and emission.py takes each from its recovered program to a verdict.
stages.py cuts a program into kernels, and kernels.py writes them with the orders of serial.py, teams.py and moments.py
and the functions of forms.py. source.py makes one file of those, and module.py the module that launches it.
"""
