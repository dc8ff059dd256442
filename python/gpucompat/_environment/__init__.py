"""Describes a Python environment: its version, its prefix and where it looks for packages.

`describe` reads these from this process, or from the environment that the user named. `others`
gives the environments that the command turns to when its own has no GPU package. The engine reads
the packages themselves.

`places` finds an environment's folder, `layout` reads one as data, and `interpreter` asks its
Python. Every command imports this package, so it avoids slow imports.
"""

from __future__ import annotations

import os
import sys

from .._errors import UsageError
from . import layout, places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WATCHED_FRAMEWORKS = ("torch", "torchvision", "torchaudio")
_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}


def in_notebook() -> bool:
    """Whether this is a Jupyter, Colab or VS Code kernel. IPython is never imported to find out."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython is not None and hasattr(get_ipython(), "kernel")


def describe(python: str | os.PathLike[str] | None) -> dict[str, Any]:
    """Returns the fields of the engine's `Environment` for `python`, by default this process."""
    if python is not None:
        return _description(_named(os.fspath(python)), "python")
    executable = "" if getattr(sys, "frozen", False) else sys.executable
    own = layout.Layout(executable, sys.version_info[:3], sys.prefix, sys.path)
    return {
        **_description(own, "own"),
        "own_process": True,
        "notebook": in_notebook(),
        "loaded": _loaded_versions(),
        "imported": _imported_names(),
    }


def others() -> list[tuple[str, str]]:
    """The prefix and `chosen_by` of the active environment, then of the project's.

    This process's own environment is left out.
    """
    found = {os.path.realpath(sys.prefix): ("", "")}
    for prefix, chosen_by in (places.active(), (places.nearest_project(), "project")):
        if prefix:
            found.setdefault(os.path.realpath(prefix), (prefix, chosen_by))
    return list(found.values())[1:]


def is_active() -> bool:
    """Whether this process's own environment is the active one."""
    prefix, _ = places.active()
    return prefix is not None and os.path.realpath(prefix) == os.path.realpath(sys.prefix)


def describe_files(prefix: str, chosen_by: str) -> dict[str, Any] | None:
    """Like `describe`, but runs nothing. Returns None if `prefix` is not an environment."""
    found = layout.read(prefix)
    return None if found is None else _description(found, chosen_by)


def to_json(value: object) -> str:
    """Encodes the result of `describe`, without the slow import of `json` (and with it `re`)."""
    if isinstance(value, str):
        return f'"{value.translate(_JSON_ESCAPES)}"'
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{to_json(k)}:{to_json(v)}" for k, v in value.items()) + "}"
    return "null" if value is None else str(value).lower()


def _named(given: str) -> layout.Layout:
    """Takes an interpreter, an environment's or project's folder, or a conda environment's name."""
    from . import interpreter

    if not given:
        raise UsageError("the path of the Python to judge is empty")
    given = os.path.expanduser(given)
    # A conda environment may share its name with a program on PATH, such as `test` or `ray`.
    is_program_first = os.path.exists(given) or given.startswith(("python", "pypy"))
    if is_program_first and (executable := interpreter.find(given)):
        return interpreter.ask(executable)
    for below in (*places.IN_PROJECT, ".pixi/envs/default"):
        if project := layout.read(os.path.abspath(os.path.join(given, below))):
            return project
    if executable := interpreter.find(places.conda_environment(given) or given):
        return interpreter.ask(executable)
    raise UsageError(
        f"{given} is not a Python interpreter, an environment that contains one, "
        "a project with a .venv, or a conda environment's name"
    )


def _description(found: layout.Layout, chosen_by: str) -> dict[str, Any]:
    # Commands must not name the overlay of `uv run --with`, which is deleted when the run ends.
    prefix = layout.extended(found.prefix) or found.prefix
    executable = found.executable if prefix == found.prefix else layout.python_in(prefix)
    return {
        "executable": _as_text(executable) if executable else None,
        "version": ".".join(map(str, found.version)) or None,
        "prefix": _as_text(prefix),
        "named": {"path": _as_text(prefix), "chosen_by": chosen_by},
        "search_paths": _existing_folders(found.paths),
        "loose_paths": _existing_folders(layout.pythonpath()),
    }


def _existing_folders(paths: list[str]) -> list[str]:
    existing = (path for path in paths if isinstance(path, str) and os.path.isdir(path or "."))
    return list(dict.fromkeys(_as_text(os.path.realpath(path)) for path in existing if path))


def _as_text(path: str) -> str:
    """Replaces a path's non-Unicode bytes, which JSON cannot hold."""
    return path.encode("utf-8", "replace").decode()


def _loaded_versions() -> dict[str, str]:
    """The versions of the frameworks that this process has already imported."""
    # Read __dict__, because attribute access would make a lazy module import itself.
    modules = {name: getattr(sys.modules.get(name), "__dict__", {}) for name in _WATCHED_FRAMEWORKS}
    versions = {name: module.get("__version__") for name, module in modules.items()}
    return {name: str(version) for name, version in versions.items() if isinstance(version, str)}


def _imported_names() -> list[str]:
    # Copy the keys, because another thread may be importing.
    names = {name.partition(".")[0] for name in list(sys.modules) if isinstance(name, str)}
    return sorted(filter(str.isidentifier, names))
