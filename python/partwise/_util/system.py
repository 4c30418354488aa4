"""All that differs between operating systems."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

WINDOWS = sys.platform == "win32"
PIPE_ENCODING = "utf-8" if WINDOWS else None
"""Windows would choose a code page that lacks most letters. None keeps the locale's."""


def is_reserved(path: Path) -> bool:
    """Windows takes CON or NUL for a device, and what follows a colon for a hidden stream."""
    return sys.platform == "win32" and os.path.isreserved(path.name)


def flush_to_disk(path: Path) -> None:
    with path.open("r+b" if WINDOWS else "rb") as file:  # Windows flushes only for a writer.
        os.fsync(file.fileno())


def move_over(new: Path, target: Path) -> None:
    """Windows refuses while either is open, as they briefly are in a virus scanner."""
    for pause in (0.02, 0.1, 0.5, 1.5) if WINDOWS else ():
        with suppress(PermissionError):
            new.replace(target)
            return
        time.sleep(pause)
    new.replace(target)


def copy_access(old: Path, new: Path) -> None:
    """On Windows, a file has the rights of its folder."""
    if sys.platform != "win32":
        with suppress(FileNotFoundError):
            with suppress(PermissionError):
                os.chown(new, old.stat().st_uid, old.stat().st_gid)
            shutil.copymode(old, new)


def make_scratch_folder(path: Path) -> None:
    """A private one would, on Windows, leave its files private when they are moved out."""
    path.mkdir(0o777 if WINDOWS else 0o700)


def ending_signals() -> list[signal.Signals]:
    """Those of Ctrl-C, of `kill` and of a closed terminal, unless nohup has that one ignored."""
    if sys.platform == "win32":
        return [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]
    hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL else []
    return [signal.SIGINT, signal.SIGTERM, *hang_up]


def start_helper(command: Sequence[str]) -> subprocess.Popen[bytes]:
    """A process on pipes, which gives way to this one, and which Ctrl-C does not reach."""
    pipe = subprocess.PIPE
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.BELOW_NORMAL_PRIORITY_CLASS
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, creationflags=flags)
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, process_group=0)


def become_helper() -> BinaryIO:
    """For that process to call first. It gives the pipe that was its standard input.

    On Windows, loading some libraries hangs while another thread waits for standard input.
    """
    if sys.platform != "win32":
        os.nice(5)
    pipe = os.fdopen(os.dup(0), "rb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def on_one_thread(kind: str | None = None) -> AbstractContextManager[object]:
    """Holds other libraries' threads to one: those of "blas", of "openmp", or all."""
    import threadpoolctl

    if WINDOWS:
        _register_numpys_blas()
    return threadpoolctl.threadpool_limits(1, kind)


@cache
def _register_numpys_blas() -> None:
    """threadpoolctl does not know the name that it has on Windows."""
    from threadpoolctl import OpenBLASController, register

    register(type("NumPys", (OpenBLASController,), {"filename_prefixes": ("scipy_openblas",)}))
