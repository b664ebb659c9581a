"""Do synthetic days follow each other as real ones do?"""

import numpy as np
import pandas as pd

from cgan_jax.evaluation.samples import Samples, ratio

HIGH_SHARE = 0.25
MIN_NIGHTS = 10


def nights(days: Samples) -> pd.DataFrame:
    """A row for each day that another follows, under its number. Samples without dates give none."""
    if not days.dated:
        return pd.DataFrame({"kind": []})
    means = pd.Series(days.values.mean(1), days.numbers)
    # Neither a trend nor the seasons may pass for persistence.
    within_year = means - means.groupby(days.numbers // 365.25).transform("mean")
    table = pd.DataFrame(
        {
            "kind": 7 * days.labels + days.numbers % 7,  # the class and the weekday
            "anomaly": within_year - within_year.groupby(days.labels).transform("mean"),
            "high": within_year > within_year.quantile(1 - HIGH_SHARE),
            "first": days.values[:, 0],
            "last": days.values[:, -1],
            "first_step": abs(days.values[:, 1] - days.values[:, 0]),
            "last_step": abs(days.values[:, -1] - days.values[:, -2]),
        }
    )
    following = table.set_axis(table.index - 1).add_suffix("_next")
    return table.join(following, how="inner")


def continuity(real: pd.DataFrame, fake: pd.DataFrame) -> dict[str, float]:
    """From two tables of `nights`. The synthetic ones are weighted to the real mix of classes and weekdays."""
    real = real[real["kind"].isin(fake["kind"])]
    fake = fake[fake["kind"].isin(real["kind"])]
    if min(len(real), len(fake)) < MIN_NIGHTS:
        return {}
    weights = fake["kind"].map(real["kind"].value_counts() / fake["kind"].value_counts()).to_numpy()
    ours, theirs = _statistics(fake, weights), _statistics(real, np.ones(len(real)))
    return {
        "persistence": ours["persistence"] - theirs["persistence"],
        "midnight": ratio(ours["midnight"], theirs["midnight"]),
        "spells": ratio(ours["spells"], theirs["spells"]),
    }


def _statistics(pairs: pd.DataFrame, weights: np.ndarray) -> dict[str, float]:
    covariance = np.cov(pairs["anomaly"], pairs["anomaly_next"], aweights=weights)
    high, high_next = pairs["high"].to_numpy(), pairs["high_next"].to_numpy()
    steps_beside = (pairs["last_step"] + pairs["first_step_next"]) / 2
    return {
        "persistence": ratio(covariance[0, 1], np.sqrt(covariance[0, 0] * covariance[1, 1])),
        # Over the steps on either side, so that it does not depend on the level of the years that were generated.
        "midnight": ratio(weights @ abs(pairs["first_next"] - pairs["last"]), weights @ steps_beside),
        # Each spell has one start and one end, so its mean length is the high days over half of those.
        "spells": ratio(weights @ high + weights @ high_next, weights @ (high != high_next)),
    }
