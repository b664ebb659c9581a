"""Do synthetic days help? A next-day forecaster is trained with them and without, and tested on held-out days."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.days import MEMBER_DAYS, Days, one_hot

MIN_PAIRS = 10
PENALTIES = np.logspace(-2, 4, 13)


class NextDayForecaster:
    """Ridge regression of a day's hours on the day before, fitted on the real days `train` and judged on `test`.

    `error` is its RMSE. It is NaN where too few days follow each other.
    """

    def __init__(self, train: Days, test: Days) -> None:
        from sklearn.linear_model import RidgeCV  # slow to import

        self._centre, self._scale = train.values.mean(), train.values.std() or 1
        self._real, self._asked, self._test_numbers = self._pairs(train), self._pairs(test), test.numbers
        self.error = np.nan
        if min(len(self._real[0]), len(self._asked[0])) >= MIN_PAIRS:
            alone = RidgeCV(PENALTIES).fit(*self._real)
            self._penalty, self.error = alone.alpha_, self._error_of(alone)

    def augmentation(self, synthetic: Days) -> float:
        """The error when it also learns from dated synthetic series, over that without them. Below 1 is a gain.

        However many the synthetic days are, together they weigh as much as the real ones. Those on a date of `test`
        are left out, since covariates could have told them its weather.
        """
        from sklearn.linear_model import Ridge

        added = self._pairs(synthetic[~np.isin(synthetic.numbers % MEMBER_DAYS, self._test_numbers)])
        if len(added[0]) < MIN_PAIRS or not self.error > 0:
            return np.nan
        inputs, targets = (np.concatenate(side) for side in zip(self._real, added, strict=True))
        count = len(self._real[0])
        weights = np.concatenate([np.full(len(each), count / len(each)) for each, _ in (self._real, added)])
        # The penalty suits the real days. Were it too weak, any noise would help, by holding the weights back.
        helped = Ridge(self._penalty).fit(inputs, targets, sample_weight=weights)
        return self._error_of(helped) / self.error

    def _pairs(self, days: Days) -> tuple[np.ndarray, np.ndarray]:
        return next_day_pairs(replace(days, values=(days.values - self._centre) / self._scale))

    def _error_of(self, regression: Any) -> float:
        questions, answers = self._asked
        return float(self._scale * np.sqrt(np.mean((regression.predict(questions) - answers) ** 2)))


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
