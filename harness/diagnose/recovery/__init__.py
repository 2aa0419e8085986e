"""Finding a program that gives a side's bits. Each module calls only those below it.

replay.py        both sides' programs for a case, put to the verifier
deciding.py      fresh inputs on which a named choice decides an output
recover.py       one side's program for a call
boundaries.py    a search on rows where a half type hides little
knowledge.py     what carries over from simpler calls
reading.py       a tree or a function, read from the side itself
search.py        changes one choice at a time
alternatives.py  the values that it tries
"""
