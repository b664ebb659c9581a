import pandas as pd
import pytest
from stations import TINY_FLAGS, hourly

from cgan_jax.output.tables import as_csv, write_table


def test_text_cannot_start_a_formula_and_numbers_stay_numbers():
    table = pd.DataFrame({"=name": ["=1+1", " @a", "Park, east", None], "change": [-1.5, 2, 3, 4]})
    assert as_csv(table) == "'=name,change\n'=1+1,-1.5\n' @a,2.0\n\"Park, east\",3.0\n,4.0\n"


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_a_table_in_pieces_guards_and_quotes_text_of_any_type(tmp_path, kind):
    names = [["Retiro", "=1+1"], ["Madrid, Centro", 'The "Mall"', "two\nlines", "-x"]]
    pieces = [pd.DataFrame({"station": pd.Series(some, dtype=kind), "no2": -1.5}) for some in names]
    write_table(tmp_path / "table.csv", pieces)
    table = pd.read_csv(tmp_path / "table.csv")
    assert table["station"].tolist() == ["Retiro", "'=1+1", "Madrid, Centro", 'The "Mall"', "two\nlines", "'-x"]
    assert (table["no2"] == -1.5).all()
    assert pieces[0]["station"][1] == "=1+1"


def test_the_samples_of_a_city_keep_its_stations_names_as_text(tmp_path, output):
    sites = {name: hourly(120, site=site) for site, name in enumerate(["=1+1", "Madrid, Centro"])}
    pd.concat(sites, names=["station"]).to_csv(tmp_path / "city.csv")
    workdir, out = tmp_path / "w", tmp_path / "samples.csv"
    output("train", tmp_path / "city.csv", "--station=all", "--joint", "--no-report", "--workdir", workdir, *TINY_FLAGS)
    for wanted in (["--days=1"], ["--start=2030-01-01", "--end=2030-01-02"]):
        output("sample", workdir, *wanted, "--out", out)
        assert set(pd.read_csv(out)["station"]) == {"'=1+1", "Madrid, Centro"}
