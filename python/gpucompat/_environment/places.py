"""Finds the folder of the active environment, of a project's, or of a conda environment."""

from __future__ import annotations

import os
import sys

from .._errors import UsageError
from .layout import lines_of

# The folders in which a project keeps its Python. The second is how ComfyUI spells it.
IN_PROJECT = (".venv", "python_embeded", "python_embedded") if os.name == "nt" else (".venv",)


def active() -> tuple[str | None, str]:
    """The active environment, and the variable that names it."""
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if os.path.isdir(prefix := os.environ.get(variable, "")):
            return os.path.abspath(prefix), variable
    return None, ""


def nearest_project() -> str | None:
    """The first `.venv`, or embedded Python, in the working folder or above it."""
    try:
        folder = os.getcwd()
    except OSError:
        return None
    while True:
        for prefix in (os.path.join(folder, name) for name in IN_PROJECT):
            if os.path.isdir(prefix) and not _could_be_planted(prefix):
                return prefix
        if folder == (folder := os.path.dirname(folder)):
            return None


def _could_be_planted(prefix: str) -> bool:
    """True for another user's entry in a folder that anyone can write to, such as /tmp."""
    if sys.platform == "win32":
        return False
    is_open_to_all = os.stat(os.path.dirname(prefix)).st_mode & 0o002
    return bool(is_open_to_all) and os.lstat(prefix).st_uid not in (0, os.getuid())


def conda_environment(name: str) -> str | None:
    """The prefix that `conda activate NAME` would choose. conda itself is not started."""
    if os.path.basename(name) != name or name in (os.curdir, os.pardir):
        return None
    roots = _conda_roots()
    if name == "base":
        return next(filter(_is_conda, roots), None)
    folders = [
        folder
        for variable in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS")
        for folder in os.environ.get(variable, "").split(os.pathsep)
        if folder
    ]
    folders += [os.path.join(root, "envs") for root in (*roots, os.path.expanduser("~/.conda"))]
    if found := next(filter(_is_conda, (os.path.join(it, name) for it in folders)), None):
        return found
    # conda and mamba list every environment here, wherever .condarc puts it.
    listed = {it for it in _registered() if os.path.basename(it) == name and _is_conda(it)}
    if len(listed) > 1:
        choices = ", ".join(sorted(listed))
        raise UsageError(f"several conda environments are named {name}; give one of {choices}")
    return next(iter(listed), None)


def _conda_roots() -> list[str]:
    """The folders of conda's and mamba's installations, those in use first."""
    program, prefix = os.environ.get("CONDA_EXE", ""), os.environ.get("CONDA_PREFIX", "")
    parent = os.path.dirname(prefix)
    roots = [
        os.path.dirname(os.path.dirname(program)),
        os.environ.get("MAMBA_ROOT_PREFIX", ""),
        os.path.dirname(parent) if os.path.basename(parent) == "envs" else "",
        *(it for it in (prefix, *_registered()) if os.path.isdir(os.path.join(it, "condabin"))),
    ]
    return [root for root in roots if root]


def _registered() -> list[str]:
    return [line.strip() for line in lines_of(os.path.expanduser("~/.conda/environments.txt"))]


def _is_conda(prefix: str) -> bool:
    return os.path.isdir(os.path.join(prefix, "conda-meta"))
