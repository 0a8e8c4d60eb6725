"""What huesift asks of the operating system: which file a path names, durable writes, and the user's folders."""

import contextlib
import errno
import os
import secrets
import sys
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]

#: How a file system says that it has no such call, as SMB shares and some FUSE mounts do.
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY)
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


def file_version(status: os.stat_result) -> tuple[int, int, int, int]:
    """Size, times and inode. A write changes them, unless it falls within one tick of the file system's clock.

    FAT, exFAT and some shares number their files anew at each mount. They are told by their coarse clocks, and
    their inodes are left out.
    """
    changed = status.st_ctime_ns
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
        os.replace(draft, path)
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


@contextlib.contextmanager
def _if_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
