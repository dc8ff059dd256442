"""`gpucompat diff`."""

import argparse
import json
import sys

from .. import _core, _engine, _terminal
from .._errors import UsageError
from .._resolve import question
from . import exit_status, machines, streams

_WORST_LAST = ["runs", "unknown", "fails"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="OLD and NEW: lock or requirements files, projects, environments or wheels",
    )
    parser.add_argument(
        "--against", metavar="REVISION", help="compare each file with itself at this git revision"
    )
    machines.add_what_if(parser)
    machines.add_snapshot(parser, "compare only on these saved machines")
    forms = parser.add_mutually_exclusive_group()
    for form, meaning in (("json", "print one JSON document"), ("markdown", "print Markdown")):
        forms.add_argument(f"--{form}", dest="form", action="store_const", const=form, help=meaning)
    parser.add_argument("-v", "--verbose", action="store_true", help="show every change and cause")
    parser.add_argument(
        "--allow-unknown", action="store_true", help="exit with 0, not 3, if a change is not judged"
    )
    machines.add_file_options(parser)


def run(options: argparse.Namespace) -> int:
    if options.against is None and len(options.paths) != 2:
        raise UsageError("diff takes two paths, OLD and NEW, or files and --against")
    if options.against is not None and options.form == "json" and len(options.paths) > 1:
        raise UsageError("--json prints one document, so it takes one file with --against")
    if options.against is None:
        verdict = _compare(options, *options.paths)
    else:
        verdict = max((_against(options, path) for path in options.paths), key=_WORST_LAST.index)
    return exit_status("runs" if options.allow_unknown and verdict == "unknown" else verdict)


def _against(options: argparse.Namespace, path: str) -> str:
    from .._resolve.git import at_revision

    if len(options.paths) > 1:
        name = _terminal.plain(path)
        streams.show(f"\n`{name.replace('`', '?')}`\n" if options.form else f"\n{name}")
    with at_revision(options.against, path) as old:
        if old is None:
            streams.complain(
                f"gpucompat: {path} is new since {options.against}, so it drops nothing"
            )
        return _compare(options, old or path, path)


def _compare(options: argparse.Namespace, old: str, new: str) -> str:
    driver = _engine.joined_drivers(options.driver)
    request = _engine.Request(gpus=options.gpu, driver=driver, from_command_line=True)
    target, snapshot = machines.target(options, None, []), machines.snapshots(options.snapshot)
    verdict, result = question.diff(request, target, snapshot, old, new)
    if options.form == "json":
        streams.show(json.dumps(json.loads(result), indent=2))
    else:
        form, colour = options.form or "text", _terminal.wants_colour(sys.stdout)
        streams.show(_core.render_diff(result, form, colour=colour, verbose=options.verbose))
    return verdict
