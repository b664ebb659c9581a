"""What a user may give to be read (paths, a table in memory, the example or Madrid's record), to a stream a file."""

import contextlib
import csv
import dataclasses
import gzip
import io
import logging
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, TypeAlias

import pandas as pd

from cgan_jax.air.calendar import period
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError

MAX_FILE_BYTES = 2**32
MAX_TOTAL_BYTES = 2**33
MAX_WHOLE_BYTES = 2**29  # of what cannot be read in pieces: a workbook, XML, an archive inside another
BLOCK_BYTES = 2**23
MAX_FILES = 50_000
MAX_NESTING = 3
_DAMAGE = OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error

MIRROR = Path(__file__).with_name("madrid_mirror.tsv")
TIMEOUT_SECONDS = 6
RETRIES = 2  # for each file
log = logging.getLogger("cgan_jax")

EXAMPLE = Path(__file__).with_name("example.csv.gz")

Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame | pd.Series


class Unreadable(UserError):
    """A file that holds no hourly record. Inside a folder or an archive it is skipped and named."""


class TooLarge(UserError):
    """Input past a limit, which ends the reading."""


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Errors about one file start with 'it', and get its name here."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"Cannot read {name}: ", *error.args) from error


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


def madrid_files() -> list[Path]:
    if not (folder := os.environ.get("CGAN_JAX_DATA")):
        return download(MIRROR)
    if not Path(folder).expanduser().exists():
        raise UserError(
            f"CGAN_JAX_DATA is {folder}, which does not exist. Point it at a folder of Madrid's hourly files."
        )
    return [Path(folder).expanduser()]


def download(mirror: Path) -> list[Path]:
    """The files that `mirror` lists, from the cache where they are there already."""
    import pooch  # slow to import, and seldom needed

    pooch.get_logger().setLevel("ERROR")
    entries = list(csv.DictReader(mirror.read_text().splitlines(), delimiter="\t"))
    store = pooch.create(
        pooch.os_cache("cgan-jax"),
        base_url="",
        registry={entry["name"]: entry["sha256"] for entry in entries},
        urls={entry["name"]: entry["url"] for entry in entries},
        retry_if_failed=RETRIES,
    )
    files = []
    for number, name in enumerate(store.registry, 1):
        if not (store.abspath / name).exists():
            log.info("Downloading Madrid's %s (%d of %d)", name, number, len(entries))
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        try:
            files.append(Path(store.fetch(name, downloader=downloader)))
        except (OSError, ValueError) as error:
            cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
            raise UserError(
                f"Madrid's {name} could not be downloaded ({cause}). Put the 2015 to 2019 files of "
                "'Calidad del aire. Datos horarios' from datos.madrid.es in a folder, and set CGAN_JAX_DATA to it.\n"
                "Or give `example` in place of `madrid`, for the synthetic example record."
            ) from error
    return files


class Opened(NamedTuple):
    tables: list[Path] | pd.DataFrame
    options: DataConfig  # with what is known about a built-in record
    synthetic: bool = False
    given: tuple[Path, ...] = ()  # the user's own paths, without those of a built-in record


def open_source(source: Source, options: DataConfig) -> Opened:
    period(options.start, options.end)  # refuse a mistyped date before the slow part
    if isinstance(source, pd.Series):
        return Opened(source.to_frame(source.name or options.pollutant or "value"), options)
    if isinstance(source, pd.DataFrame):
        return Opened(source, options)
    names = list(source) if isinstance(source, Iterable) and not isinstance(source, str | Mapping) else [source]
    if not all(isinstance(name, str | PathLike) for name in names):
        raise UserError("Give paths, one Series, or one DataFrame. Several stations go in columns date, site and no2.")
    if "" in names:  # as a path it would be the current folder
        raise UserError("One of the file names is empty.")
    if "example" in names:
        if len(names) > 1:
            raise UserError("The example record is synthetic, and cannot be mixed with other files. Give it alone.")
        known = dataclasses.replace(options, unit=options.unit or "ug/m3", clock=options.clock or "Europe/Madrid")
        return Opened([EXAMPLE], known, synthetic=True)
    if "madrid" in names:
        options = dataclasses.replace(options, preferred_station="4")
        if set(names) == {"madrid"} and not options.start and not options.end:  # the paper's years cut no other file
            options = dataclasses.replace(options, start="2015", end="2019")
    given = tuple(Path(name).expanduser() for name in names if name != "madrid")  # type: ignore[arg-type]
    return Opened([*(madrid_files() if "madrid" in names else ()), *given], options, given=given)
