import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from stations import hourly, record_of

from cgan_jax.air.limits.assessment import assess
from cgan_jax.errors import UserError

MAGNITUDES = {1: "SO2", 6: "CO", 8: "NO2", 9: "PM2.5", 10: "PM10", 14: "O3", 30: "benzene"}


def madrid_hours(folder):
    """An independent reading: a column for each station and magnitude, and a row for each hour."""
    files = {path.name: path.read_bytes() for path in folder.glob("*.csv")}
    for archive in map(zipfile.ZipFile, folder.glob("*.zip")):
        files |= {name: archive.read(name) for name in archive.namelist()}
    tables = []
    for name, content in files.items():
        if name.endswith(".csv"):
            table = pd.read_csv(io.BytesIO(content), sep=";", skiprows=1, header=None).iloc[:, [2, 3, *range(5, 56)]]
        elif name.endswith(".txt") and b"," not in content[:20]:
            lines = pd.Series(content.decode("latin-1").split())
            table = lines.str.extract(r"28079(...)(..)....(..)(..)(..)" + "(.{5})(.)" * 24).dropna()
            table[2] = "20" + table[2]
        else:
            continue
        station, magnitude, *date = table.iloc[:, :5].astype(int).to_numpy().T
        days = pd.to_datetime(dict(zip(["year", "month", "day"], date, strict=True))).to_numpy()
        values = np.where(table.iloc[:, 6::2] == "V", table.iloc[:, 5::2].astype(float), np.nan)
        tables.append(pd.DataFrame(values, [station.astype(str), magnitude, days]))
    days = pd.concat(tables)
    days = days[days.index.isin(MAGNITUDES, level=1)].unstack([0, 1]).asfreq("D")
    hours = pd.date_range(days.index[0], periods=24 * len(days), freq="h")
    columns = {(s, MAGNITUDES[m]): days.xs((s, m), axis=1, level=[1, 2]) for s, m in days[0].columns}
    return pd.DataFrame({name: block.to_numpy().ravel() for name, block in columns.items()}, hours)


def test_madrids_means_and_8_hour_counts_equal_those_of_plain_pandas(shared):
    table = assess(shared / "madrid/record", standard="2030").table
    table = table.set_index(["station", "pollutant", "year"]).sort_index()
    hours = madrid_hours(shared / "madrid/record")

    means = hours.groupby(hours.index.year).mean().unstack().dropna()
    means = means.drop(["O3", "CO"], level=1)
    assert len(means) > 280
    assert table.query("period == 'year'")["value"].to_dict() == pytest.approx(means.to_dict())

    running = hours.xs("O3", axis=1, level=1).rolling(8, min_periods=6).mean().resample("D")
    highest = running.max().where(running.count() >= 18)
    counts = (highest >= 120.5).groupby(highest.index.year).sum().unstack()
    ours = table.query("period == '8h' and pollutant == 'O3'")["value"].droplevel("pollutant")
    assert ours.to_dict() == counts.to_dict()
    assert ours["8"].tolist() == [13, 5, 2, 13, 10]
    assert table.loc["4", "NO2"].query("period == 'hour'")["value"].tolist() == [12, 6, 7, 2, 1]


def test_one_bad_station_is_named_and_the_rest_are_assessed(caplog):
    records = [record_of(hourly(365), unit, station=name) for name, unit in (("A", "ppb"), ("B", None), ("C", "ug/m3"))]
    result = assess(records, standard="who")
    means = result.table.query("period == 'year'").set_index("station")["value"]
    assert means.to_dict() == pytest.approx({"A": 1.9125 * hourly(365).mean(), "C": hourly(365).mean()})
    assert {name: error.settings for name, error in result.skipped.items()} == {"NO2 at B": ["unit"]}
    assert "NO2 at B" in caplog.text


def test_an_unknown_unit_is_asked_for():
    frame = hourly(30).to_frame()
    with pytest.raises(UserError, match="unit of NO2 is unknown") as refusal:
        assess(frame)
    assert refusal.value.settings == ["unit"]
    assert assess(frame, unit="ug/m3").table["value"].iloc[-1] == pytest.approx(frame["no2"].mean())


def test_every_pollutant_of_a_table_is_assessed_in_the_unit_of_its_limit():
    frame = pd.DataFrame({"NO2 (ppb)": hourly(365), "CO (ug/m3)": 100 * hourly(365), "NOx (ug/m3)": hourly(365)})
    result = assess(frame, standard="who")
    days_above = (frame["CO (ug/m3)"].resample("D").mean() >= 4500).sum()
    assert result.table[["pollutant", "level", "unit", "value"]].iloc[-1].tolist() == ["CO", 4, "mg/m3", days_above]
    assert set(result.table["pollutant"]) == {"NO2", "CO"}
    assert "NOx" in result.notes[0]


def test_a_users_table_reaches_quantities_that_no_standard_has():
    frame = pd.DataFrame({"NO2 (ug/m3)": hourly(365), "H2S (ppb)": hourly(365) / 10})
    limits = pd.DataFrame({"pollutant": ["h2s", "NO2", "SO2"], "period": "year", "level": [3, 99, 1]})
    result = assess(frame, limits=limits)
    assert sorted(result.table[["pollutant", "unit", "outcome"]].to_numpy().tolist()) == [
        ["H2S", "ppb", "breach"],
        ["NO2", "ug/m3", "met"],
    ]
    assert (result.skipped, "SO2" in result.notes[0]) == ({}, True)


def test_londons_daily_means_equal_those_of_plain_pandas(shared):
    path = shared / "stations/laqn-daily-GN3-2011-2020.csv"
    rows = pd.read_csv(path).dropna(subset="Value")
    days = rows.groupby(["Species", pd.to_datetime(rows["ReadingDateTime"], dayfirst=True).dt.year])["Value"]
    result = assess(path, standard="2030")
    assert set(result.table["period"]) == {"day", "year"}
    for row in result.table.itertuples():
        values = days.get_group((row.pollutant, row.year))
        assert row.value == pytest.approx(values.mean() if row.period == "year" else (values >= row.level + 0.5).sum())
        assert row.capture == pytest.approx(len(values) / pd.Timestamp(row.year, 12, 31).day_of_year)
    assert len(result.table) > 50


def test_daily_samplers_are_judged_on_days_and_years_beside_hourly_stations(tmp_path):
    hours = hourly(365) / 8
    means = hours.resample("D").mean()
    sites = {"Hourly": hours, "Filter": means, "Every third day": means[::3]}
    result = assess(pd.concat(sites, names=["site"]).rename("NO2 (ug/m3)").reset_index(), standard="2030")
    outcomes = result.table.pivot(index="station", columns="period", values="outcome").fillna("no row")
    assert outcomes.to_dict("index") == {
        "Hourly": {"hour": "met", "day": "met", "year": "met"},
        "Filter": {"hour": "no row", "day": "met", "year": "met"},
        "Every third day": {"hour": "no row", "day": "incomplete", "year": "incomplete"},
    }
    assert result.answers[0].sentence.endswith("as far as daily means can show.")
    for text in result.write(tmp_path)["page"].read_text("utf-8"), result._repr_html_():
        assert re.search(r"Not judged for NO2 at Every third day, NO2 at Filter.*3 hours a year above 200", text)


def test_daily_ozone_cannot_be_assessed():
    with pytest.raises(UserError, match="only daily means"):
        assess(hourly(365).resample("D").mean().rename("O3 (ug/m3)"))


@pytest.mark.parametrize(
    ("station", "expected"),
    [
        (None, {("Park", 2019): 10, ("Road", 2019): 30, ("more.csv", 2020): 50}),
        ("Park,Road", {("Park", 2019): 10, ("Road", 2019): 30}),
        ("Park,more.csv", {("Park", 2019): 10, ("more.csv", 2020): 50}),
        ("Hill", {("Hill", 2020): 50}),
        ("Road", {("Road", 2019): 30, ("Road", 2020): 50}),
    ],
)
def test_a_file_without_a_station_is_of_the_one_asked_for_or_else_goes_by_its_name(
    tmp_path, monkeypatch, station, expected
):
    def two_days(year, mean):
        return pd.DataFrame({"date": pd.date_range(year, periods=48, freq="h"), "NO2": mean + np.linspace(-5, 5, 48)})

    monkeypatch.chdir(tmp_path)
    named = two_days("2019", 10).assign(site="Park"), two_days("2019", 30).assign(site="Road")
    pd.concat(named).to_csv("city.csv", index=False)
    two_days("2020", 50).to_csv("more.csv", index=False)
    table = assess(["city.csv", "more.csv"], standard="2008", station=station, unit="ug/m3").table
    assert table.query("period == 'year'").set_index(["station", "year"])["value"].to_dict() == pytest.approx(expected)


def test_a_second_analyser_is_named_as_one():
    hours = hourly(20)
    table = pd.DataFrame({"date": hours.index, "NO2": hours.to_numpy(), "NO2_2": 2 * hours.to_numpy()})
    assert "Not judged, since other values were taken for their pollutant: NO2_2." in assess(table, unit="ug/m3").notes
