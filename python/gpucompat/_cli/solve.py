"""`gpucompat solve`."""

import argparse
import json
import sys

from .. import _core, _engine, _terminal
from .._resolve import question
from .._snapshot import destination
from . import exit_status, machines, streams
from .parsing import PYTHON_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("specs", nargs="*", metavar="SPEC", help='such as vllm or "torch>=2.6"')
    parser.add_argument(
        "-r", "--requirements", metavar="FILE", help="a requirements.txt or pyproject.toml"
    )
    machines.add_what_if(parser)
    machines.add_snapshot(parser, "saved machines, or a folder of them; the set runs on all")
    parser.add_argument("--python", metavar="PATH", help=PYTHON_HELP)
    parser.add_argument("-o", "--output", metavar="FILE", help="write every pin to this file")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every pin")
    machines.add_file_options(parser, with_resolve=False)


def run(options: argparse.Namespace) -> int:
    request = _engine.Request(
        python=options.python,
        search=True,
        gpus=options.gpu,
        driver=_engine.joined_drivers(options.driver),
        from_command_line=True,
    )
    target = machines.target(options, options.requirements, options.specs)
    if options.output is not None:
        destination.refuse_same(options.output, options.requirements)
    verdict, solution = question.solve(request, target, machines.snapshots(options.snapshot))
    if options.json:
        streams.show(json.dumps(json.loads(solution), indent=2))
    else:
        colour = _terminal.wants_colour(sys.stdout)
        streams.show(
            _core.render_solution(solution, "text", colour=colour, verbose=options.verbose)
        )
    if options.output is not None and json.loads(solution)["command"]:
        pins = _core.render_solution(solution, "pins", colour=False, verbose=False)
        destination.write(options.output, pins)
        streams.complain(f"gpucompat: wrote every pin to {options.output}")
    return exit_status(verdict)
