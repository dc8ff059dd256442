"""The public function `inspect`, which lists the GPU code in files and returns an `Inspection`."""

import json
import os
from collections.abc import Iterable

from .. import _inspect_engine
from .._errors import Error, UsageError
from .._explain.arguments import driver_text, string_list
from .inspection import Entry, InspectedFile, Inspection

__all__ = ["Entry", "InspectedFile", "Inspection", "InspectionError", "inspect"]

Source = str | os.PathLike[str] | bytes | bytearray | memoryview


class InspectionError(Error):
    """A source given to `inspect` could not be read, or an image could not be extracted.

    `inspection` holds whatever could be read.
    """

    def __init__(self, message: str, inspection: Inspection | None = None) -> None:
        super().__init__(message)
        self.inspection = inspection


def inspect(
    source: Source | Iterable[Source],
    *,
    gpu: str | float | Iterable[str] | None = None,
    driver: str | float | Iterable[str | float] | None = None,
    entries: bool = True,
    kernels: bool = False,
    deep: bool = False,
    extract: str | os.PathLike[str] | None = None,
    python: str | os.PathLike[str] | None = None,
) -> Inspection:
    """Lists the GPU code in `source`, and says which GPUs run it. No driver or toolkit is used.

    Args:
        source: A file, a wheel, a folder, an installed package's name, a file's bytes, or a list.
        gpu: Give a verdict for these GPUs: "T4", "sm_120", "12.0" or "gfx1201".
        driver: The oldest driver that those GPUs will have: "535" or "CUDA 12.2". A list has one
            for each GPU.
        entries: List every entry, and not only each file's summary.
        kernels: List each entry's kernels, which means decompressing it.
        deep: Also search libraries' data for images, which means reading all of it.
        extract: Write the decompressed images into this folder.
        python: Look for packages in another environment, named as for `check`.

    Raises:
        InspectionError: A source cannot be read. An unreadable file inside a wheel or folder
            does not raise, and is listed in `Inspection.errors`.
    """
    for name, path in (("extract", extract), ("python", python)):
        if path is not None and not isinstance(path, str | os.PathLike):
            raise UsageError(f"{name} must be a path, not {path!r}")
    inspected = _inspect_engine.run(
        _sources(source),
        entries=bool(entries),
        kernels=bool(kernels),
        deep=bool(deep),
        gpus=string_list("gpu", gpu),
        driver=driver_text(driver),
        extract=None if extract is None else os.fsdecode(extract),
        python=python,
    )
    inspection = Inspection.from_dict(json.loads(inspected.json()))
    if failures := [message for message, was_named in inspected.errors() if was_named]:
        raise InspectionError("; ".join(failures), inspection)
    return inspection


def _sources(given: object) -> list[str | bytes]:
    def convert(source: object) -> str | bytes:
        if isinstance(source, bytes | bytearray | memoryview):
            return bytes(source)
        if isinstance(source, str | os.PathLike):
            return os.fsdecode(source)
        raise UsageError(f"inspect takes a path, a package's name or bytes, not {source!r}")

    is_single_source = isinstance(given, str | bytes | bytearray | memoryview) or hasattr(
        given, "read"
    )
    items = list(given) if isinstance(given, Iterable) and not is_single_source else [given]
    if not items:
        raise UsageError("inspect was given nothing to read")
    return [convert(item) for item in items]
