"""A refusal's advice works. `conftest.py` follows it for every refusal of the readers' tests, these among them."""

import re
import shlex

import pytest
from air.readers.advice import following_advice
from air.readers.tables import CLEAN, HOURS, across, days, lines

import cgan_jax
from cgan_jax.air.readers.covariates import read_covariates
from cgan_jax.air.readers.reading import read_network
from cgan_jax.config import FIELDS, DataConfig
from cgan_jax.errors import UserError

PARK = lines("date,site,no2", lambda t, v: f"{t},Park,{v}")


def temperature(unit="", hours=HOURS):
    return lines(f"date,temp{unit}", lambda t, v: f"{t},{v}", hours)


@pytest.mark.parametrize(
    "advice",
    ["`clock='UTC'`.", "`station`: A, B.", "Choose one with `end`: 4."],
)
def test_advice_that_leads_nowhere_fails_a_test(advice):
    def stubborn(source, options):
        raise UserError(f"No. {advice}")

    with pytest.raises(AssertionError):
        following_advice(stubborn)("file", DataConfig())


@pytest.mark.parametrize(("flags", "only"), [({"station": "Road"}, "Park"), ({"pollutant": "o3"}, "NO2")])
def test_a_single_choice_is_proposed_outright(read, flags, only):
    with pytest.raises(UserError, match=f"There is only {only}"):
        read(PARK, **flags)


def test_a_list_of_one_station_does_not_ask_to_choose(output, saved_as):
    assert "Choose" not in output("inspect", saved_as(PARK), "--station=all")


def test_stations_of_one_name_are_offered_by_their_codes(read):
    with pytest.raises(UserError, match=r"several stations.*: 1, 2"):
        read(lines("date,site,site_id,no2", lambda t, v: f"{t},Park,1,{v}\n{t},Park,2,{2 * v}"))


def test_the_condition_for_a_place_of_the_weather_keeps_the_records_station(read, saved_as):
    weather = saved_as(lines("date,site,temp", lambda t, v: f"{t},Airport,{v}\n{t},Harbour,1"), "weather")
    with pytest.raises(UserError, match="site=Airport,Park"):
        read(PARK, covariates="temp", covariate_file=weather)


@pytest.mark.parametrize(
    "contents",
    [
        [temperature().replace("2021-03-05 04", "1821-03-05 04")],
        [temperature(" (°C)", HOURS[:240]), temperature(" (°F)", HOURS[240:])],
        [temperature(" (°C)", HOURS[:240]), temperature("", HOURS[240:])],
    ],
    ids=["a mistyped year", "two units", "a missing unit"],
)
def test_no_flag_is_proposed_that_does_not_reach_a_file_of_covariates(read, saved_as, contents):
    files = [saved_as(content, f"weather-{number}") for number, content in enumerate(contents)]
    with pytest.raises(UserError, match=r"past the limit|mixed units") as refusal:
        read(CLEAN, covariates="temp", covariate_file=files)
    assert refusal.value.settings == []


def test_a_missing_unit_is_proposed_from_the_other_file(saved_as):
    early, late = (
        lines(f"date,{name}", lambda t, v: f"{t},{v}", hours)
        for name, hours in [("no2 (ppb)", HOURS[:240]), ("no2", HOURS[240:])]
    )
    with pytest.raises(UserError, match="unit='ppb'"):
        cgan_jax.read([saved_as(early, "part-1"), saved_as(late, "part-2")])


NO_HOURS = lines("date,slot,temp", lambda t, v: f"{t.date()},x{t.hour},{v}")
AMBIGUOUS = lines("date,temp", lambda t, v: f'{t},"{int(v)},{t.hour + 100}"')


@pytest.mark.parametrize(
    "content",
    [
        NO_HOURS,
        AMBIGUOUS,
        temperature().replace("date", "date (UTC)"),
        lines("date,city,temp", lambda t, v: f"{t},A,{v}\n{t},B,1"),
    ],
    ids=["time column", "decimal", "clock", "where"],
)
def test_a_scenario_is_not_told_to_use_flags_that_sampling_lacks(read, saved_as, content):
    data = read(CLEAN, covariates="temp", covariate_file=saved_as(temperature(), "weather"))
    with pytest.raises(UserError, match=r"plain table|whole times") as refusal:
        read_covariates(saved_as(content, "scenario"), data.covariates, data.targets[0], DataConfig())
    assert refusal.value.settings == []


def test_other_files_are_not_told_to_use_the_records_flags(read, saved_as):
    other = saved_as(NO_HOURS, "other")
    for reading in (
        lambda: read(CLEAN, covariates="temp", covariate_file=other),
        lambda: read_network(saved_as(NO_HOURS.replace("temp", "no2").replace("date", "when?")), "NO2", DataConfig()),
        lambda: cgan_jax.evaluate(real=saved_as(CLEAN, "real"), synthetic=saved_as(AMBIGUOUS.replace("temp", "no2"))),
    ):
        with pytest.raises(UserError) as refusal:
            reading()
        assert {f"data.{name}" for name in refusal.value.settings}.isdisjoint(FIELDS)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (PARK, "inspect --holidays=GB"),
        (PARK, "inspect --station='Park Lane'"),
        (PARK, "inspect --timezone=UTC+1"),
        (PARK, "inspect --pollutant=o3"),
        (PARK.replace("no2", "no2 (ppb)"), "assess --pollutant=o3"),
        (PARK.replace("no2", "no2 (ppb)"), "assess --station=Road"),
        (PARK.replace("no2", "no2 (ppb)"), "assess --timezone=UTC+1"),
    ],
)
def test_the_flag_that_a_command_proposes_can_be_pasted(output, saved_as, tmp_path, monkeypatch, content, line):
    monkeypatch.chdir(tmp_path)
    name, *flags = shlex.split(line)
    with pytest.raises(UserError) as refusal:
        output(name, saved_as(content), *flags)
    proposed = shlex.split(re.search(r"(--[\w-]+=\S+?)\.( |$)", str(refusal.value))[1])[0]
    kept = [flag for flag in flags if flag.split("=")[0] != proposed.split("=")[0]]
    assert "Park" in output(name, saved_as(content), *kept, proposed)


def test_the_pollutant_is_not_offered_as_its_own_covariate(read):
    with pytest.raises(UserError, match="There is only ws"):
        read(lines("date,no2,ws", lambda t, v: f"{t},{v},1"), covariates="temp")


def test_a_few_hours_with_two_values_are_named_and_blamed_on_no_column(read):
    text = days(
        f"Station ID,Pollutant,Date,{across('H{:02}', range(1, 25))}",
        lambda d, vs: f"31129,NO2,{d:%F},{across('{}', vs)}",
    )
    repeats = [row.rpartition(",")[0] + ",0.5" for row in text.splitlines()[1:9]]
    record = read(text + "\n".join(repeats))
    assert (record.target.measured.sum(), record.origin.lost) == (472, {"times with conflicting values": 8})


def test_the_advice_on_unknown_flags_leaves_the_rare_ones_out(read):
    text = lines("date,no2,QC Code", lambda t, v: f"{t},{v},{9 * (t.hour == 3)}")
    with pytest.raises(UserError, match=r"'0' on 460 values, '9' on 20 values.*`where='QC Code=0'`"):
        read(text)
    assert read(text, where="QC Code=0").target.measured.sum() == 460


def test_a_skipped_file_is_named_in_full_with_its_reason(saved_as):
    saved_as("", "St. Mary 2020.csv")
    assert "St. Mary 2020.csv (it is empty)." in cgan_jax.read(saved_as(CLEAN).parent).notes[0]
