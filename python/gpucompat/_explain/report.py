"""The result types of a diagnosis. Their attributes carry the names of the JSON keys."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from .. import _core, _display
from .._probe import Device
from .._record import Record

Verdict = Literal["runs", "fails", "unknown"]
LayerName = Literal["hardware", "driver", "runtime", "libraries", "framework"]


@dataclass(frozen=True)
class Fix(Record):
    """One way to cure a finding, and with it as much else as possible.

    `command` is None if no command does it. `actions` are its steps as data, each with a "kind".
    `cures_all` is True if gpucompat tested the fix on its snapshot, and everything then runs.
    """

    summary: str
    command: str | None
    actions: list[dict[str, Any]] = field(default_factory=list, hash=False)
    cures_all: bool = False


@dataclass(frozen=True)
class Finding(Record):
    """One conclusion. Its fixes are alternatives, the best first.

    `vendor` and `device` together identify the GPU that it is about, if it is about one.
    """

    code: str
    severity: Literal["error", "warning", "info"]
    layer: LayerName
    package: str | None
    device: int | None
    message: str
    evidence: list[str]
    fixes: list[Fix]
    vendor: Literal["nvidia", "amd"] | None = None


@dataclass(frozen=True)
class DeviceVerdict(Record):
    """How one package fares on one GPU. `confirmed` is True if a real run gave the verdict."""

    vendor: str
    device: int
    verdict: Verdict
    detail: str
    confirmed: bool = False


@dataclass(frozen=True)
class Package(Record):
    """A judged package. `build` is its version with any label, such as ``2.5.1+cu124``."""

    name: str
    version: str
    build: str
    cuda: str | None
    hip: str | None
    verdict: Verdict
    devices: list[DeviceVerdict]
    notes: list[str]


@dataclass(frozen=True)
class Layer(Record):
    layer: LayerName
    status: Literal["ok", "warning", "error", "unknown", "none"]
    detail: str


@dataclass(frozen=True)
class CudaVersions(Record):
    """The CUDA versions that nvidia-smi, nvcc and ``torch.version.cuda`` show."""

    driver: str | None
    nvcc: str | None
    torch: str | None


@dataclass(frozen=True)
class Launch(Record):
    """What became of the test kernel on one GPU."""

    vendor: str
    device: int
    outcome: Literal["ran", "failed", "untested"]
    detail: str


@dataclass(frozen=True)
class Change(Record):
    """A package whose version changes. None means that it is not there."""

    name: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Trial(Record):
    """What became of a package's real run on one GPU."""

    package: str
    vendor: str | None
    device: int | None
    outcome: Literal["ran", "failed", "untested"]
    detail: str
    proves: Literal["gpu", "import"] = "import"


@dataclass(frozen=True)
class Environment(Record):
    """The Python environment that was judged, and how it was chosen."""

    path: str
    chosen_by: Literal["own", "python", "VIRTUAL_ENV", "CONDA_PREFIX", "project", "snapshot"]


@dataclass(frozen=True)
class Report(Record):
    """The verdict, its causes and their fixes. The root cause is the first finding."""

    schema: int
    verdict: Verdict
    ok: bool
    backend: Literal["native", "python"]
    summary: str
    assumptions: list[str]
    layers: list[Layer]
    cuda_versions: CudaVersions
    devices: list[Device]
    packages: list[Package]
    findings: list[Finding]
    launches: list[Launch]
    environment: Environment | None = None
    trials: list[Trial] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    def to_text(self, *, verbose: bool = False, colour: bool = False) -> str:
        """The report as `explain` shows it on a terminal."""
        return self._render("text", verbose, colour)

    def to_markdown(self, *, verbose: bool = False) -> str:
        """The report in a form to paste into an issue."""
        return self._render("markdown", verbose, colour=False)

    def to_html(self, *, verbose: bool = False) -> str:
        """The report as a web page that needs no other file, as ``--html`` prints it."""
        return _core.render_page(json.dumps(self.to_dict()), verbose)

    def _html(self, verbose: bool) -> str:
        return _core.report_html(json.dumps(self.to_dict()), verbose)

    def _repr_html_(self) -> str:
        return self._html(verbose=False)

    def _ipython_display_(self) -> None:
        _display.echo(self)

    def _render(self, form: str, verbose: bool, colour: bool) -> str:
        document = json.dumps(self.to_dict())
        return _core.render_report(document, form, colour=colour, verbose=verbose)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        # One line, since an interactive prompt echoes it under the report.
        return f"<Report: {self.verdict}>"

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class VersionComparison(Record):
    """`oldest_driver` is the first driver branch on which the runtime starts, if we know it."""

    status: Literal["compatible", "minor-version-compat", "driver-too-old"]
    runtime: str
    driver: str
    oldest_driver: int | None
