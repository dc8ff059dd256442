"""The public function `can_build`."""

import json
import os
from collections.abc import Iterable

from .._engine import Request
from .._explain.arguments import driver_text, string_list
from .._snapshot.saved import expand_folders
from . import question
from .results import Build, BuildCheck, BuildReport

__all__ = ["Build", "BuildCheck", "BuildReport", "can_build"]


def can_build(
    package: str | os.PathLike[str] | None = None,
    /,
    *,
    python: str | os.PathLike[str] | None = None,
    gpu: str | float | Iterable[str] | None = None,
    driver: str | float | Iterable[str | float] | None = None,
    snapshot: object = None,
    timeout: float | None = None,
) -> BuildReport:
    """Says whether a CUDA or HIP extension will build for this torch, and load on these GPUs.

    It runs the machine's compilers on a tiny kernel, in a temporary folder.

    Args:
        package: A package such as "flash-attn==2.8.3", or the folder of your own extension.
        snapshot: Saved machines whose GPUs and drivers to build for, with this machine's compilers.
        timeout: The seconds that the driver and each compiler may take.

    The other arguments are those of `check`.
    """
    request = Request(
        python=python, gpus=string_list("gpu", gpu), driver=driver_text(driver), timeout=timeout
    )
    _, report = question.ask(request, package, expand_folders(snapshot))
    return BuildReport.from_dict(json.loads(report))
