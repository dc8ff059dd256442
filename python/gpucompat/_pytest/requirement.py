"""`Requirement`, the parsed arguments of one marker. They are validated even with no GPU."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import UsageError
from .._probe import Device
from .._probe.features import feature_name
from .architectures import Architectures

_ARCH_ARGUMENTS = ("min_arch", "max_arch", "arch")
_ARGUMENTS = (*_ARCH_ARGUMENTS, "features", "packages", "vendor", "count", "min_memory", "binary")
_VENDORS = {"nvidia": "NVIDIA", "amd": "AMD"}
_UNITS = {"mb": 10**6, "gb": 10**9, "tb": 10**12, "mib": 2**20, "gib": 2**30, "tib": 2**40}


@dataclass(frozen=True)
class Requirement:
    vendors: tuple[str, ...]
    architectures: Architectures
    features: tuple[str, ...]
    min_memory: int
    count: int
    packages: tuple[str, ...]
    binaries: tuple[Path, ...]

    @classmethod
    def parse(
        cls, positional: Sequence[Any], named: Mapping[str, Any], folders: Sequence[Path]
    ) -> "Requirement":
        """Validates a marker's arguments. Relative binary paths are looked up in `folders`."""
        if positional:
            raise UsageError(f"the marker takes only keywords: {', '.join(_ARGUMENTS)}")
        for name in named:
            if name not in _ARGUMENTS:
                close = difflib.get_close_matches(name, _ARGUMENTS, n=1)
                hint = f"did you mean {close[0]}?" if close else f"use {', '.join(_ARGUMENTS)}"
                raise UsageError(f"there is no argument {name}; {hint}")
        if named.get("arch") is not None and not _as_list(named["arch"]):
            raise UsageError("arch is empty, so no GPU would fit")
        architectures = Architectures.parse(*(_as_list(named.get(key)) for key in _ARCH_ARGUMENTS))
        return cls(
            vendors=_vendors(named.get("vendor"), architectures),
            architectures=architectures,
            features=tuple(map(feature_name, _as_list(named.get("features")))),
            min_memory=_bytes(named.get("min_memory")),
            count=_count(named.get("count")),
            packages=tuple(map(_package, _as_list(named.get("packages")))),
            binaries=tuple(_binary(path, folders) for path in _as_list(named.get("binary"))),
        )

    def hardware_obstacle(self, gpu: Device) -> str | None:
        if gpu.vendor not in self.vendors:
            return f"the test needs an {_VENDORS[self.vendors[0]]} GPU"
        if obstacle := self.architectures.obstacle(gpu):
            return obstacle
        answers = {name: gpu.supports(name) for name in self.features}
        if lacking := [name for name, answer in answers.items() if answer is False]:
            return f"the test needs {' and '.join(lacking)}, which the GPU lacks"
        if unsure := [name for name, answer in answers.items() if answer is None]:
            return f"cannot tell whether the GPU has {' or '.join(unsure)}, which the test needs"
        if (gpu.memory or 0) < self.min_memory:
            has = "an unknown amount" if gpu.memory is None else _size(gpu.memory)
            return f"the test needs {_size(self.min_memory)} of memory, and it has {has}"
        return None


def _size(count: int) -> str:
    return f"{count >> 20} MiB"


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _vendors(value: Any, architectures: Architectures) -> tuple[str, ...]:
    allowed = tuple(filter(architectures.allows, _VENDORS))
    if not allowed:
        raise UsageError("arch is of one vendor, and min_arch or max_arch of the other")
    if value is None:
        return allowed
    vendor = str(value).lower()
    if vendor not in _VENDORS:
        raise UsageError(f'vendor must be "nvidia" or "amd", not {value!r}')
    if vendor not in allowed:
        raise UsageError(f"the marker names no architecture of vendor {value!r}")
    return (vendor,)


def _count(value: Any) -> int:
    if value is not None and (type(value) is not int or value < 1):
        raise UsageError(f"count must be a whole number from 1, not {value!r}")
    return value or 1


def _bytes(value: Any) -> int:
    if value is None:
        return 0
    # A number below 1 MiB is rejected, because the user probably meant a larger unit than bytes.
    if isinstance(value, int | float) and 2**20 <= value < 2**64:
        return int(value)
    size = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) *([mgt]i?b)", str(value).strip().lower())
    if size is None:
        raise UsageError(f'min_memory must be like "16GiB", or a number of bytes, not {value!r}')
    return int(float(size[1]) * _UNITS[size[2]])


def _package(name: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
        raise UsageError(f'packages must be names such as "torch", with no version, not {name!r}')
    return re.sub(r"[-_.]+", "-", name).lower()


def _binary(path: Any, folders: Sequence[Path]) -> Path:
    if not isinstance(path, str | os.PathLike) or path == "":
        raise UsageError(f"binary must be a path, not {path!r}")
    candidates = list(dict.fromkeys(folder / path for folder in folders))
    for candidate in candidates:
        if os.path.exists(candidate):
            return candidate
    raise UsageError(f"binary {' or '.join(map(str, candidates))} does not exist")
