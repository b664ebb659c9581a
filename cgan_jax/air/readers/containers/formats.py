"""A text, Excel, Parquet or XML file, or a DataFrame, to grids of text cells."""

import codecs
import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from cgan_jax.air.names import key
from cgan_jax.air.readers.containers.cells import BATCH_ROWS, HEAD_ROWS, Grid, Row, RowBatch, filled, text_table
from cgan_jax.air.readers.containers.files import File, TooLarge, Unreadable, joined
from cgan_jax.air.readers.vocabulary import PLAIN
from cgan_jax.errors import Setting, UserError

# Madrid's older files have no header, and are read as the table that its CSV files are.
_HOURS = [f"{kind}{hour:02}" for hour in range(1, 25) for kind in "HV"]
_PLACE = ["PROVINCIA", "MUNICIPIO", "ESTACION", "MAGNITUD"]
_DATE = ["ANO", "MES", "DIA"]
_HEADERS = [[*_PLACE, *middle, *_DATE, *_HOURS] for middle in (["PUNTO_MUESTREO"], ["TECNICA", "PERIODO"])]
_WIDTHS = [2, 3, 3, 2, 2, 2, 2, 2, 2] + [5, 1] * 24
_DAILY = "it holds Madrid's daily means, and hourly values are needed. Download the portal's 'Datos horarios'."

MAX_LINE_BYTES = 2**22
MAX_BREAKS_IN_A_ROW = 200  # each of a header's cells may have one
_NOT_ASCII = bytes(range(128, 256))
# Between spaces: quoted text; a date with its time; or a word, with the bracket that follows it.
_SPACED_CELL = re.compile(
    r'"[^"]*"|\d+[-/.]\w+[-/.]\d+ +\d\d?:\d\d\S*(?: [AaPp][Mm]\b)?|\S+(?: [(\[][^)\]]{,40}[)\]])?'
)

MAX_CELLS = 200_000_000  # Parquet packs far more tightly than its size tells


def grids(file: File, encoding: str | None = None) -> list[Grid]:
    """One for each sheet; only a workbook has more than one."""
    first = next(file.blocks, b"")
    blocks = chain([first], file.blocks)
    if not first.strip():
        raise Unreadable("it is empty. Export or download it again.")
    if first.startswith(b"PAR1"):
        return [_in_frames(_parquet(joined(file.name, blocks)))]
    if first.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(joined(file.name, blocks))
    texts = _decoded(blocks, encoding or _encoding_of(first))
    text = next(texts, b"")
    start = text[:2000].lstrip().lower()
    if start.count(b"\0") > 5:
        raise Unreadable(
            "it is neither text, Excel nor Parquet. Save it as CSV in UTF-8, or give ", Setting("encoding"), "."
        )
    if b"<html" in start or start.startswith(b"<!doctype"):
        raise Unreadable("it is a web page, not data. Download it again with the site's export link.")
    texts = chain([text], texts)
    if start.startswith((b"<?xml", b"<datos")):
        return [Grid.of(_madrids_xml_rows(joined(file.name, texts).decode()))]
    return [_delimited_grid(map(_with_commas, texts) if _is_madrids_fixed_width(text) else texts)]


def frame_grid(frame: pd.DataFrame) -> Grid:
    """A DataFrame as the cells of a file, so that it is cleaned as files are."""
    return _in_frames(frame.iloc[start : start + BATCH_ROWS] for start in range(0, max(len(frame), 1), BATCH_ROWS))


def _encoding_of(start: bytes) -> str:
    # A block may end in the middle of a letter.
    return (
        UnicodeDammit(start.rstrip(_NOT_ASCII), user_encodings=["utf-8", "cp1252", "latin-1"]).original_encoding or ""
    )


def _decoded(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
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


def _delimited_grid(texts: Iterator[bytes]) -> Grid:
    first = b"".join(islice(texts, 2))  # a small file's last line, if it has no line feed, comes as a second block
    lines = list(islice(io.BytesIO(first), 4 * HEAD_ROWS))
    top = [line.decode() for line in _with_whole_quotes(lines)]
    sample = [line for line in top[: 2 * HEAD_ROWS] if line.strip()][-50:]
    separator = _separator(sample)
    if separator == "," and (spaced := _spaced_rows(sample)):
        return Grid.of(_split_at_spaces(chain([first], texts), spaced), " ")
    head = list(islice(filled((n, _split(line, separator)) for n, line in enumerate(top, 1)), HEAD_ROWS))

    def batches(width: int) -> Iterator[RowBatch]:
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


def _batch(text: bytes, lines: range, width: int, separator: str, head: list[Row]) -> RowBatch:
    # Rows often end in a separator that the header lacks.
    usual = max(width, int(np.median([len(cells) for _, cells in head])))
    table, others = _parse(text, usual, separator)
    if len(table) + len(others) != len(lines):
        table, others = _parse(b"".join(_with_whole_quotes(list(io.BytesIO(text)))), usual, separator)
    if len(table) + len(others) != len(lines):
        table, others = _parse(text.replace(b'"', b"'"), usual, separator)
    numbers = np.delete(np.arange(lines.start, lines.stop), list(others))
    rows = [(lines[at], _split(line, separator)) for at, line in others.items()]
    batch = RowBatch(table, numbers, [])
    if usual > width:
        overfull = np.any([batch.cells(column).map(bool, bool) for column in range(width, usual)], axis=0)
        rows = sorted([*rows, *batch.where(overfull).rows()])
        batch = RowBatch(table.select(range(width)), numbers, []).where(~overfull)
    return RowBatch.joined([batch, RowBatch.of(rows, width)]) if rows else batch


def _parse(text: bytes, width: int, separator: str) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have `width` cells, and the other lines by their place."""
    names, others = [str(column) for column in range(width)], {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others[row.number - 1] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(_without_spaces_before_quotes(text, separator)),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table, others


def _without_spaces_before_quotes(text: bytes, separator: str) -> bytes:
    """Arrow takes a cell for quoted only if the quote comes first. Text within quotes stays as it is."""
    if f'{separator} "'.encode() not in text[: 2**16]:
        return text
    signs = np.frombuffer(text, np.uint8)
    quotes, ends = np.flatnonzero(signs == ord('"')), np.flatnonzero(signs == ord("\n"))
    lines = np.searchsorted(ends, quotes)
    opening = quotes[(np.arange(len(quotes)) - np.searchsorted(lines, lines)) % 2 == 0]
    is_spaced = (signs[opening - 1] == ord(" ")) & (signs[opening - 2] == ord(separator))
    return np.delete(signs, opening[is_spaced] - 1).tobytes()


def _in_frames(frames: Iterable[pd.DataFrame]) -> Grid:
    pieces = map(_with_index_as_columns, frames)
    first = next(pieces, pd.DataFrame())
    if first.empty:
        raise Unreadable("it has no rows. Export it again.")
    levels = range(first.columns.nlevels)
    header = [(level + 1, [str(name) for name in first.columns.get_level_values(level)]) for level in levels]

    def batches(width: int) -> Iterator[RowBatch]:
        yield RowBatch.of(header, width)
        line = len(header) + 1
        for frame in chain([first], pieces):
            yield _frame_batch(frame.iloc[:, :width], line)
            line += len(frame)

    top = _frame_batch(first.head(HEAD_ROWS), len(header) + 1)
    return Grid([*filled(header), *islice(top.rows(), HEAD_ROWS)], batches)


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if pd.api.types.is_integer_dtype(frame.index) else frame.reset_index(allow_duplicates=True)


def _frame_batch(frame: pd.DataFrame, first_line: int) -> RowBatch:
    columns = []
    for _, column in frame.items():
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufM"  # Arrow spells these faster
        cells = pa.array(column if is_plain else column.astype("str").where(column.notna(), ""))
        columns.append(cells.cast(pa.string()).fill_null(""))
    return RowBatch(text_table(columns), first_line + np.arange(len(frame)), [])


def _parquet(content: bytes) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise TooLarge(f"it has more than {MAX_CELLS:,} cells. Export fewer stations or columns.")
        for batch in file.iter_batches(BATCH_ROWS):
            # pandas would make an object of each decimal.
            kinds = [f.with_type(pa.string()) if pa.types.is_decimal(f.type) else f for f in batch.schema]
            yield batch.cast(pa.schema(kinds, batch.schema.metadata)).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise Unreadable("it is a damaged Parquet file. Download it again.") from error


def _workbook(content: bytes) -> list[Grid]:
    import python_calamine

    try:
        book = python_calamine.load_workbook(io.BytesIO(content))
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    except python_calamine.CalamineError as error:
        raise Unreadable(f"it is not a workbook that can be opened ({error}). Save it as CSV.") from error
    # A sheet's name is a title too, and may be all that tells the pollutant.
    named: list[list[Any]] = [[[name], *sheet] for name, sheet in zip(book.sheet_names, sheets, strict=True)]
    return [Grid.of(enumerate([_text(cell) for cell in row] for row in sheet)) for sheet in named]


def _text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):  # Excel keeps 24:00 as a duration
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def madrid_header(head: list[Row]) -> list[str] | None:
    """None unless these rows are Madrid's, without a header."""
    for _, cells in head:
        first = cells[0].strip()
        first = first.removesuffix(".0")
        if first != "28" and sum(map(bool, cells)) > 50:
            return None
        if re.match(r"28079\d{7}04", first) or (first == "28" and len(cells) == 70):
            raise Unreadable(_DAILY)
        width = len("\0".join(cells).rstrip("\0 ").split("\0"))
        for header in _HEADERS:
            if first == "28" and width == len(header):
                return header
    return None


def _is_madrids_fixed_width(text: bytes) -> bool:
    return bool(re.search(rb"(?m)^28079\d{15}", text[:5000]))


def _with_commas(text: bytes) -> bytes:
    """Lines of fixed width as comma text. A damaged one stays as it is."""
    signs = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(signs == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)
    is_letter = signs >= ord("A")
    # In a whole line, the only letters are the 24 flags, each in its place.
    starts = starts[(ends - starts >= sum(_WIDTHS)) & (np.add.reduceat(is_letter, starts, dtype=np.int16) == 24)]
    cuts = starts[:, None] + np.cumsum(_WIDTHS[:-1])
    cuts = cuts[is_letter[cuts[:, -47::2]].all(axis=1)]
    is_old = np.ones(len(signs) + cuts.size, bool)  # `np.insert` would sort the cuts
    is_old[cuts.ravel() + np.arange(cuts.size)] = False
    parted = np.full(len(is_old), ord(","), np.uint8)
    parted[is_old] = signs
    return parted.tobytes()


def _madrids_xml_rows(text: str) -> Iterator[Row]:
    """Its flat records as rows. A parser would be slower, and would stop at the first damaged one."""
    line = 1
    for number, record in enumerate(text.split("<Dato_Horario>")):
        if number:
            yield line, re.findall(r"<\w+(?:>([^<]*)</| ?/>)", record) or ["damaged 0"]
        line += record.count("\n")
