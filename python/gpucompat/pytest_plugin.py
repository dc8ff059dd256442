"""The `gpucompat` marker, three fixtures and ``--gpucompat-require``. PYTEST_DONT_REWRITE

pytest loads this module in every run, so the implementation in `_pytest` is imported lazily.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator

    from ._explain import Report
    from ._probe import Device
    from ._pytest.machine import Machine

_MARKER = "gpucompat"
_REQUIRE_PREFIX = "--gpucompat-require: "
_BAD_MARKER_PREFIX = "@pytest.mark.gpucompat: "
# Private fixtures that the public fixtures depend on. The hooks look for these names, so they
# ignore a project's own fixture that shares a public name.
_PLUGIN_FIXTURE = "_gpucompat_machine"
_DEVICE_FIXTURE = "_gpucompat_device"


def _machine() -> Machine:
    from ._pytest.machine import this_machine

    return this_machine()


def _header() -> str | None:
    """The line that lists the GPUs, or None if they have not been probed yet."""
    module = sys.modules.get(f"{__package__}._pytest.machine")
    return _machine().header if module and module.this_machine.cache_info().currsize else None


def _uses_plugin(item: pytest.Item) -> bool:
    fixtures = getattr(item, "fixturenames", ())
    return _PLUGIN_FIXTURE in fixtures or item.get_closest_marker(_MARKER) is not None


def _choose(item: pytest.Item, only: Device | None = None) -> Device:
    """The first GPU that meets the test's markers. It skips the test when there is none."""
    from ._errors import Error
    from ._pytest.requirement import Requirement

    try:
        requirements = [Requirement.parse(*marker) for marker in _markers(item)]
        chosen = _machine().choose(requirements, only)
    except Error as error:
        raise pytest.fail.Exception(f"{_BAD_MARKER_PREFIX}{error}", pytrace=False) from None
    if isinstance(chosen, str):
        _skip(item, chosen)
    return chosen


def _markers(item: pytest.Item) -> list[tuple[Any, Any, Any]]:
    folders = (item.path.parent, item.config.rootpath)
    return [(marker.args, marker.kwargs, folders) for marker in item.iter_markers(_MARKER)]


def _skip(item: pytest.Item, reason: str) -> NoReturn:
    if item.config.getoption("gpucompat_require"):
        pytest.fail(_REQUIRE_PREFIX + reason, pytrace=False)
    skipped = pytest.skip.Exception(reason)
    # Report the skip at the test's location, not in this file.
    skipped._use_item_location = True
    raise skipped


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("gpucompat").addoption(
        "--gpucompat-require",
        action="store_true",
        help="fail the tests that gpucompat would skip, for a machine that must have its GPU",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "gpucompat(min_arch, max_arch, arch, features, packages, vendor, count, min_memory, "
        "binary): skip the test unless a GPU meets all of these",
    )
    config.pluginmanager.register(_Header(), "gpucompat-header")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _DEVICE_FIXTURE in metafunc.fixturenames:
        gpus = _machine().devices
        names = [f"gpu{gpu.index}-{gpu.arch.partition(':')[0]}" for gpu in gpus]
        metafunc.parametrize(
            _DEVICE_FIXTURE, gpus or [None], ids=names or ["no-gpu"], indirect=True
        )


def pytest_runtest_setup(item: pytest.Item) -> None:
    # Skip before any fixture runs, because a GPU test's fixtures often need the GPU.
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    needs_gpu = "_gpucompat_chosen" in getattr(item, "fixturenames", ())
    if needs_gpu or _DEVICE_FIXTURE in parameters or item.get_closest_marker(_MARKER):
        _choose(item, parameters.get(_DEVICE_FIXTURE))


@pytest.hookimpl(tryfirst=True, hookwrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    # xfail must not hide an invalid marker or a --gpucompat-require failure.
    report = (yield).get_result()
    error = call.excinfo.value if call.excinfo else None
    is_plugin_failure = isinstance(error, pytest.fail.Exception) and str(error).startswith(
        (_REQUIRE_PREFIX, _BAD_MARKER_PREFIX)
    )
    if is_plugin_failure and hasattr(report, "wasxfail"):
        del report.wasxfail
        report.outcome = "failed"


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    # Report --gpucompat-require as a failure. By default, a set-up failure counts as an error.
    if report.when == "setup" and report.failed and _REQUIRE_PREFIX in report.longreprtext:
        return "failed", "F", "FAILED"
    return None


class _Header:
    """Shows the GPUs once, as early as they are known."""

    def __init__(self) -> None:
        self._is_shown = False
        self._from_workers: list[str] = []

    def _unshown_lines(self) -> list[str]:
        header = _header()
        known = [header] if header else self._from_workers
        lines = [] if self._is_shown else list(dict.fromkeys(known))
        self._is_shown |= bool(lines)
        return lines

    def pytest_report_header(self, config: pytest.Config) -> list[str]:
        if config.getoption("gpucompat_require"):
            _machine()
        return self._unshown_lines()

    def pytest_report_collectionfinish(self, config: pytest.Config, items: Any) -> list[str]:
        if not config.getoption("collectonly") and any(map(_uses_plugin, items)):
            _machine()
        return self._unshown_lines()

    # Under pytest-xdist only the workers collect, so the header is printed with the summary.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if header := _header():
            getattr(session.config, "workeroutput", {})["gpucompat"] = header

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if header := getattr(node, "workeroutput", {}).get("gpucompat"):
            self._from_workers.append(header)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._unshown_lines():
            terminalreporter.write_line(line)


@pytest.fixture(scope="session")
def _gpucompat_machine() -> Machine:
    return _machine()


@pytest.fixture
def _gpucompat_chosen(request: pytest.FixtureRequest, _gpucompat_machine: Machine) -> Device:
    return _choose(request.node)


@pytest.fixture
def _gpucompat_device(request: pytest.FixtureRequest, _gpucompat_machine: Machine) -> Device:
    if not hasattr(request, "param"):
        pytest.fail("each_gpu must be an argument of the test or of a fixture", pytrace=False)
    return _choose(request.node, request.param)


@pytest.fixture
def compatible_gpu(_gpucompat_chosen: Device) -> Device:
    """The first GPU that meets the test's `gpucompat` marker; skips when there is none."""
    return _gpucompat_chosen


@pytest.fixture
def each_gpu(_gpucompat_device: Device) -> Device:
    """Runs the test once for each GPU, and skips those that do not meet its marker."""
    return _gpucompat_device


@pytest.fixture(scope="session")
def gpu_report(_gpucompat_machine: Machine) -> Report:
    """What `gpucompat.check()` returns. It never skips."""
    return _gpucompat_machine.report(())
