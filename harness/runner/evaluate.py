"""The first release had these names here."""

from harness.evaluate.evaluation import Step, evaluate

__all__ = ["Step", "evaluate"]
