import pandas as pd
import pytest
from stations import channel_of

from cgan_jax.air.limits.choice import Choice, conversion
from cgan_jax.errors import UserError

HOURS = pd.Series([1.0])
TABLE = pd.DataFrame({"pollutant": "NO2", "period": "year", "level": [30, 25], "standard": ["Swiss", "Swiss 2040"]})


def standards(choice):
    return {limit.standard for limit in choice.limits}


@pytest.mark.parametrize(
    ("typed", "name"),
    [("EU 2008/50", "EU 2008/50"), ("2030", "EU from 2030"), ("eu-2030", "EU from 2030"), ("who2021", "WHO 2021")],
)
def test_a_standard_is_picked_by_its_name_or_a_part_of_it(typed, name):
    assert standards(Choice.of(typed)) == {name}


@pytest.mark.parametrize("typed", ["eu", "who 2005", ""])
def test_an_unclear_standard_is_refused_with_the_names(typed):
    with pytest.raises(UserError, match="EU from 2030") as refusal:
        Choice.of(typed)
    assert refusal.value.settings == ["standard"]


def test_a_table_takes_the_place_of_the_standards_and_a_text_adds_to_them():
    assert standards(Choice.of(None, TABLE)) == {"Swiss", "Swiss 2040"}
    assert standards(Choice.of("swiss", TABLE)) == {"Swiss"}
    assert standards(Choice.of("who", [TABLE, "year:5"])) == {"WHO 2021", "Swiss", "Swiss 2040", "own"}
    assert len(standards(Choice.of(None, "year:5"))) == 4


def test_units_are_converted_or_asked_for():
    assert conversion(channel_of(HOURS, "ppm"), None) == (1912.5, "ug/m3")
    assert conversion(channel_of(HOURS, None), "PPB") == (1.9125, "ug/m3")
    for record, declared in (
        (channel_of(HOURS, None), None),
        (channel_of(HOURS), "ppb"),
        (channel_of(HOURS, "ppb", "PM10"), None),
    ):
        with pytest.raises(UserError) as refusal:
            conversion(record, declared)
        assert refusal.value.settings == ["unit"]


@pytest.mark.parametrize(("pollutant", "limit"), [("CO", "8h:10"), ("O3", "8h:0.070"), ("PM10", "day:50ppb")])
def test_a_limit_whose_unit_cannot_be_right_is_refused(pollutant, limit):
    with pytest.raises(UserError, match="limit"):
        Choice.of(None, limit).applied_to(channel_of(500 * HOURS, pollutant=pollutant))


@pytest.mark.parametrize(
    ("pollutant", "highest", "unit"), [("CO", 19.7, "ppb"), ("CO", 4, "ug/m3"), ("O3", 0.09, "ppb")]
)
def test_values_a_thousand_times_too_low_for_their_unit_meet_no_limit(pollutant, highest, unit):
    with pytest.raises(UserError, match="too low"):
        conversion(channel_of(highest * HOURS, unit, pollutant), None)
    assert conversion(channel_of(highest * HOURS, "ppm", pollutant), None)[1] == "ug/m3"


def test_advice_on_a_missing_limit_offers_no_number_to_copy():
    with pytest.raises(UserError, match="8h") as refusal:
        Choice.of().check(["toluene"])
    assert not any(letter.isdigit() for letter in str(refusal.value).replace("8", ""))


def test_one_level_is_not_held_against_several_pollutants():
    with pytest.raises(UserError, match="POLLUTANT"):
        Choice.of(None, "day:50:18").check(["NO2", "O3"])
    Choice.of(None, "no2:day:50:18").check(["NO2", "O3"])


def test_what_could_pass_for_an_all_clear_is_named():
    notes = Choice.of(None, ["o3:day:120:18", "N02:year:10"]).notes(["O3", "NO2", "toluene"])
    assert ["toluene" in notes[0], "N02" in notes[1], "8-hour" in notes[2]] == [True] * 3
    assert Choice.of().notes(["O3"]) == []
