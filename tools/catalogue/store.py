"""Writes and reads the catalogue's zip file. `src/tables/catalogue` reads it in the product.

Each package has four members, each a zstd stream of lines of JSON. `NAME/builds` (versions and
wheels), `NAME/contents` and `NAME/symbols` have a line for each build. `NAME/groups` has one for
each group of symbols. The member `date` holds the day on which the index was listed.
"""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import zstandard

from . import symbols
from .index import Build

_PARTS = ("builds", "contents", "symbols", "groups")
# The product holds a window in memory. This one spans many rows.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(19, window_log=19)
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
            builds, contents, rows, groups = (
                zstandard.decompress(archive.read(f"{package}/{part}")).decode().split("\n")[:-1]
                for part in _PARTS
            )
            for build, *texts in zip(builds, contents, symbols.unpack(rows, groups), strict=True):
                for file in json.loads(build)["files"]:
                    readings[key(package, file["sha256"])] = Reading(*texts)
    return readings


def save(path: Path, date: str, rows: list[tuple[Build, Reading]]) -> None:
    """Replaces the file in one step. The same rows and date give the same bytes."""
    compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSION)
    draft = path.with_suffix(".draft")
    with zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo("date"), date)
        for package in sorted({build.package for build, _ in rows}):
            own = [(build, reading) for build, reading in rows if build.package == package]
            members = (
                [_describe(*row) for row in own],
                [reading.contents for _, reading in own],
                *symbols.pack([reading.symbols for _, reading in own]),
            )
            for part, lines in zip(_PARTS, members, strict=True):
                text = "".join(f"{line}\n" for line in lines).encode()
                archive.writestr(zipfile.ZipInfo(f"{package}/{part}"), compressor.compress(text))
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
