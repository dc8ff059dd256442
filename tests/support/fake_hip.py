"""A fake HIP runtime that only lists devices. real_hip.py runs AMD's real runtime."""

import shutil

from . import fake_build

_NAMES = {
    "gfx90a": "AMD Instinct MI250X",
    "gfx942": "AMD Instinct MI300X",
    "gfx1030": "AMD Radeon RX 6800 XT",
    "gfx1100": "AMD Radeon RX 7900 XTX",
    "gfx1201": "AMD Radeon RX 9070 XT",
}
_INTEGRATED = ("gfx90c", "gfx1035", "gfx1036", "gfx1103", "gfx1150", "gfx1151")


def fake_hip(gpus=("gfx1100",), *, version="6.4.43482", init=0, headers=None):
    """Returns the environment variables under which a process finds this runtime.

    A GPU is a target such as "gfx90a:sramecc+:xnack-". `init` is as for `fake_nvidia`. HIP 5 has
    only the legacy properties function. `headers` is a folder with AMD's real headers.
    HIP_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES are honoured.
    """
    major, minor, build = map(int, version.split("."))
    rows = [(arch, arch.partition(":")[0]) for arch in gpus]
    return {
        **_place(major, headers),
        "FAKE_HIP_VERSION": str(major * 10**7 + minor * 10**5 + build),
        "FAKE_HIP_INIT": str(init),
        "FAKE_HIP_GPUS": fake_build.gpu_list(
            (_NAMES.get(chip, "AMD Radeon Graphics"), arch, 24560, False, chip in _INTEGRATED)
            for arch, chip in rows
        ),
    }


def _flags(major):
    return ["-DBEFORE_HIP_6", "-Wno-unused"] if major < 6 else []


def dll(major):
    name = "amdhip64.dll" if major < 6 else f"amdhip64_{major}.dll"
    return fake_build.dll(name, "hip.c", *_flags(major))


def _place(major, headers):
    """The variable that leads a process to the library."""

    def fill(sdk):
        shutil.copytree(dll(major).parent, sdk / "bin")

    if fake_build.WINDOWS:
        return {"HIP_PATH": str(fake_build.folder(f"hip-sdk-{major}", fill))}
    flags = _flags(major)
    if headers:
        flags += ["-DREAL_HEADER", "-D__HIP_PLATFORM_AMD__", "-isystem", str(headers)]
    library = fake_build.library(f"libamdhip64.so.{major}", "hip.c", *flags)
    return {"LD_LIBRARY_PATH": fake_build.library_path(library.parent)}
