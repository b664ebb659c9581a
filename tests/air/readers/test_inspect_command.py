import json
import re

import pytest
from air.readers.tables import HOUR, lines
from commands import command

import cgan_jax
from cgan_jax.errors import UserError


def test_inspect_starts_without_jax_and_its_table_reads_back(tmp_path):
    done = command("inspect", "example", "--json", f"--out={tmp_path}/record.csv", python=["-X", "importtime"])
    assert not re.search(r"\| +jax$", done.stderr, re.MULTILINE)
    assert json.loads(done.stdout)["synthetic"]
    assert cgan_jax.read(tmp_path / "record.csv").to_series().equals(cgan_jax.read("example").to_series())
    assert not re.search(r"\| +(jax|pandas)$", command("--help", python=["-X", "importtime"]).stderr, re.MULTILINE)


@pytest.mark.parametrize("name", ["mine.csv", "mine.csv.gz", "mine.parquet"])
def test_a_table_of_any_format_replaces_an_earlier_one(output, tmp_path, name):
    path = tmp_path / name
    for last in ("2015-01", "2015-02"):
        output("inspect", "example", f"--to={last}", f"--out={path}")
    assert cgan_jax.read(path).period == "2015-01-01 to 2015-02-28"


def test_several_stations_are_listed_with_their_pollutants_and_periods(output, saved_as):
    path = saved_as(lines("date,site,so2,o3", lambda t, v: f"{t},Park,{v},{v}\n{t + 24 * HOUR},Road,{v},"))
    rows = [" ".join(line.split()) for line in output("inspect", path).splitlines()]
    assert {"Park O3, SO2 2021-03-01 2021-03-20", "Road SO2 2021-03-02 2021-03-21"} <= set(rows)
    assert json.loads(output("inspect", path, "--json"))["stations"] == ["Park", "Road"]
    with pytest.raises(cgan_jax.UserError, match="several stations"):
        output("inspect", path, f"--out={path}.csv")


def test_a_tilde_in_out_is_the_home_folder(output, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    output("inspect", "example", "--out=~/hours.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert (tmp_path / "home/hours.csv").exists()


@pytest.mark.parametrize("name", ["record.parquet", "record-2.parquet", "covariates.parquet"])
def test_no_table_of_a_workdir_is_replaced(output, tmp_path, name):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(UserError, match="would replace"):
        output("inspect", "example", f"--out={tmp_path / name}", "--overwrite")


def test_inspect_says_what_each_column_was_taken_for(output, saved_as):
    path = saved_as(lines("date,site,no2", lambda t, v: f"{t},Park,{v}"))
    roles = json.loads(output("inspect", path, "--json"))["roles"]
    assert any(line.startswith("site: station") for line in roles)
    assert re.search(r"Read as +date: time", output("inspect", path))
