"""What huesift asks of the operating system: which file a path names, durable writes, and the user's folders."""

import contextlib
import errno
import os
import secrets
import stat
import sys
import time
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

if sys.platform == "win32":
    from huesift import win32

StrPath = str | os.PathLike[str]
Result = TypeVar("Result")

#: How a file system says that it has no such call, as SMB shares and some FUSE mounts do.
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.ENOTTY)
#: Windows's "access denied" and "sharing violation": a reader, a virus scanner or an indexer has the file open.
_IN_USE = (5, 32)
#: How long to wait for such a file. A reader holds it for well under a millisecond, and a scanner for longer.
_IN_USE_SECONDS = 5.0
#: Before a Windows path, it lifts the limit of 260 characters.
_LONG, _LONG_SHARE = "\\\\?\\", "\\\\?\\UNC\\"
#: What file managers and systems leave in a folder or at the top of a disk, in lower case.
_CLUTTER = frozenset((
    ".ds_store", ".localized", ".spotlight-v100", ".fseventsd", ".trashes", ".temporaryitems", "icon\r",
    "thumbs.db", "desktop.ini", "system volume information", "$recycle.bin", ".directory", "lost+found", "@eadir",
))  # fmt: skip
#: The finest time that exFAT records.
_FAT_TICK_NS = 10_000_000
#: macOS's SF_DATALESS.
_DATALESS = 0x4000_0000
#: Windows's FILE_ATTRIBUTE_OFFLINE and FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS.
_RECALLED = 0x1000 | 0x40_0000
#: Windows's IO_REPARSE_TAG_MOUNT_POINT.
_MOUNT_POINT = 0xA000_0003

#: Whether a file's status can say that its content is in the cloud.
HAS_PLACEHOLDERS = sys.platform in ("win32", "darwin")
ONLINE_ONLY = "it is online-only; make it available offline"


def file_identity(path: StrPath, status: os.stat_result | None = None) -> Hashable:
    """What all the names of one file or folder share, and no other has. Raises OSError.

    Pass `status` if it is at hand. Where the system gives no inode number, as on some shares, the real path serves.
    """
    if status is None or not status.st_ino:  # on Windows, a listing's status lacks the number
        status = os.stat(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))


def file_version(status: os.stat_result, path: str | None = None) -> tuple[int, int, int, int]:
    """Size, times and inode. A write changes them, unless it falls within one tick of the file system's clock.

    FAT, exFAT and some shares number their files anew at each mount. They are told by their coarse clocks, and
    their inodes are left out. On Windows, only with `path` is a write seen whose mtime was put back.
    """
    changed = status.st_ctime_ns
    if sys.platform == "win32" and path is not None:
        with contextlib.suppress(OSError):
            changed = win32.change_time(path)
    return status.st_size, status.st_mtime_ns, changed, status.st_ino if changed % _FAT_TICK_NS else 0


def is_online_only(status: os.stat_result) -> bool:
    """Whether reading the file would make iCloud, OneDrive, Dropbox or the like download it."""
    return bool(
        getattr(status, "st_flags", 0) & _DATALESS or getattr(status, "st_file_attributes", 0) & _RECALLED
    )


def is_online_only_at(path: StrPath) -> bool:
    """`is_online_only` by name. It costs nothing on a system that has no such files."""
    if HAS_PLACEHOLDERS:
        with contextlib.suppress(OSError):
            return is_online_only(os.stat(path))
    return False


def is_junction(item: os.DirEntry[str]) -> bool:
    """Whether a folder is Windows's other kind of link, which `is_symlink` does not report."""
    return sys.platform == "win32" and item.stat(follow_symlinks=False).st_reparse_tag == _MOUNT_POINT


def is_clutter(name: str) -> bool:
    """Whether a folder that holds only such names looks empty to its user."""
    return name.lower() in _CLUTTER or name.startswith("._")


def long_path(path: Path) -> Path:
    """An absolute, resolved path in a form below which names may have any length."""
    text = str(path)
    if sys.platform != "win32" or text.startswith(_LONG):
        return path
    return Path(_LONG_SHARE + text[2:] if text.startswith("\\\\") else _LONG + text)


def plain_path(path: str) -> str:
    """A path below a `long_path`, as users write it."""
    return "\\\\" + path[len(_LONG_SHARE) :] if path.startswith(_LONG_SHARE) else path.removeprefix(_LONG)


def open_shared(path: StrPath) -> BinaryIO:
    """Open a file to read, unbuffered. Others may delete it while it is open or mapped, on Windows too."""
    if sys.platform == "win32":
        return open(_when_free(win32.open_shared, os.fspath(path)), "rb", buffering=0)
    return open(path, "rb", buffering=0)


def replace_file(source: StrPath, target: StrPath) -> None:
    """`os.replace`. On Windows it waits for those who have either file open."""
    _when_free(os.replace, source, target)


def delete_file(path: StrPath) -> None:
    """`os.unlink`. On Windows it also takes a file that is read-only, or mapped from `open_shared`."""
    try:
        os.unlink(path)
    except PermissionError:
        if sys.platform == "win32":
            mode = os.stat(path).st_mode
            os.chmod(path, mode | stat.S_IWRITE)
            try:
                win32.delete_when_closed(os.fspath(path))
            except OSError:
                os.chmod(path, mode)
                raise
        else:
            raise


@contextlib.contextmanager
def if_modes_are_kept() -> Iterator[None]:
    """For a change of mode, which FAT and many shares refuse."""
    with contextlib.suppress(PermissionError), _if_supported():
        yield


def sync_file(descriptor: int) -> None:
    """Make what was written to an open file durable."""
    if sys.platform == "darwin":  # there, fsync leaves the data in the drive's cache
        import fcntl

        with _if_supported():
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(path: StrPath) -> None:
    """Make the names in a folder durable, where the system can. Windows cannot."""
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            with _if_supported():
                sync_file(descriptor)
        finally:
            os.close(descriptor)


def make_folder(path: Path, mode: int = 0o777) -> None:
    """Create a folder durably, with any parents that are missing. `mode` is for the folder itself."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode, exist_ok=True)
        sync_folder(path.parent)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` atomically and durably if the block ends without error."""
    draft = path.with_name(f"draft-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            sync_file(file.fileno())
        replace_file(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise
    sync_folder(path.parent)


def cache_folder() -> Path:
    """The user's folder for what huesift can make again. It may not exist yet."""
    return _user_folder("user_cache_path")


def private_folder(name: str) -> Path | None:
    """A folder in the user's cache that nobody else may read. None if there can be none, as without a home."""
    try:
        folder = cache_folder() / name
        for each in (folder.parent, folder):
            make_folder(each, 0o700)
        if folder.parent.stat().st_mode & 0o077:
            folder.parent.chmod(0o700)
    except OSError:
        return None
    return folder if os.access(folder, os.R_OK | os.W_OK | os.X_OK) else None


def data_folder() -> Path:
    """The user's folder for what must outlive the cache. It may not exist yet."""
    return _user_folder("user_data_path")


def _user_folder(kind: str) -> Path:
    """Raises FileNotFoundError for a user with no home, as in some containers."""
    import platformdirs

    with contextlib.suppress(RuntimeError):  # older versions give a relative path instead
        folder: Path = getattr(platformdirs, kind)("huesift", appauthor=False)
        if folder.is_absolute():
            return folder
    raise FileNotFoundError(errno.ENOENT, "This user has no home folder; set HOME")


def _when_free(call: Callable[..., Result], *paths: StrPath) -> Result:
    end = time.monotonic() + _IN_USE_SECONDS
    while True:
        try:
            return call(*paths)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE or time.monotonic() > end:
                raise
        time.sleep(0.002)


@contextlib.contextmanager
def _if_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
