"""One run of the hour-by-hour generator, trained by likelihood."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from cgan_jax.air.hourly import past
from cgan_jax.air.hourly.conditions import jitter
from cgan_jax.air.hourly.examples import PastFeatures, Scaling, Stretches
from cgan_jax.air.hourly.network import HourInputs, MixtureNoise, Network, initial_weights
from cgan_jax.air.hourly.series import SeriesMethod
from cgan_jax.devices import QUICKLY_COMPILED
from cgan_jax.method import Figures, Hyperparameters, Params

# With covariates a network can learn to recognise dates, and give too narrow a range, so it is held tighter.
WEIGHT_DECAY, CONDITIONED_WEIGHT_DECAY = 0.1, 0.3


class HourlyState(NamedTuple):
    latest: Params
    moments: Any
    weights: Params  # the running average


class HourlyMemory(NamedTuple):
    hours: past.RecentHours
    network: Network  # its kernels are masked and transposed once for all hours


@dataclass(frozen=True)
class Hourly(SeriesMethod):
    """The built-in method of series: a small network that gives the next hour as a mixture of logistics.

    Its memory is fixed features of the hours before, so it learns from single hours. See docs/guides/hourly.md.
    """

    width: int
    channels: int
    means_noise: float = 0.15  # in training, or it would recognise dates by the running means

    stretch = 1
    cpu_options: ClassVar = QUICKLY_COMPILED

    def past_features(self, values: np.ndarray) -> PastFeatures:
        return past.before_each_hour(values)

    def init(self, key: Array, batch: Stretches, rates: Hyperparameters) -> HourlyState:
        weights = initial_weights(key, self.width, self.channels, batch.condition.shape[-1])
        return HourlyState(weights, _optimiser(rates, batch).init(weights), weights)

    def step(
        self, state: HourlyState, key: Array, batch: Stretches, rates: Hyperparameters
    ) -> tuple[HourlyState, Figures]:
        hour = self._last_hour(batch, key)
        loss, gradient = jax.value_and_grad(lambda weights: Network.of(weights).loss(*hour))(state.latest)
        updates, moments = _optimiser(rates, batch).update(gradient, state.moments, state.latest)
        latest = optax.apply_updates(state.latest, updates)
        return HourlyState(latest, moments, rates.averaged(state.weights, latest, moments[0].count)), {"loss": loss}

    def _last_hour(self, batch: Stretches, key: Array) -> tuple[HourInputs, Array, Array, Array, Array]:
        """The arguments of the network's loss."""
        hour = jax.tree.map(lambda array: array[:, -1], batch._replace(noise=None))
        anchor, features = jnp.split(hour.past, [self.channels], axis=1)
        features = features.reshape(len(anchor), self.channels, past.FEATURES)
        deviations = np.zeros(past.FEATURES, np.float32)
        deviations[past.MEANS] = self.means_noise
        inputs = HourInputs(anchor, features + deviations * jitter(key, features.shape), hour.condition)
        return inputs, hour.values, hour.lower, hour.upper, hour.known

    def start(self, weights: Params, lanes: int) -> HourlyMemory:
        return HourlyMemory(past.RecentHours.blank(lanes, self.channels), Network.of(weights))

    def hour_noise(self, key: Array, hours: int, lanes: int) -> MixtureNoise:
        return MixtureNoise.draw(key, (hours, lanes, self.channels))

    def next_hour(
        self, weights: Params, memory: HourlyMemory, key: MixtureNoise, condition: Array, scaling: Scaling
    ) -> tuple[HourlyMemory, Array]:
        features = memory.hours.features()
        anchor, clipped = past.tamed(features, scaling.constants["low"], scaling.constants["high"])
        drawn = memory.network.draw(HourInputs(anchor, clipped, condition), key)
        values = drawn - past.pull_back(features, clipped)
        return memory._replace(hours=memory.hours.after(scaling.as_recorded(values))), values


def _optimiser(rates: Hyperparameters, batch: Stretches) -> optax.GradientTransformation:
    weight_decay = CONDITIONED_WEIGHT_DECAY if batch.has_covariates else WEIGHT_DECAY
    return optax.adamw(rates.rate_at, rates.beta1, rates.beta2, weight_decay=weight_decay)
