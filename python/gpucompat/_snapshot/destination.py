"""Writes a snapshot or a file of pins to the path that the user names."""

import contextlib
import os

from .._errors import UsageError
from .files import name_of

_MAX_LINKS = 40


def write(path: "str | os.PathLike[str]", text: str) -> None:
    """Replaces a regular file atomically. A link, pipe, device or descriptor is written through."""
    contents = f"{text}\n".encode()
    try:
        descriptor = _descriptor_behind(os.fspath(path))
        if descriptor is not None:
            # Opening the path again would empty the file that the shell redirected to.
            with open(descriptor, "wb", closefd=False) as file:
                file.write(contents)
        elif os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
            with open(path, "wb") as file:
                file.write(contents)
        else:
            _replace(os.path.realpath(path), contents)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"{name_of(path)} cannot be written: {cause}") from None


def refuse_same(path: str, source: str | None) -> None:
    """Raises if writing to `path` would replace the input `source`."""
    with contextlib.suppress(OSError):
        if source is not None and os.path.samefile(path, source):
            raise UsageError(f"{name_of(path)} is the input too; write to another file")


def _descriptor_behind(path: str) -> int | None:
    """The number of the descriptor that `path` leads to, such as 1 for /dev/stdout."""
    own = {os.path.realpath(it) for it in ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd")}
    for _ in range(_MAX_LINKS):
        folder, name = os.path.split(path)
        if name.isdigit() and os.path.realpath(folder) in own and os.path.lexists(path):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def _replace(path: str, contents: bytes) -> None:
    # The name is random, because cluster nodes may share the folder and have equal process ids.
    temporary = os.path.join(os.path.dirname(path), f".gpucompat-{os.urandom(8).hex()}")
    try:
        with open(temporary, "xb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            os.chmod(temporary, os.stat(path).st_mode & 0o777)
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)
