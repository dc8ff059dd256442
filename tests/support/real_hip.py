"""Run a program against the real HIP runtime on a machine with no GPU.

``fake_kfd.c`` stands in for AMD's kernel driver. Everything above it is AMD's
unmodified code, so device enumeration, the ``*_VISIBLE_DEVICES`` variables,
code object loading and launch validation are HIP's own.

It needs x86-64 Linux, gcc, the kernel headers (Debian's ``linux-libc-dev``,
6.1 or later) and the runtime::

    micromamba create -y -p PREFIX -c conda-forge hip-runtime-amd=6.3.3

From a shell::

    python real_hip.py --runtime PREFIX --gpu gfx1100 [--gpu ...] -- COMMAND...

From a test::

    variables = environment(["gfx1100"], runtime=prefix, workdir=tmp_path)
    subprocess.run(command, env={**os.environ, **variables})

When ``FAKE_KFD_LOG`` names a file, each kernel dispatch appends a JSON line::

    {"block": [256, 1, 1], "threads": [768, 1, 1], "shared": 128, "args": "..."}

``threads`` counts the whole grid, ``shared`` is static plus dynamic bytes, and
``args`` is the first 64 bytes of the argument buffer in hex; whatever follows
the kernel's own arguments is padding, hidden arguments or stale data.
Synchronize before reading the log. ``fake_kfd.c`` lists further variables.

Limits:

* No kernel executes, and device copies return zeros.
* HIP launches kernels of its own to load a module, copy and fill, and they are
  logged too. Pick yours out by its shape or its arguments.
* ``LD_LIBRARY_PATH`` leads to a forwarding library. That suits ``dlopen``; a
  program linked against HIP runs, but warns about missing version information.
* Only the calls the runtime makes are redirected. Python's own ``open`` and
  ``os.path.exists`` still find no ``/dev/kfd`` and no topology files.
* A target must be one the runtime knows. Its other properties (name, memory,
  compute units) are made up.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_SHIM_SOURCE = Path(__file__).resolve().parent / "fakes" / "fake_kfd.c"

_GIB = 1 << 30
_FIRST_GPU_ID = 1001  # Must match fake_kfd.c.
_GPU_MEMORY_BYTES = 8 * _GIB  # Must match fake_kfd.c.
_CPU_NODE = 0
_AMD_VENDOR_ID = 0x1002
# Below gfx11 the runtime trusts its table of real device IDs over the topology.
_FIRST_UNUSED_DEVICE_ID = 65000
_FIRST_RENDER_MINOR = 128

# From the kernel's kfd_sysfs.h.
_HEAP_SYSTEM = 0
_HEAP_GPU_PUBLIC = 1
_LINK_PCIE = 2
_LINK_ENABLED = 1
_CAP_WATCH_POINTS = 0x280  # Supported, four of them.
_CAP_DOORBELL_2_0 = 0x2000
_CAP_SRAM_ECC = 1 << 26

_SRAM_ECC_TARGETS = {"gfx90a", "gfx940", "gfx941", "gfx942"}


def environment(gfx: list[str], *, runtime: Path, workdir: Path) -> dict[str, str]:
    """Return the variables that make HIP see one GPU per entry of ``gfx``.

    ``runtime`` is the prefix that HIP is installed in. ``workdir`` receives the
    shim and the topology, and must outlive the processes that use them; give
    each set of GPUs in use its own. Lay the result over ``os.environ``: it
    keeps any ``LD_PRELOAD`` and ``LD_LIBRARY_PATH`` entries, after its own.

    Raises ``ValueError`` for a malformed target or an unusable ``workdir``,
    ``FileNotFoundError`` if HIP or gcc is missing, and
    ``subprocess.CalledProcessError`` if gcc fails.
    """
    workdir = workdir.resolve()
    if re.search(r"[\s:;$]", str(workdir)):
        raise ValueError(f"the dynamic loader cannot use this path: {workdir}")
    gpus = [_gpu_properties(target, index) for index, target in enumerate(gfx)]
    hip = _find_hip(runtime)

    workdir.mkdir(parents=True, exist_ok=True)
    return {
        "LD_PRELOAD": _prepend(_build_shim(workdir), "LD_PRELOAD"),
        "LD_LIBRARY_PATH": _prepend(_expose_hip(hip, workdir), "LD_LIBRARY_PATH"),
        "FAKE_KFD_TOPOLOGY": str(_write_topology(gpus, workdir)),
        "FAKE_KFD_GPU_COUNT": str(len(gpus)),
        # The fake has no copy engines, interrupts or image support.
        "HSA_ENABLE_SDMA": "0",
        "HSA_ENABLE_INTERRUPT": "0",
        "HSA_DISABLE_IMAGE": "1",
    }


def _prepend(path: Path, variable: str) -> str:
    inherited = os.environ.get(variable)
    return f"{path}:{inherited}" if inherited else str(path)


def _find_hip(runtime: Path) -> Path:
    """Return the runtime's ``libamdhip64.so.MAJOR``."""
    directory = runtime.resolve() / "lib"
    for path in sorted(directory.glob("libamdhip64.so.*")):
        if re.fullmatch(r"libamdhip64\.so\.\d+", path.name):
            return path
    raise FileNotFoundError(f"no HIP runtime (libamdhip64.so.N) in {directory}")


def _build_library(output: Path, *arguments: str | Path) -> None:
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", output, *arguments], check=True)


def _build_shim(workdir: Path) -> Path:
    # <linux/kfd_ioctl.h> includes <drm/drm.h> only for its integer types, and
    # Debian's linux-libc-dev leaves that header out.
    include = workdir / "fake_kfd_include"
    _write(include / "drm" / "drm.h", "#include <linux/types.h>\n")

    shim = workdir / "fake_kfd.so"
    flags = ["-O2", "-Wall", "-Wextra", "-pthread", f"-I{include}"]
    _build_library(shim, *flags, _SHIM_SOURCE, "-ldl")
    return shim


def _expose_hip(hip: Path, workdir: Path) -> Path:
    """Return a directory that offers the loader only HIP and its C++ runtime.

    The runtime's own directory would shadow system libraries such as OpenSSL.
    A symlink would break HIP's ``$ORIGIN`` search for its dependencies. So this
    builds an empty library that depends on the real one by absolute path;
    ``dlsym`` searches dependencies, and so finds the real functions.
    """
    directory = _fresh_directory(workdir / "fake_kfd_lib")
    empty_source = ["-x", "c", os.devnull, "-x", "none"]

    # The linker records a dependency by its soname, so link against a
    # placeholder whose soname is the path wanted.
    placeholder = workdir / "fake_kfd_placeholder.so"
    _build_library(placeholder, *empty_source, "-Xlinker", f"-soname={hip}")
    _build_library(directory / hip.name, *empty_source, "-Wl,--no-as-needed", placeholder)
    placeholder.unlink()

    (directory / "libamdhip64.so").symlink_to(hip.name)

    # numpy would otherwise load the system's libstdc++ first, which is too old for HIP.
    cxx_runtime = hip.with_name("libstdc++.so.6")
    if cxx_runtime.exists():
        (directory / cxx_runtime.name).symlink_to(cxx_runtime)
    return directory


def _target_version(target: str) -> int:
    """Encode a target as the driver does: gfx90a is 9.0.10, which is 90010."""
    match = re.fullmatch(r"gfx([1-9][0-9]?)([0-9a-f])([0-9a-f])", target)
    if not match:
        raise ValueError(f"expected a target such as gfx1100 or gfx90a, not {target!r}")
    major, minor, stepping = match.groups()
    return int(major) * 10000 + int(minor, 16) * 100 + int(stepping, 16)


def _gpu_properties(target: str, index: int) -> dict[str, int]:
    """Describe a small GPU that is plausible for the target's family."""
    version = _target_version(target)
    wave64 = version < _target_version("gfx1000")
    capability = _CAP_WATCH_POINTS | _CAP_DOORBELL_2_0
    if target in _SRAM_ECC_TARGETS:
        capability |= _CAP_SRAM_ECC
    return {
        # Identity.
        "gfx_target_version": version,
        "vendor_id": _AMD_VENDOR_ID,
        "device_id": _FIRST_UNUSED_DEVICE_ID + index,
        "unique_id": _FIRST_GPU_ID + index,
        "domain": 0,
        "location_id": (3 + index) << 8,  # PCI bus 3 onwards.
        "drm_render_minor": _FIRST_RENDER_MINOR + index,
        "hive_id": 0,
        "capability": capability,
        "fw_version": 2000,
        "sdma_fw_version": 20,
        # Compute units.
        "cpu_cores_count": 0,
        "num_xcc": 1,
        "simd_count": 32,
        "simd_id_base": 1 << 31,
        "array_count": 2,
        "simd_arrays_per_engine": 1 if wave64 else 2,
        "cu_per_simd_array": 4 if wave64 else 8,
        "simd_per_cu": 4 if wave64 else 2,
        "max_waves_per_simd": 8 if wave64 else 16,
        "wave_front_size": 64 if wave64 else 32,
        "max_slots_scratch_cu": 32,
        "max_engine_clk_fcompute": 2000,
        # Memory and links.
        "lds_size_in_kb": 64,
        "gds_size_in_kb": 0,
        "local_mem_size": 0,
        "mem_banks_count": 1,
        "caches_count": 0,
        "io_links_count": 1,
        "p2p_links_count": 0,
        # Queues.
        "num_cp_queues": 8,
        "num_gws": 64,  # Cooperative launches need these.
        "num_sdma_engines": 0,
        "num_sdma_xgmi_engines": 0,
        "num_sdma_queues_per_engine": 0,
    }


def _write_topology(gpus: list[dict[str, int]], workdir: Path) -> Path:
    """Write the driver's sysfs tree: a CPU node with a PCIe link to each GPU."""
    root = _fresh_directory(workdir / "fake_kfd_topology")
    _write(root / "generation_id", "1\n")
    _write_properties(root / "system_properties", platform_oem=0, platform_id=0, platform_rev=0)

    cpu = root / "nodes" / str(_CPU_NODE)
    _write(cpu / "gpu_id", "0\n")
    _write_properties(
        cpu / "properties",
        cpu_cores_count=2,
        cpu_core_id_base=0,
        max_engine_clk_ccompute=3000,
        simd_count=0,
        mem_banks_count=1,
        caches_count=0,
        io_links_count=len(gpus),
        p2p_links_count=0,
    )
    _write_memory_bank(cpu, _HEAP_SYSTEM, 16 * _GIB)

    for index, properties in enumerate(gpus):
        node = index + 1
        gpu = root / "nodes" / str(node)
        _write(gpu / "gpu_id", f"{_FIRST_GPU_ID + index}\n")
        _write_properties(gpu / "properties", **properties)
        _write_memory_bank(gpu, _HEAP_GPU_PUBLIC, _GPU_MEMORY_BYTES)
        _write_link(cpu, index, source=_CPU_NODE, destination=node)
        _write_link(gpu, 0, source=node, destination=_CPU_NODE)
    return root


def _write_memory_bank(node: Path, heap_type: int, size: int) -> None:
    _write_properties(
        node / "mem_banks" / "0" / "properties",
        heap_type=heap_type,
        size_in_bytes=size,
        flags=0,
        width=256,
        mem_clk_max=1000,
    )


def _write_link(node: Path, index: int, *, source: int, destination: int) -> None:
    _write_properties(
        node / "io_links" / str(index) / "properties",
        type=_LINK_PCIE,
        version_major=0,
        version_minor=0,
        node_from=source,
        node_to=destination,
        weight=20,
        min_latency=0,
        max_latency=0,
        min_bandwidth=0,
        max_bandwidth=32000,
        recommended_transfer_size=0,
        flags=_LINK_ENABLED,
    )


def _write_properties(path: Path, **properties: int) -> None:
    _write(path, "".join(f"{name} {value}\n" for name, value in properties.items()))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="ascii")


def _fresh_directory(path: Path) -> Path:
    if path.exists():
        shutil.rmtree(path)
    path.mkdir()
    return path


def main() -> int:
    """Run the command line, and return the command's exit status."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--runtime", type=Path, required=True, metavar="PREFIX", help="where HIP is installed"
    )
    parser.add_argument(
        "--gpu", action="append", required=True, metavar="GFX", help="a target; one per GPU"
    )
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="what to run, after --")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="real_hip-") as workdir:
        try:
            variables = environment(options.gpu, runtime=options.runtime, workdir=Path(workdir))
            status = subprocess.call(options.command, env={**os.environ, **variables})
        except (ValueError, OSError, subprocess.CalledProcessError) as error:
            parser.error(str(error))
    return status if status >= 0 else 128 - status  # A signal, as a shell reports it.


if __name__ == "__main__":
    sys.exit(main())
