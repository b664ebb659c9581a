import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from cgan_jax.limits.limits import Limit
from cgan_jax.limits.members import chance_in_words, summarise_members, tally_member


def summary(years, text, scale):
    limits = [Limit.parse(text)]
    return summarise_members([tally_member(days, [], limits, scale) for days in years], limits, scale)[0][0]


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
