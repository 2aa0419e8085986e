"""The first release had these names here."""

from harness.backends.environment import reference_environment, resolve_device
from harness.backends.functional import reference_backend
from harness.backends.pinned_torch import torch
from harness.evaluate.sides import Sides

__all__ = ["Sides", "reference_backend", "reference_environment", "resolve_device", "torch"]
