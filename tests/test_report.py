import json

import pandas as pd
import pytest

from cgan_jax.errors import UserError
from cgan_jax.flags import respelled
from cgan_jax.report import Figure, Report, Section, Table

HOSTILE = "<b>[red]\x1b[2J=1+1"


def report(draw=lambda: b"png", reading=()):
    printed = Table(pd.DataFrame({"Station": [HOSTILE], "Mean": ["41.0"]}), "Yearly means.", printed=True)
    other = Table(pd.DataFrame({"Only on the page": ["7"]}))
    parts = ["Fixed text.", printed, other, Figure(draw, "A figure.", "figure.png")]
    files = {"rows.csv": pd.DataFrame({"station": ["=1+1"]}), "summary.json": {"mean": 41.0}}
    return Report("Title", [f"{HOSTILE} is high."], [Section("Means", parts)], ["A note."], reading, files)


def test_the_terminal_has_the_answer_the_printed_tables_and_the_notes_and_draws_nothing():
    text = report(draw=None).text()
    assert text.startswith("<b>[red] [2J=1+1 is high.\n\nStation")
    assert text.endswith("41.0\nYearly means.\n\nA note.")
    assert "Only on the page" not in text


def test_a_table_too_wide_for_the_terminal_cuts_no_name_or_number_in_two():
    cells = ["model.options.beta=0.1", "10.611 (10.563 to 10.660)", "10.672 (10.601 to 10.702)"]
    text = Table(pd.DataFrame([cells], columns=["Variant", "auc", "bias"])).text(30)
    assert set(" ".join(cells).split()) <= set(text.split())


def test_users_text_stays_text_on_the_page_and_in_a_notebook():
    page, view = report().page(), report().view()
    assert "<b>" not in page + view
    assert page.count("&lt;b&gt;") == view.count("&lt;b&gt;") == 2
    assert "Only on the page" in page
    assert "<style>" not in view


def test_many_notes_on_the_input_take_two_lines_and_are_all_on_the_page():
    many = report(reading=[f"Left out file {number}." for number in range(23)])
    assert many.text().endswith("A note.\nLeft out file 0.\nThe page has 22 more notes on the input.")
    assert many.page().count("Left out file") == 23


def test_the_files_are_written_together_or_not_at_all(tmp_path):
    (tmp_path / "rows.csv").write_text("mine")
    with pytest.raises(UserError, match=r"rows\.csv"):
        report().write(tmp_path / "page.html")
    assert not (tmp_path / "page.html").exists()
    report().write(tmp_path / "page.html", overwrite=True)
    assert (tmp_path / "rows.csv").read_text() == "station\n'=1+1\n"
    assert json.loads((tmp_path / "summary.json").read_text()) == {"mean": 41.0}
    assert (tmp_path / "figure.png").read_bytes() == b"png"


def test_a_command_respells_settings_and_nothing_else():
    message = "Give `station='High St'`, `train.epochs=5`, `level_of` or `overwrite=True`, and see `compare`."
    flags = "Give --station='High St', --config.train.epochs=5, --level-of or --overwrite, and see `compare`."
    assert respelled(message) == flags
