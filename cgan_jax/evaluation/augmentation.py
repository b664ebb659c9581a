"""Do synthetic days help? A next-day forecaster is trained with them and without, and tested on held-out days."""

from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.data.days import MEMBER_DAYS, Days, one_hot

MIN_PAIRS = 10
PENALTIES = np.logspace(-2, 4, 13)


def augmentation(train: Days, test: Days, synthetic: Days) -> float:
    """The error after training on real and synthetic days, over that after the real ones alone. Below 1 is a gain."""
    alone, helped = forecast_errors(train, test, synthetic)
    return helped / alone if alone else np.nan


def forecast_errors(train: Days, test: Days, synthetic: Days) -> tuple[float, float]:
    """The RMSE of a day's hours, foreseen from the day before by ridge regression, without `synthetic` and with it.

    Both are NaN where too few days follow each other.

    Args:
        train: Real days to learn from.
        test: Real days to foresee.
        synthetic: Dated series to learn from too. However many they are, together they weigh as much as `train`.
            Those on a date of `test` are left out, since covariates could have told them its weather.
    """
    from sklearn.linear_model import Ridge, RidgeCV  # slow to import

    synthetic = synthetic[~np.isin(synthetic.numbers % MEMBER_DAYS, test.numbers)]
    centre, scale = train.values.mean(), train.values.std() or 1
    pairs = [next_day_pairs(replace(days, values=(days.values - centre) / scale)) for days in (test, train, synthetic)]
    if min(len(inputs) for inputs, _ in pairs) < MIN_PAIRS:
        return np.nan, np.nan
    (questions, answers), real, added = pairs

    def error(forecaster: Ridge | RidgeCV) -> float:
        return float(scale * np.sqrt(np.mean((forecaster.predict(questions) - answers) ** 2)))

    # The penalty suits the real days. Were it too weak, any noise would help, by holding the weights back in its place.
    alone = RidgeCV(PENALTIES).fit(*real)
    inputs, targets = (np.concatenate(side) for side in zip(real, added, strict=True))
    weights = np.concatenate([np.full(len(each), len(real[0]) / len(each)) for each, _ in (real, added)])
    helped = Ridge(alone.alpha_).fit(inputs, targets, sample_weight=weights)
    return error(alone), error(helped)


def next_day_pairs(days: Days) -> tuple[Float[np.ndarray, "pairs inputs"], Float[np.ndarray, "pairs 24"]]:
    """For each day that follows another: that one's hours and both days' classes, and its own hours."""
    before = pd.Index(days.numbers).get_indexer(days.numbers - 1)
    follows = (before >= 0) & days.dated
    today, tomorrow = days[before[follows]], days[follows]
    return np.column_stack([today.values, one_hot(today.labels), one_hot(tomorrow.labels)]), tomorrow.values


def at_level_of(train: Days, synthetic: Days) -> Days:
    """Series scaled so that on the dates of `train` they have its mean.

    A model steers its series to the level of its whole record, and so knows that much of its held-out weeks.
    """
    places = pd.Index(train.numbers).get_indexer(synthetic.numbers % MEMBER_DAYS)
    shared = places >= 0
    if not shared.any():
        return synthetic[shared]
    base = min(0, train.values.min())  # levels are ratios above it
    wanted, found = (values.mean() - base for values in (train.values[places[shared]], synthetic.values[shared]))
    return replace(synthetic, values=base + (synthetic.values - base) * (wanted / found if found > 0 else 1))
