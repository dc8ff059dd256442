"""Compiles the fake drivers, and caches them by a hash of their sources.

Parallel test workers can share the cache: each entry is built aside and renamed into place.
"""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from .provision import CACHE

SOURCES = Path(__file__).resolve().with_name("fakes")
WINDOWS = sys.platform == "win32"


@functools.cache
def _cache_folder(platform):
    sources = b"".join(path.read_bytes() for path in sorted(SOURCES.rglob("*.[ch]")))
    return CACHE / "fakes" / f"{platform}-{hashlib.sha256(sources).hexdigest()[:12]}"


def folder(name, fill, platform=None):
    """Returns the cached folder `name`, calling `fill(path)` to create it if it is missing."""
    path = _cache_folder(platform or sysconfig.get_platform()) / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=path.parent))
        try:
            fill(draft)
            draft.chmod(0o755)
            try:
                draft.rename(path)
            except OSError:
                # Another worker may have finished the same folder first.
                if not path.exists():
                    raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return path


def library(soname, pattern, *flags):
    """The library built from the sources that match `pattern`."""

    def build(draft):
        options = ["-shared", "-fPIC", "-O2", "-Wall", "-Wextra", "-Wl,-Bsymbolic", "-pthread"]
        output = [f"-Wl,-soname,{soname}", "-o", draft / soname]
        sources = sorted(SOURCES.glob(pattern))
        subprocess.run(
            ["cc", "-fno-strict-aliasing", *options, *flags, *output, *sources, "-ldl"], check=True
        )

    key = hashlib.sha256(repr(flags).encode()).hexdigest()[:8]
    return folder(f"{soname}-{key}", build) / soname


def dll(name, pattern, *flags):
    """Like `library`, for Windows. Linux can build it too, for the tests under wine to find."""

    def build(draft):
        shims = ["-I", SOURCES / "windows", "-include", "posix.h"]
        options = ["-shared", "-static", "-O2", "-fno-strict-aliasing", "-Wl,--export-all-symbols"]
        sources = sorted(SOURCES.glob(pattern))
        command = ["x86_64-w64-mingw32-gcc", *options, *shims, *flags, "-o", draft / name, *sources]
        subprocess.run(command, check=True)

    return folder(name, build, "win-amd64") / name


def library_path(*folders):
    """A value for LD_LIBRARY_PATH with `folders` first."""
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("LD_LIBRARY_PATH")]))


def gpu_list(gpus):
    """The text that config.h reads, from (name, arch, MiB, mig, integrated) for each GPU."""
    return "".join(
        f"{name}|{arch}|{mib}|{mig:d}|{integrated:d};" for name, arch, mib, mig, integrated in gpus
    )


def together(*fakes):
    """The variables of a machine that has all of these fake drivers."""
    merged = {name: value for fake in fakes for name, value in fake.items()}
    if WINDOWS:
        return merged
    return {**merged, "LD_LIBRARY_PATH": os.pathsep.join(fake["LD_LIBRARY_PATH"] for fake in fakes)}
