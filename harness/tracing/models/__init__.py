"""Following a model's modules as they run, and keeping what they were given and gave."""
