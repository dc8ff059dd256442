"""The public function `fix`.

`session` takes the snapshot and calls the engine, which plans and applies. The engine calls back
into a `host.Host` to start programs and to ask the user.
"""

import os
from collections.abc import Iterable

from .. import _engine
from .._explain.arguments import driver_text, string_list
from .result import Download, FileDiff, FixFailure, FixResult, PackageChange, UserStep
from .session import Options, carry_out

__all__ = ["Download", "FileDiff", "FixFailure", "FixResult", "PackageChange", "UserStep", "fix"]


def fix(
    *,
    apply: bool = False,
    yes: bool = False,
    packages: str | Iterable[str] | None = None,
    python: str | os.PathLike[str] | None = None,
    gpu: str | float | Iterable[str] | None = None,
    driver: str | float | Iterable[str | float] | None = None,
    run: bool = False,
    timeout: float | None = None,
    verbose: bool = False,
) -> FixResult:
    """Shows the plan that makes the environment run and, with `apply`, carries it out.

    Without `apply`, nothing is changed and the network is not used. A fix that fails is taken back,
    and is reported in the result. An interrupt is raised again once everything is back.

    Args:
        apply: Resolve the plan, show it, ask, and carry it out.
        yes: Do not ask. Where nobody can answer, `apply` without `yes` raises `UsageError`.
        run: Confirm the verdicts by running each framework in a child process.

    The other arguments are those of `explain`.
    """
    _engine.require_flags(apply=apply, yes=yes)
    request = _engine.Request(
        python=python,
        packages=string_list("packages", packages),
        gpus=string_list("gpu", gpu),
        driver=driver_text(driver),
        timeout=timeout,
        run=run,
    )
    document = carry_out(request, Options(apply=apply, yes=yes, verbose=verbose))
    if document["outcome"] == "interrupted":
        raise KeyboardInterrupt
    return FixResult.from_dict(document)
