"""Small Python environments whose libraries have real headers and no real kernels.

Their layouts follow the wheels on PyPI; tests/vendor runs the same cases on those wheels.
"""

import hashlib
import re
import shutil
import struct
import subprocess
import venv
from pathlib import Path

from . import fake_build
from .dlls import dll

CUDA_12 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9000\n"
_SUFFIX_FLAGS = {"": 0, "a": 0x100000, "f": 0x200000}


def fat_binary(targets):
    """A fat binary for targets such as "sm_80 sm_90a compute_90:8.4", where 8.4 is the PTX ISA."""
    entries = b""
    for target in targets.split():
        kind, arch, suffix, major, minor = re.fullmatch(
            r"(sm|compute)_(\d+)([af]?)(?::(\d+)\.(\d+))?", target
        ).groups()
        code, version = (2, (7, 1)) if kind == "sm" else (1, (int(minor or 0), int(major or 7)))
        fields = (code, 0x101, 64, 8, 0, 0, *version, int(arch), 0, 0, _SUFFIX_FLAGS[suffix], 0, 0)
        entries += struct.pack("<HHIQIIHHIIIQQQ", *fields) + bytes(8)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def bundle(targets):
    """An offload bundle for targets such as "gfx90a:xnack- gfx1100"."""
    names = [f"hipv4-amdgcn-amd-amdhsa--{target}".encode() for target in targets.split()]
    table = b"".join(struct.pack("<QQQ", 4096, 8, len(name)) + name for name in names)
    head = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)) + table
    return head.ljust(4096, b"\0") + bytes(4096)


def library(*containers, needs=()):
    """A shared library with one fat binary, or bundle, for each list of targets."""
    is_hip = any("gfx" in targets for targets in containers)
    payload = b"".join(map(bundle if is_hip else fat_binary, containers))
    section = ".hip_fatbin" if is_hip else ".nv_fatbin"
    if fake_build.WINDOWS:
        # A DLL's section names have eight letters at most.
        sections = {section[:8]: payload} if payload else {}
        return dll(needs=dict.fromkeys(needs, ""), sections=sections)
    source = f'.section {section},"a"\n.balign {4096 if is_hip else 8}\n.incbin "payload"\n'

    def fill(folder):
        def link(name, *arguments):
            options = ["-shared", "-nostdlib", "-Wl,--no-as-needed,-z,noexecstack", "-o", name]
            subprocess.run(["cc", *options, *arguments], cwd=folder, check=True)

        (folder / "payload").write_bytes(payload)
        (folder / "code.s").write_text(source if containers else "")
        (folder / "empty.s").touch()
        for name in needs:
            link(name, "empty.s", f"-Wl,-soname,{name}")
        link("result", "code.s", *(f"./{name}" for name in needs), "-Wl,-rpath,$ORIGIN")

    key = hashlib.sha256(repr((payload, needs)).encode()).hexdigest()[:16]
    return (fake_build.folder(f"library-{key}", fill) / "result").read_bytes()


def linked(
    soname, *, defines="", calls="", needs=None, rpath=None, runpath=None, code=None, constants=b""
):
    """A library that really loads. `needs` maps sonames to what each defined at link time.

    A symbol written `name@` carries the library's soname as its version, as NVIDIA's do.
    """
    if fake_build.WINDOWS:
        sections = {".nv_fatb": code and fat_binary(code), ".rdata": constants}
        return dll(
            defines=defines.replace("@", ""),
            needs={name: defined.replace("@", "") for name, defined in (needs or {}).items()},
            sections={name: data for name, data in sections.items() if data},
        )

    def fill(folder):
        def link(name, defined, text, *options):
            versioned = "".join(f"{word[:-1]};" for word in defined.split() if word.endswith("@"))
            words = defined.replace("@", "").split()
            text += "".join(f".data\n.globl {word}\n{word}: .quad 0\n" for word in words)
            (folder / "a.s").write_text(text)
            (folder / "versions").write_text(f"{name} {{ global: {versioned} }};")
            script = ["-Wl,--version-script=versions"] if versioned else []
            flags = ["-shared", "-nostdlib", f"-Wl,--no-as-needed,-z,noexecstack,-soname,{name}"]
            command = ["cc", *flags, *script, "-o", name, "a.s", *options]
            subprocess.run(command, cwd=folder, check=True)

        for name, defined in (needs or {}).items():
            link(name, defined, "")
        text = "".join(f".data\n.quad {word}\n" for word in calls.split())
        if code:
            (folder / "payload").write_bytes(fat_binary(code))
            text += '.section .nv_fatbin,"a"\n.balign 8\n.incbin "payload"\n'
        if constants:
            (folder / "constants").write_bytes(constants)
            text += '.section .rodata\n.incbin "constants"\n'
        search = [f"-Wl,--disable-new-dtags,-rpath,{rpath}"] if rpath else []
        search += [f"-Wl,--enable-new-dtags,-rpath,{runpath}"] if runpath else []
        link(soname, defines, text, *(f"./{name}" for name in needs or ()), *search)

    key = repr((soname, defines, calls, needs, rpath, runpath, code, constants))
    name = f"linked-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return (fake_build.folder(name, fill) / soname).read_bytes()


def python_in(prefix):
    return Path(prefix, "Scripts/python.exe" if fake_build.WINDOWS else "bin/python")


class Environment:
    """A virtual environment with nothing in it but pip's metadata. Pass `python` to `--python`."""

    def __init__(self, folder):
        venv.EnvBuilder(symlinks=not fake_build.WINDOWS).create(folder)
        self.prefix = Path(folder)
        self.python = python_in(folder)
        self.site = next(self.prefix.glob("[Ll]ib/**/site-packages"))
        # A fix for an environment with no pip would first have to get one.
        self.install("pip", "26.0", {})

    def install(self, name, version, files, *, requires=(), installer="pip", site=None):
        """Writes `files`, a mapping of paths to contents, and metadata. Returns its folder."""
        site = Path(site or self.site)
        stem = name.replace("-", "_")
        for old in site.glob(f"{stem}-*.dist-info"):
            shutil.rmtree(old)
        info = f"{stem}-{version}.dist-info"
        lines = [f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {requirement}" for requirement in requires]
        files = {**files, f"{info}/METADATA": "\n".join(lines), f"{info}/INSTALLER": installer}
        write_files(site, {**files, f"{info}/RECORD": "".join(f"{path},,\n" for path in files)})
        return site / info

    def install_torch(self, version="2.16.0+cu132", targets=None, *, more=None, **options):
        """Installs torch. `version` has a label (cu124, rocm6.4 or cpu); `more` adds files."""
        files = {**torch_files(version, targets), **(more or {})}
        self.install("torch", version.partition("+")[0], files, **options)
        return self

    def install_libdevice(self):
        files = {"nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc": b"BC"}
        self.install("nvidia-cuda-nvcc-cu12", "12.9.86", files)

    def install_torchvision(self, version="0.20.1+cu124", targets=CUDA_12, torch="==2.5.1"):
        files = {
            "torchvision/version.py": f"__version__ = '{version}'\n",
            "torchvision/_C.so": library(targets) if targets else library(),
        }
        self.install("torchvision", version.partition("+")[0], files, requires=[f"torch{torch}"])
        return self


def torch_files(version, targets=None):
    label = version.partition("+")[2]
    cuda = f"{label[2:-1]}.{label[-1]}" if re.fullmatch(r"cu\d+", label) else None
    hip = f"{label[4:]}.43482-0f2d60242" if label.startswith("rocm") else None
    files = {
        "torch/__init__.py": "raise AssertionError('gpucompat must not import torch')\n",
        "torch/version.py": f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = {hip!r}\n",
    }
    if cuda:
        usual = CUDA_13 if int(label[2:]) >= 128 else CUDA_12
        files["torch/lib/libtorch_cuda.so"] = library(*[targets or usual] * 3)
    if hip:
        files["torch/lib/libtorch_hip.so"] = library(targets or "gfx90a gfx942 gfx1030 gfx1100")
    return files


def write_files(folder, files):
    for name, contents in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
