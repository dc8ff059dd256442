"""Lock files that the real tools write, judged before and after the real installer runs."""

import shutil
import subprocess
import sys
from dataclasses import dataclass

from .command import environment, gpucompat_json
from .provision import provide

MACHINES = [
    ("GTX 1080", "535"),
    ("V100", "570"),
    ("A100", "550"),
    ("H100", "550"),
    ("RTX 5090", "580"),
]


@dataclass(frozen=True)
class Case:
    """`kind` is the lock file's name. `in_ci` cases need only wheels that CI has anyway."""

    kind: str
    requirements: str
    in_ci: bool = False

    @property
    def name(self):
        return f"{self.kind}:{self.requirements}".replace(" ", ",")


CASES = [
    Case("uv.lock", "torch==2.5.1 torchvision==0.20.1", in_ci=True),
    Case("requirements.txt", "torch==2.16.0", in_ci=True),
    # uv caches a pylock.toml's wheels apart from the index's, so CI's case is a small one.
    Case("pylock.toml", "ctranslate2==4.9.4", in_ci=True),
    Case("uv.lock", "torch==2.8.0 bitsandbytes==0.48.1 transformers"),
    Case("requirements.txt", "torch==2.8.0 xformers==0.0.32.post2 torchaudio==2.8.0"),
    Case("pylock.toml", "torch==2.5.1 bitsandbytes==0.45.0 sentence-transformers==3.3.1"),
    Case("uv.lock", "torch==2.16.0 torchvision torchaudio onnxruntime-gpu==1.32.0"),
    Case("pylock.toml", "torch==2.16.0 cupy-cuda13x==14.2.0"),
    Case("requirements.txt", "torch==2.8.0 faster-whisper==1.2.1"),
    Case("uv.lock", "torch==2.5.1 onnxruntime-gpu==1.26.0"),
    Case("uv.lock", "vllm==0.35.0"),
    Case("requirements.txt", "jax[cuda12]==0.10.2"),
    Case("uv.lock", "jax==0.10.2"),
    Case("pylock.toml", "tensorflow[and-cuda]==2.22.0"),
    Case("requirements.txt", "tensorflow==2.22.0"),
    Case("poetry.lock", "ctranslate2==4.6.2"),
    Case("poetry.lock", "cupy-cuda12x==14.2.0"),
    Case("poetry.lock", "onnxruntime==1.32.0"),
]


def _run(folder, *command):
    variables = environment({"VIRTUAL_ENV": folder / ".venv", "POETRY_VIRTUALENVS_IN_PROJECT": 1})
    subprocess.run(command, cwd=folder, env=variables, check=True)


def _tools(kind):
    """The commands that write this kind of lock file, and that install it."""
    if kind == "poetry.lock":
        poetry = provide("owners") / "bin" / "poetry"
        return [poetry, "lock", "-q"], [poetry, "install", "-q", "--no-root"]
    if kind == "uv.lock":
        return ["uv", "lock", "-q"], ["uv", "sync", "-q", "--frozen"]
    hashes = ["--generate-hashes"] if kind == "requirements.txt" else []
    lock = ["uv", "pip", "compile", "-q", "pyproject.toml", "-o", kind, *hashes]
    return lock, ["uv", "pip", "sync", "-q", kind]


def write_project(folder, requirements):
    minor = sys.version_info.minor
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "p"\nversion = "0"\nrequires-python = ">=3.{minor},<3.{minor + 1}"\n'
        f"dependencies = {requirements.split()!r}\n"
    )


def essence(report):
    """The verdicts, and each error and warning."""
    faults = [it for it in report["findings"] if it["severity"] != "info"]
    # Before installing, this machine's toolkit is not taken for that of a what-if machine.
    faults = [it for it in faults if it["package"] != "flashinfer-python"]
    return (
        report["verdict"],
        {it["name"]: (it["build"], it["verdict"]) for it in report["packages"]},
        sorted((it["severity"], it["code"], it["package"] or "") for it in faults),
    )


def check(case, folder):
    """Asserts that each machine's report is the same before and after. Returns the verdicts."""

    def judge(*software):
        options = [(*software, "--gpu", gpu, "--driver", driver) for gpu, driver in MACHINES]
        return [essence(gpucompat_json(*it, cwd=folder)) for it in options]

    lock, install = _tools(case.kind)
    write_project(folder, case.requirements)
    _run(folder, "uv", "venv", "-q", "--python", sys.executable)
    try:
        _run(folder, *lock)
        before = judge("-r", case.kind)
        _run(folder, *install)
        assert before == judge("--python", ".venv")
    finally:
        shutil.rmtree(folder / ".venv")
    return [verdict for verdict, *_ in before]
