import json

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
    assert text.index("Road") < text.index("Park") < text.index("above the Swiss limit for NO2 in 2021")
    assert "WHO" not in text


def test_a_mistake_in_the_limits_names_its_flag(network, output):
    with pytest.raises(UserError, match="--standard: EU 2008/50"):
        output("assess", network, "--standard=mars")


def test_a_spike_is_named_among_many_stations(output, tmp_path):
    sites = {f"S{number}": hourly(60, site=number) for number in range(14)}
    for hours in sites.values():
        hours.iloc[100] = 4000
    pd.concat(sites, names=["site"]).rename("NO2 (ug/m3)").to_csv(tmp_path / "network.csv")
    assert output("assess", tmp_path / "network.csv", f"--out={tmp_path}").count("4000 at") == 14
