"""Golden cases for damaged installs, old systems, run-time compilers, and what is not judged."""

from support.snapshots import (
    ABSENT,
    diagnose,
    known,
    library,
    nvidia,
    package,
    snapshot,
    symbol_version,
    torch,
)

from .parts import BITSANDBYTES, CODE, H100, RTX_5090, V100, case, extension

REMAINS = {"kind": "remains", "path": "/env/site-packages/~orch", "is_all_that_is_left": False}
CLOSED = {
    "kind": "unreadable_folder",
    "path": "/env/site-packages/torch",
    "why": "Permission denied",
}
OLD_CORE = {"kind": "other_python", "path": "torch/_C.cpython-310.so", "built_for": "3.10"}
CPU_TORCH = torch("2.9.1+cpu")
APPLE = {"maker": "apple", "name": "Apple M2", "integrated": True}
IRIS = {"maker": "intel", "name": "Intel integrated graphics", "integrated": True}
NEWER_JAXLIB = {"kind": "partner", "name": "jaxlib", "specifier": "<=0.9.2", "installed": "0.10.2"}
NO_FILE = {"installation": {"compile_file": ABSENT}}
FLASHINFER = package("flashinfer-python", version="0.7.8")
CUPY_12 = package("cupy-cuda12x", CODE, version="14.2.0", cuda="12.9", **NO_FILE)
CUPY_13 = package("cupy-cuda13x", library("cub.so", "sm_75 sm_90"), version="14.2.0", cuda="13.0")


def damaged(*damage):
    return case(torch(installation={"damage": list(damage)}))


def old_libstdcxx(provider):
    needs = symbol_version("3.4.32", "3.4.29", "GLIBCXX", provider)
    return case(torch(), extension("ext", installation=needs), python={"prefix": "/env"})


def with_tools(*packages, gpu=H100, nvcc=ABSENT, **missing):
    """A case whose environment has every tool that is not named."""
    facts = snapshot(torch("2.8.0+cu128"), *packages, nvidia=nvidia(gpu), nvcc=nvcc)
    found = dict.fromkeys(["c_compiler", "cxx_compiler", "python_headers"], known("/usr"))
    absent = {name: {"state": "absent", "looked_in": places} for name, places in missing.items()}
    facts["software"]["tools"] = {**found, "own_nvcc": ABSENT, **absent}
    return lambda: diagnose(facts)


CASES = {
    "a core module is missing": damaged({"kind": "missing_file", "path": "torch/_C.so"}),
    "no metadata": damaged({"kind": "no_metadata"}),
    "a closed folder": damaged(CLOSED),
    "built for another Python": damaged(OLD_CORE),
    "remains beside a whole package": damaged(REMAINS),
    "only remains": case(
        package("torch", installation={"damage": [{**REMAINS, "is_all_that_is_left": True}]})
    ),
    "jaxlib is newer than JAX": case(
        package("jax", version="0.9.2", installation={"damage": [NEWER_JAXLIB]}),
        package("jaxlib", version="0.10.2"),
        package("jax-cuda12-plugin", CODE, version="0.10.2", cuda="12.9"),
    ),
    "bitsandbytes lacks torch's CUDA": case(
        torch("2.8.0+cu128"), {**BITSANDBYTES, "version": "0.45.0"}
    ),
    "old glibc": case(torch(installation=symbol_version("2.28", "2.17"))),
    "old libstdc++ of the system": old_libstdcxx("/lib/libstdc++.so.6"),
    "old libstdc++ of conda": old_libstdcxx("/env/lib/libstdc++.so.6"),
    "CuPy without headers": case(CUPY_12),
    "CuPy from conda without headers": case({**CUPY_12, "installer": "conda"}),
    "CuPy cannot compile for a dropped GPU": case(CUPY_13, nvidia=nvidia(V100)),
    "JAX without libdevice": case(
        package("jax", version="0.10.2"),
        package("jaxlib", version="0.10.2"),
        package("jax-cuda12-plugin", CODE, version="0.10.2", cuda="12.9", **NO_FILE),
    ),
    "Triton without a C compiler": with_tools(package("triton"), c_compiler=["CC", "PATH"]),
    "vLLM without Python.h": with_tools(extension("vllm"), python_headers=["/usr/include"]),
    "FlashInfer beside vLLM, without nvcc": with_tools(extension("vllm"), FLASHINFER),
    "FlashInfer with an old nvcc": with_tools(FLASHINFER, gpu=RTX_5090, nvcc=known("12.4")),
    "a known bad pair": case(
        torch("2.8.0+cu128"),
        extension("xformers", "sm_90 sm_120", version="0.0.32.post2"),
        nvidia=nvidia(RTX_5090),
    ),
    "a build for Intel GPUs": case(torch("2.9.1+xpu", accelerator="xpu")),
    "an Intel GPU is named": case(torch(), what_if=["Arc A770"]),
    "an Intel GPU is named too": case(torch(), what_if=["H100", "Arc A770"]),
    "Apple silicon": case(CPU_TORCH, nvidia=None, os="macos", other_gpus=[APPLE]),
    "Intel's integrated graphics": case(CPU_TORCH, nvidia=None, other_gpus=[IRIS]),
    "Kaggle without a GPU": case(torch(), nvidia=None, settings=["container", "kaggle"]),
    "a named GPU that no package is for": case(torch(), what_if=["H100", "MI300X"]),
}
