"""Holds `pinned_torch`, which users' scripts import by this name."""
