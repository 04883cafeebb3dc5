"""Writing where the user keeps things: one run at a time, and never half a file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from theory import InputError


@contextmanager
def held(path: Path, patience: float = 0) -> Iterator[None]:
    """Keep other runs from this file, and clear away what a killed one left beside it."""
    lock = FileLock(_beside(path, "lock"), timeout=patience)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{path} is in use by another run") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        _beside(path, "draft").unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and there the release removes it
            Path(lock.lock_file).unlink()
        lock.release()


def is_read_only(path: Path) -> bool:
    """By its mode too, which says what the owner wants even where they have the power."""
    return path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def contents(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def replace(path: Path, old: bytes, new: bytes) -> None:
    """Atomically, and only if the file still holds what the new bytes were made from."""
    draft = _beside(path, "draft")
    try:
        with draft.open("wb") as file:
            file.write(new)
            file.flush()
            os.fsync(file.fileno())
        if is_read_only(path):
            raise InputError("it is read-only")
        if contents(path) != old:
            raise InputError("another program is writing to it")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _beside(path: Path, kind: str) -> Path:
    return path.with_name(f".{path.name.lstrip('.')}.{kind}")
