import json
import re

import pandas as pd
import pytest
from commands import command
from stations import hourly

from cgan_jax.errors import UserError


@pytest.fixture
def network(tmp_path):
    sites = {name: factor * hourly(365) for name, factor in (("Park", 0.25), ("Road", 1))}
    table = pd.concat(sites, names=["site"]).rename("NO2 (ug/m3)")
    table.to_csv(tmp_path / "network.csv")
    return tmp_path / "network.csv"


def test_assess_gives_json_a_table_and_a_page_without_jax(network, tmp_path):
    done = command("assess", network, "--json", f"--out={tmp_path}", python=["-X", "importtime"])
    assert done.returncode == 0
    assert " jax\n" not in done.stderr
    rows = pd.DataFrame(json.loads(done.stdout))
    road = rows.query("station == 'Road' and period == 'year' and level == 40").iloc[0]
    assert road[["pollutant", "year", "standard", "capture"]].tolist() == ["NO2", 2021, "EU 2008/50", 1]
    assert (road["value"], road["outcome"]) == (pytest.approx(hourly(365).mean()), "breach")
    assert pd.read_csv(tmp_path / "assessment.csv")["value"].tolist() == pytest.approx(rows["value"].tolist())
    assert "1 of 2 stations was above" in (tmp_path / "assessment.html").read_text("utf-8")


def test_stations_are_ranked_against_a_users_own_table(network, output, tmp_path):
    (tmp_path / "Swiss.csv").write_text("pollutant;period;level\nNO2;year;30\n")
    text = output("assess", network, f"--limits={tmp_path / 'Swiss.csv'}", f"--out={tmp_path}")
    assert text.index("above the Swiss limit for NO2 in 2021") < text.index("\nRoad ") < text.index("\nPark ")
    assert "WHO" not in text


def test_a_mistake_in_the_limits_names_its_flag(network, output):
    with pytest.raises(UserError, match="--standard: EU 2008/50"):
        output("assess", network, "--standard=mars")


def test_what_bears_on_the_input_takes_two_lines_and_is_whole_on_the_page_and_in_the_json(output, tmp_path):
    sites = {f"S{number}": hourly(60, site=number) for number in range(14)}
    for number, hours in enumerate(sites.values()):
        hours.iloc[100] = 4000 + number
    pd.concat(sites, names=["site"]).rename("NO2 (ug/m3)").to_csv(tmp_path / "network.csv")
    text = output("assess", tmp_path / "network.csv", f"--out={tmp_path}")
    assert re.search(r"4000 at .*\nThe page has 13 more notes on the input.\nPage:", text)
    assert len(re.findall(r"40\d\d at", (tmp_path / "assessment.html").read_text("utf-8"))) == 14
    for row in json.loads(output("assess", tmp_path / "network.csv", f"--out={tmp_path}", "--json")):
        assert f"{4000 + int(row['station'][1:])} at" in row["notes"][0]


def test_a_skipped_station_names_the_flag_that_would_mend_it(output, tmp_path):
    pd.DataFrame({"NO2 (ug/m3)": hourly(20), "PM10": hourly(20)}).to_csv(tmp_path / "site.csv")
    assert re.search("Skipped PM10.*--unit", output("assess", tmp_path / "site.csv", f"--out={tmp_path}"))


def test_a_limit_without_its_pollutant_names_the_flag(output, tmp_path):
    pd.DataFrame({"NO2 (ug/m3)": hourly(20), "PM10 (ug/m3)": hourly(20)}).to_csv(tmp_path / "site.csv")
    with pytest.raises(UserError, match="--limit=POLLUTANT:"):
        output("assess", tmp_path / "site.csv", "--limit=year:5")
