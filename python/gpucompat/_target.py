"""`Target`: the options about software that is not installed. Every command imports this module."""

from __future__ import annotations

import os

from ._errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Target:
    def __init__(
        self,
        *,
        requirements: str | os.PathLike[str] | None = None,
        install: Sequence[str] = (),
        python_version: str | None = None,
        platform: str | None = None,
        extras: Sequence[str] = (),
        groups: Sequence[str] = (),
        resolve: bool = False,
    ) -> None:
        if not isinstance(requirements, str | os.PathLike | None):
            raise UsageError(f"requirements must be a path, not {requirements!r}")
        if not isinstance(python_version, str | None):
            # As a number, 3.10 would be 3.1.
            raise UsageError(
                f'python_version must be a string such as "3.12", not {python_version!r}'
            )
        if not isinstance(platform, str | None) or not isinstance(resolve, bool):
            raise UsageError("platform must be a string, and resolve True or False")
        for word in (*install, *extras, *groups, python_version or "", platform or ""):
            if word.encode(errors="replace").decode() != word:
                raise UsageError(f"{word!a} is not valid Unicode text")
        self.requirements = None if requirements is None else os.path.expanduser(requirements)
        self.install, self.extras, self.groups = list(install), list(extras), list(groups)
        self.python_version, self.platform, self.resolve = python_version, platform, resolve

    def is_empty(self) -> bool:
        return self.requirements is None and not self.install and not self.file_options()

    def file_options(self) -> list[str]:
        """The names of the given options that say how to read a file."""
        given = {
            "python_version": self.python_version is not None,
            "platform": self.platform is not None,
            "extra": self.extras,
            "group": self.groups,
            "resolve": self.resolve,
        }
        return [name for name, value in given.items() if value]
