import re

import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, record_of

from cgan_jax.air.change.estimate import effect
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError

SINCE, DAYS = "2023-03-01", 900
SITE = hourly(DAYS)
AFTER = SITE.index >= SINCE
CUT = SITE.mask(AFTER, 0.7 * SITE)


def controls(sites=(1, 2), seed=0):
    tables = (hourly(DAYS, seed, site=site).reset_index().assign(site=f"S{site}") for site in sites)
    return pd.concat(tables, ignore_index=True)


CONTROLS = controls()


@pytest.fixture(scope="module")
def found():
    return effect(record_of(CUT), SINCE, network=CONTROLS)


def test_a_planted_cut_is_found(found):
    assert found.measured == pytest.approx(CUT[SINCE:].mean())
    assert found.low_percent < -30 < found.high_percent < -25
    days_above = [(hours[SINCE:].resample("D").mean() >= 50.5).sum() for hours in (SITE, CUT)]
    row = found.exceedances.query("period == 'day' and level == 50").iloc[0]
    assert row["low"] <= days_above[0] - days_above[1] <= row["high"]


def scaled_after(table, factors):
    """Each station's hours from the date on, times its factor."""
    factor = table["site"].map(factors).fillna(1).where(table["date"] >= SINCE, 1)
    return table.assign(no2=factor * table["no2"])


def test_steady_controls_leave_the_headline_to_the_site(found):
    assert abs(found.controls_change_percent) < 15
    assert re.match(r"From 1 March .* 2023, NO2 was \d+% lower than expected from 2 control stations", found.sentence)


def test_a_cut_that_the_controls_shared_is_hidden_and_the_answer_says_so():
    hidden = effect(record_of(CUT), SINCE, network=scaled_after(CONTROLS, {"S1": 0.7, "S2": 0.7}))
    assert abs(hidden.change_percent) < 3
    assert "Control stations hide whatever they shared" in " ".join(hidden.summary()["caveats"])


def test_when_the_controls_fell_further_than_the_site_the_headline_leads_with_their_fall(found):
    lockdown = effect(record_of(CUT), SINCE, network=scaled_after(CONTROLS, {"S1": 0.45, "S2": 0.45}))
    fall = lockdown.summary()["controls_change_percent"]
    assert 100 + fall == pytest.approx(0.45 * (100 + found.controls_change_percent), rel=0.01)
    assert re.match(
        rf"From 1 March .* 2023, the control stations themselves were {-fall:.0f}% lower than usual .*, and the site "
        r"was \d+% lower\. Beyond that, NO2 was 5\d% higher than expected from 2 control stations",
        lockdown.sentence,
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_controls_that_stop_at_the_date_are_left_out_as_if_never_given():
    gone = controls((2, 3, 4)).query("date < '2023-03-08'")
    one_left = effect(record_of(CUT), SINCE, network=pd.concat([controls((1,)), gone]))
    only_one = effect(record_of(CUT), SINCE, network=controls((1,)))
    assert "from 1 control station" in one_left.sentence
    assert (one_left.low, one_left.high) == pytest.approx((only_one.low, only_one.high))
    (sentence,) = one_left.left_out
    assert sorted(re.findall(r"S\d", sentence)) == ["S2", "S3", "S4"]
    assert sentence in one_left.summary()["caveats"]


def test_the_controls_are_placebos_whose_scatter_widens_the_interval_unless_it_is_one_stations():
    five = controls((1, 2, 3, 4, 5))
    factors = [{}, {"S3": 0.9}, {"S1": 1.1, "S2": 0.9, "S3": 1.1, "S4": 0.9}]
    steady, one, most = (effect(record_of(CUT), SINCE, network=scaled_after(five, each)) for each in factors)
    assert steady.station_placebos["change_percent"].abs().max() < 2
    assert list(one.station_placebos.iloc[0]) == ["S3", pytest.approx(-10, abs=2)]
    widths = [each.high_percent - each.low_percent for each in (steady, one, most)]
    assert widths[2] > 3 * widths[1]
    assert widths[1] < 3 * widths[0]


@pytest.mark.parametrize("count", [2, 3, 7])
@pytest.mark.parametrize("factor", [1.4, 0.5])
def test_one_control_that_jumps_is_no_change_at_the_site_even_if_it_follows_the_site_best(count, factor):
    twin = (SITE * np.random.default_rng(0).lognormal(0, 0.1, len(SITE))).reset_index().assign(site="twin")
    network = pd.concat([controls(range(1, count)), twin], ignore_index=True)
    found = effect(record_of(SITE), SINCE, network=scaled_after(network, {"twin": factor}))
    assert len(found.controls) == count
    assert not found.clear
    assert count == 2 or abs(found.change_percent) < 5


def test_a_controls_spike_and_a_control_that_reads_below_zero_are_left_out_and_named(found):
    network = scaled_after(controls((1, 2, 3)), {"S3": -0.01})
    network.loc[(network["site"] == "S1") & (network["date"] == "2022-06-05 12:00"), "no2"] = 54_321
    other = effect(record_of(CUT), SINCE, network=network)
    assert other.change_percent == pytest.approx(found.change_percent, abs=0.05)
    assert other.left_out == ("Control stations left out, for having no mean above zero in the period: S3.",)
    assert "54,321 at 2022-06-05 12:00" in " ".join(other.notes)


def test_exceedances_that_cannot_be_counted_are_missed_with_the_reason():
    summary = effect(record_of(CUT, unit=None), SINCE, network=CONTROLS).summary()
    assert summary["exceedances"] == []
    assert "Exceedances are not counted. The unit of NO2 is unknown" in " ".join(summary["notes"])


def test_nothing_of_the_site_after_the_date_reaches_the_fit(found):
    noise = np.random.default_rng(0).integers(1, 400, len(SITE))
    other = effect(record_of(SITE.mask(AFTER, noise)), SINCE, network=CONTROLS)
    np.testing.assert_array_equal(other.days["expected"], found.days["expected"])
    pd.testing.assert_frame_equal(other.placebos, found.placebos)


def test_nothing_of_the_controls_after_the_date_reaches_the_fit(found):
    changed = CONTROLS["no2"].mask((CONTROLS["date"] >= SINCE) & (CONTROLS["site"] == "S1"), 3 * CONTROLS["no2"])
    other = effect(record_of(CUT), SINCE, network=CONTROLS.assign(no2=changed))
    pd.testing.assert_frame_equal(other.placebos, found.placebos)
    assert other.expected > 1.3 * found.expected


def test_the_site_is_not_its_own_control(found):
    with_itself = pd.concat([CONTROLS, CUT.reset_index().assign(site="S0")])
    assert effect(record_of(CUT), SINCE, network=with_itself).names == found.names


@pytest.mark.parametrize(
    ("site", "arguments", "message"),
    [
        (SITE, {"since": "2022-12-31"}, "starts 729 days before 2022-12-31, and two years are needed"),
        (SITE, {"since": "2030"}, "`since` must lie within the record, which runs from 2021-01-01 to 2023-06-19"),
        (SITE, {"since": "2019"}, "`since` must lie within the record"),
        (SITE, {"until": "2023-07"}, "`until` must lie within the record"),
        (SITE, {"until": "2023-02-28"}, "comes before"),
        (SITE, {"since": "last spring"}, "not a date. Write `since`"),
        (SITE, {"until": "2023-03-05"}, "Too few days .* are measured: 5 of 5"),
        (SITE.mask(AFTER & (SITE.index.day > 2)), {}, "Too few days .* are measured: 8 of"),
        (SITE.mask((SITE.index > "2021-02") & (SITE.index < "2021-12")), {}, "in the second year before"),
        (SITE, {"network": CONTROLS[CONTROLS["date"] < SINCE]}, "at a control station: 0 of"),
        (SITE, {"network": scaled_after(CONTROLS, {"S1": -0.1, "S2": -0.1})}, "no mean above zero .* None is left"),
        (SITE, {"network": CONTROLS.rename(columns={"no2": "o3"})}, "In the network: There is no NO2"),
        (SITE.mask(SITE.index.year == 2022, -20), {}, "no mean above zero to compare with"),
        (SITE, {"network": CONTROLS[CONTROLS["date"] >= SINCE]}, "No control station measured half of the year"),
        (SITE, {"network": controls(seed=1)}, "control stations .* explain next to nothing"),
    ],
)
def test_a_question_that_the_data_cannot_answer_is_refused(site, arguments, message):
    with pytest.raises(UserError, match=message):
        effect(record_of(site), **{"since": SINCE, "network": CONTROLS} | arguments)


def test_a_change_in_per_cent_is_of_one_amount():
    with pytest.raises(UserError, match="not an amount"):
        effect(record_of(SITE - 40, "C", "temp"), SINCE, network=CONTROLS)
    with pytest.raises(UserError, match="one pollutant at a time"):
        effect(Record.of(channel_of(SITE), channel_of(SITE, pollutant="O3")), SINCE, network=CONTROLS)
