"""Keep generated values within what is possible: their range, the record's decimals, and a part below its whole."""

import numpy as np
from jaxtyping import Float, Int

from cgan_jax.air.record import PartOfWhole, Record

Days = Float[np.ndarray, "pollutants days 24"]
Hours = Float[np.ndarray, " _"]


class Bounds:
    def __init__(self, record: Record) -> None:
        self._ranges = [(channel.floor, channel.ceiling) for channel in record.targets]
        self._decimals = [channel.decimals for channel in record.targets]
        measured = record.to_frame().to_numpy().T
        self._lowest = np.nanmin(measured, axis=1).clip(min=0)
        excesses = {pair: _excess(measured, pair) for pair in record.parts_of_wholes}
        self._real_excesses = {pair: np.sort(each[np.isfinite(each)]) for pair, each in excesses.items()}

    def apply(self, generated: Days) -> Days:
        columns = zip(generated, self._ranges, self._decimals, strict=True)
        days = np.stack([values.clip(*ends).round(decimals) for values, ends, decimals in columns])
        for pair in self._real_excesses:
            self._lower_part(days, pair, _excess(generated, pair).ravel())
        return days + 0.0  # turns -0 into 0

    def _lower_part(self, days: Days, pair: PartOfWhole, tie_breakers: Hours) -> None:
        excess = _excess(days, pair).ravel()
        worst_first, allowed = allowed_excesses(excess, self._real_excesses[pair], tie_breakers)
        whole = pair.factor * days[pair.whole].flat[worst_first]
        highest = np.maximum(whole + allowed, np.minimum(whole, self._lowest[pair.part]))
        part, steps = days[pair.part].flat, 10 ** self._decimals[pair.part]
        part[worst_first] = np.minimum(part[worst_first], np.floor(highest * steps + 1e-6) / steps)


def allowed_excesses(excess: Hours, real: Hours, tie_breakers: Hours) -> tuple[Int[np.ndarray, " reached"], Hours]:
    """The hours in which a part reaches its whole, and for each the excess of the record's hour of the same rank.

    So a record that never breaks the order gives values that never do, and two instruments that often disagree go on
    disagreeing. A plain clip would make the two equal in too many hours. `real` is sorted, and NaN is no excess.
    """
    reached = np.flatnonzero(excess >= 0)
    worst_first = reached[np.lexsort([-tie_breakers[reached], -excess[reached]])]
    shares_above = (np.arange(len(reached)) + 0.5) / np.isfinite(excess).sum()
    return worst_first, real[::-1][(shares_above * len(real)).astype(int)]


def _excess(values: np.ndarray, pair: PartOfWhole) -> np.ndarray:
    return values[pair.part] - pair.factor * values[pair.whole]
