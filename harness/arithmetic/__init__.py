"""A side's arithmetic as data: rounded steps, orders of summation and functions.

program.py has the records, writing.py makes them, interpreter.py runs them, describe.py words them, and storing.py
packs them for the journal.
"""
