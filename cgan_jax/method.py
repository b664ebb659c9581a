"""What a method is: three pure functions of a single run, and what they are given."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float

Params = Any  # nested dicts of arrays, as Flax has them
State = Any  # a NamedTuple of arrays, with the `weights` that `sample` takes
Figures = dict[str, Array]  # single numbers by name, such as the losses


class Batch(NamedTuple):
    """One step's examples.

    Attributes:
        sample: [batch, length], or [batch, length, channels] for a method that takes `channels`. It is transformed,
            to a mean near 0 and a deviation near 1.
        condition: [batch, conditions]: the class, one-hot, and then any continuous conditions, standardised.
        noise: From `Method.draw_noise`, if the method has one.
    """

    sample: Array
    condition: Array
    noise: Any = None


@jax.tree_util.register_static
@dataclass(frozen=True)
class OwnOptimiser:
    """It is compiled in, with its rates: some of optax's schedules take only a plain number."""

    make: Callable[[float], optax.GradientTransformation]
    learning_rate: float
    discriminator_learning_rate: float


class Hyperparameters(NamedTuple):
    """The settings that are only numbers, which a method gets as `rates`. They may differ within a batch of runs.

    Attributes:
        learning_rate: `train.learning_rate`, before any decay.
        beta1: `train.beta1`, Adam's memory of the gradients.
        beta2: `train.beta2`, its memory of their squares.
        penalty: `model.penalty`, the weight of a gradient penalty; None for none.
        averaging: `model.averaging`, the memory of the weights' running average; None for none.
        decay_steps: The number of steps after which the learning rate has halved; None if it is constant.
        discriminator_learning_rate: `train.discriminator_learning_rate`, which is by default the same.
    """

    learning_rate: float
    beta1: float
    beta2: float
    penalty: float | None
    averaging: float | None
    decay_steps: float | None
    discriminator_learning_rate: float | None = None
    own_optimiser: OwnOptimiser | None = None

    def rate_at(self, count: Any) -> Any:
        """The learning rate after `count` steps."""
        if self.decay_steps is None:
            return self.learning_rate
        # Its sum is finite, so a longer training settles down instead of learning the examples by heart.
        return self.learning_rate / (1 + (count / self.decay_steps) ** 2)

    @property
    def optimiser(self) -> optax.GradientTransformation:
        """Adam with the config's learning rate, decay and betas; or what `train.optimiser` makes of that rate."""
        if self.own_optimiser:
            return self.own_optimiser.make(self.own_optimiser.learning_rate)
        return optax.adam(self.learning_rate if self.decay_steps is None else self.rate_at, self.beta1, self.beta2)

    @property
    def discriminator_optimiser(self) -> optax.GradientTransformation:
        """The same at the discriminator's learning rate."""
        if self.own_optimiser:
            return self.own_optimiser.make(self.own_optimiser.discriminator_learning_rate)
        rate = self.discriminator_learning_rate
        return (self if rate is None else self._replace(learning_rate=rate)).optimiser

    def averaged(self, average: Params, latest: Params, count: Array) -> Params:
        """The running average of weights after step number `count`, which starts at 1."""
        if self.averaging is None:
            return latest
        # Early on the average is shorter, or a brief training would sample from the initial weights.
        share = jnp.maximum(1 - self.averaging, 10 / (9 + count))
        return optax.incremental_update(latest, average, share)


class Learner(ABC):
    """The half of a method that train.py calls. `Method` adds how to generate."""

    @abstractmethod
    def init(self, key: Array, batch: Any, rates: Hyperparameters) -> State:
        """The state before training.

        Args:
            key: A random key that follows from the run's seed.
            batch: Zeros in the shapes of a batch of one example.
            rates: The run's numbers, such as `rates.optimiser` and `rates.penalty`.

        Returns:
            A NamedTuple of arrays. Its field `weights` holds nested dicts, and is all that generating gets.
        """

    @abstractmethod
    def step(self, state: State, key: Array, batch: Any, rates: Hyperparameters) -> tuple[State, Figures]:
        """Learn from one batch.

        Args:
            state: From `init`, or from the step before.
            key: A random key of this step's own.
            batch: A `Batch`, or for a `SeriesMethod` its `Stretches`.
            rates: The run's numbers.

        Returns:
            A state of the same shapes, and scalars by name, whose means over each epoch go to `epochs.csv`.
        """

    def draw_noise(self, key: Array, shape: tuple[int, ...]) -> Any:
        """Optional: `batch.noise` for all of an epoch's steps, whose `shape` is (steps, batch). It saves time."""
        return None


class Method(Learner):
    """A way to generate whole samples: three pure functions of a single run, `init`, `step` and `sample`.

    A method is compiled in, so it holds shapes and no arrays. Its constructor is given what it has parameters for:
    `length`, `channels`, `model` fields such as `width`, and `model.options`. With a parameter `channels`, samples
    are [batch, length, channels]. Without one they are [batch, length], with any channels laid flat.
    """

    @abstractmethod
    def sample(self, weights: Params, key: Array, condition: Float[Array, "batch conditions"]) -> Array:
        """Draw a new sample for each condition.

        Args:
            weights: The state's `weights`.
            key: A random key.
            condition: [batch, conditions], as in training.

        Returns:
            [batch, length], in the space and shape of `batch.sample`.
        """


def takes_channels(kind: type) -> bool:
    """A parameter `channels` with a default above 1 is the method's own, such as a convolution's."""
    parameter = inspect.signature(kind).parameters.get("channels")
    return parameter is not None and parameter.default in (parameter.empty, None, 1)
