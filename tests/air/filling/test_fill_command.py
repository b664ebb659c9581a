import re

import pandas as pd
import pytest
from stations import TINY_FLAGS, hourly

import cgan_jax


@pytest.mark.filterwarnings("error::UserWarning")  # a figure whose layout collapses only warns
def test_a_campaign_is_filled_and_trained_on_with_its_network(tmp_path, output):
    (tmp_path / "network").mkdir()
    for site in (1, 2):
        hourly(365, site=site).to_csv(tmp_path / f"network/{site}.csv")
    hourly(365)["2021-03-01":"2021-04-25"].to_csv(tmp_path / "site.csv")
    inputs = tmp_path / "site.csv", f"--network={tmp_path}/network"
    said = output("fill", *inputs, f"--out={tmp_path}/filled.parquet", "--members=2", "--unit=ug/m3")
    assert "2 neighbours" in said
    assert "winter, summer, autumn" in said
    assert "day 50 (18)" in said
    assert pd.read_parquet(tmp_path / "filled.parquet")["no2"].count() == 2 * 8760
    output("train", *inputs, f"--workdir={tmp_path}/w", *TINY_FLAGS)
    assert "incomplete" in output("risk", tmp_path / "w", "--unit=ppb", "--members=10")
    assert "15% of its hours were measured" in (tmp_path / "w/report.html").read_text("utf-8")
    summer = cgan_jax.load(tmp_path / "w").sample(days=2000, season="summer").iloc[:, 2:]
    assert summer.mean(axis=None) == pytest.approx(hourly(365)["2021-06":"2021-08"].mean(), rel=0.1)


@pytest.mark.parametrize(
    ("heading", "flags", "reason"),
    [
        ("NO2", [], "not counted. The unit of NO2 is unknown.* --unit"),
        ("PM10 (ppb)", [], "not counted. PM10 in ppb cannot be converted"),
        ("NOx (ug/m3)", [], "not counted. No chosen standard has a limit for NOx.*limit"),
        ("NO2 (ug/m3)", ["--limit=year:30", "--limit=o3:8h:99"], "O3 were not used.* no exceedances.*: own: year 30"),
    ],
)
def test_fill_says_why_it_does_not_count_exceedances(tmp_path, output, monkeypatch, heading, flags, reason):
    monkeypatch.setattr("cgan_jax.air.filling.figures.one_channel", lambda filling: b"")  # drawing takes a second
    hourly(40, site=1).rename(heading).to_csv(tmp_path / "neighbour.csv")
    hourly(40)[: 24 * 30].rename(heading).to_csv(tmp_path / "site.csv")
    inputs = tmp_path / "site.csv", f"--network={tmp_path}/neighbour.csv"
    said = output("fill", *inputs, f"--out={tmp_path}/filled.csv", "--members=1", *flags)
    assert re.search(reason, " ".join(said.split()))


def test_fill_asks_for_the_region_of_a_country_whose_holidays_need_one(tmp_path, output):
    with pytest.raises(cgan_jax.UserError, match="GB-"):
        output("fill", "site.csv", "--network=stations", f"--out={tmp_path}/filled.csv", "--holidays=GB")
