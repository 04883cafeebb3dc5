"""Names with settings, as problems and rules are written: `gaussians:d=8,shift=2`."""

from collections.abc import Mapping
from typing import Any

from theory.basics import InputError


def parsed(listed: str) -> dict[str, str]:
    """The text of each value in `key=value,key=value`."""
    settings: dict[str, str] = {}
    for setting in filter(str.strip, listed.split(",")):
        key, equals, text = map(str.strip, setting.partition("="))
        if not equals:
            raise InputError(f"a setting is written key=value, not {setting!r}")
        if key in settings:
            raise InputError(f"the key {key!r} is repeated")
        settings[key] = text
    return settings


def written(settings: Mapping[str, Any], between: str = ",") -> str:
    return between.join(f"{key}={value}" for key, value in settings.items())


def check_keys(name: str, settings: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    if unknown := settings.keys() - known.keys():
        takes = ", ".join(known) or "no settings"
        raise InputError(f"unknown key {min(unknown)!r}: {name} takes {takes}")
