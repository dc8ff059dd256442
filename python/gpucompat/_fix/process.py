"""Runs an installer to its end, and stops all that it started if we are interrupted."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import IO, NamedTuple

from .. import _children
from .._errors import Error

_POLL_SECONDS = 0.1
# An installer gets this long to tidy its cache, before it is killed.
_STOP_SECONDS = 3.0
# A daemon that the installer started can keep its pipes open.
_DRAIN_SECONDS = 5.0


class Output(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run(
    words: Sequence[str],
    variables: Mapping[str, str],
    folder: str | None,
    show_line: Callable[[str], None],
) -> Output:
    """Runs a program with no shell and no input. `show_line` gets its latest line now and then."""
    try:
        child = subprocess.Popen(
            words,
            env=variables,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **_children.APART,
        )
    except OSError as error:
        raise Error(f"{words[0]} cannot be run: {error.strerror}") from None
    try:
        assert child.stdout and child.stderr
        latest: list[bytes] = []
        readers = [_Reader(child.stdout, latest), _Reader(child.stderr, latest)]
        while not _has_ended(child, _POLL_SECONDS):
            if latest:
                show_line(latest.pop().decode(errors="replace").strip().rpartition("\r")[2])
    except BaseException:
        _stop(child)
        raise
    stdout, stderr = (reader.text() for reader in readers)
    return Output(child.returncode, stdout, stderr)


def _has_ended(child: "subprocess.Popen[bytes]", seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
    return child.returncode is not None


def _stop(child: "subprocess.Popen[bytes]") -> None:
    """Returns once nothing writes to the environment any more."""
    if sys.platform == "win32":
        _children.kill_tree_on_windows(child)
    else:
        for number in (signal.SIGINT, signal.SIGKILL):
            with contextlib.suppress(OSError):
                os.killpg(child.pid, number)
            _has_ended(child, _STOP_SECONDS)
        # The installer's own children die a moment after it.
        time.sleep(_POLL_SECONDS)
    _has_ended(child, _STOP_SECONDS)


class _Reader:
    """Reads a pipe in a thread, so that the child never blocks."""

    def __init__(self, pipe: IO[bytes], latest: list[bytes]) -> None:
        self._lines: list[bytes] = []
        self._thread = threading.Thread(target=self._read, args=(pipe, latest), daemon=True)
        self._thread.start()

    def _read(self, pipe: IO[bytes], latest: list[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._lines.append(line)
                if line.strip():
                    latest[:] = [line]

    def text(self) -> str:
        self._thread.join(_DRAIN_SECONDS)
        return b"".join(self._lines).decode(errors="replace")
