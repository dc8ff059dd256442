"""Gives a file as it was at a git revision, for `diff --against`."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator

from .._errors import UsageError

# The files that a lock or a requirements file may refer to.
_COMPANIONS = ("*pyproject.toml", "*requirements*", "*constraints*", "*.python-version")
_TIMEOUT_SECONDS = 60


@contextlib.contextmanager
def at_revision(revision: str, path: str) -> Iterator[str | None]:
    """Yields the path of a temporary copy, or None if the revision has no such file."""
    folder, name = os.path.split(os.path.abspath(path))
    with tempfile.TemporaryDirectory(prefix="gpucompat-") as scratch:
        # An index of its own leaves the repository's untouched.
        variables = {**os.environ, "GIT_INDEX_FILE": os.path.join(scratch, "index")}

        def git(where: str, *arguments: str, given: bytes = b"") -> bytes:
            command = ["git", "-C", where, *arguments]
            try:
                done = subprocess.run(
                    command,
                    input=given,
                    capture_output=True,
                    env=variables,
                    timeout=_TIMEOUT_SECONDS,
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                raise UsageError(f"git could not be run: {error}") from None
            if done.returncode:
                raise UsageError(f"git cannot read {revision}: {os.fsdecode(done.stderr).strip()}")
            return done.stdout

        places = git(folder, "rev-parse", "--show-toplevel", "--show-prefix")
        top, below = os.fsdecode(places).split("\n")[:2]
        if revision == "HEAD" and not git(top, "rev-list", "--max-count=1", "--all"):
            yield None
            return
        git(top, "read-tree", "--end-of-options", revision)
        wanted = git(top, "ls-files", "-z", "--", f":(literal){below}{name}", *_COMPANIONS)
        tree = os.path.join(scratch, "tree", "")
        git(top, "checkout-index", "-z", "--stdin", f"--prefix={tree}", given=wanted)
        copy = os.path.join(tree, below, name)
        yield copy if os.path.exists(copy) else None
