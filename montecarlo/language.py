"""The report's language. English is written in the code; a catalogue holds each other one."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import resources
from typing import Any

from theory import InputError

LANGUAGES = ("en", "zh")
current = ContextVar("language", default="en")


@contextmanager
def speaking(language: str) -> Iterator[None]:
    if language not in LANGUAGES:
        raise InputError(f"unknown language {language!r}: use {' or '.join(LANGUAGES)}")
    token = current.set(language)
    try:
        yield
    finally:
        current.reset(token)


@cache
def catalogue(language: str) -> dict[str, Any]:
    return {"phrases": {}, "claims": {}} if language == "en" else _text(f"{language}.toml")


@cache
def lessons(language: str) -> dict[str, Any]:
    """What the report teaches: each section's argument, why each claim is true, and its terms."""
    return _text(f"lessons.{language}.toml")


def _text(name: str) -> dict[str, Any]:
    return tomllib.loads(resources.files("montecarlo").joinpath("text", name).read_text("utf-8"))


def tr(phrase: str, /, **values: Any) -> str:
    """The phrase in the current language, with its {fields} filled."""
    text = catalogue(current.get())["phrases"].get(phrase, phrase)
    return text.format(**values) if values else text


def power(n: float) -> str:
    """A count as people write it: 300, 10¹², or 3×10⁴⁰."""
    exponent = len(str(int(n))) - 1
    if exponent < 15 and (n != 10**exponent or exponent < 3):
        return f"{int(n):,}"
    digits, _, tens = f"{n:.14e}".partition("e+")  # past 10¹⁵ a float is only nearly round
    factor = digits.rstrip("0").rstrip(".")
    raised = str(int(tens)).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return ("" if factor == "1" else f"{factor}×") + "10" + raised
