"""The processor's rounding mode and handling of subnormals, which a loaded library can change."""

import ctypes

import torch

_LIBM = ctypes.CDLL(None)


class FloatEnvironment:
    """This thread's, as it is now."""

    def __init__(self) -> None:
        self._state = ctypes.create_string_buffer(128)  # room for any platform's fenv_t
        _LIBM.fegetenv(self._state)

    def restore(self) -> None:
        _LIBM.fesetenv(self._state)


def use_standard_floats() -> None:
    """Round to nearest, and keep subnormals."""
    _LIBM.fesetround(0)
    torch.set_flush_denormal(False)


def restore_settings() -> None:
    """After foreign code: whatever it switched must not bend the exact value or the experiments."""
    if torch.get_num_threads() != 1:
        torch.set_num_threads(1)
    use_standard_floats()
    torch.set_grad_enabled(True)
