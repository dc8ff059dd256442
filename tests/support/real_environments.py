"""Real environments, healthy and broken, each with a program that shows whether it works.

CI runs those marked `in_ci`; tests/vendor/sweep_environments.py runs all. None needs a GPU.
"""

# ruff: noqa: E501

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass

from . import command
from .provision import copy_of, provide

LOADER_CODES = {
    *("missing-library", "library-conflict", "extension-mismatch", "conflicting-packages"),
    *("cannot-compile", "damaged-install", "system-too-old"),
}

TORCH = "import torch; torch.backends.cudnn.version()"
VISION = "import torchvision; torchvision.extension._assert_has_ops()"
# A library is opened as the package opens it, through the loader, with no GPU behind it.
_OPEN = "import ctypes, glob, site; site, = site.getsitepackages(); "
CTRANSLATE2 = f"{_OPEN}import ctranslate2; ctypes.CDLL('libcublas.so.12')"
ONNX = (
    f"{_OPEN}capi = site + '/onnxruntime/capi/libonnxruntime_providers_'; "
    "import os; "
    # Its constructors need a session, so the system's loader only lists what it would load.
    "import subprocess; maps = {l.split()[-1] for l in open('/proc/self/maps') if '/nvidia/' in l}; "
    "env = {**os.environ, 'LD_PRELOAD': ':'.join(maps)}; "
    "listed = subprocess.run(['ldd', capi + 'cuda.so'], env=env, capture_output=True, text=True); "
    "assert listed.stdout and 'not found' not in listed.stdout, listed.stdout"
)
JAX = (
    "import jax_plugins.xla_cuda12 as plugin; plugin._load_nvidia_libraries(); "
    "from jax_cuda12_plugin import _versions as v; "
    "v.cufft_get_version(), v.cublas_get_version(), v.cusparse_get_version(); "
    "assert v.cudnn_get_version() >= v.cudnn_build_version()"
)
# The function that TensorFlow calls before it registers a GPU. absl's OK status is 1.
TENSORFLOW = (
    f"{_OPEN}library = ctypes.CDLL(site + '/tensorflow/libtensorflow_framework.so.2'); "
    "status = ctypes.c_uint64(); "
    "library._ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv(ctypes.byref(status)); "
    "assert status.value == 1"
)
VLLM = "import torch, vllm._C_stable_libtorch, vllm._moe_C_stable_libtorch"
CUPY = "import cupy; from cupy_backends.cuda.libs import nvrtc; nvrtc.getVersion()"
# CuPy puts these headers before every kernel.
CUPY_COMPILES = (
    "from cupy._core import core; from cupy.cuda import compiler; "
    "options = core.assemble_cupy_compiler_options(()); "
    "compiler._NVRTCProgram('#include <cuda_fp16.h>').compile(options)"
)
LIBDEVICE = (
    "from jax._src.lib import cuda_path; open(f'{cuda_path}/nvvm/libdevice/libdevice.10.bc')"
)
BITSANDBYTES = (
    f"{_OPEN}import torch; ctypes.CDLL(site + '/bitsandbytes/libbitsandbytes_cuda132.so')"
)

OLD_JITLINK = "nvidia-nvjitlink-cu12==12.1.105"
OLD_CUDNN = "nvidia-cudnn-cu12==9.1.0.70"
OLD_NCCL = "nvidia-nccl-cu12==2.21.5"


@dataclass
class Case:
    name: str
    recipe: str
    program: str
    fault: str | None = None
    words: str = ""  # must appear in both our finding and the real failure
    install: str = ""  # installed with --no-deps
    remove: str = ""
    beside: str = ""  # a wheel outside the environment, whose libraries `variable` names
    variable: str = "LD_LIBRARY_PATH"
    package: str | None = None
    in_ci: bool = False
    hosted: bool = False  # run with the variables of a hosted notebook


MORE = "torch-2.16-and-more"
CONFLICT, MISSING, MISMATCH = "library-conflict", "missing-library", "extension-mismatch"
# fmt: off
CASES = [
    Case("torch-2.5", "torch-2.5", f"{TORCH}; {VISION}", in_ci=True),
    Case("torch-2.16", "torch-2.16", TORCH),
    Case("torch-2.8", "torch-2.8", TORCH),
    Case("torch-2.8-old-jitlink-on-path", "torch-2.8", TORCH, beside=OLD_JITLINK),
    Case("torch-2.16-nccl-elsewhere", "torch-2.16", TORCH, remove="nvidia-nccl-cu13", beside="nvidia-nccl-cu13==2.32.3", variable="PYTHONPATH"),
    Case("colab", "colab", f"{TORCH}; {VISION}", hosted=True),
    Case("torch-2.16-old-jitlink-on-path", "torch-2.16", TORCH, beside=OLD_JITLINK, in_ci=True),
    Case("torch-2.16-old-nccl-on-path", "torch-2.16", TORCH, beside=OLD_NCCL),
    Case("torch-2.5-new-jitlink-on-path", "torch-2.5", TORCH, beside="nvidia-nvjitlink-cu12==12.9.86"),
    Case("torch-2.5-new-cudnn-on-path", "torch-2.5", TORCH, beside="nvidia-cudnn-cu12==9.29.0.40"),
    Case("torch-2.5-new-nccl", "torch-2.5", TORCH, install="nvidia-nccl-cu12==2.32.7"),
    Case("torch-2.5-without-nvtx", "torch-2.5", TORCH, remove="nvidia-nvtx-cu12"),
    Case("torchvision-0.29", "torch-2.16", VISION, install="torchvision==0.29.2 numpy pillow", in_ci=True),
    Case("torchaudio-2.11", MORE, "import torchaudio", package="torchaudio"),
    Case("bitsandbytes", MORE, BITSANDBYTES, package="bitsandbytes"),
    Case("cupy", MORE, CUPY, install="nvidia-curand==10.4.5.76", package="cupy-cuda13x"),
    Case("onnxruntime-preloaded", MORE, f"import onnxruntime; onnxruntime.preload_dlls(); {ONNX}", install="nvidia-curand==10.4.5.76", package="onnxruntime-gpu"),
    Case("ctranslate2-after-torch-2.5", "torch-2.5", f"import torch; {CTRANSLATE2}", install="ctranslate2==4.9.4 pyyaml"),
    Case("ctranslate2-with-path", "ctranslate2", CTRANSLATE2, beside="nvidia-cublas-cu12==12.4.5.8"),
    Case("jax", "jax-cuda12", JAX),
    Case("jax-old-nccl-on-path", "jax-cuda12", JAX, beside=OLD_NCCL),
    Case("tensorflow", "tensorflow", TENSORFLOW),
    Case("vllm", "vllm", VLLM),
    Case("conda-torch", "conda-torch", TORCH),
    Case("conda-torch-old-jitlink-on-path", "conda-torch", TORCH, beside=OLD_JITLINK),

    Case("torch-2.5-old-jitlink-on-path", "torch-2.5", TORCH, CONFLICT, "__nvJitLinkComplete_12_4", beside=OLD_JITLINK, in_ci=True),
    Case("torch-2.8-nccl-elsewhere", "torch-2.8", TORCH, MISSING, "libnccl.so.2", remove="nvidia-nccl-cu12", beside="nvidia-nccl-cu12==2.27.3", variable="PYTHONPATH"),
    Case("torch-2.5-old-jitlink", "torch-2.5", TORCH, CONFLICT, "__nvJitLinkComplete_12_4", install=OLD_JITLINK),
    Case("torch-2.16-old-nccl-preloaded", "torch-2.16", TORCH, CONFLICT, "nccl", beside=OLD_NCCL, variable="LD_PRELOAD"),
    Case("torch-2.16-overwritten-nccl", "torch-2.16", TORCH, CONFLICT, "nccl", install=OLD_NCCL),
    Case("torch-2.16-old-cudnn", "torch-2.16", TORCH, CONFLICT, "cuDNN", install="nvidia-cudnn-cu13==9.24.0.43"),
    Case("torch-2.5-old-cudnn-on-path", "torch-2.5", TORCH, CONFLICT, "cuDNN", beside="nvidia-cudnn-cu12==9.0.0.312"),
    Case("torch-2.16-without-cudnn", "torch-2.16", TORCH, MISSING, "libcudnn.so.9", remove="nvidia-cudnn-cu13", in_ci=True),
    Case("torch-2.16-without-cufft", "torch-2.16", TORCH, MISSING, "libcufft.so.12", remove="nvidia-cufft"),
    Case("torch-2.5-without-cusparse", "torch-2.5", TORCH, MISSING, "libcusparse.so.12", remove="nvidia-cusparse-cu12"),
    Case("older-torchvision", "torch-2.16", VISION, MISMATCH, install="torchvision==0.20.1 numpy pillow", in_ci=True),
    Case("newer-torchvision", "torch-2.5", VISION, MISMATCH, install="torchvision==0.29.2"),
    Case("newer-torchvision-same-cuda", "torch-2.5", VISION, MISMATCH, install="torchvision==0.23.0"),
    Case("next-torchvision", "torch-2.5", VISION, MISMATCH, install="torchvision==0.21.0"),
    Case("newer-torchaudio", "torch-2.5", "import torchaudio", MISMATCH, install="torchaudio==2.8.0"),
    Case("xformers-for-another-torch", "torch-2.5", "import xformers._cpp_lib as x; assert not x._cpp_library_load_exception", MISMATCH, install="xformers==0.0.31"),
    Case("ctranslate2-beside-cuda-13", "torch-2.16", f"import torch; {CTRANSLATE2}", MISSING, "libcublas.so.12", install="ctranslate2==4.9.4 numpy pyyaml", in_ci=True),
    Case("ctranslate2-out-of-sight", "ctranslate2", CTRANSLATE2, MISSING, "libcublas.so.12", install="nvidia-cublas-cu12==12.4.5.8"),
    Case("onnxruntime-without-curand", MORE, f"import onnxruntime; onnxruntime.preload_dlls(); {ONNX}", MISSING, "libcurand.so.10", package="onnxruntime-gpu"),
    Case("onnxruntime-overwritten", MORE, "import onnxruntime as o; assert 'CUDAExecutionProvider' in o.get_available_providers()", "conflicting-packages", install="onnxruntime==1.32.0 nvidia-curand==10.4.5.76"),
    Case("cupy-without-nvrtc", "ctranslate2", CUPY, MISSING, "nvrtc", install="cupy-cuda13x==14.2.0 cuda-pathfinder nvidia-cuda-runtime==13.2.*", package="cupy-cuda13x"),
    Case("cupy-13-ignores-the-wheels", "torch-2.5", CUPY, MISSING, "libnvrtc.so.12", install="cupy-cuda12x==13.3.0 fastrlock"),
    Case("cupy-without-headers", "ctranslate2", CUPY_COMPILES, "cannot-compile", "CUDA headers", install="cupy-cuda13x==14.2.0 cuda-pathfinder nvidia-cuda-nvrtc==13.2.*", package="cupy-cuda13x"),
    Case("jax-without-libdevice", "jax-cuda12", LIBDEVICE, "cannot-compile", "libdevice.10.bc", remove="nvidia-cuda-nvcc-cu12"),
    Case("jax-old-jitlink-on-path", "jax-cuda12", JAX, CONFLICT, beside=OLD_JITLINK),
    Case("jax-old-cudnn", "jax-cuda12", JAX, CONFLICT, install=OLD_CUDNN),
    Case("tensorflow-without-cusolver", "tensorflow", TENSORFLOW, MISSING, remove="nvidia-cusolver-cu12"),
    Case("tensorflow-old-jitlink-on-path", "tensorflow", TENSORFLOW, CONFLICT, beside=OLD_JITLINK),
]
# fmt: on


def _uv(verb, python, *arguments):
    subprocess.run(["uv", "pip", verb, "-q", "--python", python, *arguments], check=True)


def _make(case, folder):
    """Returns the interpreter, and the variables to run it with."""
    prefix = provide(case.recipe)
    is_venv = (prefix / "pyvenv.cfg").exists()
    python = copy_of(case.recipe, folder / "env") if is_venv else prefix / "bin" / "python"
    if case.remove:
        _uv("uninstall", python, *case.remove.split())
    if case.install:
        _uv("install", python, "--no-deps", *case.install.split())
    # The toolkit's stub stands in for the driver, which vLLM and ONNX Runtime link to.
    (folder / "driver").mkdir()
    stub = next(provide("cuda-12.2").glob("**/stubs/libcuda.so"))
    (folder / "driver" / "libcuda.so.1").symlink_to(stub)
    variables = {
        "LD_LIBRARY_PATH": str(folder / "driver"),
        # Cases of one recipe share a path, and so the compiled modules.
        "PYTHONPYCACHEPREFIX": str(folder.parent / "compiled"),
        "PYTHONDONTWRITEBYTECODE": "",
        # Each fix that reinstalls would leave another gigabyte in uv's cache.
        "UV_NO_CACHE": "1",
    }
    if case.hosted:
        variables["COLAB_RELEASE_TAG"] = "release"
    if case.beside:
        _uv("install", python, "--no-deps", "--target", folder / "beside", case.beside)
        library = min(folder.glob("beside/nvidia/*/lib/*.so.*"))
        if case.variable == "LD_PRELOAD":
            variables["LD_PRELOAD"] = str(library)
        elif case.variable == "PYTHONPATH":
            variables["PYTHONPATH"] = str(folder / "beside")
        else:
            variables["LD_LIBRARY_PATH"] += f":{library.parent}"
    return python, variables


def _alarms(case, python, variables, fix="true"):
    """Runs `fix` in a shell, then returns our errors and warnings and the real outcome."""
    asked = ["--package", case.package] if case.package else []
    # An A100 whose driver suits both versions of CUDA, so that only the libraries can fail.
    explain = ["--python", python, "--gpu", "A100", "--driver", "620", "--json", *asked]

    def after_fix(*words):
        script = f'{fix} >&2 && exec "$@"'
        options = {"capture_output": True, "text": True, "env": command.environment(variables)}
        return subprocess.run(["sh", "-c", script, "sh", *words], **options)

    ours = after_fix(sys.executable, "-m", "gpucompat", *explain)
    assert ours.stdout, ours.stderr
    findings = json.loads(ours.stdout)["findings"]
    alarms = [f for f in findings if f["code"] in LOADER_CODES and f["severity"] != "info"]
    # Whether vLLM's FlashInfer finds a toolkit depends on the machine, and no import shows it.
    alarms = [f for f in alarms if f["package"] != "flashinfer-python"]
    return alarms, after_fix(python, "-c", case.program)


def check(case, scratch):
    """Checks that the prediction matches the real outcome, before and after the printed fix."""
    folder = scratch / case.recipe
    folder.mkdir()
    try:
        _compare(case, *_make(case, folder))
    finally:
        shutil.rmtree(folder)


def _compare(case, python, variables):
    alarms, real = _alarms(case, python, variables)
    if not case.fault:
        assert real.returncode == 0, real.stderr
        assert alarms == []
        return
    assert real.returncode != 0
    errors = [finding for finding in alarms if finding["severity"] == "error"]
    assert [finding["code"] for finding in errors] == [case.fault], alarms
    assert case.words in " ".join([errors[0]["message"], *errors[0]["evidence"]])
    assert case.words in real.stderr
    fix = errors[0]["fixes"][0]["command"]
    alarms, real = _alarms(case, python, variables, fix)
    assert real.returncode == 0, (fix, real.stderr)
    assert [finding for finding in alarms if finding["severity"] == "error"] == []
