"""The command line of `tests/platforms/run`."""

import argparse
import sys

from . import rust, windows_wheels
from .qemu import Qemu
from .wine import Wine


def _files(names):
    return [f"tests/{name}" if "::" in name else f"tests/{name}.py" for name in names.split()]


# qemu takes seconds for each run of gpucompat, so its default is the files in which the
# processor matters, and the rules. Name `tests` to run them all.
_DEFAULT = {
    "windows": ["tests"],
    "aarch64": _files(
        "test_probe test_launch_arguments test_launch_lifetime test_launch_loading "
        "test_launch_report test_inspect test_resolve test_findings test_machine_rules "
        "test_package_rules test_released_formats platforms/test_advice "
        "test_loading.py::test_the_copy_that_wins_is_the_real_loaders"
    ),
}
_SAMPLE = {
    "windows": _files("platforms/test_windows test_launch_arguments test_findings"),
    "aarch64": _files(
        "test_launch_arguments test_released_formats "
        "test_probe.py::test_different_gpus_are_listed_with_their_driver"
    ),
}
_PARALLEL = ["-n", "auto", "--maxprocesses", "8", "--dist", "worksteal"]


def _parse():
    parser = argparse.ArgumentParser(
        prog="tests/platforms/run",
        description="Runs the light tests under emulation. Other arguments go to pytest.",
        allow_abbrev=False,
    )
    platforms = ("windows", "aarch64", "macos")
    parser.add_argument("platform", choices=platforms, help="macos is only type-checked")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--sample", action="store_true", help="run only the tests that CI runs")
    which.add_argument("--real", action="store_true", help="test on PyPI's Windows wheels (4 GB)")
    options, for_pytest = parser.parse_known_args()
    if options.real and options.platform != "windows":
        parser.error("--real is only for windows")
    return options, for_pytest


def main():
    options, for_pytest = _parse()
    if options.platform == "macos":
        rust.cargo("check", rust.MACOS)
        return 0
    emulator = Wine() if options.platform == "windows" else Qemu()
    emulator.prepare()
    if options.real:
        windows_wheels.install()
        runs = [_files("platforms/sweep_windows")]
    elif any(word.startswith("tests") for word in for_pytest):
        runs = [_PARALLEL]
    else:
        runs = [[*_PARALLEL, *(_SAMPLE if options.sample else _DEFAULT)[options.platform]]]
        # This test changes what every process in the prefix sees, so it runs alone.
        runs += [_files("platforms/wine_devices")] * (options.platform == "windows")
    statuses = {emulator.python("-m", "pytest", *run, *for_pytest) for run in runs}
    # pytest exits with 5 if `-k` selects nothing, which is a failure only if every run does.
    return max(statuses - {5}, default=5)


sys.exit(main())
