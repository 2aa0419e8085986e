"""Findings that experiments only indicate. indicate.py picks among them."""
