"""Where two runs of a model part, and why. The later run is the candidate, and the earlier one the reference."""
