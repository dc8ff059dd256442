"""Converts the arguments that the public functions share."""

from collections.abc import Iterable

from .. import _engine
from .._errors import UsageError


def driver_text(driver: object) -> str | None:
    if isinstance(driver, Iterable) and not isinstance(driver, str | bytes):
        return _engine.joined_drivers(string_list("driver", driver))
    return None if driver is None else str(driver)


def string_list(name: str, value: object) -> list[str]:
    """Converts the argument `name`, which is None, one value or an iterable, to a list."""
    if value is None:
        return []
    items = (
        list(value)
        if isinstance(value, Iterable) and not isinstance(value, str | bytes)
        else [value]
    )
    if not all(isinstance(item, str | int | float) for item in items):
        raise UsageError(f"{name} must be a string or a list of strings, not {value!r}")
    return [str(item) for item in items]
