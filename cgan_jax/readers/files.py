"""Files, folders and archives to the bytes of each file in them, within limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from cgan_jax.errors import UserError

MAX_FILE_BYTES = 2**29
MAX_TOTAL_BYTES = 2**33
MAX_FILES = 50_000
MAX_NESTING = 3


class Unreadable(UserError):
    """A file that holds no hourly record. Inside a folder or an archive it is skipped and named."""


class File(NamedTuple):
    name: str
    content: bytes | Unreadable
    named: bool  # by the user, as opposed to found in a folder or an archive


def walk(paths: Iterable[Path]) -> Iterator[File]:
    """One file at a time, so that memory does not grow with their number."""
    unpacker = _Unpacker()
    for path in paths:
        if not path.exists():
            raise UserError(f"There is no file or folder {path}. Check the path, or try the built-in `example`.")
        named = not path.is_dir()
        for found in [path] if named else sorted(path.rglob("*")):
            if named or (found.is_file() and not _is_hidden(found.relative_to(path).as_posix())):
                yield from unpacker.unpack(str(found), partial(found.open, "rb"), found.stat().st_size, named, 0)


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "__MACOSX", "~$")) for part in PurePosixPath(name).parts)


class _Unpacker:
    def __init__(self) -> None:
        self.bytes = self.files = 0

    def unpack(self, name: str, opener: partial[IO[bytes]], size: int, named: bool, depth: int) -> Iterator[File]:
        if depth > MAX_NESTING:
            raise UserError(f"{name} lies more than {MAX_NESTING} archives deep. Unpack it first.")
        self._check(name, size, size)
        try:
            with opener() as stream:
                content = stream.read(MAX_FILE_BYTES + 1)
            self.bytes, self.files = self.bytes + len(content), self.files + 1
            self._check(name, len(content), 0)
            if content.startswith(b"\x1f\x8b"):
                gunzip: partial = partial(gzip.open, io.BytesIO(content))
                yield from self.unpack(name, gunzip, 0, named, depth + 1)
            elif content.startswith(b"PK\x03\x04"):
                yield from self._unzip(File(name, content, named), zipfile.ZipFile(io.BytesIO(content)), depth)
            else:
                yield File(name, content, named)
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            yield File(name, Unreadable(f"it cannot be opened ({error}). Copy or download it again."), named)

    def _unzip(self, file: File, archive: zipfile.ZipFile, depth: int) -> Iterator[File]:
        members = [m for m in archive.infolist() if not m.is_dir() and not _is_hidden(m.filename)]
        sizes = [member.file_size for member in members]
        self._check(file.name, max(sizes, default=0), sum(sizes))
        if any(member.filename.startswith("xl/") or member.filename == "content.xml" for member in members):
            yield file  # a workbook
            return
        for m in sorted(members, key=lambda member: member.filename):
            yield from self.unpack(f"{file.name}/{m.filename}", partial(archive.open, m), m.file_size, False, depth + 1)

    def _check(self, name: str, largest: int, coming: int) -> None:
        if largest > MAX_FILE_BYTES or self.bytes + coming > MAX_TOTAL_BYTES or self.files > MAX_FILES:
            raise UserError(
                f"{name} unpacks past the limit of {MAX_FILE_BYTES >> 20} MiB a file, or {MAX_TOTAL_BYTES >> 30} GiB "
                f"and {MAX_FILES:,} files in all. Export fewer stations or pollutants, or split the file."
            )
