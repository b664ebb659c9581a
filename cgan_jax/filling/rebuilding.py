"""A site's missing hours: the relation to its neighbours, whole days of residuals, and a drift."""

from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from cgan_jax.filling.drift import Drift
from cgan_jax.filling.predictors import Predictors
from cgan_jax.filling.relation import Relation
from cgan_jax.filling.seasons import Seasons

# Multiples of these, less their whole parts, fill the unit cube of four dimensions evenly (Roberts' sequence).
EVEN_STEPS = 1.1673039782614187 ** -np.arange(1.0, 5)
DAMPING_DOUBT = 0.6  # the standard deviation of the seasons' damping, as a share of it
MEMBER_STREAM, DRIFT_STREAM = 0, 3


class Rebuilder:
    """Fillings of the hours at which `site` is NaN. An hour that no neighbour covers stays so."""

    def __init__(self, predictors: Predictors, site: Float[np.ndarray, " hours"]) -> None:
        self.site = site
        self.relation = Relation(predictors, site)
        self._seasons = Seasons(predictors, self.relation.known)
        self._damping = self._seasons.damping(site)
        self._expected = self._damping * self.relation.expected
        self._bridge = Bridge(self.relation.known, self.relation.memory)

    @cached_property
    def drift(self) -> Drift:
        return Drift(self.relation, self._seasons)

    def central(self, rng: np.random.Generator, shift: np.ndarray | float = 0.0) -> Float[np.ndarray, " hours"]:
        """As rough as a member, but with no drift, unless a `shift` of the roots is given."""
        roots = self._expected + shift + self.relation.noise(rng)
        roots += self._bridge.carry(self.relation.measured - roots)
        return np.where(np.isnan(self.site), self.relation.roots.undo(roots), self.site)

    def lasting_error(self, seed: int, number: int) -> Float[np.ndarray, " hours"]:
        """In roots. Independent draws would leave the range of a hundred members to luck."""
        start = np.random.default_rng([seed, DRIFT_STREAM]).random(len(EVEN_STEPS))
        shares = np.clip((start + number * EVEN_STEPS) % 1, 0.002, 0.998)
        of_seasons = self._expected * (self._damping - 1) * DAMPING_DOUBT * ndtri(shares[-1])
        return self.drift.curve(shares[:-1]) + of_seasons

    def member(self, seed: int, number: int) -> Float[np.ndarray, " hours"]:
        """It depends on the seed and its own number alone."""
        rng = np.random.default_rng([seed, MEMBER_STREAM, number])
        return self.central(rng, shift=self.lasting_error(seed, number) + self.drift.wander(rng))


class Bridge:
    """Carries the misses at the `known` hours into each gap from both ends, as an AR(1) process would."""

    def __init__(self, known: np.ndarray, memory: float) -> None:
        self._known = np.flatnonzero(known)
        hours = np.arange(len(known))
        places = np.r_[-np.inf, self._known, np.inf]
        self._next = np.searchsorted(places, hours)
        left = memory ** (hours - places[self._next - 1])
        right = memory ** (places[self._next] - hours)
        both = 1 - (left * right) ** 2
        self._from_left = left * (1 - right**2) / both
        self._from_right = right * (1 - left**2) / both

    def carry(self, misses: Float[np.ndarray, " hours"]) -> Float[np.ndarray, " hours"]:
        ends = np.concatenate([[0], misses[self._known], [0]])
        return self._from_left * ends[self._next - 1] + self._from_right * ends[self._next]
