import numpy as np
import pandas as pd
import pytest
from stations import hourly, record_of

from cgan_jax.effects.effect import effect
from cgan_jax.errors import UserError
from cgan_jax.records.joint import JointRecord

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


def test_a_cut_that_the_controls_shared_is_hidden_and_the_answer_says_so():
    shared = CONTROLS.assign(no2=CONTROLS["no2"].mask(CONTROLS["date"] >= SINCE, 0.7 * CONTROLS["no2"]))
    hidden = effect(record_of(CUT), SINCE, network=shared)
    assert abs(hidden.change_percent) < 3
    assert "Control stations hide whatever they shared" in " ".join(hidden.summary()["caveats"])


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
        (SITE, {"until": "2023-03-05"}, "Too few hours .* are measured: 120 of 120"),
        (SITE.mask(AFTER & (SITE.index.day > 2)), {}, "Too few hours .* are measured: 192 of"),
        (SITE.mask((SITE.index > "2021-02") & (SITE.index < "2021-12")), {}, "in the second year before"),
        (SITE, {"network": CONTROLS[CONTROLS["date"] < SINCE]}, "at a control station: 0 of"),
        (SITE, {"network": controls(seed=1)}, "control stations .* explain next to nothing"),
        (SITE, {"network": None}, "either the weather"),
    ],
)
def test_a_question_that_the_data_cannot_answer_is_refused(site, arguments, message):
    with pytest.raises(UserError, match=message):
        effect(record_of(site), **{"since": SINCE, "network": CONTROLS} | arguments)


def test_a_change_in_per_cent_is_of_one_amount():
    with pytest.raises(UserError, match="not an amount"):
        effect(record_of(SITE - 40, "C", "temp"), SINCE, network=CONTROLS)
    with pytest.raises(UserError, match="one pollutant at a time"):
        effect(JointRecord.of(record_of(SITE), record_of(SITE, pollutant="O3")), SINCE, network=CONTROLS)
