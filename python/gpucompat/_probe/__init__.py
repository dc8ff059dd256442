"""The public function `probe`, which lists this machine's GPUs and drivers.

It returns a `Probe`, which has a `Device` for each GPU and a `Driver` for each vendor.
"""

import json
from dataclasses import dataclass, field
from typing import Literal

from .. import _core, _machine
from .._errors import UsageError
from .._record import Record

__all__ = ["Device", "Driver", "Probe", "candidate_hip_lib_names", "probe"]


@dataclass(frozen=True)
class Device(Record):
    """One GPU. Each vendor's GPUs are numbered separately in `index`, and `memory` is in bytes."""

    vendor: Literal["nvidia", "amd"]
    index: int
    name: str
    arch: str
    warp_size: int
    memory: int | None = None
    bus_id: str | None = None
    integrated: bool = False
    mig: bool = False
    features: list[str] | None = field(default=None, compare=False)
    """The features that it is known to have, or None if they were not looked up."""

    @property
    def capability(self) -> tuple[int, int] | None:
        """An NVIDIA GPU's compute capability, such as (9, 0). It is None for an AMD GPU."""
        return divmod(int(self.arch.removeprefix("sm_")), 10) if self.vendor == "nvidia" else None

    def supports(self, feature: str) -> bool | None:
        """Whether the GPU has a feature such as "fp8", or None if that is not known.

        It raises `UsageError` for a name that is no feature's.
        """
        from .features import feature_name

        return _core.supports_feature(self.arch, feature_name(feature))


@dataclass(frozen=True)
class Driver(Record):
    """The state of one vendor's driver. Unknown values are `None`."""

    state: Literal["ready", "no-device", "absent", "failed", "unknown"]
    detail: str | None
    """Why the driver is not ready."""
    library: str | None
    """The file that was loaded."""
    version: str | None
    """The newest CUDA version that the driver supports, or HIP's version."""
    release: str | None
    """NVIDIA's number for the driver, such as 580.65.06."""
    kernel_module: str | None
    """The release number of the kernel module."""
    init_code: int | None
    """What `cuInit` or `hipInit` returned."""


@dataclass(frozen=True)
class Probe(Record):
    """The GPUs that a program can use, the attached GPUs that it cannot, and both drivers."""

    schema: int
    devices: list[Device]
    unavailable: list[Device]
    nvidia: Driver
    amd: Driver

    def __str__(self) -> str:
        return _core.probe_text(json.dumps(self.to_dict()), False)

    def _repr_html_(self) -> str:
        return _core.probe_html(json.dumps(self.to_dict()))


def probe(*, timeout: float = _machine.DEFAULT_TIMEOUT, isolate: bool = True) -> Probe:
    """Lists the drivers and GPUs. A driver that crashes or hangs is a result, not an exception.

    The drivers are queried in child processes, for at most `timeout` seconds. A frozen program
    cannot start child interpreters, and can pass `isolate=False` to query in its own process. It
    then has no protection from a crash or a hang, and processes that it forks cannot use CUDA.
    """
    if not isinstance(timeout, int | float):
        raise UsageError(f"timeout must be a number of seconds, not {timeout!r}")
    with _machine.start(
        timeout=timeout, search_paths=_machine.import_paths(), isolate=isolate
    ) as pending:
        return Probe.from_dict(json.loads(_core.probe_document(pending.finish())))


def candidate_hip_lib_names(platform: str | None = None) -> list[str]:
    """The HIP library's names on "linux" or "windows", newest first. Default: this platform."""
    return _core.hip_library_names(None if platform is None else str(platform))
