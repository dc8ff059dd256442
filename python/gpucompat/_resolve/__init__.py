"""Questions about software that is not installed: `-r`, `--install`, `solve` and `diff`.

`question` gathers the machines and options for the engine. `Network` is the engine's only way to
the network: `uv` runs uv, and `remote` reads a wheel by HTTP ranges. Those two are imported only
when the engine calls for them, so a locked or pinned file opens no socket.
"""

from __future__ import annotations

import os

from .._errors import UsageError
from .._status_line import StatusLine


class Network:
    """The engine calls these methods. Leaving the `with` block clears the line of progress."""

    def __init__(self) -> None:
        self._line = StatusLine()
        self._requests: list[str] = []

    def __enter__(self) -> Network:
        return self

    def __exit__(self, *exception: object) -> None:
        self._line.clear()

    def run_uv(self, request: str) -> tuple[str, str]:
        """Returns "output", "conflict" or "failure", and uv's output or the message."""
        from . import uv

        self._requests.append(request)
        runs = len(self._requests)
        doing = "resolving with uv" + (f", round {runs}" if runs > 1 else "")
        return uv.run(request, lambda: self._line.show(doing))

    def read_wheel(
        self, name: str, url: str, size: int | None, windows: bool
    ) -> tuple[str | None, str]:
        """Returns the wheel's contents and symbols, or None and the reason for a failure."""
        from . import pip_settings, remote

        of_uv = (value for key, value in os.environ.items() if key.startswith("UV_"))
        settings = [*self._requests, *of_uv, *pip_settings.for_uv(None).values()]
        url = remote.with_login(url, " ".join(settings))
        received = 0

        def on_bytes(count: int) -> None:
            nonlocal received
            received += count
            self._line.show(f"read {received / 1e6:.0f} MB of {name}")

        try:
            return remote.read_wheel(url, size, windows=windows, on_bytes=on_bytes)
        except (remote.RemoteError, UsageError) as error:
            return None, str(error)
