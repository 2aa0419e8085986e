"""A side's arithmetic as data: rounded steps, summation trees and functions. Imports nothing else of the harness.

program.py has the records, writing.py makes them, interpreter.py runs them and describe.py words them.
"""
