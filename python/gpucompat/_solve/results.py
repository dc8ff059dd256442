"""The result types of `solve` and `diff`. Their attributes carry the names of the JSON keys."""

import json
from dataclasses import dataclass

from .. import _core
from .._explain.report import Change, Report, Verdict
from .._record import Record


@dataclass(frozen=True)
class HeldBack(Record):
    """A package that gets an older release than `newest`. `version` is None if nothing fits."""

    name: str
    version: str | None
    newest: str
    why: str


@dataclass(frozen=True, repr=False)
class Solution(Record):
    """The newest set of versions that runs. If nothing fits, `relax` says what would help.

    `requirements` holds every pin, and `command` installs the set. `then` is a command for each
    new shell, if the libraries are not found without it.
    """

    schema: int
    verdict: Verdict
    summary: str
    assumptions: list[str]
    requirements: list[str]
    unresolved: list[str]
    index: str | None
    command: str | None
    then: str | None
    held_back: list[HeldBack]
    relax: list[str]
    notes: list[str]
    report: Report | None

    def to_requirements(self) -> str:
        """The pins as a requirements file, which is what ``--output`` writes."""
        return self._render("pins") + "\n"

    def __str__(self) -> str:
        return self._render("text")

    def __repr__(self) -> str:
        return str(self)

    def __bool__(self) -> bool:
        return self.verdict == "runs"

    def _render(self, form: str) -> str:
        return _core.render_solution(json.dumps(self.to_dict()), form, colour=False, verbose=False)


@dataclass(frozen=True)
class OldestDriver(Record):
    """The oldest branch of NVIDIA's driver that each side runs on."""

    old: int | None
    new: int | None


@dataclass(frozen=True)
class NewerDriver(Record):
    """An architecture that both sides run on, and that now needs a newer driver."""

    arch: str
    old: int
    new: int


@dataclass(frozen=True, repr=False)
class Diff(Record):
    """What a change drops and adds. The verdict is "fails" if it drops a GPU or a driver."""

    schema: int
    verdict: Verdict
    summary: str
    dropped: list[str]
    added: list[str]
    oldest_driver: OldestDriver
    newer_drivers: list[NewerDriver]
    changes: list[Change]
    causes: list[str]
    not_judged: list[str]

    def to_markdown(self) -> str:
        return self._render("markdown")

    def __str__(self) -> str:
        return self._render("text")

    def __repr__(self) -> str:
        return str(self)

    def __bool__(self) -> bool:
        return self.verdict == "runs"

    def _render(self, form: str) -> str:
        return _core.render_diff(json.dumps(self.to_dict()), form, colour=False, verbose=False)
