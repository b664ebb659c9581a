"""Every metric's name, ideal and range. docs/evaluation.md explains them."""

import math
from typing import NamedTuple


class Metric(NamedTuple):
    ideal: float
    meaning: str
    least: float = 0
    most: float = math.inf


METRICS = {
    "auc": Metric(0.5, "How well a classifier tells synthetic days from real ones; 1 is always", most=1),
    "energy": Metric(0, "Distance between the real and synthetic distributions, in the record's unit", -math.inf),
    "spread": Metric(1, "Standard deviation at each hour, synthetic over real"),
    "correlation": Metric(0, "Typical error in the correlation between two hours", most=2),
    "p99": Metric(1, "99th percentile, synthetic over real"),
    "p99.9": Metric(1, "99.9th percentile, synthetic over real"),
    "novelty": Metric(1, "Distance to the nearest real day over that to the next, against unseen days; 0 is a copy"),
    "copied": Metric(0.05, "Share of days whose steps echo one real day more than 95% of unseen days' do", most=1),
    "copies": Metric(0, "Share of days that are a real day, exactly or nearly", most=1),
    "forecast": Metric(1, "Error of a forecaster trained on synthetic days, over one trained on real days"),
    "rmse": Metric(1, "The paper's RMSE to the class's mean profile, over that of real days"),
    # Of dated series
    "persistence": Metric(0, "Correlation of one day's mean with the next's, synthetic less real", -2, 2),
    "midnight": Metric(1, "The step at midnight against the steps beside it, synthetic over real"),
    "spells": Metric(1, "Mean length of a run of high days, synthetic over real"),
    # Of several pollutants
    "dependence": Metric(0, "Largest error in the correlation with another pollutant", most=2),
    "joint_auc": Metric(0.5, "How well a classifier tells days by how the pollutants move together", most=1),
    # With covariates
    "r2": Metric(1, "Share of the hours' variance that the members' mean explains", -math.inf, 1),
    "crps": Metric(0, "Mean error of the members as a distribution (CRPS), in the record's unit"),
    "cover": Metric(0.9, "Share of measured hours inside the members' 90% range", most=1),
    "cover_day": Metric(0.9, "Share of measured daily means inside the members' 90% range", most=1),
}
SKILL = ["r2", "crps", "cover", "cover_day"]
