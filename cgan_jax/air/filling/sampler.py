"""Draw plausible values for a record's gaps, and check the draws on measured hours that are hidden from them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from cgan_jax.air.calendar import SEASONS, Calendar
from cgan_jax.air.filling.autoregression import Mask
from cgan_jax.air.filling.campaign import EVEN_STEPS, Campaign, Drift
from cgan_jax.air.filling.gaps import LONG_GAP_HOURS
from cgan_jax.air.filling.joint import JointModel, Missing, distances
from cgan_jax.air.filling.neighbours import nearest, too_large
from cgan_jax.air.filling.parts import Parts
from cgan_jax.air.filling.regression import Predictors, daily_waves
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError

MIN_EXPLAINED = 0.2
MEMBER_STREAM, CHECK_STREAM, CENTRAL_STREAM, DRIFT_STREAM, CAMPAIGN_STREAM = range(5)

CHECK_MEMBERS, FOLDS = 60, 4
CHECK_DAYS = 20  # one measured day in so many is hidden
MIN_SEASON_HOURS = 24 * 14


class SelfCheck(NamedTuple):
    """The first five figures speak for the seasons that were measured, and not for the `unseen_seasons`."""

    hours: int
    rmse: float
    bias: float
    coverage: float  # of the 90% range
    width: float
    unseen_seasons: tuple[str, ...]  # that are filled, and have under two measured weeks
    error_elsewhere: float  # how many times larger the neighbours' error was in the long gaps; or NaN


class GapSampler:
    """Joint draws of the `wanted` hours of a record's targets, in the order of `values[wanted]`.

    The joint model draws them all. A long gap is then drawn again as a campaign's, where neighbours can speak for it.
    """

    def __init__(self, record: Record, wanted: Mask, calendar: Calendar, seed: int) -> None:
        if reason := too_large(record.targets):
            raise UserError(reason)
        self.values = record.values.to_numpy()
        self.wanted, self._record, self._calendar, self._seed = wanted, record, calendar, seed
        self._kinds = pd.factorize(np.array([channel.quantity for channel in record.targets]))[0]
        self._waves = daily_waves(record.hours, calendar)
        self._floors = np.array([channel.floor for channel in record.targets])
        self._ceilings = np.array([channel.ceiling for channel in record.targets])
        self._joint = joint = JointModel(self.values, self._waves, self._kinds)

        self._in_long_gaps = _in_long_gaps(joint.missing)
        self._long = wanted & self._in_long_gaps
        self._campaigns: dict[int, LongGaps] = {}
        with_long_gaps = np.flatnonzero(self._long.any(axis=0)).tolist()
        self._explained = {channel: self._fit_campaign(channel) for channel in with_long_gaps}

        self._is_wanted = wanted[joint.missing]
        self.hours, self.channels = np.nonzero(wanted)
        self._lowest, self._highest = self._floors[self.channels], self._highest_plausible(self.values)[wanted]
        steps = 10.0 ** np.array([channel.decimals for channel in record.targets])
        self._steps, self._parts = steps[self.channels], Parts(record, wanted, steps)

    def members(self, numbers: range) -> Iterator[Float[np.ndarray, " wanted"]]:
        """Each depends on the seed and its own number alone. They come in opposite pairs, so the median is exact."""
        for number in numbers:
            if number % 2 == 0 or number == numbers.start:
                noise = self._joint.noise(np.random.default_rng([self._seed, MEMBER_STREAM, number // 2]))
            rng = np.random.default_rng([self._seed, CAMPAIGN_STREAM, number])
            yield self._draw(-noise if number % 2 else noise, rng, number)

    def central(self) -> Float[np.ndarray, " wanted"]:
        """As rough as a member, but with no drift."""
        rng = np.random.default_rng([self._seed, CENTRAL_STREAM])
        return self._draw(self._joint.noise(rng), rng, number=None)

    def explained(self, channel: int) -> float:
        """The share of what a channel's daily profile leaves that its neighbours explain."""
        return self._explained[channel] if channel in self._explained else self._fit_campaign(channel)

    def _fit_campaign(self, channel: int) -> float:
        """Gives what is `explained`. It is kept if that is enough, and the channel has long gaps."""
        kind = pd.DataFrame(self.values).loc[:, self._kinds == self._kinds[channel]]
        if not (neighbours := nearest(kind[channel], kind.drop(columns=channel))):
            return 0.0
        predictors = self._predictors(channel, neighbours)
        campaign = Campaign(predictors, self.values[:, channel], self._long[:, channel])
        explained = campaign.explained(predictors)
        if campaign.gaps.any() and explained >= MIN_EXPLAINED:
            self._campaigns[channel] = LongGaps(campaign, predictors, self._joint, channel, neighbours)
        return explained

    def _predictors(self, channel: int, neighbours: list[int]) -> Predictors:
        """From a channel's neighbours, as the joint model completes them."""
        joint = self._joint
        # A neighbour's estimate owes something to the site's own value. A draw, unlike a median, does not flatter it.
        noise = joint.noise(np.random.default_rng([CAMPAIGN_STREAM, channel]))
        completed = self.values.copy()
        completed[joint.missing] = joint.values(noise * ~joint.missing[joint.hours, channel])
        stations = pd.DataFrame(self.values[:, neighbours], self._record.hours)
        return Predictors(stations, completed[:, neighbours], self._calendar)

    def _draw(self, noise: Missing, rng: np.random.Generator, number: int | None) -> Float[np.ndarray, " wanted"]:
        drawn = self._joint.values(noise)
        for channel, gaps in self._campaigns.items():
            shift = gaps.through_neighbours(noise)
            if number is not None:
                start = np.random.default_rng([self._seed, DRIFT_STREAM, channel]).random(len(EVEN_STEPS))
                shift += gaps.drift.draw(start, number * (channel + 1), rng)  # other steps, so unrelated errors
            drawn[gaps.places] = gaps.campaign.draw(rng, shift)
        rounded = np.round(drawn[self._is_wanted] * self._steps) / self._steps
        return self._parts.in_order(np.clip(rounded, self._lowest, self._highest)) + 0.0  # turns -0 into 0

    def _highest_plausible(self, values: np.ndarray) -> Float[np.ndarray, "hours channels"]:
        """A channel's own highest value, unless another station measured more on that day.

        A campaign may have missed the worst season. It may reach the network's highest value of all, times the ratio
        by which its own highest stood above the network's while it measured.
        """
        highest = np.empty_like(values)
        for kind in np.unique(self._kinds):
            (own,) = np.nonzero(self._kinds == kind)
            by_day = np.fmax.reduce(values[:, own].reshape(-1, 24 * len(own)), axis=1)
            highest[:, own] = np.fmax(np.nanmax(values[:, own], axis=0), by_day.repeat(24)[:, None])
        for channel, gaps in self._campaigns.items():
            site, network = values[:, channel], np.fmax.reduce(values[:, gaps.neighbours], axis=1)
            meanwhile = np.nanmax(network[gaps.campaign.known], initial=0)
            ratio = max(1, np.nanmax(site) / meanwhile) if meanwhile > 0 else 1
            highest[gaps.campaign.gaps, channel] = max(np.nanmax(site), ratio * np.nanmax(network))
        return np.minimum(highest, self._ceilings)

    def checks(self, channels: int) -> list[SelfCheck]:
        """Of the first so many channels, each by the way in which most of its gaps are filled."""
        rng = np.random.default_rng([self._seed, CHECK_STREAM])
        are_long = 2 * self._long.sum(axis=0) > self.wanted.sum(axis=0)
        campaigns = {channel: gaps for channel, gaps in self._campaigns.items() if are_long[channel]}
        trials = self._hide_gaps([channel for channel in range(channels) if channel not in campaigns], rng)
        for channel, gaps in campaigns.items():
            trials[channel] = _hide_weeks(gaps.campaign, self._predictors(channel, gaps.neighbours), rng)
        season = np.repeat(self._calendar.labels(self._record.hours[::24]) // 2, 24)
        return [self._summary(channel, *trials[channel], season) for channel in range(channels)]

    def _hide_gaps(self, channels: list[int], rng: np.random.Generator) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Each channel's hidden values, and the members of a model that was fitted without them."""
        if not channels:
            return {}
        known = ~self._joint.missing
        # The record's own short gaps, a third of its length later, so that stations fail together as they do in truth.
        moved = np.roll(self._joint.missing & ~self._in_long_gaps, len(known) // 72 * 24 + 7, axis=0)
        hidden = np.zeros_like(known)
        for channel in channels:
            its_known, its_moved = known[:, channel], moved[:, channel]
            days = np.unique(np.flatnonzero(its_known) // 24)
            chosen = np.isin(np.arange(len(known)) // 24, rng.choice(days, len(days) // CHECK_DAYS + 1, replace=False))
            leaves_enough = its_moved[its_known].mean() < 0.5
            hidden[:, channel] = its_known & (chosen | (its_moved & leaves_enough))
        given = np.where(hidden, np.nan, self.values)
        blind = JointModel(given, self._waves, self._kinds)
        asked = hidden[blind.missing]
        noises = (blind.noise(rng) for _ in range(CHECK_MEMBERS // 2))
        members = np.array([blind.values(sign * noise)[asked] for noise in noises for sign in (1, -1)])
        members = np.minimum(members, self._highest_plausible(given)[hidden])
        truth, owners = self.values[hidden], blind.channels[asked]
        return {channel: (truth[owners == channel], members[:, owners == channel]) for channel in channels}

    def _summary(self, channel: int, truth: np.ndarray, members: np.ndarray, season: np.ndarray) -> SelfCheck:
        members = np.maximum(members, self._floors[channel])
        low, high = np.quantile(members, [0.05, 0.95], axis=0, method="weibull")
        errors = members.mean(axis=0) - truth
        measured_hours = np.bincount(season[~self._joint.missing[:, channel]], minlength=len(SEASONS))
        filled = np.unique(season[self._long[:, channel]])
        gaps = self._campaigns.get(channel)
        return SelfCheck(
            hours=len(truth),
            rmse=float(np.sqrt(np.mean(errors**2))),
            bias=float(np.mean(errors)),
            coverage=float(np.mean((low <= np.maximum(truth, self._floors[channel])) & (truth <= high))),
            width=float(np.mean(high - low)),
            unseen_seasons=tuple(SEASONS[each] for each in filled if measured_hours[each] < MIN_SEASON_HOURS),
            error_elsewhere=gaps.drift.error_elsewhere if gaps else np.nan,
        )


class LongGaps:
    """A channel's campaign and drift, and where its gaps and its neighbours' lie among the joint model's."""

    def __init__(
        self, campaign: Campaign, predictors: Predictors, joint: JointModel, channel: int, neighbours: list[int]
    ) -> None:
        self.campaign, self.drift, self.neighbours = campaign, Drift(campaign, predictors), neighbours
        meanwhile = campaign.gaps[joint.hours]
        self.places = np.flatnonzero(meanwhile & (joint.channels == channel))
        self._absent = np.flatnonzero(meanwhile & np.isin(joint.channels, neighbours))
        self._hours = joint.hours[self._absent]
        stations = pd.Index(neighbours).get_indexer(joint.channels[self._absent])
        self._weights = campaign.station_weights(predictors)[stations] * joint.scales[self._absent]

    def through_neighbours(self, noise: Missing) -> Float[np.ndarray, " hours"]:
        """How far the channel's roots move, if its absent neighbours stray from their medians by this noise."""
        return np.bincount(self._hours, self._weights * noise[self._absent], len(self.campaign.gaps)).astype(float)


def _hide_weeks(campaign: Campaign, predictors: Predictors, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The measured values, and their members when a quarter of the weeks is hidden at a time, in one block."""
    known = campaign.known
    weeks = np.unique(predictors.weeks[known])
    members = []
    for block in np.array_split(weeks, min(FOLDS, len(weeks))):
        hidden = known & np.isin(predictors.weeks, block)
        blind = Campaign(predictors, np.where(hidden, np.nan, campaign.site), gaps=hidden)
        members.append([blind.draw(rng) for _ in range(CHECK_MEMBERS)])
    return campaign.site[known], np.concatenate(members, axis=1)


def _in_long_gaps(missing: Mask) -> Bool[np.ndarray, "hours channels"]:
    since, until = distances(np.pad(~missing, [(1, 1), (0, 0)], constant_values=True))
    return (since + until)[1:-1] > LONG_GAP_HOURS
