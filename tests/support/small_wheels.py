"""Wheels of a few kilobytes that stand in for torch and NVIDIA's libraries, for the tests of `fix`.

As in the real ones, cuDNN for CUDA 12 and for CUDA 13 write the same file, and `import torch` fails
unless that file is the right one. tests/vendor/sweep_fixes.py uses the real wheels.
"""

import contextlib
import zipfile

from .packages import library, linked, torch_files
from .torch_index import TorchIndex, record_line

V100 = ("--gpu", "V100", "--driver", "535")
BROKEN = ("torch==2.16.0", "bystander")
NEW_TORCH = "import torch, bystander; assert torch.__version__ == '2.14.1+cu126'"
OLD_TORCH = "import torch, bystander; assert torch.__version__ == '2.16.0+cu132'"
CUDNN = "nvidia/cudnn/lib/libcudnn.so.9"

_IMPORT = """import ctypes, os
from .version import __version__, cuda
site = os.path.dirname(os.path.dirname(__file__))
getattr(ctypes.CDLL(os.path.join(site, "{}")), "for_cuda_" + cuda[:2])
"""


def wheel(folder, name, version, files, requires=()):
    stem = f"{name.replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in requires]
    files = {
        **files,
        f"{stem}.dist-info/METADATA": "\n".join([*lines, ""]),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files = {path: it if isinstance(it, bytes) else it.encode() for path, it in files.items()}
    record = [*(record_line(*file) for file in files.items()), f"{stem}.dist-info/RECORD,,", ""]
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as archive:
        for path, contents in {**files, f"{stem}.dist-info/RECORD": "\n".join(record)}.items():
            archive.writestr(path, contents)
    return folder / f"{stem}-py3-none-any.whl"


def _torch(folder, version, build):
    major = build.partition("+cu")[2][:2]
    files = {**torch_files(build), "torch/__init__.py": _IMPORT.format(CUDNN)}
    files[f"torch/only_in_cuda_{major}.py"] = "pass\n"
    cupti = "nvidia-cuda-cupti-cu12" if major == "12" else "nvidia-cuda-cupti"
    return wheel(folder, "torch", version, files, [f"nvidia-cudnn-cu{major}==9.10.0", cupti])


@contextlib.contextmanager
def serving(folder):
    """Yields an index with PyPI's part at `URL/pypi`, and PyTorch's at `URL/cu126`."""
    shared = [
        wheel(folder, "bystander", "1", {"bystander.py": "pass\n"}),
        wheel(folder, "nvidia-cuda-cupti", "13.2", {"nvidia/cu13/lib/libcupti.so.13": library()}),
        wheel(folder, "nvidia-cuda-cupti-cu12", "12.6", {"nvidia/a/libcupti.so.12": library()}),
    ]
    for major, padding in ((12, b""), (13, bytes(8192))):
        contents = linked("libcudnn.so.9", defines=f"for_cuda_{major}", constants=padding)
        files = {CUDNN: contents, "nvidia/__init__.py": ""}
        shared.append(wheel(folder, f"nvidia-cudnn-cu{major}", "9.10.0", files))
    on_pypi = [_torch(folder, "2.16.0", "2.16.0+cu132"), _torch(folder, "2.14.1", "2.14.1+cu130")]
    with TorchIndex(builds=()) as index:
        for path in [*shared, *on_pypi]:
            index.add("pypi", path)
        for path in [*shared, _torch(folder, "2.14.1+cu126", "2.14.1+cu126")]:
            index.add("cu126", path)
        yield index
