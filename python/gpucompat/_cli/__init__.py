"""The command line.

`main` picks a subcommand and maps errors to exit statuses. Each subcommand is a module with
`add_arguments(parser)` and `run(options)`, and only the chosen module is imported.
"""

from __future__ import annotations

import importlib
import sys

from .._errors import Error
from . import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from collections.abc import Sequence

_EXIT_BY_VERDICT = {"runs": 0, "fails": 1, "unknown": 3}
EXIT_USAGE_ERROR = 2
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141

_COMMANDS = {
    "explain": "say whether the GPUs will run the installed packages (the default)",
    "solve": "find the newest versions of packages that run on a machine",
    "diff": "say which GPUs and drivers a change of packages drops",
    "fix": "show the fix for the installed packages, or apply it",
    "can-build": "say whether a CUDA or HIP extension will compile, and how",
    "probe": "list the drivers and GPUs",
    "inspect": "list the GPU code in files, and the GPUs that it runs on",
    "snapshot": "save this machine's GPUs, drivers and packages to a file",
    "cluster": "judge every node of a Ray cluster",
    "define": "explain a term or a finding's code",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one subcommand and returns the exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    streams.stand_in_for_closed()
    try:
        return _run(words)
    except Error as error:
        streams.complain(f"gpucompat: {error}")
        return EXIT_USAGE_ERROR
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except BrokenPipeError:
        return _EXIT_BROKEN_PIPE


def exit_status(verdict: str, strict_warnings: int = 0) -> int:
    """The status for a verdict. `strict_warnings` counts the warnings, if `--strict` was given."""
    if strict_warnings and verdict != "fails":
        count = "a warning" if strict_warnings == 1 else f"{strict_warnings} warnings"
        streams.complain(f"gpucompat: failing because of --strict and {count}")
        return _EXIT_BY_VERDICT["fails"]
    return _EXIT_BY_VERDICT[verdict]


def _run(words: list[str]) -> int:
    # A bare `gpucompat` is the most common call. It has nothing to parse, so it skips argparse,
    # which takes as long to import as the interpreter takes to start.
    if not words:
        from .explain import run_with_defaults

        return run_with_defaults()
    if words[0].startswith("-") and words[0] not in ("-h", "--help", "--version"):
        words = ["explain", *words]
    options = _parser(words[0]).parse_args(words)
    status: int = options.command(options)
    return status


def _parser(chosen: str) -> argparse.ArgumentParser:
    from .parsing import Parser

    parser = Parser(
        prog="gpucompat",
        description="Will this machine's GPUs run the installed packages?",
        epilog="Exit status: 0 runs, 1 fails, 2 usage, input or output error, 3 unknown.",
    )
    if chosen == "--version":
        from .. import __version__

        parser.add_argument("--version", action="version", version=f"gpucompat {__version__}")
    else:
        parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        # Start-up time is most of a run, so the other subcommands are not imported.
        if name == chosen:
            command = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
            command.add_arguments(subparser)
            subparser.set_defaults(command=command.run)
    return parser
