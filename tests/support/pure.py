"""A copy of gpucompat whose extension is missing or damaged."""

import os
import shutil
from pathlib import Path

import gpucompat


def without_extension(folder, *, damaged=False):
    """Makes the copy in `folder`, and returns the variables that make a process import it."""
    package = Path(folder, "gpucompat")
    extension = shutil.ignore_patterns("_core*.so", "_core*.pyd", "__pycache__")
    shutil.copytree(Path(gpucompat.__file__).parent, package, ignore=extension)
    if damaged:
        name = "_core.pyd" if os.name == "nt" else "_core.abi3.so"
        (package / name).write_bytes(b"not a library")
    return {"PYTHONPATH": str(folder)}
