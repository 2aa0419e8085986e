"""Residuals that come from how a call is made, and not from its arithmetic. Each is a plain observation."""
