"""Runs uv for the engine, with a deadline. uv builds no package and installs nothing."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._errors import UsageError
from . import pip_settings

DEADLINE_SECONDS = 180.0
_POLL_SECONDS = 0.2
_LINES_QUOTED = 3
# With uv's own defaults, an index that never answers takes two minutes to give up on.
_DEFAULTS = {"UV_HTTP_TIMEOUT": "15", "UV_HTTP_RETRIES": "1"}
_NOISE = ("error: No solution found", "warning:", "Using ", "error: Request failed")
_ALWAYS = ["--no-build", "--no-python-downloads", "--no-progress", "--color=never"]


def program() -> str:
    """The uv of the `solve` extra, or else the one on PATH."""
    found = shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")
    if found is None:
        raise UsageError(
            "this needs uv to resolve versions, and there is none on PATH: "
            "`python -m pip install uv`, or install gpucompat with its `solve` extra"
        )
    return found


def run(request_json: str, on_wait: Callable[[], None]) -> tuple[str, str]:
    """Returns "output", "conflict" or "failure", and uv's output or the message."""
    request = json.loads(request_json)
    variables = {**_DEFAULTS, **pip_settings.for_uv(request["folder"]), **os.environ}
    with tempfile.TemporaryDirectory(prefix="gpucompat-") as scratch:
        command = [program(), "pip", *_arguments(request, Path(scratch)), *_ALWAYS]
        try:
            status, output, errors = _wait(command, request["folder"], variables, on_wait)
        except TimeoutError:
            return "failure", f"uv gave no answer in {DEADLINE_SECONDS:.0f} seconds"
        except OSError as error:
            return "failure", f"uv could not be started: {error.strerror}"
    if status == 0:
        return "output", output
    if "No solution found" in errors:
        return "conflict", _last_lines(errors, _LINES_QUOTED)
    if "unexpected argument" in errors:
        return "failure", f"this uv is too old; upgrade it. It says: {errors.splitlines()[0]}"
    # The first line says what uv was doing, and the last gives the root cause.
    lines = _last_lines(errors, len(errors)).splitlines() or [f"it ended with status {status}"]
    causes = [line for line in lines if not line.startswith("hint:")]
    return "failure", "uv could not resolve: " + "; ".join(dict.fromkeys(causes[:1] + causes[-1:]))


def _arguments(request: dict[str, Any], scratch: Path) -> list[str]:
    def file(name: str, text: str) -> str:
        (scratch / name).write_text(text, encoding="utf-8")
        return str(scratch / name)

    sources = [file("requirements.in", "\n".join(request["requirements"]))]
    if request["project"]:
        sources.append(file("pyproject.toml", request["project"]))
    if python := request["install_into"]:
        # A dry run changes nothing, so a system's Python needs no protection from it.
        arguments = ["install", "--dry-run", "--output-format=json", "--break-system-packages"]
        arguments += [f"--python={python}", *(f"--requirements={source}" for source in sources)]
    else:
        arguments = ["compile", *sources, "--format=pylock.toml", f"--python={sys.executable}"]
    for kind in ("constraints", "overrides", "excludes"):
        if request[kind]:
            arguments.append(f"--{kind}=" + file(f"{kind}.txt", "\n".join(request[kind])))
    return [*arguments, *request["options"]]


def _wait(
    command: list[str], folder: str | None, variables: dict[str, str], on_wait: Callable[[], None]
) -> tuple[int, str, str]:
    deadline = time.monotonic() + DEADLINE_SECONDS
    with subprocess.Popen(
        command,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as child:
        try:
            while time.monotonic() < deadline:
                try:
                    output, errors = child.communicate(timeout=_POLL_SECONDS)
                except subprocess.TimeoutExpired:
                    on_wait()
                else:
                    return child.returncode, output, errors
            raise TimeoutError
        finally:
            child.kill()


def _last_lines(errors: str, most: int) -> str:
    """uv's conclusion and its hints. The proof before them can run to pages."""
    lines = [line.strip() for line in errors.splitlines() if line.strip()]
    hints = [line for line in lines if line.startswith("hint:")]
    others = [line for line in lines if line not in hints and not line.startswith(_NOISE)]
    kept = (line.removeprefix("error: ").removeprefix("cause: ") for line in others)
    return "\n".join([*list(kept)[-most:], *hints])
