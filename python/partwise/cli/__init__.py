"""The `partwise` command."""

import os
import sys
import warnings
from typing import Any

from partwise.errors import PartwiseError, PartwiseWarning


def tell(message: str) -> None:
    """One line on standard error. Control characters in users' names do not reach the terminal."""
    print("".join(c if c.isprintable() else repr(c)[1:-1] for c in message), file=sys.stderr)


def main() -> None:
    # Partwise has its own threads; BLAS's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from partwise.cli.app import app

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        tell(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", PartwiseWarning)
        warnings.showwarning = show
        try:
            app(prog_name="partwise")
        except (PartwiseError, OSError, MemoryError) as error:
            tell(f"error: {error}")
            sys.exit(2)
