import json

import pytest
from commands import command
from stations import hourly


@pytest.mark.filterwarnings("error::UserWarning")  # a figure whose layout collapses only warns
def test_the_command_prints_one_object_and_writes_a_page_that_opens_with_the_answer(tmp_path, output):
    site = hourly(900).mask(lambda hours: hours.index >= "2023-03", lambda hours: 0.7 * hours)
    site.reset_index().assign(site="<b>High St").to_csv(tmp_path / "site.csv", index=False)
    hourly(900, site=1).to_csv(tmp_path / "control.csv")
    files = tmp_path / "site.csv", f"--network={tmp_path}/control.csv"
    line = "effect", *files, "--since=2023-03-01", "--unit=ug/m3", f"--out={tmp_path}"

    summary = json.loads(output(*line, "--json"))
    assert summary["measured"] == pytest.approx(site["2023-03":].mean())
    assert summary["change_percent"] == pytest.approx(100 * (summary["measured"] / summary["expected"] - 1))
    assert summary["low_percent"] < -30 < summary["high_percent"] < -25
    assert summary == json.loads((tmp_path / "effect.json").read_text())
    page = (tmp_path / "effect.html").read_text("utf-8")
    assert "<p>From 1 March 2023 to 19 June 2023, NO2 at &lt;b&gt;High St was " in page
    assert page.count("<img") == 4
    assert "not proof of its cause" in page
    assert summary["sentence"] in output(*line)
    without_unit = output(*(part for part in line if part != "--unit=ug/m3"))
    assert "Exceedances are not counted." in without_unit
    assert "--unit" in without_unit


def test_the_command_takes_daily_means_and_weather_without_jax_and_tells_what_the_reader_left_out(tmp_path):
    days = hourly(900).resample("D").mean().to_frame("NO2 (ug/m3)")
    days["ws"] = 100 / hourly(900, site=1).resample("D").mean()
    days.loc["2023-03":, "NO2 (ug/m3)"] *= 0.7
    days.iloc[100, 0] = -999
    days.to_csv(tmp_path / "days.csv")
    line = "effect", "days.csv", "--since=2023-03-01", "--covariates=ws"
    done = command(*line, cwd=tmp_path, python=["-X", "importtime"])
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "pandas" in imported
    assert "jax" not in imported

    summary = json.loads((tmp_path / "runs/effect/effect.json").read_text())
    assert summary["change_percent"] == pytest.approx(-30, abs=3)
    assert {row["period"] for row in summary["exceedances"]} == {"day"}
    assert "Daily means cannot be counted against" in done.stdout
    assert "-999" in " ".join(summary["notes"])
    assert "-999" in (tmp_path / "runs/effect/effect.html").read_text("utf-8")
