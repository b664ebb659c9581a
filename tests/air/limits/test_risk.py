import dataclasses
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from stations import channel_of, hourly

from cgan_jax.air.channel import Origin
from cgan_jax.air.limits.counting import chance_in_words, chances, member_figures
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.limits.report import write_page
from cgan_jax.air.limits.simulation import risk_of
from cgan_jax.air.record import Record


def summary(years, text, scale):
    limit = Limit.parse(text)
    return chances(limit, np.array([member_figures(days, [], [limit], scale)[0] for days in years]), scale)


@given(st.integers(0, 1000), st.sampled_from(["hour:200:3", "8h:100:5", "day:50:18", "year:20"]))
def test_the_stated_cut_is_the_least_that_meets_the_limit_nine_years_in_ten(seed, text):
    years = np.random.default_rng(seed).lognormal(4, 0.6, (20, 60, 24)) * np.linspace(0.8, 1.2, 20)[:, None, None]
    cut = summary(years, text, 1)["reduction_percent"]
    met, short = (summary(years, text, 1 - percent / 100)["breaches"] for percent in (cut, cut - 1))
    assert met <= 2 < short


@pytest.mark.parametrize("breaches", [0, 7, 20])
def test_the_chance_has_its_exact_interval(breaches):
    row = summary([np.full((1, 24), 50.0 * (member < breaches)) for member in range(20)], "year:40", 1)
    assert (row["probability_low"], row["probability_high"]) == pytest.approx(binomtest(breaches, 20).proportion_ci())


def test_no_certainty_is_printed():
    words = [chance_in_words(count, 1000) for count in (0, 1, 500, 999, 1000)]
    assert words == ["none of 1000", "1 of 1000", "500 of 1000 (50%)", "999 of 1000", "all of 1000"]


class Planted:
    """A model whose years are known: `hours_of(dates, member)` gives each pollutant's level for each day."""

    def __init__(self, records, hours_of):
        self.record, self.hours_of = Record.of(*records), hours_of
        self.last_day = records[0].values.index[-1]

    def years(self, dates, members, level_of, seed):
        for member in range(members):
            yield np.repeat(np.array(self.hours_of(dates, member), float)[..., None], 24, axis=-1)

    def level_in_words(self, first_year, level_of):
        return "Level: that of 2022."


def test_each_pollutant_is_held_against_its_own_limits_and_ozone_over_three_years():
    def levels(dates, member):
        episode = np.where(dates.year == 2023, 40, 10 + 20 * (member % 2))  # days: 40, then 10 or 30 a year
        ozone = np.where((dates.day_of_year > 150) & (dates.day_of_year <= 150 + episode), 121, 0)
        return [np.full(len(dates), 36 + member), ozone]

    records = [channel_of(hourly(730), pollutant=name) for name in ("NO2", "O3")]
    risk = risk_of(Planted(records, levels), 10, standard="2008")
    figures = risk.limits[["pollutant", "period", "expected", "breaches"]].to_numpy().tolist()
    assert figures == [["NO2", "hour", 0, 0], ["NO2", "year", 40.5, 5], ["O3", "8h", 40, 5]]
    assert risk.members["NO2, EU 2008/50: year 40"].tolist() == list(range(36, 46))
    assert set(risk.real["pollutant"]) == {"NO2", "O3"}


def test_the_level_is_one_figure_which_is_the_members_own_before_scaling():
    model = Planted([channel_of(hourly(730))], lambda dates, member: [np.full(len(dates), 36 + member)])
    risk = risk_of(model, 10, scale=0.5)
    assert re.findall(r"\d+\.\d", risk.level) == ["40.5"]
    assert risk.limits["expected"].iloc[-1] == 20.25


def test_what_the_reader_left_out_and_spikes_are_repeated(tmp_path):
    hours = hourly(730)
    hours["2021-03-04 05:00"] = 3000
    record = dataclasses.replace(channel_of(hours), origin=Origin(lost={"values flagged invalid": 744}))
    risk = risk_of(Planted([record], lambda dates, member: [np.ones(len(dates))]), 10)
    write_page(risk, tmp_path / "risk.html")
    for text in (repr(risk), *risk.summary()["notes"], (tmp_path / "risk.html").read_text("utf-8")):
        assert re.search("invalid: 744.*3000 at 2021-03-04 05:00", text)


def test_ten_real_years_fit_80_columns_with_no_figure_broken():
    risk = risk_of(Planted([channel_of(3 * hourly(3652))], lambda dates, member: [np.full(len(dates), 250)]), 200)
    wide, narrow = (re.findall(r"(?m)^20\d\d  .*", risk.report.text(width)) for width in (160, 80))
    assert len(narrow) == 10
    assert [line.split() for line in narrow] == [line.split() for line in wide]


def test_a_part_of_a_year_is_not_drawn_among_the_real_years_though_it_is_a_breach():
    hours = 0 * hourly(365 + 200) + 30
    hours["2022"] = 90
    risk = risk_of(Planted([channel_of(hours)], lambda dates, member: [np.full(len(dates), 30)]), 10, standard="2008")
    _, _, panels = risk.report.figures[0].draw.args
    assert [real.to_dict() for _, real, _ in panels.values()] == [{2021: 0}, {2021: 30}]


def test_the_law_in_force_leads_though_it_is_met():
    risk = risk_of(Planted([channel_of(hourly(730))], lambda dates, member: [np.full(len(dates), 30)]), 10)
    assert [answer.sentence for answer in risk.answers[:2]] == [
        "The station meets the EU limits for NO2 in at least nine simulated years out of ten.",
        "The station is above the 2030 limit for NO2 in all 10 simulated years.",
    ]


def city(level_of):
    """Twelve stations, with the yearly mean `level_of(station, member)`."""
    channels = [channel_of(hourly(365, site=place), station=f"S{place}") for place in range(12)]
    return Planted(channels, lambda dates, member: [np.full(len(dates), level_of(at, member)) for at in range(12)])


@pytest.mark.parametrize(
    ("is_bad", "breaches"),
    [(lambda station, member: member == station, 12), (lambda station, member: member == 0, 1)],
    ids=["in turn", "together"],
)
def test_a_zone_is_in_breach_whenever_any_of_its_stations_is(is_bad, breaches):
    risk = risk_of(city(lambda *at: 50 if is_bad(*at) else 30), 20, standard="2008")
    yearly = risk.limits.query("period == 'year'").set_index("station")
    assert yearly["breaches"].to_dict() == {f"S{place}": 1 for place in range(12)} | {"any": breaches}
    assert yearly.loc["any", "expected"] == 30 + breaches
    assert yearly.loc["any", "reduction_percent"] == (20 if breaches > 2 else 0)
    assert risk.members.shape == (20, len(risk.limits))
    assert repr(risk).startswith("At least one station is above" if breaches > 2 else "Every station meets")


def test_the_zone_leads_the_page_and_is_in_the_table(tmp_path):
    paths = risk_of(city(lambda station, member: 30 + 20 * (member == station)), 20, standard="2008").write(tmp_path)
    page = BeautifulSoup(paths["page"].read_text("utf-8"), "html.parser")
    assert page.p.text.startswith("At least one station is above the EU limit for NO2 in 12 of 20 simulated years.")
    first_row = [cell.text for cell in page("table")[-1]("tr")[1]("td")]
    assert first_row == ["Any station", "42.0", "30.0 to 50.0", "12 of 20 (60%)", "20%", ""]
    assert pd.read_csv(paths["table"])["station"].tolist()[-2:] == ["any", "any"]
    assert paths["figure"].read_bytes().startswith(b"\x89PNG")
