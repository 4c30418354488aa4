"""Lines on standard output and standard error."""

import sys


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
