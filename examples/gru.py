"""A recurrent network as a method of series. docs/guides/own-series-method.md explains the four functions.

Run `cgan-jax train example --config=examples/gru.py`, or copy this file to your own folder and name it there.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

import cgan_jax

COMPONENTS = 3


class Cell(nn.Module):
    """One hour: the new hidden state, and a mixture of logistics for each channel, [batch, channels, components]."""

    @nn.compact
    def __call__(self, hidden: Array, previous: Array, known: Array, condition: Array) -> tuple[Array, Any]:
        inputs = jnp.concatenate([previous, known, condition], axis=1)
        hidden, _ = nn.GRUCell(hidden.shape[1])(hidden, inputs)
        outputs = nn.Dense(previous.shape[1] * 3 * COMPONENTS)(hidden).reshape(*previous.shape, -1)
        logits, steps, sizes = jnp.split(outputs, 3, axis=-1)
        return hidden, (nn.log_softmax(logits), previous[..., None] + steps, 0.01 + nn.softplus(sizes - 2))


class State(NamedTuple):
    weights: Any  # a running average of `latest`, from which series are made
    latest: Any
    moments: Any
    steps: Array


@dataclass(frozen=True)
class Gru(cgan_jax.SeriesMethod):
    width: int  # the config's model.width
    channels: int  # the number of pollutants
    stretch: int = 72  # model.options.stretch

    def init(self, key: Array, batch: cgan_jax.Stretches, rates: cgan_jax.Hyperparameters) -> State:
        hidden = jnp.zeros((len(batch.values), self.width))
        weights = Cell().init(key, hidden, batch.values[:, 0], batch.known[:, 0], batch.condition[:, 0])
        return State(weights, weights, rates.optimiser.init(weights), jnp.zeros(()))

    def loss(self, weights: Any, batch: cgan_jax.Stretches) -> Array:
        """The negative log-likelihood of each known value, given the hours before it in its stretch."""

        def hour(hidden: Array, given: tuple[Array, Array, Array]) -> Any:
            return Cell().apply(weights, hidden, *given)

        given = batch.values[:, :-1], batch.known[:, :-1], batch.condition[:, 1:]
        hidden = jnp.zeros((len(batch.values), self.width))
        _, mixtures = jax.lax.scan(hour, hidden, jax.tree.map(lambda x: x.swapaxes(0, 1), given))
        log_shares, centres, scales = (x.swapaxes(0, 1) for x in mixtures)
        below, above = (nn.sigmoid((end[:, 1:, :, None] - centres) / scales) for end in (batch.lower, batch.upper))
        log_likelihood = nn.logsumexp(log_shares + jnp.log(jnp.maximum(above - below, 1e-9)), axis=-1)
        known = batch.known[:, 1:]
        return -(known * log_likelihood).sum() / known.sum()

    def step(
        self, state: State, key: Array, batch: cgan_jax.Stretches, rates: cgan_jax.Hyperparameters
    ) -> tuple[State, dict[str, Array]]:
        loss, gradient = jax.value_and_grad(self.loss)(state.latest, batch)
        updates, moments = rates.optimiser.update(gradient, state.moments, state.latest)
        latest, steps = optax.apply_updates(state.latest, updates), state.steps + 1
        return State(rates.averaged(state.weights, latest, steps), latest, moments, steps), {"loss": loss}

    def start(self, weights: Any, lanes: int) -> tuple[Array, Array]:
        return jnp.zeros((lanes, self.width)), jnp.zeros((lanes, self.channels))

    def next_hour(self, weights: Any, memory: Any, key: Array, condition: Array, scaling: cgan_jax.Scaling) -> Any:
        hidden, previous = memory
        outputs: Any = Cell().apply(weights, hidden, previous, jnp.ones_like(previous), condition)
        hidden, (log_shares, centres, scales) = outputs
        choice_key, noise_key = jax.random.split(key)
        chosen = nn.one_hot(jax.random.categorical(choice_key, log_shares), COMPONENTS)
        values = (chosen * (centres + scales * jax.random.logistic(noise_key, centres.shape))).sum(-1)
        return (hidden, scaling.as_recorded(values)), values


def get_config() -> cgan_jax.Config:
    model = {"model.method": f"{__name__}:Gru", "model.width": 64, "model.penalty": None, "model.averaging": 0.998}
    train = {"train.epochs": 10, "train.learning_rate": 3e-3, "train.beta1": 0.9, "train.decay": 0.2}
    return cgan_jax.Config().override(model | train)
