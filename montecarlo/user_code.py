"""Loading a user's rule or claim, and telling their failures from ours."""

import contextlib
import hashlib
import importlib.util
import inspect
import pickle
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from types import LazyImportType, ModuleType
from typing import Any

lazy import cloudpickle

from theory import InputError

OURS = str(Path(__file__).parent)
_files: dict[str, ModuleType] = {}  # those run from a path


class RuleError(InputError):
    """A user's own code failed; the message holds its traceback."""


def imported(home: str, attribute: str, what: str) -> Any:
    """The named object in a module or file."""
    is_file, path = home.endswith(".py"), Path(home).expanduser()
    # As `python -m` or a script would, so that the user's own modules are found.
    if (folder := str(path.resolve().parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        module = _run(path.resolve()) if is_file else resolve_name(f"{home}:")
    except (OSError, ModuleNotFoundError) as error:
        raise InputError(f"cannot load the {what} from {home}: {error}") from None
    except (Exception, SystemExit) as error:
        raise RuleError(f"{home} failed as it was loaded:\n{their_traceback(error)}") from None
    if not hasattr(module, attribute):
        raise InputError(f"{home} has no {attribute!r}")
    return getattr(module, attribute)


def source_of(module: Any) -> bytes:
    try:
        return inspect.getsource(module).encode()
    except OSError, TypeError:
        return b""


def _run(path: Path) -> ModuleType:
    """As importing it would, but from the source as it is now. It keeps its own name if that is
    free, since numba's cache imports a function's module by name."""
    code, name = path.read_bytes(), path.stem
    if not name.isidentifier() or (name not in _files and _is_another(name, path)):
        name = "bayesgap_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    module = ModuleType(name)
    module.__file__ = str(path)
    if name in _files or name not in sys.modules:  # a copy that the user imported stays theirs
        sys.modules[name] = _files[name] = module
    exec(compile(code, path, "exec"), vars(module))
    return module


def _is_another(name: str, path: Path) -> bool:
    if name in sys.modules:
        return Path(getattr(sys.modules[name], "__file__", None) or "").resolve() != path
    spec = importlib.util.find_spec(name)
    return spec is not None and Path(spec.origin or "").resolve() != path


def load_imports(namespace: dict[str, Any]) -> None:
    """Carry out its lazy imports, which can be neither looked into nor pickled."""
    for name, value in list(namespace.items()):
        if isinstance(value, LazyImportType):
            with contextlib.suppress(Exception):  # it fails again if the code comes to use it
                namespace[name] = value.resolve()


def by_value(work: Any) -> bytes:
    """Pickled with the code of any file that it came from, for a machine that lacks the file."""
    load_imports(vars(sys.modules["__main__"]))
    for name, module in _files.items():
        if sys.modules.get(name) is module:
            load_imports(vars(module))
            cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(work)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"a rule or problem cannot be sent to the cluster: {error}") from None


@contextlib.contextmanager
def blamed(source: str, but: Any = InputError) -> Iterator[None]:
    """Report a failure as that of the code which a user named, if they named any."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if not source or isinstance(error, but):
            raise
        raise RuleError(f"{source} failed:\n{their_traceback(error)}") from None


def their_traceback(error: BaseException) -> str:
    """From the first frame that is not ours."""
    frames = traceback.TracebackException.from_exception(error)
    while frames.stack and frames.stack[0].filename.startswith((OURS, contextlib.__file__)):
        del frames.stack[0]
    return "".join(frames.format()).rstrip()
