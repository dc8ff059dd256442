"""The public function `define`, which looks up a term and returns a `Definition`."""

import json
from dataclasses import dataclass
from typing import Literal

from .. import _core, _engine
from .._errors import UsageError
from .._record import Record

__all__ = ["Definition", "define"]

_MAX_TERM_LENGTH = 100
# Shorter than the default timeout, because a definition is useful without this machine's values.
_DRIVER_TIMEOUT = 10.0


@dataclass(frozen=True)
class Definition(Record):
    """What a term means. `here` is the term's value on this machine, if any."""

    schema: int
    term: str
    kind: Literal["term", "finding", "error"]
    aliases: list[str]
    text: str
    here: str | None
    see_also: list[str]

    def to_text(self, *, colour: bool = False) -> str:
        """The definition as ``gpucompat define`` prints it."""
        return _core.definition_text(json.dumps(self.to_dict()), colour)

    def __repr__(self) -> str:
        # `define` is mostly called at an interactive prompt, which prints the repr.
        return self.to_text()


def define(term: str | int) -> Definition:
    """Explains a term ("PTX"), a finding's code, or an error's number or name.

    An unknown term raises `UsageError`, which suggests the nearest known ones.
    """
    return look_up(term, search=False)


def look_up(term: str | int, *, search: bool) -> Definition:
    """Does the work of `define`. `search` is that of `_engine.environment_and_snapshot`."""
    if not isinstance(term, str | int):
        raise UsageError(f"term must be a string or an error number, not {type(term).__name__}")
    asked = str(term)[:_MAX_TERM_LENGTH].encode(errors="replace").decode()
    found = _core.define(
        asked, lambda: _engine.environment_and_snapshot(search=search, timeout=_DRIVER_TIMEOUT)[1]
    )
    if found is None:
        raise UsageError(f"{asked!r} is not in the glossary; {_suggestion(asked)}")
    return Definition.from_dict(json.loads(found))


def _suggestion(asked: str) -> str:
    import difflib

    names = {name.lower(): name for name in _core.glossary_names() if not name.isdigit()}
    close = difflib.get_close_matches(asked.lower(), names, cutoff=0.65)
    close += [name for name in names if len(asked) > 2 and asked.lower() in name]
    best = [names[name] for name in dict.fromkeys(close)][:3]
    return (
        f"did you mean {' or '.join(best)}?" if best else "start from CUDA, layers or compatibility"
    )
