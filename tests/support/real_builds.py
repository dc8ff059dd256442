"""Real builds of a torch extension, with real toolkits and compilers."""

import os
import shutil
import subprocess
from pathlib import Path

from .command import environment, gpucompat_json
from .packages import write_files
from .provision import provide

_SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

sources = ["kernel.cu", "module.cpp"]
modules = [CUDAExtension("doubling", sources, extra_compile_args={"cxx": ["-O0", "-g0"]})]
setup(name="doubling", ext_modules=modules, cmdclass={"build_ext": BuildExtension})
"""
_KERNEL = """\
#include <ATen/core/TensorBase.h>
#include <c10/cuda/CUDAStream.h>

__global__ void double_each(float* values) { values[threadIdx.x] *= 2; }

void launch(const at::TensorBase& values) {
  auto stream = c10::cuda::getCurrentCUDAStream();
  double_each<<<1, values.numel(), 0, stream>>>(values.data_ptr<float>());
}
"""
_MODULE = """\
#include <torch/extension.h>
#ifdef WITH_MATH_LIBRARIES
#include <ATen/cuda/CUDAContext.h>
#endif

void launch(const at::TensorBase& values);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("address", [] { return reinterpret_cast<std::size_t>(&launch); });
}
"""


def write_extension(folder, *, with_math_libraries=True):
    module = ("#define WITH_MATH_LIBRARIES\n" if with_math_libraries else "") + _MODULE
    write_files(folder, {"kernel.cu": _KERNEL, "module.cpp": module, "setup.py": _SETUP})


def toolchain(cuda, gcc):
    """The variables that choose these. `gcc` may be "system"."""
    folder = Path(shutil.which("gcc")).parent if gcc == "system" else provide(f"gcc-{gcc}") / "bin"
    return {"CUDA_HOME": provide(f"nvcc-{cuda}"), "CC": folder / "gcc", "CXX": folder / "g++"}


def ask(python, variables, folder, *arguments):
    """Runs can-build for an A100, with `folder` as the home in which it finds other compilers."""
    options = ["--python", python, "--gpu", "A100", "--driver", "620", *arguments]
    return gpucompat_json("can-build", *options, env={**variables, "HOME": folder}, cwd=folder)


def build_unaided(python, variables, folder):
    """Has torch's own builder build the extension, with no advice from gpucompat."""
    write_extension(folder, with_math_libraries=False)
    variables = {
        **variables,
        "TORCH_CUDA_ARCH_LIST": "8.0",
        "PYTHONPATH": next(provide("setuptools").glob("lib/*/site-packages")),
        # Activating the toolkit's conda environment would add this folder.
        "CPATH": variables["CUDA_HOME"] / "targets/x86_64-linux/include",
    }
    command = [python, "setup.py", "-q", "build_ext"]
    return subprocess.run(
        command, cwd=folder, env=environment(variables), capture_output=True, text=True
    )


def run_in_shell(command, python, folder, variables=None):
    """Runs a printed command as a user would, with the environment active."""
    path = os.pathsep.join([str(python.parent), os.environ["PATH"]])
    result = subprocess.run(
        ["sh", "-c", command],
        cwd=folder,
        env=environment({**(variables or {}), "PATH": path}),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check(torch, cuda, gcc, folder):
    """Asserts that the verdict agrees with the real build. Returns the errors' messages."""
    python, variables = provide(f"torch-{torch}") / "bin" / "python", toolchain(cuda, gcc)
    report = ask(python, variables, folder)
    real = build_unaided(python, variables, folder)
    errors = [it["message"] for it in report["findings"] if it["severity"] == "error"]
    assert report["verdict"] == ("fails" if real.returncode else "runs"), (errors, real.stderr)
    return errors
