"""Bytes as text, in the encodings that editors and spreadsheets save in."""

import re

lazy import chardet

from theory.basics import InputError

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030")  # the last includes GBK
# Digits would drown the few words that tell one encoding from another. UTF-16 is all one word.
WORDS = re.compile(rb"(?s)\A(?:\xff\xfe|\xfe\xff).*|[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]*")


def decoded(data: bytes) -> tuple[str, str]:
    """The text, and the encoding that gives these bytes back."""
    words = b" ".join(dict.fromkeys([] if data.isascii() else WORDS.findall(data)))
    encoding = chardet.detect(words, include_encodings=ENCODINGS)["encoding"] or "utf-8"
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        raise InputError(
            "is not a text file in UTF-8, UTF-16, cp1252 or GBK; save it as UTF-8"
        ) from None
