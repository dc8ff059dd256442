"""Writes and reads the catalogue's zip file. `src/tables/catalogue` reads it in the product.

Each package has three members, each a zstd stream with one line of JSON for each build:
`NAME/builds` (versions and wheels), `NAME/contents` and `NAME/symbols`. The member `date` holds the
day on which the index was listed.
"""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import zstandard

from .index import Build

_PARTS = ("builds", "contents", "symbols")
# The product holds a window in memory. This one spans two rows of torch's symbols.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(19, window_log=20)
HASH_DIGITS = 8


@dataclass(frozen=True)
class Reading:
    """What the engine's reader returned for one wheel."""

    contents: str
    symbols: str


def key(package: str, sha256: str) -> str:
    """Names a wheel by its bytes."""
    return f"{package}-{sha256[:HASH_DIGITS]}"


def load(path: Path) -> dict[str, Reading]:
    """The reading of each wheel of an existing catalogue, by its `key`."""
    readings = {}
    with zipfile.ZipFile(path) as archive:
        for package in {name.split("/")[0] for name in archive.namelist() if "/" in name}:
            parts = (zstandard.decompress(archive.read(f"{package}/{part}")) for part in _PARTS)
            for build, *reading in zip(*(part.decode().split("\n") for part in parts), strict=True):
                for file in json.loads(build)["files"]:
                    readings[key(package, file["sha256"])] = Reading(*reading)
    return readings


def save(path: Path, date: str, rows: list[tuple[Build, Reading]]) -> None:
    """Replaces the file in one step. The same rows and date give the same bytes."""
    lines: dict[str, list[str]] = {}
    for build, reading in rows:
        row = (_describe(build, reading), reading.contents, reading.symbols)
        for part, line in zip(_PARTS, row, strict=True):
            lines.setdefault(f"{build.package}/{part}", []).append(line)
    compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSION)
    draft = path.with_suffix(".draft")
    with zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo("date"), date)
        for name, member in sorted(lines.items()):
            archive.writestr(zipfile.ZipInfo(name), compressor.compress("\n".join(member).encode()))
    draft.replace(path)


def _describe(build: Build, reading: Reading) -> str:
    files = [
        {"tags": file.tags, "sha256": file.sha256[:HASH_DIGITS], "size": file.size}
        for file in sorted(build.files, key=lambda file: file.name)
    ]
    row = {
        "version": str(build.version),
        "requires_python": json.loads(reading.contents)["requires_python"],
        "yanked": all(file.yanked for file in build.files),
        "files": files,
    }
    return json.dumps(row, separators=(",", ":"))
