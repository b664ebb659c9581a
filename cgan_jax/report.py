"""A `Report`, and its four forms: the terminal's text, the page, the notebook's view and the files."""

import base64
import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from cgan_jax.errors import printable
from cgan_jax.output.files import write_outputs
from cgan_jax.output.tables import as_csv


@dataclass(frozen=True, eq=False)
class Table:
    rows: pd.DataFrame  # as they are read: numbers are text already
    caption: str = ""
    printed: bool = False  # in the terminal and a notebook too, and not only on the page

    def text(self, width: int) -> str:
        import rich.box  # a page alone needs no rich
        import rich.cells
        import rich.console
        import rich.table

        grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name, cells in self.rows.items():  # a name or a number that is cut in two reads as another
            words = " ".join(map(printable, [name, *cells])).split()
            grid.add_column(printable(name), overflow="fold", min_width=max(map(rich.cells.cell_len, words), default=0))
        for row in self.rows.itertuples(index=False):
            grid.add_row(*map(printable, row))
        text = io.StringIO()
        console = rich.console.Console(
            file=text, width=width, markup=False, emoji=False, force_jupyter=False, color_system=None
        )
        console.print(grid, highlight=False, crop=False)
        lines = [*text.getvalue().splitlines(), printable(self.caption)]
        return "\n".join(line.rstrip() for line in lines).rstrip()


@dataclass(frozen=True, eq=False)
class Figure:
    draw: Callable[[], bytes]  # gives a PNG, and is called only if the figure is looked at
    caption: str
    file: str | None = None  # its name beside the page, if it is to be a file too

    @cached_property
    def png(self) -> bytes:
        return self.draw()

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | Table | Figure]  # text is a paragraph


@dataclass(frozen=True)
class Report:
    """All that a result has to show. Its text is plain, and never taken for markup.

    Attributes:
        title: What it is about.
        headline: The answer, in a sentence or a few.
        sections: The tables and figures, with fixed text on how to read them.
        notes: What bears on this answer in particular.
        reading: What was left out of the input, or assumed of it. The terminal shows only the first.
        files: What goes beside the page, by file name: a DataFrame as CSV, and plain values as JSON.
    """

    title: str
    headline: Sequence[str]
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()
    reading: Sequence[str] = ()
    files: Mapping[str, Any] = field(default_factory=dict)

    @property
    def tables(self) -> list[Table]:
        return [part for section in self.sections for part in section.parts if isinstance(part, Table)]

    @property
    def figures(self) -> list[Figure]:
        return [part for section in self.sections for part in section.parts if isinstance(part, Figure)]

    @property
    def remarks(self) -> list[str]:
        """The notes, and a line or two on the input."""
        if len(self.reading) <= 2:
            return [*self.notes, *self.reading]
        return [*self.notes, self.reading[0], f"The page has {len(self.reading) - 1} more notes on the input."]

    def text(self, width: int = 160) -> str:
        tables = [table.text(width) for table in self.tables if table.printed]
        blocks = ["\n".join(map(printable, self.headline)), *tables, "\n".join(map(printable, self.remarks))]
        return "\n\n".join(filter(None, blocks))

    def page(self) -> str:
        return _template().render(report=self)

    def view(self) -> str:
        """What the terminal shows and the first figure, as HTML that brings no style into a notebook."""
        return _template().module.view(self)  # type: ignore[attr-defined]

    def write(self, page: Path, overwrite: bool = False) -> Path:
        """Write the page, and the files beside it. If one may not be replaced, none is written."""
        contents: dict[Path, str | bytes] = {page: self.page()}
        contents |= {page.parent / figure.file: figure.png for figure in self.figures if figure.file}
        for name, content in self.files.items():
            contents[page.parent / name] = _as_file(content)
        write_outputs(contents, overwrite)
        return page


class Result:
    """What has a `report`, and shows it when it is printed or is a notebook cell's value."""

    @property
    def report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.report.text()

    def _repr_html_(self) -> str:
        return self.report.view()


def _as_file(content: Any) -> str | bytes:
    if isinstance(content, pd.DataFrame):
        return as_csv(content)
    if isinstance(content, str | bytes):
        return content
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def _template() -> jinja2.Template:
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
