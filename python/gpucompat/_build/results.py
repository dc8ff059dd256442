"""The result types of `can_build`. Their attributes carry the names of the JSON keys."""

import html
import json
import textwrap
from dataclasses import dataclass, field
from typing import Literal

from .. import _core
from .._explain.report import Report
from .._record import Record


@dataclass(frozen=True)
class BuildCheck(Record):
    """One thing that the build would use as things are, and why that one."""

    name: str
    status: Literal["ok", "warning", "error", "unknown", "none"]
    detail: str


@dataclass(frozen=True)
class Build(Record):
    """How to build. `command` is `steps` in one line, and is None if no build can be advised.

    `wheel_name` is the name that a fitting wheel would have. `prebuilt_wheel` is that name if the
    release is known to have it, and `prebuilt_command` then installs it.
    """

    package: str | None
    version: str | None
    checks: list[BuildCheck]
    trial: Literal["ran", "failed", "untested"]
    cxx11_abi: bool | None
    cxx_standard: int | None
    variables: dict[str, str]
    targets: list[str]
    steps: list[str]
    command: str | None
    wheel_name: str | None
    prebuilt_wheel: str | None
    prebuilt_command: str | None
    notes: list[str]


@dataclass(frozen=True, repr=False)
class BuildReport(Report):
    """A report whose verdict is "runs" if `build.command` builds code that loads on the GPUs."""

    build: Build = field(kw_only=True)

    def to_html(self, *, verbose: bool = False) -> str:
        return f'<!DOCTYPE html><meta charset="utf-8"><title>gpucompat</title>{self._html(verbose)}'

    def _html(self, verbose: bool) -> str:
        return f"<pre>{html.escape(self.to_text(verbose=verbose))}</pre>"

    def _render(self, form: str, verbose: bool, colour: bool) -> str:
        text = _core.render_build(json.dumps(self.to_dict()), colour=colour, verbose=verbose)
        return textwrap.indent(text, "    ") if form == "markdown" else text

    def __repr__(self) -> str:
        return str(self)
