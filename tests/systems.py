"""What the tests do differently on Windows."""

import shutil
import signal
import sys

import pytest

WINDOWS = sys.platform == "win32"
KILL = signal.SIGTERM if WINDOWS else signal.SIGKILL
"""On Windows, that one cannot be caught."""

needs_signals = pytest.mark.skipif(WINDOWS, reason="Windows cannot send Ctrl-C to one process")
needs_links = pytest.mark.skipif(WINDOWS, reason="Windows lets only administrators make links")
needs_size_limit = pytest.mark.skipif(
    sys.platform != "linux", reason="stands in for a full disk by Linux's limit on a file's size"
)


def limit_file_size(pid, size=None):
    """None lifts the limit."""
    import resource

    most = resource.prlimit(pid, resource.RLIMIT_FSIZE)[1]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (most if size is None else size, most))


def cheap_copy(source, target):
    shutil.copy(source, target) if WINDOWS else target.symlink_to(source)
