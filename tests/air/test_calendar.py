import re

import numpy as np
import pandas as pd
import pytest

from cgan_jax.air.calendar import Calendar, harmonics
from cgan_jax.errors import UserError


@pytest.mark.parametrize("country", ["GB", "CH", "au", "CA"])
def test_a_country_that_lacks_its_regions_common_holidays_asks_for_the_region(country):
    with pytest.raises(UserError, match="Name the region") as refusal:
        Calendar(region=country).check_region()
    Calendar(region=re.search(r"holidays='(.+?)'", str(refusal.value))[1]).check_region()


@pytest.mark.parametrize("region", [None, "US", "FR", "NL", "GB-ENG", "ES-MD"])
def test_a_calendar_that_loses_nothing_common_is_taken_in_silence(region, caplog):
    Calendar(region=region).check_region()
    assert not caplog.records


def test_a_single_common_holiday_that_is_lost_is_named(caplog):
    Calendar(region="ES").check_region()
    assert "Maundy Thursday" in caplog.text


def test_a_stored_country_keeps_its_calendar_and_new_input_is_refused(output):
    easter_monday = pd.DatetimeIndex(["2019-04-22"])
    Calendar(region="GB").check(easter_monday)
    assert [Calendar(region=region).labels(easter_monday)[0] % 2 for region in ("GB", "GB-ENG")] == [1, 0]
    with pytest.raises(UserError, match=r"Easter Monday.*--holidays=GB-ENG"):
        output("inspect", "example", "--holidays=GB")


def test_harmonics_are_the_sines_and_then_the_cosines():
    np.testing.assert_allclose(harmonics([0, 0.25], 2), [[0, 0, 1, 1], [1, 0, 0, -1]], atol=1e-12)
