"""The calls of Windows that Python does not offer. Import it only there. Each raises OSError."""

import ctypes
import os
import sys
from ctypes import wintypes

assert sys.platform == "win32"

import msvcrt  # noqa: E402

_READ, _DELETE, _READ_ATTRIBUTES = 0x8000_0000, 0x1_0000, 0x80
_SHARE_ALL, _OPEN_EXISTING = 7, 3
_DELETE_ON_CLOSE, _FOLDERS_TOO = 0x0400_0000, 0x0200_0000
_INVALID = wintypes.HANDLE(-1).value
#: File times count 100 ns from 1601. This is 1970.
_EPOCH = 116_444_736_000_000_000

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = _kernel.FindFirstStreamW.restype = wintypes.HANDLE


class _Stream(ctypes.Structure):
    _fields_ = (("size", ctypes.c_int64), ("name", ctypes.c_wchar * 296))


def open_shared(path: str) -> int:
    """A descriptor for reading, which lets others rename and delete the file."""
    return msvcrt.open_osfhandle(_open(path, _READ).value or 0, os.O_RDONLY | os.O_NOINHERIT)


def delete_when_closed(path: str) -> None:
    """Delete a file once its last map is closed. Some versions and file systems refuse to do so sooner."""
    _kernel.CloseHandle(_open(path, _DELETE, _DELETE_ON_CLOSE))


def change_time(path: str) -> int:
    """POSIX's ctime in ns, where Python gives the time of creation. 0 if the file system records none."""
    handle, basic_info = _open(path, _READ_ATTRIBUTES, _FOLDERS_TOO), (ctypes.c_int64 * 5)()
    _kernel.GetFileInformationByHandleEx(handle, 0, basic_info, ctypes.sizeof(basic_info))
    _kernel.CloseHandle(handle)
    return max(0, int(basic_info[3]) - _EPOCH) * 100


def streams(path: str) -> list[str]:
    """The names of a file's alternate data streams."""
    stream, names = _Stream(), []
    search = wintypes.HANDLE(_kernel.FindFirstStreamW(path, 0, ctypes.byref(stream), 0))
    if search.value != _INVALID:  # FAT has none
        names.append(stream.name)
        while _kernel.FindNextStreamW(search, ctypes.byref(stream)):
            names.append(stream.name)
        _kernel.FindClose(search)
    return [name.split(":")[1] for name in names if name != "::$DATA"]


def _open(path: str, access: int, flags: int = 0) -> wintypes.HANDLE:
    handle = _kernel.CreateFileW(path, wintypes.DWORD(access), _SHARE_ALL, None, _OPEN_EXISTING, flags, None)
    if handle == _INVALID:
        code = ctypes.get_last_error()
        raise OSError(None, ctypes.FormatError(code), path, code)
    return wintypes.HANDLE(handle)
