"""What a station's own sources add does not follow the network's seasons.

In a campaign's weeks, a street's pollution rises and falls with the network's, since the same wind clears both. From
summer to winter the network doubles, and the street's share does not. A regression from one season cannot know that.
"""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from cgan_jax.filling.predictors import YEAR_HOURS, Predictors

SEASON_HOURS = 24 * 28


class Seasons:
    """How far each hour's season lies beyond those of the `known` hours."""

    def __init__(self, predictors: Predictors, known: Bool[np.ndarray, " hours"]) -> None:
        self._level = predictors.mean_level()
        self._known = known
        self._beyond = np.ones(len(known))
        level = pd.Series(self._level)
        monthly = level.rolling(SEASON_HOURS, center=True, min_periods=1).mean()
        if monthly.min() > 0:  # or else it is no amount, and has no shares
            season = (monthly / _whole_year_around(level)).fillna(1).to_numpy()
            self._beyond = season / np.clip(season, season[known].min(), season[known].max())

    def damping(self, station: Float[np.ndarray, " hours"]) -> Float[np.ndarray, " hours"]:
        """The factor for a station's expected cube roots that holds its excess over the network, if any, steady."""
        hours = self._known & np.isfinite(station)
        own, network = station[hours].mean(), self._level[hours].mean()
        local_share = 1 - network / own if own > network > 0 else 0.0
        return np.cbrt(1 - local_share + local_share / self._beyond)


def _whole_year_around(level: pd.Series) -> np.ndarray:
    """The mean of the nearest twelve months, so that a trend is not taken for a season."""
    window = min(YEAR_HOURS, len(level))
    ending = level.rolling(window, min_periods=1).mean().to_numpy()
    return ending[np.clip(np.arange(len(level)) + window // 2, window - 1, len(level) - 1)]
