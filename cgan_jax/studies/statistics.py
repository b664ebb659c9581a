"""Statistics over runs. Runs of one fold share their test weeks, so every comparison is made within folds."""

import numpy as np
from jaxtyping import Float, Int
from scipy import stats

RESAMPLES = 2000

Values = Float[np.ndarray, " _runs"]
Folds = Int[np.ndarray, " _runs"]


def iqm(values: Float[np.ndarray, "*batch runs"]) -> Float[np.ndarray, "*batch"]:
    """The mean of the middle half, along the last axis (Agarwal et al., 2021)."""
    return stats.trim_mean(values, 0.25, axis=-1)


def iqm_interval(values: Values, folds: Folds) -> tuple[float, float]:
    """A 95% bootstrap interval, resampling whole runs within folds."""
    strata = [values[folds == fold] for fold in np.unique(folds)]
    if min(map(len, strata)) < 2:  # too few runs in a fold to show their scatter
        strata = [values]
    if (freedom := len(values) - len(strata)) < 1:
        return np.nan, np.nan

    def pooled_iqm(*runs: np.ndarray, axis: int) -> np.ndarray:
        return iqm(np.concatenate(runs, axis=axis))

    # SciPy resamples each of several samples on its own, which is what keeps the folds apart.
    result = stats.bootstrap(strata, pooled_iqm, n_resamples=RESAMPLES, method="percentile", rng=0)
    reach = np.array(result.confidence_interval) - np.median(result.bootstrap_distribution)
    # With two runs a fold the plain bootstrap sees half their variance, so it is widened as Student's t would be.
    widen = np.sqrt(len(values) / freedom) * stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975)
    low, high = iqm(values) + widen * reach
    return float(low), float(high)


def probability_of_beating(a: Values, a_folds: Folds, b: Values, b_folds: Folds) -> float:
    """That a run of `a` lies nearer the ideal than a run of `b` in the same fold. The arrays hold distances."""
    pairs = [(a[a_folds == fold][:, None], b[b_folds == fold]) for fold in np.intersect1d(a_folds, b_folds)]
    return float(np.mean([np.mean((x < y) + 0.5 * (x == y)) for x, y in pairs]))


def difference(a: Values, a_folds: Folds, b: Values, b_folds: Folds) -> tuple[float, float]:
    """How much further `b` is from the ideal than `a`, and its p-value: a t-test with the folds as blocks."""
    distances, folds = np.r_[a, b], np.r_[a_folds, b_folds]
    design = np.column_stack([np.arange(len(folds)) >= len(a), folds[:, None] == np.unique(folds)]).astype(float)
    effects = np.linalg.lstsq(design, distances)[0]
    gap, freedom = float(effects[0]), len(design) - design.shape[1]
    if freedom < 1 or abs(gap) <= 1e-12 * abs(distances).max():
        return gap, 1.0
    scatter = np.sum((distances - design @ effects) ** 2) / freedom
    error = np.sqrt(scatter * np.linalg.inv(design.T @ design)[0, 0])  # the gap's standard error
    return gap, float(2 * stats.t.sf(abs(gap) / max(error, 1e-150), freedom))
