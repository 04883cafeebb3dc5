"""The report's folder, in which nothing of the user's is ever overwritten or removed.

A manifest lists the files that the last report wrote, with their digests.
"""

import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from montecarlo.files import held
from theory import InputError

log = logging.getLogger(__name__)
MANIFEST = ".bayesgap-report.json"
PATIENCE = 600  # seconds to wait for another run to finish writing here


def check_folder(folder: Path, names: Iterable[str]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write a report in {folder}: {error.strerror}") from None
    ours = _manifest(folder)
    for name in names:
        path = folder / name
        blocked = path.is_dir() or path.parent.is_file()
        if blocked or (path.exists() and name not in ours):
            raise InputError(
                f"{path} is in the way and is not ours; move it, or use another folder"
            )


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A draft folder, whose files replace the last report's only if the block succeeds."""
    with held(folder / MANIFEST, PATIENCE), _draft_in(folder) as name:
        yield (draft := Path(name))
        old, new = _manifest(folder), _digests(draft)
        check_folder(folder, new)
        listed = dict(new)
        for name in old:
            path = folder / name
            if not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
                continue
            if _digest(path) != old[name] and name in new:
                kept = path.rename(path.with_stem(f"{path.stem}.edited-{_digest(path)[:6]}"))
                log.warning("%s had been edited, and is kept as %s.", path, kept.name)
            elif _digest(path) != old[name]:
                listed[name] = old[name]  # edited, and not in the way yet
            elif name not in new:
                path.unlink()
        (draft / MANIFEST).write_text(json.dumps(listed, indent=0) + "\n")
        for name in (MANIFEST, *new):
            (folder / name).parent.mkdir(exist_ok=True)
            (draft / name).replace(folder / name)


def _draft_in(folder: Path) -> tempfile.TemporaryDirectory[str]:
    for left in folder.glob(".draft-" + "[a-z0-9_]" * 8):  # by a run that was killed
        shutil.rmtree(left, ignore_errors=True)
    return tempfile.TemporaryDirectory(prefix=".draft-", dir=folder)


def _manifest(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def _digests(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): _digest(path) for path in files}


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
