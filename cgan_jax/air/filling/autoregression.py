"""The model of gaps: a vector autoregression, under which the missing hours are jointly Gaussian given the rest.

    x(t) = A1 x(t-1) + A2 x(t-2) + A3 x(t-3) + B waves(t) + e(t),    e(t) ~ Normal(0, v(t) S)

x(t) holds all channels at hour t. The covariance S is full, and v(t) is larger in rough spells. In the order of time,
the precision matrix of the missing values is banded, so one Cholesky factor gives their mean and exact joint draws.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.lapack import dtbtrs
from scipy.ndimage import gaussian_filter1d

LAGS = 3
RIDGE, WAVE_RIDGE = 60.0, 3000.0  # how strongly a channel's coefficients lean on the pooled ones
COVARIANCE_RIDGE = 30.0  # in hours
SPELL_HOURS, SPELL_PRIOR = 2.0, 1.0  # the width over which v(t) is smoothed, and the channels that speak for v = 1
CHUNK = 512  # missing values whose ties are worked out at once
LEAST_VARIANCE = 1e-4  # of an innovation, so that a copied or constant channel does no harm

Scores = Float[np.ndarray, "hours channels"]
Mask = Bool[np.ndarray, "hours channels"]


class Autoregression(NamedTuple):
    """Stored so that `innovations` are independent, with a variance of v(t)."""

    filters: Float[np.ndarray, "lags+1 channels channels"]
    drive: Scores  # what the waves add
    variance: Float[np.ndarray, " hours"]
    parameters: float = 0.0  # that a channel's equation has in effect, with the ridge

    @classmethod
    def fit(
        cls,
        scores: Scores,
        missing: Mask,
        waves: Float[np.ndarray, "hours waves"],
        kinds: Int[np.ndarray, " channels"],
        earlier_variance: Float[np.ndarray, " hours"] | float = 1.0,
    ) -> "Autoregression":
        """`scores` have a draw at each missing place. Channels of one kind, such as NO2, lean on their common mean.

        A channel's equation is fitted on its measured hours alone. Otherwise a channel with many gaps would mostly
        learn from its own draws, and take many rounds to forget the first. Hours that an earlier fit found rough
        count for less, by the root of their variance.
        """
        channels = scores.shape[1]
        inputs = np.column_stack([*(_earlier(scores, lag) for lag in range(1, LAGS + 1)), waves])
        pooled = _pooled(scores, missing, waves, kinds, inputs)
        ridges = np.diag(np.r_[np.full(LAGS * channels, RIDGE), np.full(waves.shape[1], WAVE_RIDGE)])
        scale = np.reshape(earlier_variance, (-1, 1)) ** -0.25
        inputs *= scale
        moments = inputs.T @ np.where(missing, 0, scale * scores) + ridges @ pooled
        gram = inputs.T @ inputs + ridges
        weights = np.empty_like(moments)
        for channel, gaps in enumerate(missing.T):
            weights[:, channel] = np.linalg.solve(gram - _gram(inputs[gaps]), moments[:, channel])
        residuals = scale * scores - inputs @ weights
        whitening = _whitening(residuals, missing)
        variance = _spells(residuals @ whitening / scale, missing)
        parameters = len(gram) - np.trace(np.linalg.solve(gram, ridges)) + channels - 1
        lagged = weights[: LAGS * channels].reshape(LAGS, channels, channels)
        filters = np.concatenate([whitening[None], -lagged @ whitening])
        return cls(filters, waves @ (weights[LAGS * channels :] @ whitening), variance, parameters)

    def innovations(self, scores: Scores) -> Scores:
        return _filtered(scores, self.filters) - self.drive


def _filtered(table: Scores, filters: np.ndarray) -> Scores:
    total = table @ filters[0]
    for lag in range(1, len(filters)):
        total[lag:] += table[:-lag] @ filters[lag]
    return total


def _earlier(table: np.ndarray, lag: int) -> np.ndarray:
    return np.concatenate([np.zeros_like(table[:lag]), table[: len(table) - lag]])


def _gram(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows


def _pooled(
    scores: Scores, missing: Mask, waves: np.ndarray, kinds: np.ndarray, inputs: np.ndarray
) -> Float[np.ndarray, "inputs channels"]:
    """The best coefficients if each kind had only two a lag: for a channel's own value, and for the kind's mean.

    The channels of a kind then share their coefficients for the waves too.
    """
    pooled = np.zeros((LAGS, len(kinds), len(kinds)))
    anomalies = scores - waves @ np.linalg.lstsq(_gram(waves), waves.T @ scores)[0]
    for kind in np.unique(kinds):
        (own,) = np.nonzero(kinds == kind)
        values, known = anomalies.take(own, axis=1), ~missing.take(own, axis=1)
        mean = np.broadcast_to(values.mean(axis=1, keepdims=True), values.shape)
        earlier = (_earlier(table, lag) for table in (values, mean) for lag in range(1, LAGS + 1))
        columns = np.array([(table * known).ravel() for table in earlier])
        of_own, of_mean = np.linalg.lstsq(columns @ columns.T, columns @ values.ravel())[0].reshape(2, LAGS, 1, 1)
        pooled[:, own[:, None], own] = of_own * np.eye(len(own)) + of_mean / len(own)
    of_lags = pooled.reshape(-1, len(kinds))
    left = np.where(missing, 0, scores - inputs[:, : len(of_lags)] @ of_lags)
    of_waves = np.empty((waves.shape[1], len(kinds)))
    for own in np.unique(kinds)[:, None] == kinds:
        counts = np.sum(~missing[:, own], axis=1, keepdims=True)
        gram = waves.T @ (counts * waves) + np.eye(waves.shape[1])
        of_waves[:, own] = np.linalg.solve(gram, waves.T @ (left @ own))[:, None]
    return np.vstack([of_lags, of_waves])


def _whitening(residuals: Scores, missing: Mask) -> Float[np.ndarray, "channels channels"]:
    """W such that `residuals @ W` are independent, with a variance of one: each channel given the fuller ones."""
    order = np.argsort(missing.sum(axis=0), kind="stable")
    whole, whitening = _gram(residuals), np.zeros((len(order), len(order)))
    for place, channel in enumerate(order):
        gaps, before = missing[:, channel], order[:place]
        gram, hours = whole - _gram(residuals[gaps]), np.sum(~gaps)
        ridge = np.diag(COVARIANCE_RIDGE * np.diag(whole)[before] / len(residuals) + LEAST_VARIANCE)
        weights = np.linalg.solve(gram[np.ix_(before, before)] + ridge, gram[before, channel])
        variance = (gram[channel, channel] - weights @ gram[before, channel]) / hours
        whitening[channel, channel], whitening[before, channel] = 1, -weights
        whitening[:, channel] /= np.sqrt(max(variance, LEAST_VARIANCE))
    return whitening


def _spells(innovations: Scores, missing: Mask) -> Float[np.ndarray, " hours"]:
    """Each hour's variance, from the measured channels in the hours around it."""
    squares = gaussian_filter1d(np.where(missing, 0, innovations**2).sum(axis=1), SPELL_HOURS)
    counts = gaussian_filter1d(np.sum(~missing, axis=1, dtype=float), SPELL_HOURS)
    return (squares + SPELL_PRIOR) / (counts + SPELL_PRIOR)


def factor_bytes(missing: Mask) -> int:
    """The memory that `Conditional` needs."""
    hours = np.nonzero(missing)[0]
    return 8 * len(hours) * int(_reach(hours).max(initial=1))


def _reach(hours: Int[np.ndarray, " missing"]) -> Int[np.ndarray, " missing"]:
    """How many missing values, from each one on, are tied to it by an innovation."""
    return np.searchsorted(hours, hours + LAGS, side="right") - np.arange(len(hours))


class Conditional:
    """The distribution of the missing values given the rest. They come in the order of `scores[missing]`."""

    def __init__(self, model: Autoregression, missing: Mask) -> None:
        self._model, self._missing = model, missing
        self._factor = cholesky_banded(self._precision(), overwrite_ab=True, lower=True, check_finite=False)
        # A fit errs more at new hours than at its own, by Akaike's factor. That matters in a short record.
        share = np.minimum(model.parameters / np.sum(~missing, axis=0), 0.5)
        self._widening = np.sqrt((1 + share) / (1 - share))[np.nonzero(missing)[1]]

    def mean(self, scores: Scores) -> Float[np.ndarray, " missing"]:
        """Whatever `scores` has at the missing places is ignored."""
        weighted = self._model.innovations(np.where(self._missing, 0, scores)) / self._model.variance[:, None]
        gradient = _filtered(weighted[::-1].copy(), self._model.filters.transpose(0, 2, 1))[::-1]
        return -cho_solve_banded((self._factor, True), gradient[self._missing], check_finite=False)

    def noise(self, rng: np.random.Generator) -> Float[np.ndarray, " missing"]:
        """A draw, less the mean."""
        normal = rng.standard_normal(self._factor.shape[1])
        return self._widening * dtbtrs(self._factor, normal, uplo="L", trans="T")[0] if len(normal) else normal

    def _precision(self) -> Float[np.ndarray, "bandwidth missing"]:
        """Row k has the entries between each missing value and the k-th after it, as LAPACK stores a band."""
        hours, channels = np.nonzero(self._missing)
        filters, count = self._model.filters, self._missing.shape[1]
        # An hour and one `apart` later are tied through the innovations of the later one, and of the LAGS after it.
        padded = np.concatenate([filters, np.zeros_like(filters)])
        products = np.stack([padded[lag : lag + LAGS + 1] @ filters[lag].T for lag in range(LAGS + 1)], axis=-1)
        products = products.transpose(1, 0, 2, 3).reshape(-1, LAGS + 1)  # a row for each (channel, apart, channel)
        weights = sliding_window_view(np.r_[1 / self._model.variance, np.zeros(LAGS)], LAGS + 1)[hours]
        cells, origins = hours * count + channels, (channels * (LAGS + 1) - hours) * count

        reach = _reach(hours)
        band = np.zeros((len(hours), reach.max(initial=1)))
        for start in range(0, len(hours), CHUNK):
            chunk = slice(start, start + CHUNK)
            tied = np.arange(band.shape[1]) < reach[chunk, None]
            later = (np.arange(start, start + len(tied))[:, None] + np.arange(band.shape[1]))[tied]
            rows = origins[chunk].repeat(reach[chunk]) + cells[later]
            band[chunk][tied] = np.einsum("ij,ij->i", products.take(rows, axis=0), weights.take(later, axis=0))
        return band.T
