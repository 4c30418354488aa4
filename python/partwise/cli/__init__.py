"""The `partwise` command."""

import io
import os
import sys
import warnings
from typing import Any

from partwise.errors import PartwiseError, PartwiseWarning

_INTERRUPTED = 130


def _printable(line: str) -> str:
    """Control characters in users' names must not reach the terminal."""
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def tell(message: str) -> None:
    """One line on standard error."""
    print(_printable(message), file=sys.stderr)


def show(result: object) -> None:
    """Whole lines on standard output."""
    sys.stdout.write("".join(f"{_printable(line)}\n" for line in str(result).split("\n")))
    sys.stdout.flush()


def main() -> None:
    try:
        _run()
    except (PartwiseError, OSError, MemoryError) as error:
        tell(f"error: {str(error) or 'out of memory'}")
        sys.exit(2)
    except (KeyboardInterrupt, SystemExit) as ending:
        if getattr(ending, "code", _INTERRUPTED) != _INTERRUPTED:
            raise
        os._exit(_INTERRUPTED)  # Python would wait for every thread's work in hand.


def _run() -> None:
    # Partwise has its own threads; BLAS's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from partwise.cli.app import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        tell(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", PartwiseWarning)
        warnings.showwarning = show_warning
        app(prog_name="partwise")
