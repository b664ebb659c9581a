"""A text, Excel, Parquet or XML file, or a DataFrame, to grids of cells."""

import codecs
import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from cgan_jax.air.names import key
from cgan_jax.air.readers import madrid
from cgan_jax.air.readers.cells import BATCH_ROWS, HEAD_ROWS, Batch, Grid, Row, as_table, filled
from cgan_jax.air.readers.files import File, TooLarge, Unreadable, joined
from cgan_jax.air.readers.vocabulary import PLAIN
from cgan_jax.errors import UserError

MAX_LINE_BYTES = 2**22
MAX_BREAKS_IN_A_ROW = 200  # each of a header's cells may have one
MAX_CELLS = 200_000_000  # Parquet packs far more tightly than its size tells
_SEPARATOR = re.compile(rb"[,;\t|]")
# Between spaces: quoted text; a date with its time; or a word, with the bracket that follows it.
_SPACED = re.compile(r'"[^"]*"|\d+[-/.]\w+[-/.]\d+ +\d\d?:\d\d\S*(?: [AaPp][Mm]\b)?|\S+(?: [(\[][^)\]]{,40}[)\]])?')


def grids(file: File, encoding: str | None = None) -> list[Grid]:
    """One for each sheet; only a workbook has more than one."""
    first = next(file.blocks, b"")
    blocks = chain([first], file.blocks)
    if not first.strip():
        raise Unreadable("it is empty. Export or download it again.")
    if first.startswith(b"PAR1"):
        return [_frames(_parquet(joined(file.name, blocks)))]
    if first.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(joined(file.name, blocks))
    whole_letters = first.rstrip(bytes(range(128, 256)))
    encoding = encoding or UnicodeDammit(whole_letters, user_encodings=["utf-8", "cp1252", "latin-1"]).original_encoding
    texts = _decoded(blocks, encoding or "utf-8")
    text = next(texts, b"")
    start = text[:2000].lstrip().lower()
    if start.count(b"\0") > 5:
        raise Unreadable("it is neither text, Excel nor Parquet. Save it as CSV in UTF-8, or give `encoding`.")
    if b"<html" in start or start.startswith(b"<!doctype"):
        raise Unreadable("it is a web page, not data. Download it again with the site's export link.")
    texts = chain([text], texts)
    if start.startswith((b"<?xml", b"<datos")):
        return [Grid.of(madrid.xml_rows(joined(file.name, texts).decode()))]
    return [_delimited(map(madrid.with_commas, texts) if madrid.is_fixed_width(text) else texts)]


def frame_grid(frame: pd.DataFrame) -> Grid:
    return _frames(iter([frame]))


def _decoded(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Blocks of whole lines in UTF-8, each line ending in a line feed."""
    try:
        "".encode(encoding)  # refuses codecs that are not for text, too
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    except LookupError as error:
        raise UserError(f"There is no encoding {encoding}. Give one as in `encoding='gbk'`.") from error
    rest = b""
    for block in blocks:
        try:
            text = rest + decoder.decode(block).removeprefix("\ufeff").encode(errors="replace")
        except UnicodeError as error:
            raise UserError(f"it is not in {encoding}. Check `encoding`.") from error
        end = text.rfind(b"\n") + 1
        rest = text[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise Unreadable(f"it has a line of over {MAX_LINE_BYTES >> 20} MiB, and is no table. Save it as CSV.")
        if end:
            yield text[:end]
    if rest:
        yield rest + b"\n"


def _delimited(texts: Iterator[bytes]) -> Grid:
    first = b"".join(islice(texts, 2))  # a small file's last line, if it has no line feed, comes as a second block
    top = [line.decode() for line in _with_whole_quotes(list(islice(io.BytesIO(first), 4 * HEAD_ROWS)))]
    sample = [line for line in top[: 2 * HEAD_ROWS] if line.strip()][-50:]
    separator = _separator(sample)
    if separator == "," and (spaced := _spaced_rows(sample)):
        return Grid.of(_split_at_spaces(chain([first], texts), spaced), " ")
    head = list(islice(filled((n, _split(line, separator)) for n, line in enumerate(top, 1)), HEAD_ROWS))

    def batches(width: int) -> Iterator[Batch]:
        usual = max(width, int(np.median([len(cells) for _, cells in head])))  # rows often end in a separator
        line = 1
        for text in chain([first], texts):
            lines = np.arange(line, line := line + text.count(b"\n"))
            yield _narrowed(_batch(text, lines, usual, separator), width)

    return Grid(head, batches, separator)


def _separator(lines: list[str]) -> str:
    """The comma comes last, since beside another separator it marks decimals."""
    for separator in "\t;|":
        if 2 * sum(separator in line and len(_split(line, separator)) > 1 for line in lines) > len(lines):
            return separator
    return ","


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise Unreadable(f"it is not a table ({error}). Save it as CSV.") from error


def _spaced_rows(lines: list[str]) -> list[list[str]]:
    """The cells of dated lines that only spaces part, if most are such."""
    dated = [line for line in lines if not re.search(r"[,;\t|]", line) and re.search(r"\d{4}|\d\d[-/.]\d\d", line)]
    rows = [cells for cells in map(_SPACED.findall, dated) if len(cells) > 1]
    return rows if 2 * len(rows) > len(lines) else []


def _split_at_spaces(texts: Iterable[bytes], sample: list[list[str]]) -> Iterator[Row]:
    """A line of words with another number of cells is a title, and stays whole."""
    width = Counter(map(len, sample)).most_common(1)[0][0]
    usual = [cells for cells in sample if len(cells) == width][-1]
    stamps = [at for at, cell in enumerate(usual) if re.match(r"\S+ +\d\d?:", cell)]
    for number, line in enumerate((line for text in texts for line in text.decode().split("\n")[:-1]), 1):
        cells = [cell.strip('"') for cell in _SPACED.findall(line)]
        for at in stamps:  # a date and its time are one cell, and so must their headings be
            if len(cells) > width and key(cells[at + 1]) in PLAIN.columns["hour"]:
                cells[at : at + 2] = [" ".join(cells[at : at + 2])]
        yield number, cells if len(cells) == width or re.match(r" *\d", line) else [line]


def _with_whole_quotes(lines: list[bytes]) -> list[bytes]:
    """A quoted line break becomes a space, and a stray quotation mark swallows no lines. Line numbers stay."""
    unclosed = [at for at, line in enumerate(lines) if line.count(b'"') % 2]
    while unclosed:
        last = unclosed.pop()
        is_near = bool(unclosed) and last - unclosed[-1] < MAX_BREAKS_IN_A_ROW
        # Inside one row, a line either opens and closes cells, or is a few words of one.
        if is_near and all(b'"' in line or not _SEPARATOR.search(line) for line in lines[unclosed[-1] + 1 : last]):
            first = unclosed.pop()
            row = b" ".join(line.rstrip(b"\n") for line in lines[first : last + 1])
            lines[first : last + 1] = [row + b"\n"] + [b"\n"] * (last - first)
        else:
            lines[last] = lines[last].replace(b'"', b"'")
    return lines


def _batch(text: bytes, lines: np.ndarray, width: int, separator: str) -> Batch:
    """Every line is one row, so that a message can name it."""
    if f'{separator} "'.encode() in text[: 2**16]:  # Arrow takes a cell for quoted only if the quote comes first
        text = re.sub(rb' ?("[^"\n]*")', rb"\1", text)
    table, others = _parse(text, width, separator)
    if len(table) + len(others) != len(lines):
        table, others = _parse(b"".join(_with_whole_quotes(list(io.BytesIO(text)))), width, separator)
    if len(table) + len(others) != len(lines):
        table, others = _parse(text.replace(b'"', b"'"), width, separator)
    odd = [(int(lines[at]), _split(line, separator)) for at, line in others.items()]
    return Batch(table, np.delete(lines, list(others)), odd)


def _parse(text: bytes, width: int, separator: str) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have `width` cells, and the other lines by their place."""
    names, others = [str(column) for column in range(width)], {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others[row.number - 1] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table, others


def _narrowed(batch: Batch, width: int) -> Batch:
    """Empty cells beyond the header's width do not make a row odd, and filled ones do."""
    overfull = np.zeros(len(batch.lines), bool)
    for column in range(width, batch.table.num_columns):
        overfull |= batch.cells(column).map(bool)
    others = Batch.of(sorted([*batch.odd, *(batch.where(overfull).rows() if overfull.any() else ())]), width)
    regular = Batch(batch.table.select(range(width)), batch.lines).where(~overfull)
    if not len(others.lines):
        return regular._replace(odd=others.odd)
    lines = np.append(regular.lines, others.lines)
    return Batch(pa.concat_tables([regular.table, others.table]).take(lines.argsort()), np.sort(lines), others.odd)


def _frames(frames: Iterator[pd.DataFrame]) -> Grid:
    """The columns' names are the first rows. Numbers and times stay what they are."""
    frames = (f if pd.api.types.is_integer_dtype(f.index) else f.reset_index(allow_duplicates=True) for f in frames)
    first = next(frames, pd.DataFrame())
    if first.empty:
        raise Unreadable("it has no rows. Export it again.")
    levels = range(first.columns.nlevels)
    header = [(level + 1, [str(name) for name in first.columns.get_level_values(level)]) for level in levels]

    def batch(frame: pd.DataFrame, line: int) -> Batch:
        return Batch(as_table([_typed(column) for _, column in frame.items()]), line + np.arange(len(frame)))

    def batches(width: int) -> Iterator[Batch]:
        line = len(header) + 1
        for frame in chain([first], frames):
            yield batch(frame.iloc[:, :width], line)._replace(odd=header if frame is first else ())
            line += len(frame)

    return Grid([*filled(header), *batch(first.head(HEAD_ROWS), len(header) + 1).rows()], batches)


def _typed(column: pd.Series) -> pa.Array:
    if column.dtype.kind not in "iufM":
        return pa.array(column.astype("str").where(column.notna(), "")).cast(pa.string())
    cells = pa.array(column)
    return _as_written(cells) if pa.types.is_float32(cells.type) else cells


def _as_written(numbers: pa.Array) -> pa.Array:
    """The nearest doubles to their shortest decimals: a plain cast makes 0.10000000149 of a float32's 0.1."""
    return numbers.cast(pa.string()).cast(pa.float64())


def _parquet(content: bytes) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise TooLarge(f"it has more than {MAX_CELLS:,} cells. Export fewer stations or columns.")
        for batch in file.iter_batches(BATCH_ROWS):
            columns = [_as_written(each) if pa.types.is_decimal(each.type) else each for each in batch.columns]
            yield pa.table(columns, batch.schema.names, metadata=batch.schema.metadata).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise Unreadable("it is a damaged Parquet file. Download it again.") from error


def _workbook(content: bytes) -> list[Grid]:
    """A sheet's name is its line 0: it is a title too, and may be all that tells the pollutant."""
    import python_calamine

    try:
        book = python_calamine.load_workbook(io.BytesIO(content))
        sheets: dict[str, list] = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except python_calamine.CalamineError as error:
        raise Unreadable(f"it is not a workbook that can be opened ({error}). Save it as CSV.") from error
    return [
        Grid.of(enumerate(list(map(_text, row)) for row in [[name], *rows]), sheet=name if len(sheets) > 1 else "")
        for name, rows in sheets.items()
    ]


def _text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):  # Excel keeps 24:00 as a duration
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
