"""`gpucompat fix`."""

import argparse

from .. import _engine
from .._errors import UsageError
from .._fix.session import Options, carry_out
from . import exit_status, output
from .parsing import PYTHON_HELP

# `explain` takes these. What they describe is not installed here, so it cannot be changed.
_OTHER_SOURCES = ("snapshot", "log", "image")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--apply", action="store_true", help="carry the plan out, after asking")
    task.add_argument("--undo", action="store_true", help="take back a fix that was cut short")
    parser.add_argument("-y", "--yes", action="store_true", help="with --apply, do not ask")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    output.add_content_arguments(parser)
    parser.add_argument("--python", metavar="PATH", help=PYTHON_HELP)
    parser.add_argument(
        "--gpu", action="append", default=[], help="fix for this GPU, not the real one; repeatable"
    )
    parser.add_argument(
        "--driver",
        action="append",
        default=[],
        metavar="VERSION",
        help="fix for this driver, not the real one; repeat it for each GPU",
    )
    parser.add_argument(
        "--run", action="store_true", help="confirm by running each framework in a child process"
    )
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="how long to wait for a driver"
    )
    for name in _OTHER_SOURCES:
        parser.add_argument(f"--{name}", nargs="+", help=argparse.SUPPRESS)


def run(options: argparse.Namespace) -> int:
    for name in _OTHER_SOURCES:
        if getattr(options, name):
            raise UsageError(
                f"fix changes only an environment on this machine, so it does not take --{name}; "
                f"`gpucompat --{name} ...` prints the commands"
            )
    request = _engine.Request(
        python=options.python,
        search=True,
        packages=options.package,
        gpus=options.gpu,
        driver=_engine.joined_drivers(options.driver),
        timeout=options.timeout,
        run=options.run,
        from_command_line=True,
    )
    document = carry_out(
        request,
        Options(
            apply=options.apply,
            yes=options.yes,
            undo=options.undo,
            verbose=options.verbose,
            as_json=options.json,
            from_command_line=True,
        ),
    )
    if document["outcome"] == "interrupted":
        raise KeyboardInterrupt
    return exit_status(document["report"]["verdict"])
