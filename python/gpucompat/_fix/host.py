"""`Host`, which the engine calls to start programs, to reach the network and to ask the user.

Its methods take and return JSON. Any exception from them makes the engine put everything back.
"""

import contextlib
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import _engine
from .._errors import Error
from . import mirror, process, sizes
from .console import Console

# The folder is appended, so that it hides no module of the interpreter's.
_JUDGE_SCRIPT = (
    "import sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "from gpucompat._cli import main; sys.exit(main())"
)


class Host:
    def __init__(self, request: _engine.Request, console: Console, *, yes: bool) -> None:
        self._request, self._console, self._yes = request, console, yes
        self._cleanup = contextlib.ExitStack()
        # A notebook's kernel forces colour, and the engine reads the installers' output, as UTF-8.
        self._variables = {**os.environ, "NO_COLOR": "1", "PYTHONIOENCODING": "utf-8"}
        for name in ("FORCE_COLOR", "CLICOLOR_FORCE"):
            self._variables.pop(name, None)
        self._is_calling = self._is_interrupted = False
        self.last_report: dict[str, Any] | None = None

    def __enter__(self) -> "Host":
        self._variables |= self._cleanup.enter_context(mirror.login_variables())
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGINT", "SIGTERM", "SIGHUP"):
                number = getattr(signal, name, None)
                # A signal that `nohup` ignores stays ignored.
                if number and (old := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                    signal.signal(number, self._on_signal)
                    self._cleanup.callback(signal.signal, number, old)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _on_signal(self, *_: object) -> None:
        """Interrupts once, and only inside a call, so that a restoration is never cut short."""
        self._is_interrupted = True
        if self._is_calling:
            self._is_calling = False
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def _interruptible(self) -> Iterator[None]:
        try:
            self._is_calling = True
            if self._is_interrupted:
                raise KeyboardInterrupt
            yield
        finally:
            self._is_calling = False

    def run(self, command: str) -> str:
        given = json.loads(command)
        merged = {**self._variables, **given["variables"]}
        variables = {name: value for name, value in merged.items() if value is not None}
        with self._interruptible():
            output = process.run(
                given["words"], variables, given["folder"], self._console.show_status
            )
        return json.dumps(output._asdict())

    def sizes(self, queries: str) -> str:
        with self._interruptible():
            return json.dumps(sizes.measure(json.loads(queries)))

    def announce(self, words: str) -> str:
        self._console.show_stage(words)
        return "null"

    def agrees(self, repair: str) -> str:
        with self._interruptible():
            self._console.show_plan(repair, will_ask=not self._yes)
            return json.dumps(self._yes or self._console.ask())

    def judge(self, python: str) -> str:
        request = self._request
        words = [sys.executable, "-c", _JUDGE_SCRIPT, str(Path(__file__).parents[2])]
        words += ["explain", "--json", f"--python={python}"]
        words += [f"--gpu={gpu}" for gpu in request.gpus]
        words += [f"--package={name}" for name in request.packages]
        words += [f"--driver={request.driver}"] * (request.driver is not None)
        words += [f"--timeout={request.timeout}"] * (request.timeout is not None)
        words += ["--run"] * request.run
        self.last_report = None
        with self._interruptible():
            output = process.run(words, os.environ, None, lambda _: None)
        try:
            self.last_report = json.loads(output.stdout)
        except ValueError:
            last_line = output.stderr.strip().rpartition("\n")[2]
            raise Error(f"the environment could not be judged: {last_line}") from None
        return output.stdout
