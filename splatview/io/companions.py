"""Read the files that a scene or a camera file names, but only from its own folder or archive.

The names come from a file that anyone may have written, so none may lead elsewhere on the user's disk.
"""

import os
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import FormatError

_ZIP_FAULTS = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError, OverflowError


def relative_name(name: str) -> str:
    """Normalise a name to forward slashes, and refuse an absolute path, a URL or one that climbs out."""
    relative = posixpath.normpath(name.replace("\\", "/"))
    if re.match(r"/|\.\.(/|$)|[A-Za-z][\w+.-]*:", relative):
        raise _outside(name)
    return relative


def _outside(name: str) -> FormatError:
    return FormatError(f"it names {name!r}, outside the scene's own folder; only files inside it are read")


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise FormatError(f"{name!r} takes {size:,} bytes, far more than the scene's declared size needs")


class Folder:
    """A folder from which files are read by their untrusted names."""

    __slots__ = ("_root",)

    def __init__(self, path: Path) -> None:
        self._root = Path(os.path.realpath(path))

    def locate(self, name: str) -> Path:
        """Return the real path of a file in the folder, or raise FormatError."""
        try:
            path = Path(os.path.realpath(self._root / relative_name(name)))
            if not path.is_relative_to(self._root):  # a link leads out
                raise _outside(name)
            if path.is_file():
                return path
        except (ValueError, OSError) as error:
            raise FormatError(f"it names {name!r}, which cannot be opened: {error}") from error
        raise FormatError(f"{name!r} is missing; copy the scene's whole folder")

    def read(self, name: str, limit: int) -> bytes:
        """Read a whole file, unless it has more than `limit` bytes."""
        path = self.locate(name)
        _check_size(name, path.stat().st_size, limit)
        return path.read_bytes()


@contextmanager
def _zip_faults() -> Iterator[None]:
    try:
        yield
    except _ZIP_FAULTS as error:
        raise FormatError(f"the ZIP archive is damaged or cut short: {error}") from error


class Archive:
    """A ZIP file, seen from the folder in it that holds the entry file, such as meta.json."""

    __slots__ = ("_archive", "_members", "_prefix")

    def __init__(self, archive: zipfile.ZipFile, entry: str) -> None:
        self._archive = archive
        self._members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
        found = sorted((name for name in self._members if posixpath.basename(name) == entry), key=len)
        if not found:
            raise FormatError(f"it is a ZIP archive with no {entry}; unpack it and open the scene inside")
        if len(found) > 1 and found[0] != entry:
            raise FormatError("it is a ZIP archive of several scenes or chunks; unpack it and open one")
        self._prefix = found[0].removesuffix(entry)

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._members

    def read(self, name: str, limit: int) -> bytes:
        """Read a whole file, unless it has more than `limit` bytes."""
        member = self._members.get(self._prefix + relative_name(name))
        if member is None:
            raise FormatError(f"{name!r} is missing from the archive")
        _check_size(name, member.file_size, limit)
        # zipfile cannot bound what the other methods expand to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"{name!r} is neither stored nor deflated; unpack the archive and open that")
        with _zip_faults(), self._archive.open(member) as file:
            return file.read(member.file_size)


@contextmanager
def open_archive(path: Path, entry: str) -> Iterator[Archive]:
    """Open a ZIP file that must hold a file with the name `entry`, in any one of its folders."""
    with _zip_faults():
        archive = zipfile.ZipFile(path)
    with archive:
        yield Archive(archive, entry)
