"""The names of GPU features, as users spell them."""

import difflib
import re

from .. import _core
from .._errors import UsageError


def feature_name(given: object) -> str:
    """The table's name for a feature. Case and punctuation do not matter."""
    names = {_letters(name): name for name in _core.feature_names()}
    if isinstance(given, str) and _letters(given) in names:
        return names[_letters(given)]
    # fp16 is no typo for bf16, which fewer GPUs have.
    word = _letters(str(given))
    close = difflib.get_close_matches(word, [it for it in names if it[0] == word[:1]], n=1)
    hint = f" (did you mean {names[close[0]]}?)" if close else ""
    raise UsageError(f"there is no feature {given!r}{hint}; use {', '.join(names.values())}")


def _letters(name: str) -> str:
    return re.sub(r"[-_. ]", "", name).lower()
