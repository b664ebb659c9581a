"""The base of methods that generate a whole window at once, as the GAN does a day."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import jax
from jax import Array
from jaxtyping import Float

from cgan_jax.config import Config
from cgan_jax.data.days import Days
from cgan_jax.data.record import Record
from cgan_jax.methods.base import BaseMethod, Metrics, Sampler
from cgan_jax.methods.climatology import Climatology
from cgan_jax.methods.run import Params, Run, TrainedRun
from cgan_jax.methods.transform import fixed_root
from cgan_jax.methods.windows import examples, sampler


class Method(BaseMethod):
    """Three pure functions of a single run: `init`, `step` and `sample`. The rest has defaults.

    A method is compiled in, so it holds shapes and no arrays. Its constructor is given `length`, the number of values
    in a sample, and any `model` field of the config, such as `width` or `latent`, for which it has a parameter.
    """

    description: ClassVar[str] = "The model knows seasons and working days, but not one weekday from the next."

    @abstractmethod
    def sample(
        self, weights: Params, key: Array, condition: Float[Array, "batch conditions"]
    ) -> Float[Array, "batch length"]:
        """A new sample for each condition, in the space of `batch.sample`. `weights` is `state.weights`."""

    def check(self, record: Record, config: Config) -> None:
        """Refuse data that the method cannot learn."""
        examples.check_days_suffice(record)

    def runs(self, record: Record, config: Config, seeds: Sequence[int]) -> list[Run]:
        """A run for each seed."""
        channel = record.target
        config = config.override({"model.root": fixed_root(channel, config.model)})
        return examples.runs_on_days(Days.of(channel, config.data), config, seeds)

    def watch(self, weights: Params, run: Run) -> Metrics:
        """Further figures, taken after each epoch."""

        def generate(conditions: Array) -> Array:
            key = jax.random.key(0)  # the same noise at every epoch, so that the curve shows the weights alone
            return run.transform.decode(self.sample(weights, key, conditions), conditions)

        return {"rmse": examples.generated_rmse(run.examples, generate)}

    def finisher(self, data: Record, config: Config) -> Callable[[Run, TrainedRun], TrainedRun]:
        return partial(sampler.finish, self, calibrate=config.model.calibrate)

    def sampler(self, climatology: Climatology, runs: Sequence[TrainedRun]) -> Sampler:
        return sampler.DaySampler(self, climatology, runs)
