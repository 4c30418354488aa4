"""The entry point: it turns every mistake into one line and an exit status."""

import gc
import io
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from partwise._util.system import PIPE_ENCODING
from partwise.cli.console import tell
from partwise.errors import PartwiseError, PartwiseWarning

_INTERRUPTED = 130


def main() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller has closed it.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    try:
        status = _run()
    except (PartwiseError, OSError, MemoryError) as error:
        tell(f"error: {str(error) or 'out of memory'}")
        status = 2
    except KeyboardInterrupt:
        status = _INTERRUPTED
    if status == _INTERRUPTED:
        os._exit(status)  # Python would wait for every thread's work in hand.
    gc.freeze()  # On leaving, Python would search all the libraries' objects for garbage.
    sys.exit(status)


def _run() -> int:
    # Partwise has its own threads; BLAS's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from typer import BadParameter

    from partwise.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=PIPE_ENCODING, errors="backslashreplace")

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        tell(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", PartwiseWarning)
        warnings.showwarning = show_warning
        try:
            # With None, typer reads the arguments itself, and expands *.jpg where no shell does.
            return app(None if sys.argv[1:] else ["--help"], "partwise", standalone_mode=False) or 0
        except BadParameter.__base__ as error:  # type: ignore[misc]  # Any error of usage.
            command = error.ctx.command_path if error.ctx else "partwise"
            cause = " ".join(error.format_message().split()).rstrip(".")
            raise PartwiseError(f"{cause}; see '{command} --help'") from None
