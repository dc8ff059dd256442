"""`StatusLine`: one line on the terminal that says what slow work is going on."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import time

from ._terminal import is_terminal, plain

_QUIET_SECONDS = 0.5


class StatusLine:
    def __init__(self) -> None:
        self._enabled = is_terminal(sys.stderr) and os.environ.get("TERM") != "dumb"
        self._started = time.monotonic()
        self._shown = ""

    def show(self, doing: str) -> None:
        seconds = time.monotonic() - self._started
        if self._enabled and seconds > _QUIET_SECONDS:
            line = plain(f"gpucompat: {seconds:.0f} s, {doing}")
            self._replace(line[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        self._replace("")

    def _replace(self, line: str) -> None:
        if line != self._shown:
            # Spaces erase the old line, since the old Windows console has no escape codes.
            with contextlib.suppress(OSError, ValueError):
                print(f"\r{' ' * len(self._shown)}\r{line}", end="", file=sys.stderr, flush=True)
            self._shown = line
