"""The first release had these names here."""

from harness.backends.pinned_torch import torch
from harness.evaluate.sides import Sides
from harness.sides.environment import reference_environment, resolve_device
from harness.sides.functional import reference_backend

__all__ = ["Sides", "reference_backend", "reference_environment", "resolve_device", "torch"]
