"""Watching a running program without changing it."""
