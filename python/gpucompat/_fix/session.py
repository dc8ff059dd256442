"""One call of `fix`: checks the options, takes the snapshot, and hands the work to the engine."""

import json
import os
from dataclasses import dataclass
from typing import Any

from .. import _core, _engine, _environment
from .._errors import UsageError
from . import mirror
from .console import Console


@dataclass(frozen=True)
class Options:
    apply: bool = False
    yes: bool = False
    undo: bool = False
    verbose: bool = False
    as_json: bool = False
    from_command_line: bool = False


def carry_out(request: _engine.Request, options: Options) -> dict[str, Any]:
    """Shows the result, and returns it as `--json` prints it."""
    console = Console(options.verbose, options.as_json, options.from_command_line)
    _check(options, console)
    snapshot = request.take_snapshot()
    interpreter = json.loads(snapshot)["software"]["python"]
    if os.environ.get(mirror.VARIABLE, "").strip() and "torch_index" not in interpreter:
        raise UsageError(f"{mirror.VARIABLE} must be an address such as https://example.org/whl")
    question = (request.packages, request.gpus, request.driver)
    arguments = (snapshot, *question, _search_paths(request, interpreter))
    if not options.apply and not options.undo:
        document = json.loads(_core.repair(*arguments, host=None, undo=False))
    else:
        from .host import Host

        with Host(request, console, yes=options.yes) as host:
            document = json.loads(_core.repair(*arguments, host=host, undo=options.undo))
        # The engine drops the actions of a report that it reads, so take the new one as it came.
        if host.last_report and (document["applied"] or _has_changed(document)):
            document["report"] = host.last_report
    console.show_result(document)
    return dict(document)


def _has_changed(document: dict[str, Any]) -> bool:
    return document["outcome"] == "undone" or bool((document["failure"] or {}).get("left"))


def _check(options: Options, console: Console) -> None:
    _engine.require_native("`gpucompat fix`" if options.from_command_line else "fix()")
    apply, yes = ("--apply", "--yes") if options.from_command_line else ("apply=True", "yes=True")
    if options.yes and not options.apply:
        raise UsageError(f"{yes} only has a meaning with {apply}")
    if options.apply and not options.yes and not console.can_ask():
        raise UsageError(
            f"{apply} asks before it changes anything, and nobody can answer here; add {yes}"
        )


def _search_paths(request: _engine.Request, interpreter: dict[str, Any]) -> list[str]:
    """The `sys.path` of the environment that the snapshot is of."""
    named = interpreter["environment"]
    if named["chosen_by"] in ("own", "python"):
        described = _environment.describe(request.python)
    else:
        described = _environment.describe_files(named["path"], named["chosen_by"]) or {}
    return list(described.get("search_paths", ()))
