"""Full, closed and redirected output never gives a traceback, or replaces a file."""

import json
import os
import stat
import subprocess

import pytest

from support.command import gpucompat as run
from support.containers import BINARIES

CUBIN = str(BINARIES / "sm_80.cubin")
CALLS = [
    [],
    ["--json"],
    ["--html"],
    ["--help"],
    ["--version"],
    ["cluster", "--help"],
    ["probe"],
    ["probe", "--json"],
    ["inspect", CUBIN],
    ["inspect", CUBIN, "--json"],
    ["snapshot"],
    ["snapshot", "-o", "/dev/stdout"],
    ["define", "no-kernel-image"],
    ["define", "no-kernel-image", "--json"],
]


def fill(*descriptors):
    return lambda: [os.dup2(os.open("/dev/full", os.O_WRONLY), it) for it in descriptors]


def close(*descriptors):
    return lambda: list(map(os.close, descriptors))


@pytest.mark.parametrize("spoil", [fill, close])
@pytest.mark.parametrize("words", CALLS, ids=lambda words: " ".join(words).replace(CUBIN, "FILE"))
def test_unwritable_output_is_exit_status_2_and_one_line(words, spoil):
    result = run(*words, preexec_fn=spoil(1), env={"PYTHONUNBUFFERED": ""})
    assert result.returncode == 2
    assert result.stderr.startswith("gpucompat: ") and result.stderr.count("\n") == 1


@pytest.mark.parametrize("spoil", [fill(1, 2), close(1, 2), close(0, 1, 2)])
@pytest.mark.parametrize("words", [[], ["--no-such-option"], ["inspect", "absent"]])
def test_the_status_is_the_same_when_the_error_cannot_be_written(words, spoil):
    assert run(*words, preexec_fn=spoil, env={"PYTHONUNBUFFERED": ""}).returncode == 2


def test_a_reader_that_leaves_ends_the_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    result = run(capture_output=False, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, "")


def test_a_command_that_prints_nothing_needs_no_standard_output(tmp_path):
    assert run("snapshot", "-o", tmp_path / "a", preexec_fn=close(0, 1)).returncode == 0
    assert json.loads((tmp_path / "a").read_text())["schema"] == 1


def test_python_needs_no_writable_folder(environment):
    def forbid_writing():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    python = environment.install_torch().python
    result = run("--python", python, "--gpu", "T4", "--driver", 580, preexec_fn=forbid_writing)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link"])
def test_a_snapshot_is_appended_to_the_file_behind_a_descriptor(tmp_path, path):
    (tmp_path / "link").symlink_to("/dev/stdout")
    with open(tmp_path / "job.log", "w") as log:
        print("before", file=log, flush=True)
        run("snapshot", "-o", path, cwd=tmp_path, capture_output=False, stdout=log, check=True)
        print("after", file=log)
    before, snapshot, after = (tmp_path / "job.log").read_text().splitlines()
    assert (before, json.loads(snapshot)["schema"], after) == ("before", 1, "after")


def test_a_snapshot_is_written_through_a_link_or_a_fifo(tmp_path):
    target, link, fifo = (tmp_path / name for name in ("target", "link", "fifo"))
    target.touch()
    link.symlink_to(target)
    inode = target.stat().st_ino
    run("snapshot", "-o", link, check=True)
    assert link.is_symlink() and target.stat().st_ino == inode and target.read_text()
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        run("snapshot", "-o", fifo, check=True)
        assert json.load(reader)["schema"] == 1 and stat.S_ISFIFO(fifo.stat().st_mode)
