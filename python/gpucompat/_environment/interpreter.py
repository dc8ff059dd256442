"""Runs an interpreter that the user named, to ask for its `Layout`."""

import json
import os
import shutil
import subprocess
import threading
from typing import IO

from .._errors import UsageError
from .layout import Layout, path_file, python_in

_OUTPUT_PREFIX = "gpucompat-environment:"
_TIMEOUT_SECONDS = 30
_DRAIN_SECONDS = 1
_MAX_LINE_BYTES = 1 << 20
# This script runs on any Python 3. It first removes the working folder from sys.path, so that a
# local json.py is not imported.
_QUERY_SCRIPT = f"""
import sys
sys.path[:] = [path for path in sys.path if path]
import json
print("\\n{_OUTPUT_PREFIX}" + json.dumps([sys.version_info[:3], sys.prefix, sys.path]))
"""


def find(given: str) -> str | None:
    """Takes an interpreter's path, its name on PATH, or an environment's folder."""
    path = python_in(os.path.abspath(given)) if os.path.isdir(given) else given
    # Do not resolve symlinks: a virtual environment's python links to the base interpreter.
    found = path and shutil.which(path)
    return os.path.abspath(found) if found else None


def ask(executable: str) -> Layout:
    # Portable programs start their embedded Python with -s, which hides the user's own packages.
    options = ["-B", "-s"] if path_file(os.path.dirname(executable)) else ["-B"]
    try:
        process = subprocess.Popen(
            [executable, *options, "-c", _QUERY_SCRIPT],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        raise UsageError(f"{executable} cannot be run: {error.strerror}") from None
    assert process.stdout is not None
    output = _Output(process.stdout)
    try:
        status = process.wait(_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise UsageError(f"{executable} did not answer in {_TIMEOUT_SECONDS} s") from None
    finally:
        process.kill()
        process.wait()
    output.is_settled.wait(_DRAIN_SECONDS)
    try:
        version, prefix, paths = json.loads(output.answer)
    except (TypeError, ValueError):
        last_line = f": {output.last_line[:200]}" if output.last_line else ""
        raise UsageError(
            f"{executable} did not answer as Python does (exit status {status}){last_line}"
        ) from None
    return Layout(executable, tuple(version), prefix, paths)


class _Output:
    """Reads a pipe in a thread, since a process that a start-up script left may keep it open."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.answer = self.last_line = ""
        self.is_settled = threading.Event()
        threading.Thread(target=self._read, args=(pipe,), daemon=True).start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while line := pipe.readline(_MAX_LINE_BYTES):
                self.last_line = line.decode(errors="replace").rstrip()
                if self.last_line.startswith(_OUTPUT_PREFIX):
                    self.answer = self.last_line.removeprefix(_OUTPUT_PREFIX)
                    self.is_settled.set()
        self.is_settled.set()
