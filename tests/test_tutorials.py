"""The notebooks run from top to bottom, at their small size and without Madrid's record."""

from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest

FOLDER = Path(__file__).parents[1] / "docs" / "tutorials"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("CGAN_JAX_DATA", str(tmp_path / "absent"))  # so that nothing is downloaded
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")  # the benchmark takes minutes, and has a test of its own

    def run(name):
        text = (FOLDER / name).read_text("utf-8")
        assert text.count("QUICK = False") == 1
        nbclient.execute(nbformat.reads(text.replace("QUICK = False", "QUICK = True"), 4), cwd=tmp_path)
        return tmp_path / "runs"

    return run


def test_the_models_tutorial_ends_with_a_table_of_three_models(run):
    table = (run("models.ipynb") / "models-quick/comparison.tex").read_text()
    for label in ("Paper's GAN", "Default GAN", "Flow matching"):
        assert f"{{{label}}} & $" in table


def test_the_network_tutorial_finds_the_planted_effect(run):
    folder = run("network.ipynb") / "network"
    effect = pd.read_json(folder / "effect.json", typ="series")
    assert effect["low_percent"] < -20 < effect["high_percent"] < 0
    assert len(list(folder.glob("*.html"))) == 4


@pytest.mark.parametrize("name", ["models.ipynb", "network.ipynb"])
def test_the_stored_outputs_are_of_a_whole_run_without_errors_or_warnings(name):
    cells = [cell for cell in nbformat.read(FOLDER / name, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
