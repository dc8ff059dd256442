"""Gathers the environment and the machines of `can-build`, and passes them to the engine."""

import os

from .. import _core, _engine, _environment
from .._errors import UsageError
from .._snapshot import saved

# A trial's compiler takes a few seconds, but much longer from a cold network disk.
_DEFAULT_SECONDS = 120.0


def ask(request: _engine.Request, package: object, snapshot: object) -> tuple[str, str]:
    """Returns the verdict and the report's JSON."""
    _engine.require_native("can-build")
    if isinstance(package, os.PathLike):
        package = os.path.abspath(package)
    if package is not None and not (isinstance(package, str) and package.isprintable()):
        raise UsageError(f"the package must be a name or a folder, not {package!a}")
    question = request.question()
    if snapshot is None:
        sources = []
    elif not (sources := list(snapshot) if isinstance(snapshot, list | tuple) else [snapshot]):
        raise UsageError("there is no snapshot to judge")
    nodes = [saved.read(source) for source in sources]
    environment, machine = _engine.environment_and_snapshot(
        python=request.python,
        search=request.search,
        timeout=request.timeout,
        ask_drivers=request.needs_drivers() and not nodes,
    )
    seconds = _DEFAULT_SECONDS if request.timeout is None else request.timeout
    described = _environment.to_json(environment)
    return _core.can_build(package, machine, described, question, nodes, seconds)
