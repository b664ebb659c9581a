"""What `effect` writes: a page that needs no other file, its figures as JSON, and its longer tables as CSV."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from cgan_jax.records.summary import credit
from cgan_jax.report import effect_figures, effect_words
from cgan_jax.report.limit_pages import PAGE_MARK
from cgan_jax.report.marks import check_mark
from cgan_jax.report.style import render
from cgan_jax.storage.files import write_file

if TYPE_CHECKING:
    from cgan_jax.effects.result import Effect

PAGE, SUMMARY = "effect.html", "effect.json"
TABLES = {name: f"effect-{name}.csv" for name in ("days", "months", "placebos")}  # they hold no text of the user's
# How each file begins, by which it is known to be one that may be replaced.
MARKS = {
    PAGE: PAGE_MARK,
    SUMMARY: '"low_percent": ',
    TABLES["days"]: "date,measured,expected,hours,running,",
    TABLES["months"]: "month,measured,normalised,capture",
    TABLES["placebos"]: "start,days,compared_with,change_percent",
}


def check_folder(folder: Path) -> None:
    """Refuse a folder in which a file of the user's would be replaced."""
    for name, mark in MARKS.items():
        check_mark(folder / name, mark)


def write_effect(effect: "Effect", folder: Path) -> None:
    check_folder(folder)
    figures = {
        "weeks": effect_figures.measured_and_expected(effect),
        "running": effect_figures.running_difference(effect),
        "placebos": effect_figures.placebos(effect),
        "months": effect_figures.months(effect),
    }
    page = render(
        "effect.html", figures, effect=effect, words=effect_words, credit=credit(effect.record), mark=PAGE_MARK
    )
    for table, name in TABLES.items():
        write_file(folder / name, getattr(effect, table).to_csv(index=False, float_format="%.6g", lineterminator="\n"))
    write_file(folder / SUMMARY, json.dumps(effect.summary(), indent=2))
    write_file(folder / PAGE, page)
