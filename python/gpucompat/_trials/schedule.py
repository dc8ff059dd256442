"""Runs jobs side by side, and leaves no process or file behind however the run ends."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .._status_line import StatusLine
from . import capacity, outcome, scratch, variables
from .child import protocol
from .model import Job, Json, Result
from .process import Child

_POLL_SECONDS = 0.02


@dataclass
class _Attempt:
    child: Child
    folder: str | None
    had_company: bool = False

    def close(self) -> None:
        self.child.kill()
        _remove(self.folder)


def run(jobs: Sequence[Job], snapshot: Json, timeout: float) -> dict[Job, Result]:
    """Returns each job's result. A job that the others may have crowded out runs again alone."""
    with _signals_deferred() as signals:
        pool = _Pool(snapshot, timeout, signals)
        try:
            pool.run(jobs, capacity.of_host())
            pool.run(list(pool.crowded_out), 1)
        finally:
            pool.close()
    return pool.results


class _Pool:
    def __init__(self, snapshot: Json, timeout: float, signals: list[int]) -> None:
        self._snapshot, self._timeout, self._signals = snapshot, timeout, signals
        self._running: dict[Job, _Attempt] = {}
        self._progress = StatusLine()
        self.results: dict[Job, Result] = {}
        self.crowded_out: list[Job] = []

    def run(self, jobs: Sequence[Job], width: int) -> None:
        waiting = list(jobs)
        while (waiting or self._running) and not self._signals:
            for job in list(waiting):
                on_its_gpu = sum(other.gpu == job.gpu for other in self._running)
                if len(self._running) < width and on_its_gpu < capacity.of_gpu(job.gpu):
                    waiting.remove(job)
                    self._start(job)
            if names := dict.fromkeys(job.package or job.kind for job in self._running):
                self._progress.show(f"running {', '.join(names)}")
            time.sleep(_POLL_SECONDS)
            for attempt in self._running.values():
                attempt.had_company |= len(self._running) > 1
            for job, attempt in list(self._running.items()):
                if attempt.child.is_over(self._timeout):
                    self._finish(job, attempt)

    def close(self) -> None:
        for attempt in self._running.values():
            attempt.close()
        self._progress.clear()

    def _start(self, job: Job) -> None:
        software = self._snapshot["software"]
        locations = (package.get("location") for package in software["packages"].get("value", []))
        request = protocol.Request(
            token=os.urandom(16).hex(),
            kind=job.kind,
            arguments=job.arguments,
            paths=[location for location in dict.fromkeys(locations) if location],
        )
        folder = scratch.create()
        environment = variables.for_trial(job.gpu, self._snapshot["machine"], folder)
        try:
            child = Child(software["python"]["executable"], request, environment)
        except OSError as error:
            _remove(folder)
            self.results[job] = Result(protocol.UNTESTED, f"Python did not start: {error.strerror}")
        else:
            self._running[job] = _Attempt(child, folder)

    def _finish(self, job: Job, attempt: _Attempt) -> None:
        ending, had_scratch = attempt.child.finish(), attempt.folder is not None
        attempt.close()
        del self._running[job]
        result = outcome.of(job, ending, timeout=self._timeout, had_scratch=had_scratch)
        self.results[job] = replace(result, found=ending.messages.found)
        if result.may_be_crowded_out and attempt.had_company:
            self.crowded_out.append(job)


def _remove(folder: str | None) -> None:
    if folder is not None:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _signals_deferred() -> Iterator[list[int]]:
    """Yields a list that collects the signals that end a program, and raises them on leaving.

    A second Ctrl-C then cannot interrupt the clean-up. The caller's own handlers are left alone.
    """
    received: list[int] = []
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                previous[number] = signal.signal(number, lambda sent, _: received.append(sent))
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
            # The signal is blocked, or this is a container's first process, which ignores it.
            raise SystemExit(128 + received[0])
