"""Running cases: workers, the journal, resuming.

Workers fork from a server that has imported torch once. Each takes a batch and writes its results to a file as it
goes, so a crash is pinned on one case and the rest of the batch goes out again. A mismatch is written before its
diagnosis starts, and so survives a candidate that crashes under an experiment. Only the main process writes the
journal.

Each worker's parent is a keeper (keeper.py). Pebble, a library for the same job, did not serve: it missed a worker that
exited with status 0, and its pool broke when an idle worker died.

Before a worker loads a user's module, it forks twice. One fork is the reference, which the module therefore cannot
change. The other gives the module's answer to a first call, when a result may depend on earlier calls.
"""
