"""Passes pip's index settings on to uv, which does not read them itself."""

from __future__ import annotations

import configparser
import os
import sys
from pathlib import Path

_UV_NAMES = {"index-url": "UV_INDEX_URL", "extra-index-url": "UV_EXTRA_INDEX_URL"}
_UV_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", *_UV_NAMES.values())


def for_uv(folder: str | None) -> dict[str, str]:
    """uv's variables for pip's indexes. Empty if the user has given uv indexes of its own."""
    if any(map(os.environ.get, _UV_INDEX_VARIABLES)) or any(map(_names_index, _uv_files(folder))):
        return {}
    settings = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        try:
            settings.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            continue
    variables = {}
    for key, name in _UV_NAMES.items():
        values = [os.environ.get("PIP_" + key.upper().replace("-", "_"))]
        for section in ("install", "global"):
            values += [
                settings.get(section, it, fallback=None) for it in (key, key.replace("-", "_"))
            ]
        if value := next(filter(None, values), None):
            variables[name] = " ".join(value.split())
    if "UV_EXTRA_INDEX_URL" in variables:
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return variables


def _settings_folders() -> list[Path]:
    """The system's folder for settings, then the user's."""
    if sys.platform == "win32":
        return [Path(os.environ.get(name, "")) for name in ("PROGRAMDATA", "APPDATA")]
    return [
        Path("/etc"),
        Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")),
    ]


def _pip_files() -> list[Path]:
    """pip's files. A later one outranks an earlier."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    system, user = _settings_folders()
    legacy = Path(os.path.expanduser("~/pip" if sys.platform == "win32" else "~/.pip"))
    folders = [system, system / "pip", legacy, user / "pip", Path(sys.prefix)]
    return [folder / name for folder in folders] + ([Path(named)] if named else [])


def _uv_files(folder: str | None) -> list[Path]:
    here = Path(folder or ".").absolute()
    projects = [it / name for it in (here, *here.parents) for name in ("uv.toml", "pyproject.toml")]
    return projects + [it / "uv/uv.toml" for it in _settings_folders()]


def _names_index(path: Path) -> bool:
    text = (
        path.read_text(encoding="utf-8", errors="replace")
        if os.access(path, os.R_OK) and path.is_file()
        else ""
    )
    if path.name == "pyproject.toml":
        text = text.partition("[tool.uv")[2]
    return (
        "index-url" in text
        or "default = true" in text
        or (path.name == "uv.toml" and "index" in text)
    )
