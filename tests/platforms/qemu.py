"""Linux on aarch64, under qemu's user-mode emulation."""

import os
import shutil
import subprocess
from pathlib import Path

from . import rust, setup

_COMPILER = "aarch64-linux-gnu-gcc"
_LIBRARIES = "/usr/aarch64-linux-gnu"
# The first 20 bytes of a 64-bit ELF program for machine 183, and the bits that must match. The
# mask leaves out the ABI byte, and the bit that tells a fixed address from a movable one.
_MAGIC = b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x02\x00\xb7\x00"
_MASK = b"\xff" * 7 + b"\x00" + b"\xff" * 8 + b"\xfe\xff\xff\xff"
# A binfmt_misc that is mounted in a new user namespace belongs to that namespace alone.
_ENTER = 'mount -t binfmt_misc none "$1" && printf %s "$2" >"$1/register" && shift 2 && exec "$@"'


class Qemu:
    """Prepares an aarch64 environment with gpucompat, and runs its Python."""

    def __init__(self):
        release = tuple(int(part) for part in os.uname().release.split(".")[:2])
        if release < (6, 7):
            raise SystemExit("before Linux 6.7, qemu can only be registered for the whole machine")
        setup.debian_packages("qemu-user", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross")
        self._folder = setup.TARGET / "platforms" / "aarch64"
        self._venv = self._folder / "venv"
        (self._folder / "binfmt").mkdir(parents=True, exist_ok=True)

    def prepare(self):
        built = rust.cargo("rustc", rust.AARCH64, "--crate-type", "cdylib", linker=_COMPILER)
        base = setup.python_for("linux-aarch64") / "bin" / "python"
        if not (self._venv / "bin" / "python").exists():
            self._run(base, "-m", "venv", "--without-pip", self._venv).check_returncode()
        site = self._venv / f"lib/python{setup.PYTHON}/site-packages"
        setup.install_project(site, "aarch64-manylinux_2_28", built / "libgpucompat.so")
        # The tests compile their libraries with `cc`.
        (self._venv / "bin" / "cc").unlink(missing_ok=True)
        (self._venv / "bin" / "cc").symlink_to(shutil.which(_COMPILER))

    def python(self, *arguments):
        return self._run(self._venv / "bin" / "python", *arguments).returncode

    def _run(self, *words):
        magic, mask = ("".join(f"\\x{byte:02x}" for byte in part) for part in (_MAGIC, _MASK))
        rule = f":aarch64:M::{magic}:{mask}:{shutil.which('qemu-aarch64')}:"
        enter = ["unshare", "-Urm", "sh", "-c", _ENTER, "sh", self._folder / "binfmt", rule]
        variables = {
            **{k: v for k, v in os.environ.items() if k not in setup.PYTHON_VARIABLES},
            "PATH": f"{Path(self._venv, 'bin')}{os.pathsep}{os.environ['PATH']}",
            "VIRTUAL_ENV": str(self._venv),
            "GPUCOMPAT_TEST_EMULATOR": "qemu",
            "QEMU_LD_PREFIX": _LIBRARIES,
            # Pointer authentication is slow to emulate, and this processor has none.
            "QEMU_CPU": "neoverse-n1",
        }
        return subprocess.run([*enter, *words], env=variables, cwd=setup.ROOT)
