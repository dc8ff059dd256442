"""`gpucompat can-build`."""

import argparse
import sys

from .. import _core, _engine, _terminal
from .._build import question
from . import exit_status, machines, output, streams
from .parsing import PYTHON_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "package", nargs="?", help="such as flash-attn or xformers==0.0.35, or your own folder"
    )
    parser.add_argument("--python", metavar="PATH", help=PYTHON_HELP)
    machines.add_what_if(parser)
    machines.add_snapshot(parser, "build here, for the GPUs of these saved machines")
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="for the driver, and for each compiler"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("--strict", action="store_true", help="exit with 1 for a warning too")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every detail")


def run(options: argparse.Namespace) -> int:
    request = _engine.Request(
        python=options.python,
        search=True,
        gpus=options.gpu,
        driver=_engine.joined_drivers(options.driver),
        timeout=options.timeout,
        from_command_line=True,
    )
    verdict, report = question.ask(request, options.package, machines.snapshots(options.snapshot))
    if options.json:
        output.show(report, "json")
    else:
        colour = _terminal.wants_colour(sys.stdout)
        streams.show(_core.render_build(report, colour=colour, verbose=options.verbose))
    return exit_status(verdict, output.count_warnings(report) if options.strict else 0)
