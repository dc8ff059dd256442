"""The result types of `fix`. Their attributes carry the names of the JSON keys."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from .. import _core
from .._explain.report import Report
from .._record import Record


@dataclass(frozen=True)
class FileDiff(Record):
    """The edit of one of the project's files, as a unified diff."""

    path: str
    diff: str


@dataclass(frozen=True)
class PackageChange(Record):
    """`old` is None for a new package, and `new` for a removed one."""

    name: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Download(Record):
    """The size of the new packages. `uncounted` is the number of those whose size is unknown."""

    bytes: int
    uncounted: int
    is_estimate: bool


@dataclass(frozen=True)
class UserStep(Record):
    """A step that gpucompat cannot take, such as setting a variable."""

    summary: str
    command: str | None


@dataclass(frozen=True)
class FixFailure(Record):
    """Why a fix stopped. `left` is what is not as before, and `restore` the commands for that."""

    stage: Literal["prepare", "resolve", "download", "remove", "install", "check", "restore"]
    message: str
    output: list[str]
    left: list[str]
    restore: list[str]


@dataclass(frozen=True)
class FixResult(Record):
    """What `fix` would do, or did. It is true if the environment runs when `fix` returns."""

    schema: int
    outcome: Literal[
        "nothing_to_do",
        "left_to_user",
        "planned",
        "declined",
        "applied",
        "failed",
        "interrupted",
        "undone",
    ]
    applied: bool
    summary: str
    owner: str | None
    actions: list[dict[str, Any]] = field(hash=False)
    command: str | None
    cures_all: bool
    expected: str | None
    edits: list[FileDiff]
    changes: list[PackageChange]
    download: Download | None
    notes: list[str]
    steps_for_user: list[UserStep]
    failure: FixFailure | None
    report: Report

    def to_text(self, *, verbose: bool = False, colour: bool = False) -> str:
        """The result as `fix` shows it."""
        document = json.dumps(self.to_dict())
        return _core.render_repair(document, "whole", colour=colour, verbose=verbose, flags=False)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        # One line, since an interactive prompt echoes it under what `fix` has shown.
        return f"<FixResult: {self.outcome}, {self.report.verdict}>"

    def __bool__(self) -> bool:
        return self.report.ok
