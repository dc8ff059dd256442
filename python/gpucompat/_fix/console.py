"""What `fix` shows and asks, in a terminal or a notebook."""

import json
import shutil
import sys
from typing import Any

from .. import _core, _terminal
from .._cli import streams
from .._environment import in_notebook


class Console:
    """Writes results to standard output. With JSON, the plan and question go to standard error."""

    def __init__(self, verbose: bool, as_json: bool, from_command_line: bool) -> None:
        self._verbose, self._as_json = verbose, as_json
        self._from_command_line = from_command_line
        self._has_shown_plan = False
        self._status_width = 0

    def can_ask(self) -> bool:
        if in_notebook():
            kernel = sys.modules["IPython"].get_ipython().kernel
            return bool(getattr(kernel, "_allow_stdin", True))
        output = sys.stderr if self._as_json else sys.stdout
        return _terminal.is_terminal(sys.stdin) and _terminal.is_terminal(output)

    def show_plan(self, repair: str, *, will_ask: bool) -> None:
        self.show_status("")
        if not self._as_json:
            streams.show(f"\n{self._render(repair, 'preview')}\n")
        elif will_ask:
            streams.complain(f"\n{self._render(repair, 'preview')}\n")
        self._has_shown_plan = True

    def ask(self) -> bool:
        question = "Apply this fix? [y/N] "
        try:
            if self._as_json:
                print(question, end="", file=sys.stderr, flush=True)
            return input("" if self._as_json else question).strip().lower() in ("y", "yes")
        except EOFError:
            return False

    def show_stage(self, words: str) -> None:
        self.show_status("")
        # A notebook paints standard error red.
        (streams.show if in_notebook() else streams.complain)(f"{words}...")

    def show_status(self, line: str) -> None:
        """Shows an installer's latest line in place of the last one. An empty line clears it."""
        stream = sys.stdout if in_notebook() else sys.stderr
        if not (in_notebook() or _terminal.is_terminal(stream)) or not (line or self._status_width):
            return
        text = _terminal.plain(_core.without_credentials(line.strip()))
        text = f"  {text}".rstrip()[: shutil.get_terminal_size().columns - 1]
        try:
            stream.write(f"\r{text:<{self._status_width}}\r")
            stream.flush()
        except (OSError, ValueError):
            return
        self._status_width = len(text)

    def show_result(self, document: dict[str, Any]) -> None:
        self.show_status("")
        if self._as_json:
            streams.show(json.dumps(document, indent=2))
            return
        text = self._render(json.dumps(document), "ending" if self._has_shown_plan else "whole")
        is_after_stages = document["outcome"] in ("applied", "failed", "interrupted", "undone")
        streams.show(f"\n{text}" if is_after_stages else text)

    def _render(self, repair: str, part: str) -> str:
        colour = not self._as_json and _terminal.wants_colour(sys.stdout)
        return _core.render_repair(
            repair, part, colour=colour, verbose=self._verbose, flags=self._from_command_line
        )
