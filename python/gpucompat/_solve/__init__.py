"""The public functions `solve` and `diff`."""

import json
import os
from collections.abc import Iterable

from .._engine import Request
from .._errors import UsageError
from .._explain.arguments import driver_text, string_list
from .._resolve import question
from .._snapshot.saved import expand_folders
from .._target import Target
from .results import Diff, HeldBack, Solution

__all__ = ["Diff", "HeldBack", "Solution", "diff", "solve"]

_Path = str | os.PathLike[str]


def solve(
    specs: str | Iterable[str] = (),
    /,
    *,
    requirements: _Path | None = None,
    gpu: str | float | Iterable[str] | None = None,
    driver: str | float | Iterable[str | float] | None = None,
    snapshot: object = None,
    python: _Path | None = None,
    python_version: str | None = None,
    platform: str | None = None,
    extras: str | Iterable[str] | None = None,
    groups: str | Iterable[str] | None = None,
    timeout: float | None = None,
) -> Solution:
    """Returns the newest set of versions that runs on a machine. It asks uv, over the network.

    Args:
        specs: Requirements such as "vllm" or "jax[cuda12]>=0.5".
        requirements: A `requirements.txt` or `pyproject.toml` with more of them.
        snapshot: A saved machine, or a list or folder of them. The set runs on all.

    The other arguments are those of `check`.
    """
    target = Target(
        install=string_list("specs", specs),
        requirements=requirements,
        python_version=python_version,
        platform=platform,
        extras=string_list("extras", extras),
        groups=string_list("groups", groups),
    )
    request = Request(
        python=python, gpus=string_list("gpu", gpu), driver=driver_text(driver), timeout=timeout
    )
    _, solution = question.solve(request, target, expand_folders(snapshot))
    return Solution.from_dict(json.loads(solution))


def diff(
    old: _Path,
    new: _Path,
    /,
    *,
    gpu: str | float | Iterable[str] | None = None,
    driver: str | float | Iterable[str | float] | None = None,
    snapshot: object = None,
    python_version: str | None = None,
    platform: str | None = None,
    extras: str | Iterable[str] | None = None,
    groups: str | Iterable[str] | None = None,
    resolve: bool = False,
) -> Diff:
    """Returns the GPUs and drivers that `new` drops or adds, compared with `old`.

    Each is a lock or requirements file, a project's folder, an environment or a wheel. With `gpu`,
    `driver` or `snapshot`, only those are compared. The other arguments are those of `check`.
    """
    for side in (old, new):
        if not isinstance(side, str | os.PathLike):
            raise UsageError(f"diff compares two paths, not {side!r}")
    target = Target(
        python_version=python_version,
        platform=platform,
        extras=string_list("extras", extras),
        groups=string_list("groups", groups),
        resolve=resolve,
    )
    request = Request(gpus=string_list("gpu", gpu), driver=driver_text(driver))
    sides = (os.path.expanduser(old), os.path.expanduser(new))
    _, result = question.diff(request, target, expand_folders(snapshot), *sides)
    return Diff.from_dict(json.loads(result))
