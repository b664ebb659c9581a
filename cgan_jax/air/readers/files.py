"""Paths, folders and archives to a stream of bytes for each file, within limits on what they unpack to."""

import contextlib
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from cgan_jax.errors import UserError

MAX_FILE_BYTES = 2**32
MAX_TOTAL_BYTES = 2**33
MAX_WHOLE_BYTES = 2**29  # of what cannot be read in pieces: a workbook, XML, an archive inside another
BLOCK_BYTES = 2**23  # with half as much, reading Madrid's files has twice the page faults, and is a tenth slower
MAX_FILES = 50_000
MAX_NESTING = 3
_DAMAGE = OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error


class Unreadable(UserError):
    """A file that holds no hourly record. Inside a folder or an archive it is skipped and named."""


class TooLarge(UserError):
    """Input past a limit, which ends the reading."""


def blamed(name: str, error: UserError) -> UserError:
    """Errors about one file start with 'it', and get its name here."""
    return type(error)(f"Cannot read {name}: {error}")


class File(NamedTuple):
    """It can be read only until `walk` moves on."""

    name: str
    named: bool  # by the user, as opposed to found in a folder or an archive
    blocks: Iterator[bytes]


def joined(name: str, blocks: Iterable[bytes]) -> bytes:
    """The whole of a file that cannot be read in pieces."""
    content = bytearray()
    for block in blocks:
        content += block
        if len(content) > MAX_WHOLE_BYTES:
            raise _too_large_whole(name)
    return bytes(content)


def walk(paths: Iterable[Path]) -> Iterator[File]:
    """One file at a time, so that memory does not grow with their number."""
    unpacker = _Unpacker()
    for path in paths:
        if not path.exists():
            raise UserError(f"There is no file or folder {path}. Check the path, or try the built-in `example`.")
        named = not path.is_dir()
        for found in [path] if named else _files_in(path):
            if not (named or found.is_file()):
                cause = "it is a link to a folder, or no plain file. Give the path that it stands for."
                yield File(str(found), named, _refusing(Unreadable(cause)))
                continue
            unpacker.check(str(found), found.stat().st_size, 0)
            yield from unpacker.unpack(str(found), partial(io.FileIO, found), named, depth=0)


def _files_in(folder: Path) -> list[Path]:
    """With the links to folders, which are not followed and so must be named."""
    visible = (path for path in folder.rglob("*") if not _is_hidden(path.relative_to(folder).as_posix()))
    if files := sorted(path for path in visible if path.is_symlink() or not path.is_dir()):
        return files
    raise UserError(f"The folder {folder} has no files. Check the path, or leave it out.")


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "__MACOSX", "~$")) for part in PurePosixPath(name).parts)


def _too_large_whole(name: str) -> TooLarge:
    return TooLarge(f"{name} unpacks past the limit of {MAX_WHOLE_BYTES >> 20} MiB for its kind. Save it as CSV.")


class _Unpacker:
    def __init__(self) -> None:
        self.bytes = self.files = 0

    def unpack(self, name: str, opener: Callable[[], IO[bytes]], named: bool, depth: int) -> Iterator[File]:
        if depth > MAX_NESTING:
            raise TooLarge(f"{name} lies more than {MAX_NESTING} archives deep. Unpack it first.")
        self.files += 1
        try:
            with opener() as raw:
                stream = io.BufferedReader(raw)  # type: ignore[type-var]
                file = File(name, named, self._blocks(name, stream))
                if stream.peek(4).startswith(b"\x1f\x8b"):
                    yield from self.unpack(name, partial(gzip.open, stream), named, depth + 1)  # type: ignore[arg-type]
                elif stream.peek(4).startswith(b"PK\x03\x04"):
                    packed = stream if depth == 0 and stream.seekable() else io.BytesIO(joined(name, file.blocks))
                    yield from self._unzip(file._replace(blocks=self._blocks(name, packed)), packed, depth)
                else:
                    yield file
        except _DAMAGE as error:
            yield File(name, named, _refusing(error))

    def _unzip(self, file: File, packed: IO[bytes], depth: int) -> Iterator[File]:
        archive = zipfile.ZipFile(packed)
        members = [m for m in archive.infolist() if not m.is_dir() and not _is_hidden(m.filename)]
        sizes = [member.file_size for member in members]
        self.check(file.name, max(sizes, default=0), sum(sizes))
        if any(member.filename.startswith("xl/") or member.filename == "content.xml" for member in members):
            if max(sizes) > MAX_WHOLE_BYTES:
                raise _too_large_whole(file.name)
            packed.seek(0)
            yield file  # a workbook
            return
        if not members:
            yield file._replace(blocks=_refusing(Unreadable("it is an archive without files. Download it again.")))
        for member in sorted(members, key=lambda member: member.filename):
            yield from self.unpack(f"{file.name}/{member.filename}", partial(archive.open, member), False, depth + 1)

    def _blocks(self, name: str, stream: IO[bytes]) -> Iterator[bytes]:
        done = 0
        with _as_unreadable():
            while block := stream.read(BLOCK_BYTES):
                done += len(block)
                self.bytes += len(block)
                self.check(name, done, 0)
                yield block

    def check(self, name: str, largest: int, coming: int) -> None:
        if largest > MAX_FILE_BYTES or self.bytes + coming > MAX_TOTAL_BYTES or self.files > MAX_FILES:
            raise TooLarge(
                f"{name} unpacks past the limit of {MAX_FILE_BYTES >> 30} GiB a file, or {MAX_TOTAL_BYTES >> 30} GiB "
                f"and {MAX_FILES:,} files in all. Export fewer stations or pollutants, or split the file."
            )


@contextlib.contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Unreadable(f"it cannot be opened ({error}). Copy or download it again.") from error


def _refusing(error: Exception) -> Iterator[bytes]:
    """Blocks that raise when they are read, so that the walk itself goes on."""
    with _as_unreadable():
        raise error
    yield
