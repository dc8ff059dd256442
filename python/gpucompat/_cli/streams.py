"""Writes to standard output and standard error, either of which may be full or closed."""

from __future__ import annotations

import errno
import os
import sys

from .. import _terminal
from .._errors import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO


def stand_in_for_closed() -> None:
    """Occupies each closed standard descriptor, so that no file or pipe gets its number.

    Standard output is opened for reading, so that writing to it still fails.
    """
    for number, mode in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(number)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)


def show(text: str) -> None:
    """Prints a line or more. Raises `Error` if it cannot, or `BrokenPipeError` if nobody reads."""
    if sys.stdout is None:
        raise Error("standard output is closed")
    try:
        _terminal.show(text)
        sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise
        # Windows reports a pipe with no reader as an invalid argument.
        if sys.platform == "win32" and error.errno == errno.EINVAL:
            raise BrokenPipeError from None
        raise Error(f"standard output cannot be written: {error.strerror or error}") from None


def complain(text: str) -> None:
    """Prints on standard error, if that is possible. The exit status tells the rest."""
    if sys.stderr is not None:
        try:
            print(_terminal.plain(text), file=sys.stderr, flush=True)
        except OSError:
            _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    # Python flushes the stream at exit, which would fail again and change the exit status.
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
