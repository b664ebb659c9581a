"""Delimited text to a grid. Arrow parses the bulk, a block at a time."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from cgan_jax.data.names import key
from cgan_jax.data.readers.containers.cells import HEAD_ROWS, Batch, Grid, Row, filled
from cgan_jax.data.readers.containers.files import Unreadable
from cgan_jax.data.readers.vocabulary import PLAIN
from cgan_jax.errors import Setting, UserError

MAX_LINE_BYTES = 2**22
MAX_BREAKS_IN_A_ROW = 200  # each of a header's cells may have one
_NOT_ASCII = bytes(range(128, 256))
# Between spaces: quoted text; a date with its time; or a word, with the bracket that follows it.
_SPACED_CELL = re.compile(
    r'"[^"]*"|\d+[-/.]\w+[-/.]\d+ +\d\d?:\d\d\S*(?: [AaPp][Mm]\b)?|\S+(?: [(\[][^)\]]{,40}[)\]])?'
)


def encoding_of(start: bytes) -> str:
    # A block may end in the middle of a letter.
    return (
        UnicodeDammit(start.rstrip(_NOT_ASCII), user_encodings=["utf-8", "cp1252", "latin-1"]).original_encoding or ""
    )


def decoded(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Blocks of whole lines in UTF-8, each line ending in a line feed."""
    try:
        "".encode(encoding)  # refuses codecs that are not for text, too
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    except LookupError as error:
        raise UserError(f"There is no encoding {encoding}. Give one as in ", Setting("encoding", "gbk"), ".") from error
    rest = b""
    for block in blocks:
        try:
            text = rest + decoder.decode(block).removeprefix("\ufeff").encode(errors="replace")
        except UnicodeError as error:
            raise UserError(f"it is not in {encoding}. Check ", Setting("encoding"), ".") from error
        end = text.rfind(b"\n") + 1
        rest = text[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise Unreadable(f"it has a line of over {MAX_LINE_BYTES >> 20} MiB, and is no table. Save it as CSV.")
        if end:
            yield text[:end]
    if rest:
        yield rest + b"\n"


def grid(texts: Iterator[bytes]) -> Grid:
    first = b"".join(islice(texts, 2))  # a small file's last line, if it has no line feed, comes as a second block
    lines = list(islice(io.BytesIO(first), 4 * HEAD_ROWS))
    top = [line.decode() for line in _with_whole_quotes(lines)]
    sample = [line for line in top[: 2 * HEAD_ROWS] if line.strip()][-50:]
    separator = _separator(sample)
    if separator == "," and (spaced := _spaced_rows(sample)):
        return Grid.of(_split_at_spaces(chain([first], texts), spaced), " ")
    head = list(islice(filled((n, _split(line, separator)) for n, line in enumerate(top, 1)), HEAD_ROWS))

    def batches(width: int) -> Iterator[Batch]:
        line = 1
        for text in chain([first], texts):
            count = text.count(b"\n")
            yield _batch(text, range(line, line + count), width, separator, head)
            line += count

    return Grid(head, batches, separator)


def _separator(lines: list[str]) -> str:
    # The comma comes last, since beside another separator it marks decimals.
    for separator in "\t;|":
        if 2 * sum(separator in line and len(_split(line, separator)) > 1 for line in lines) > len(lines):
            return separator
    return ","


def _spaced_rows(lines: list[str]) -> list[list[str]]:
    """The cells of dated lines that only spaces part, if most are such."""
    dated = [line for line in lines if not re.search(r"[,;\t|]", line) and re.search(r"\d{4}|\d\d[-/.]\d\d", line)]
    rows = [cells for cells in map(_SPACED_CELL.findall, dated) if len(cells) > 1]
    return rows if 2 * len(rows) > len(lines) else []


def _split_at_spaces(texts: Iterable[bytes], sample: list[list[str]]) -> Iterator[Row]:
    """A line of words with another number of cells is a title, and stays whole."""
    width = Counter(map(len, sample)).most_common(1)[0][0]
    usual = [cells for cells in sample if len(cells) == width][-1]
    stamps = [at for at, cell in enumerate(usual) if re.match(r"\S+ +\d\d?:", cell)]
    for number, line in enumerate((line for text in texts for line in text.decode().split("\n")[:-1]), 1):
        cells = [cell.strip('"') for cell in _SPACED_CELL.findall(line)]
        for at in stamps:  # a date and its time are one cell, and so must their headings be
            if len(cells) > width and key(cells[at + 1]) in PLAIN.columns["hour"]:
                cells[at : at + 2] = [" ".join(cells[at : at + 2])]
        yield number, cells if len(cells) == width or re.match(r" *\d", line) else [line]


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise Unreadable(f"it is not a table ({error}). Save it as CSV.") from error


def _with_whole_quotes(lines: list[bytes]) -> list[bytes]:
    """A quoted line break becomes a space, and a stray quotation mark swallows no lines. Line numbers stay."""
    lines = lines.copy()
    unclosed = [at for at, line in enumerate(lines) if line.count(b'"') % 2]
    while unclosed:
        last = unclosed.pop()
        first = unclosed[-1] if unclosed else -MAX_BREAKS_IN_A_ROW
        between = lines[first + 1 : last] if last - first < MAX_BREAKS_IN_A_ROW else None
        # Inside one row, a line either opens and closes cells, or is a few words of one.
        if between is not None and all(b'"' in line or not _has_separator(line) for line in between):
            row = b" ".join(line.rstrip(b"\n") for line in lines[unclosed.pop() : last + 1])
            lines[first : last + 1] = [row + b"\n"] + [b"\n"] * (last - first)
        else:
            lines[last] = lines[last].replace(b'"', b"'")
    return lines


def _has_separator(line: bytes) -> bool:
    return any(separator in line for separator in b",;\t|")


def _batch(text: bytes, lines: range, width: int, separator: str, head: list[Row]) -> Batch:
    # Rows often end in a separator that the header lacks.
    usual = max(width, int(np.median([len(cells) for _, cells in head])))
    table, others = _parse(text, usual, separator)
    if len(table) + len(others) != len(lines):
        table, others = _parse(b"".join(_with_whole_quotes(list(io.BytesIO(text)))), usual, separator)
    if len(table) + len(others) != len(lines):
        table, others = _parse(text.replace(b'"', b"'"), usual, separator)
    numbers = np.delete(np.arange(lines.start, lines.stop), list(others))
    rows = [(lines[at], _split(line, separator)) for at, line in others.items()]
    batch = Batch(table, numbers, [])
    if usual > width:
        overfull = np.any([batch.cells(column).map(bool, bool) for column in range(width, usual)], axis=0)
        rows = sorted([*rows, *batch.where(overfull).rows()])
        batch = Batch(table.select(range(width)), numbers, []).where(~overfull)
    return Batch.joined([batch, Batch.of(rows, width)]) if rows else batch


def _parse(text: bytes, width: int, separator: str) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have `width` cells, and the other lines by their place."""
    names, others = [str(column) for column in range(width)], {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others[row.number - 1] = row.text
        return "skip"

    spaced = separator.encode() + b' "'
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.replace(spaced, spaced.replace(b" ", b"")) if spaced in text[: 2**16] else text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table, others
