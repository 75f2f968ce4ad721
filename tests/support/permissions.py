"""Makes the modes of files count even for root, as whom CI runs."""

import ctypes
import os
import sys
from contextlib import contextmanager

_VERSION_3 = 0x20080522
_THIS_THREAD = 0
_DAC_OVERRIDE = 1 << 1


@contextmanager
def bound_by_file_modes():
    """On Linux, root's thread goes without the capability to write where a mode forbids it."""
    if sys.platform != "linux" or os.geteuid() != 0:
        yield
        return
    libc = ctypes.CDLL(None)
    header = (ctypes.c_uint32 * 2)(_VERSION_3, _THIS_THREAD)
    capabilities = (ctypes.c_uint32 * 6)()  # The first word holds the effective ones.
    assert libc.capget(header, capabilities) == 0
    effective = capabilities[0]
    capabilities[0] = effective & ~_DAC_OVERRIDE
    assert libc.capset(header, capabilities) == 0
    try:
        yield
    finally:
        capabilities[0] = effective
        libc.capset(header, capabilities)
