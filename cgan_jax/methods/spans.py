"""The sampler for each span of time that a method's sample may have."""

from cgan_jax.methods.base import Sampler
from cgan_jax.methods.series.sampler import HourSampler
from cgan_jax.methods.windows.sampler import DaySampler

SAMPLERS: dict[str, type[Sampler]] = {"day": DaySampler, "hour": HourSampler}
