"""Stores the symbols that a package's builds define once, and not once for each build.

The symbols that the same libraries of the same builds define form a group. A library then lists its
groups. This makes torch's symbols a quarter of the size.
"""

import itertools
import json
from collections import defaultdict
from typing import Any


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def pack(rows: list[str]) -> tuple[list[str], list[str]]:
    """Returns the rows with groups in place of checksums, and a line for each group.

    A group's line holds the differences between its sorted checksums.
    """
    parsed: list[dict[str, Any]] = [json.loads(row) for row in rows]
    libraries = [library for row in parsed for library in row.values()]
    definers = defaultdict(list)
    for position, library in enumerate(libraries):
        library["groups"] = []
        for checksum in library.pop("defines"):
            definers[checksum].append(position)
    groups = defaultdict(list)
    for checksum, positions in sorted(definers.items()):
        groups[tuple(positions)].append(checksum)
    lines = []
    for number, (sharers, checksums) in enumerate(sorted(groups.items())):
        lines.append(_compact([b - a for a, b in itertools.pairwise([0, *checksums])]))
        for position in sharers:
            libraries[position]["groups"].append(number)
    return [_compact(row) for row in parsed], lines


def unpack(rows: list[str], lines: list[str]) -> list[str]:
    """The reverse of `pack`."""
    groups = [list(itertools.accumulate(json.loads(line))) for line in lines]
    parsed: list[dict[str, Any]] = [json.loads(row) for row in rows]
    for library in (library for row in parsed for library in row.values()):
        library["defines"] = sorted(it for number in library.pop("groups") for it in groups[number])
    return [_compact(row) for row in parsed]
