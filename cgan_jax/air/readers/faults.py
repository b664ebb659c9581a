"""Numbers that are no measurements: codes for 'missing', outages written as zero, and the runs of a stuck analyser."""

import re
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

CERTAIN_CODES = [-99, -99.9, -99.99, -200, -999, -999.9, -999.99, -9900, -9999, -9999.9, -9999.99, -32768, -99999]
# Codes only where they lie far beyond the other values, and then in any unit: 9999 ppb is 9.999 ppm.
POSSIBLE_CODES = re.compile(r"9{3,}|999[78]|985|995|32767|65535")
MAX_NEAR_ZERO = 0.01  # the share of values near zero, or at a floor, from which zeros are taken to be real

STUCK_HOURS = 36
STUCK_HOURS_AT_AN_EXTREME = 16  # below zero, or above nearly all other values
JUMP = 5  # real runs of slow pollutants, such as Madrid's SO2, are up to 4.1 times the next shorter one
HOURS_A_REPEAT = 250
PEERS = 100
MIN_RUNS = 48  # fewer tell nothing about how a record repeats itself


class StuckRun(NamedTuple):
    start: int
    length: int


def codes(values: Float[np.ndarray, " n"], is_amount: bool) -> Bool[np.ndarray, " n"]:
    """Which values only stand for 'missing'. Small negatives that vary are an instrument's noise, and stay.

    Args:
        values: Without NaN.
        is_amount: Whether the quantity cannot truly be negative, as a concentration.
    """
    distinct, places = np.unique(values, return_inverse=True)
    found = np.isin(distinct, CERTAIN_CODES) | (np.abs(distinct) > 1e30)
    possible = np.array([_looks_like_a_code(value) for value in distinct.tolist()], bool)
    others = values[~(found | possible)[places]]
    if others.size:
        lone = distinct == _lone_negative(others)
        far_below = distinct < -np.quantile(np.abs(others[others > 0] if others.max() > 0 else others), 0.99)
        found |= possible & (np.abs(distinct) > 2 * np.quantile(np.abs(others), 0.999))
        found |= (far_below | lone) if is_amount else (far_below & lone)
    return found[places]


def _looks_like_a_code(value: float) -> bool:
    digits = f"{abs(value):.7g}".replace(".", "").lstrip("0")
    return bool(POSSIBLE_CODES.fullmatch(digits)) and (value.is_integer() or "999" in digits)


def _lone_negative(values: Float[np.ndarray, " n"]) -> float:
    """A negative value that is commoner than all other negatives and zeros together, which noise would not be."""
    negatives, counts = np.unique(values[values < 0], return_counts=True)
    if counts.max(initial=0) < 5 or 2 * counts.max() <= (values <= 0).sum():
        return np.nan
    return negatives[counts.argmax()]


def outages(values: Float[np.ndarray, " n"]) -> Bool[np.ndarray, " n"]:
    """The zeros of a concentration whose other values never come down to zero.

    Real zeros have company: values just above or below them, or many at the lowest value that is reported.
    """
    zeros, others = values == 0, values[values != 0]
    if not zeros.any() or not (others > 0).any():
        return np.zeros(len(values), bool)
    near_zero = others <= np.median(others) / 20
    at_the_floor = others <= 1.1 * others[others > 0].min()
    return zeros & (zeros.sum() > near_zero.sum()) & (np.mean(near_zero | at_the_floor) < MAX_NEAR_ZERO)


def stuck_runs(hours: Float[np.ndarray, " n"]) -> list[StuckRun]:
    """The runs of one value that the record's own repeats at that level cannot explain.

    Args:
        hours: The measured values in order of time. A run goes on across a gap, such as a nightly calibration.
    """
    starts = np.flatnonzero(np.diff(hours.round(9), prepend=np.nan) != 0)
    lengths, levels = np.diff(starts, append=len(hours)), hours[starts].round(9)
    if len(starts) < MIN_RUNS:
        return []
    # A few weeks of a coarse, slow quantity may have one long real run, and too few others to lead up to it.
    repeats_in_a_run = np.minimum(lengths, STUCK_HOURS).mean() - 1
    long_enough = max(STUCK_HOURS, HOURS_A_REPEAT * repeats_in_a_run)
    stuck = []
    for level in np.unique(levels[lengths >= STUCK_HOURS_AT_AN_EXTREME]):
        here, distance = levels == level, np.abs(levels - level)
        # Noise below zero is another matter than a floor above it, so neither explains the other.
        peers = (distance <= np.sort(distance)[:PEERS][-1]) & ((levels < 0) == (level < 0))
        usual = 1 if level < 0 else np.median(lengths[peers])
        is_extreme = level < 0 or level > np.quantile(levels[~here], 0.999)
        shortest = max(STUCK_HOURS_AT_AN_EXTREME if is_extreme else long_enough, _unexplained(lengths[peers], usual))
        stuck += [StuckRun(int(starts[i]), int(lengths[i])) for i in np.flatnonzero(here & (lengths >= shortest))]
    return sorted(stuck)


def _unexplained(lengths: Int[np.ndarray, " runs"], usual: float) -> float:
    """The length from which a run is not explained.

    Real runs, as at a detection limit, come in all lengths, each not far beyond the one before. A fault leaves a gap
    in that ladder, however often it recurs.
    """
    explained = max(usual, 2)
    for length in np.unique(lengths):
        if length >= JUMP * explained:
            break
        explained = max(explained, length)
    return JUMP * explained
