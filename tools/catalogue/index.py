"""Lists a package's wheels on an index, and groups those that can share a row as a `Build`."""

import json
import urllib.parse
import urllib.request
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

PLATFORMS = ("any", "linux-x86_64", "linux-aarch64", "windows-x86_64")
# Wheels for different Pythons share a row only if their sizes are this close. A target more or less
# changes the size by far more, and the Python modules alone by far less.
_SIZE_TOLERANCE = 0.02
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class WheelFile:
    name: str
    url: str
    size: int
    sha256: str
    yanked: bool

    @property
    def tags(self) -> str:
        """Such as `cp312-cp312-win_amd64`."""
        return "-".join(self.name.removesuffix(".whl").split("-")[-3:])


@dataclass(frozen=True)
class Build:
    """The wheels of one release and platform that have about the same size."""

    package: str
    version: Version
    platform: str
    files: list[WheelFile]


def builds(index: str, package: str, since: str) -> list[Build]:
    """The builds of each final release from the date `since` on, the newest first."""
    page = f"{index.rstrip('/')}/{package}/"
    headers = {"Accept": "application/vnd.pypi.simple.v1+json"}
    request = urllib.request.Request(page, headers=headers)
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        listed: list[dict[str, Any]] = json.load(response)["files"]
    by_release = defaultdict(list)
    for entry in listed:
        try:
            version = parse_wheel_filename(entry["filename"])[1]
        except InvalidWheelFilename:
            continue
        platform = _platform(entry["filename"])
        if platform and not version.is_prerelease and (entry.get("upload-time") or since) >= since:
            url = urllib.parse.urljoin(page, entry["url"])
            sha256, yanked = entry["hashes"]["sha256"], bool(entry.get("yanked"))
            file = WheelFile(entry["filename"], url, entry["size"], sha256, yanked)
            by_release[version, platform].append(file)
    return [
        Build(package, version, platform, alike)
        for (version, platform), files in sorted(by_release.items(), reverse=True)
        for alike in _of_like_size(files)
    ]


def _platform(name: str) -> str | None:
    python, _, platform = name.removesuffix(".whl").split("-")[-3:]
    if not python.startswith(("cp3", "py")):
        return None
    if platform.startswith(("manylinux", "linux")):
        return next((f"linux-{cpu}" for cpu in ("x86_64", "aarch64") if cpu in platform), None)
    return {"win_amd64": "windows-x86_64", "any": "any"}.get(platform)


def _of_like_size(files: list[WheelFile]) -> list[list[WheelFile]]:
    groups: list[list[WheelFile]] = []
    for file in sorted(files, key=lambda file: file.size):
        if not groups or file.size > groups[-1][0].size * (1 + _SIZE_TOLERANCE):
            groups.append([])
        groups[-1].append(file)
    return groups
