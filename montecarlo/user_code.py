"""Loading a user's rule or claim, and telling their failures from ours."""

import contextlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from theory.basics import InputError

OURS = str(Path(__file__).parent)


class RuleError(InputError):
    """A user's own code failed; the message holds its traceback."""


def imported(home: str, attribute: str, what: str) -> tuple[Any, bytes]:
    """The named object in a module or file, and the code of the file that it is in."""
    is_file, path = home.endswith(".py"), Path(home).expanduser()
    try:
        code = path.read_bytes() if is_file else b""
        module = _run(path, code) if is_file else resolve_name(f"{home}:")
    except (OSError, ModuleNotFoundError) as error:
        raise InputError(f"cannot load the {what} from {home}: {error}") from None
    except Exception as error:
        raise RuleError(f"{home} failed as it was loaded:\n{their_traceback(error)}") from None
    if not hasattr(module, attribute):
        raise InputError(f"{home} has no {attribute!r}")
    return getattr(module, attribute), code or source_of(module)


def source_of(module: Any) -> bytes:
    try:
        return inspect.getsource(module).encode()
    except (OSError, TypeError):
        return b""


def _run(path: Path, code: bytes) -> Any:
    spec = importlib.util.spec_from_file_location(f"bayesgap_rule_{path.stem}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(code, path, "exec"), vars(module))
    finally:
        del sys.modules[spec.name]  # not importable, so a cluster is sent the code itself
    return module


@contextlib.contextmanager
def blamed(source: str) -> Iterator[None]:
    """Report a failure as that of the code which a user named, if they named any."""
    try:
        yield
    except Exception as error:
        if not source or isinstance(error, InputError):
            raise
        raise RuleError(f"{source} failed:\n{their_traceback(error)}") from None


def their_traceback(error: Exception) -> str:
    """From the first frame that is not ours."""
    frames = traceback.TracebackException.from_exception(error)
    while frames.stack and frames.stack[0].filename.startswith((OURS, contextlib.__file__)):
        del frames.stack[0]
    return "".join(frames.format()).rstrip()
