"""What each emulated platform needs: Debian's packages, a Python, and the tests' dependencies."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.provision import CACHE, cached

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
# The emulated Python does not get these. Compiling its modules at each start would be slow.
PYTHON_VARIABLES = ("PYTHONPATH", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")
# The same as this interpreter's, for which uv chooses the wheels.
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def call(*words, env=None, **options):
    variables = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    return subprocess.run(list(map(str, words)), env=variables, check=True, **options)


def debian_packages(*names):
    """Installs them without what they recommend, which would register them with the kernel."""
    if subprocess.run(["dpkg", "-s", *names], capture_output=True).returncode:
        apt = [*(["sudo"] if os.getuid() else []), "env", "DEBIAN_FRONTEND=noninteractive"]
        call(*apt, "apt-get", "update", "-qq")
        options = ["-y", "-qq", "--no-install-recommends"]
        call(*apt, "apt-get", "install", *options, *names, stdout=subprocess.DEVNULL)


def conda(folder, *arguments):
    """Installs from conda-forge, and keeps no copy of the downloads."""
    with tempfile.TemporaryDirectory(dir=CACHE) as downloads:
        variables = {"CONDA_PKGS_DIRS": downloads, "CONDA_OVERRIDE_GLIBC": "2.28"}
        start = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
        call(*start, *arguments, env=variables)


def python_for(subdir):
    """The prefix of a Python for one of conda's platforms, such as `win-64`."""
    packages = ["--platform", subdir, f"python={PYTHON}"]
    return cached(f"python-{subdir}", PYTHON, lambda folder: conda(folder, *packages))


def install_wheels(site, triple, *arguments, env=None):
    options = ["--target", site, "--python-platform", triple, "--python", sys.executable]
    call("uv", "pip", "install", "-q", "--no-cache", *options, *arguments, env=env, cwd=ROOT)


def install_project(site, triple, extension):
    """Puts the tests' dependencies in `site`, and gpucompat with the built `extension`."""
    install_wheels(site, triple, "--only-binary", ":all:", "--group", "test", "pip")
    again = ["--reinstall-package", "gpucompat", "--no-deps"]
    install_wheels(site, triple, *again, ".", env={"GPUCOMPAT_BUILD": "pure"})
    name = "_core.pyd" if extension.suffix == ".dll" else "_core.abi3.so"
    shutil.copy(extension, site / "gpucompat" / name)
