"""Times `explain -r` on a large lock file, and `solve vllm` beside one `uv pip compile` of it.

    python benches/before_install_speed.py

It needs uv and PyPI. Build gpucompat in release mode first.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from explain_speed import measure, run_once

from support.real_locks import write_project

GPUCOMPAT = [sys.executable, "-c", "import sys; from gpucompat._cli import main; sys.exit(main())"]
MACHINE = ["--gpu", "A100", "--driver", "550"]
ROUNDS = 5


def lock_file(folder):
    write_project(folder, "vllm==0.19.1 jupyterlab pandas")
    subprocess.run(["uv", "lock", "-q"], cwd=folder, check=True)
    count = (folder / "uv.lock").read_text().count("[[package]]")
    ours = [*GPUCOMPAT, "-r", folder / "uv.lock", *MACHINE]
    export = ["uv", "export", "--frozen", "--project", folder]
    for name, (seconds, memory) in zip(
        ["explain -r", "uv export"], measure((ours, None), (export, None)), strict=True
    ):
        print(f"{count} packages, {name}: {seconds * 1000:.0f} ms, {memory:.0f} MB")


def solving(folder):
    (folder / "vllm.in").write_text("vllm")
    commands = {
        "solve": [*GPUCOMPAT, "solve", "vllm", *MACHINE],
        "uv pip compile": ["uv", "pip", "compile", "--no-build", folder / "vllm.in"],
    }
    times = {(state, name): [] for state in ("cold", "warm") for name in commands}
    largest = 0
    for _ in range(ROUNDS):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as cache:
                for state in ("cold", "warm"):
                    seconds, _ = run_once(command, {**os.environ, "UV_CACHE_DIR": cache})
                    times[state, name].append(seconds)
                files = (it for it in Path(cache).rglob("*") if it.is_file())
                largest = max(largest, sum(it.stat().st_size for it in files))
    for (state, name), seconds in times.items():
        print(f"{state} cache, {name}: {statistics.median(seconds):.2f} s")
    print(f"uv's cache grew by at most {largest / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lock_file(Path(scratch))
        solving(Path(scratch))
