"""One run of the hour-by-hour generator, trained by likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from cgan_jax.config import Config
from cgan_jax.data.days import held_out_fold, hour_folds
from cgan_jax.data.record import Record
from cgan_jax.methods.base import BaseMethod, Metrics, Sampler
from cgan_jax.methods.climatology import Climatology
from cgan_jax.methods.hourly.condition import Condition
from cgan_jax.methods.hourly.examples import check_overlap, examples_of, run_on
from cgan_jax.methods.hourly.network import Network, Noise
from cgan_jax.methods.run import Batch, Hyperparameters, Params, Run, TrainedRun

# With covariates a network can learn to recognise dates, and give too narrow a range, so it is held tighter.
WEIGHT_DECAY, CONDITIONED_WEIGHT_DECAY = 0.1, 0.3


class HourlyState(NamedTuple):
    latest: Params
    moments: Any
    weights: Params  # the running average


@dataclass(frozen=True)
class Hourly(BaseMethod):
    width: int
    pollutants: int

    description: ClassVar = "The model generates hour by hour, and knows each weekday and the time of year."
    titles: ClassVar = {"loss": "Negative log-likelihood of an hour"}

    @property
    def network(self) -> Network:
        return Network(self.width, self.pollutants)

    def init(self, key: Array, batch: Batch, rates: Hyperparameters) -> HourlyState:
        condition = Condition.from_matrix(batch.condition, self.pollutants)
        weights = self.network.init(key, condition, jnp.zeros((len(batch.sample), 4, self.pollutants)))
        return HourlyState(weights, _optimiser(rates, condition).init(weights), weights)

    def step(self, state: HourlyState, key: Array, batch: Batch, rates: Hyperparameters) -> tuple[HourlyState, Metrics]:
        condition = Condition.from_matrix(batch.condition, self.pollutants).disturbed(key)
        loss, gradient = jax.value_and_grad(self.network.apply)(state.latest, condition, batch.sample)
        updates, moments = _optimiser(rates, condition).update(gradient, state.moments, state.latest)
        latest = optax.apply_updates(state.latest, updates)
        return HourlyState(latest, moments, rates.averaged(state.weights, latest, moments[0].count)), {"loss": loss}

    def sample(self, weights: Params, key: Array, condition: Array) -> Array:
        noise = Noise.draw(key, (len(condition), self.pollutants))
        return self.next_hour(weights, noise, Condition.from_matrix(condition, self.pollutants))

    def next_hour(self, weights: Params, noise: Noise, condition: Condition) -> Any:
        return self.network.apply(weights, condition, noise, method="draw")

    def check(self, record: Record, config: Config) -> None:
        check_overlap(record)

    def runs(self, record: Record, config: Config, seeds: Sequence[int]) -> list[Run]:
        folds = hour_folds(record, config.data)
        held_out = [held_out_fold(config.data, seed) for seed in seeds]
        without = {fold: examples_of(record, config, folds != fold) for fold in set(held_out)}
        return [run_on(*without[fold], config, seed) for fold, seed in zip(held_out, seeds, strict=True)]

    def finish(self, climatology: Climatology, run: Run, trained: TrainedRun) -> TrainedRun:
        from cgan_jax.methods.series.sampler import HourSampler

        return HourSampler.finish(self, climatology, run, trained)

    def sampler(self, climatology: Climatology, runs: Sequence[TrainedRun]) -> Sampler:
        from cgan_jax.methods.series.sampler import HourSampler

        return HourSampler(self, climatology, runs)


def _optimiser(rates: Hyperparameters, condition: Condition) -> optax.GradientTransformation:
    weight_decay = CONDITIONED_WEIGHT_DECAY if condition.weather.size else WEIGHT_DECAY
    return optax.adamw(rates.rate_at, rates.beta1, rates.beta2, weight_decay=weight_decay)
