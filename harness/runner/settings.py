"""The first release had these names here."""

from harness.store.settings import BUILT_IN_CANDIDATES, DECISIVE, FLAG, MODES, Settings

__all__ = ["BUILT_IN_CANDIDATES", "DECISIVE", "FLAG", "MODES", "Settings"]
