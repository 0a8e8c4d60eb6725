"""Compiled kernels on disk: one checksummed file for each, named by a hash of all that its code depends on.

A name holds no path or time, so installs that share a folder share their kernels. One name always means the same
code, so processes need no lock. A file that is missing or damaged costs a compile, which replaces it.
"""

import contextlib
import functools
import hashlib
import importlib.util
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

#: Files kept in a folder, the most recently used first: every kernel for about ten versions or kinds of CPU.
MAX_ENTRIES = 256
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PACKAGE = Path(__file__).parent
#: The module after `from`, if any, and the text after `import`. A parser would add 30 ms to every start.
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*\)|.*)", re.MULTILINE)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _module_name(path: Path) -> str:
    return ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


_PATHS = {_module_name(path): path for path in _PACKAGE.rglob("*.py")}
#: Read now, before the kernels are imported, to notice an upgrade under a running process.
_SOURCES = {module: _read(path) for module, path in _PATHS.items()}


@functools.cache
def _imports(module: str) -> set[str]:
    """The modules of this package that a module's import statements name, with the packages above them."""
    package = module if _PATHS[module].stem == "__init__" else module.rpartition(".")[0]
    named: set[str] = set()
    for base, rest in _IMPORT.findall(_SOURCES[module].decode()):
        names = re.findall(r"[\w.]+", rest)
        if base:
            base = importlib.util.resolve_name(base, package)
            names = [base, *(f"{base}.{name}" for name in names)]
        named.update(names)
    return {name.rsplit(".", up)[0] for name in named for up in range(name.count(".") + 1)} & _SOURCES.keys()


def entry_name(function: Callable[..., Any], target: str) -> str | None:
    """The file name for a kernel compiled for `target`, a text that names the signature, compiler and CPU.

    None when the source that this process imported is not known, and so nothing may be loaded or saved.
    """
    if function.__module__ not in _SOURCES:
        return None
    modules = [function.__module__]
    for module in modules:  # grows until it holds every module that the kernel's own reaches
        modules += sorted(_imports(module).difference(modules))
    digest = hashlib.sha256(f"{function.__module__} {function.__qualname__} {target}".encode())
    for module in modules:
        if not _PATHS[module].is_file() or _read(_PATHS[module]) != _SOURCES[module]:
            return None
        digest.update(hashlib.sha256(_SOURCES[module]).digest())
    return f"{function.__name__}-{digest.hexdigest()[:32]}{_SUFFIX}"


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "huesift")
    else:
        yield _PACKAGE / "__pycache__"
    import platformdirs

    try:
        user_cache = platformdirs.user_cache_path("huesift", appauthor=False)
    except RuntimeError:  # the user has no home, as in some containers
        return
    if user_cache.is_absolute():  # older versions give "~" in that case
        yield user_cache / "kernels"


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def load(name: str) -> bytes | None:
    """What was saved under that name, if any folder has it intact."""
    for folder in _folders():
        content = _read(folder / name)
        code = content[_CHECKSUM_BYTES:]
        if content[:_CHECKSUM_BYTES] == _checksum(name, code):
            with contextlib.suppress(OSError):
                os.utime(folder / name)  # marks it as used
            return code
    return None


def save(name: str, code: bytes) -> None:
    """Write to the first folder that takes it. If none does, the next process compiles again."""
    for folder in _folders():
        partial = folder / f"partial-{os.urandom(8).hex()}{_SUFFIX}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_checksum(name, code) + code)
            partial.replace(folder / name)
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
        else:
            _prune(folder)
            return


def _prune(folder: Path) -> None:
    with contextlib.suppress(OSError):  # another process is pruning too
        entries = sorted(folder.glob(f"*{_SUFFIX}"), key=lambda path: path.stat().st_mtime)
        for path in entries[:-MAX_ENTRIES]:
            path.unlink()
