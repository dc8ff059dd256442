"""Gives installers the credentials in `GPUCOMPAT_TORCH_INDEX`, and keeps them out of commands.

pip, uv, Poetry and pixi all read the file that `NETRC` names. So no password goes into a list of
processes, a project's file or a lock file.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

VARIABLE = "GPUCOMPAT_TORCH_INDEX"


class Login(NamedTuple):
    host: str
    user: str
    password: str


def login() -> Login | None:
    try:
        address = urlsplit(os.environ.get(VARIABLE, "").strip())
    except ValueError:
        return None
    if not (address.hostname and address.username):
        return None
    return Login(address.hostname, unquote(address.username), unquote(address.password or ""))


@contextlib.contextmanager
def login_variables() -> Iterator[dict[str, str]]:
    """Yields `NETRC`, for a private file with the mirror's login and the user's own entries."""
    if (given := login()) is None:
        yield {}
        return
    import tempfile

    own = b""
    with (
        contextlib.suppress(OSError),
        open(os.environ.get("NETRC") or os.path.expanduser("~/.netrc"), "rb") as file,
    ):
        own = file.read()
    entry = "machine {} login {} password {}\n".format(*map(_token, given))
    with tempfile.TemporaryDirectory(prefix="gpucompat-") as folder:
        path = os.path.join(folder, "netrc")
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as copy:
            # Of two entries for one host, the installers take the last.
            copy.write(own + b"\n" + entry.encode())
        yield {"NETRC": path}


def _token(word: str) -> str:
    if word and not any(c.isspace() or c in '"\\#' for c in word):
        return word
    return '"{}"'.format(word.replace("\\", "\\\\").replace('"', '\\"'))
